"""Minibatches of documents for SVI."""

from dataclasses import replace

import torch
from torch import Tensor

from citetopics.data import Data
from citetopics.errors import CitetopicsError
from citetopics.inference.graph.growth import stands_apart
from citetopics.inference.graph.statements import Story


def check_batched(story: Story) -> None:
    """A total over a plate's entries, or their number, would be only a minibatch's."""
    scaled = any(site.scale != 1 for site in story.model.values())
    for plate in sorted((story.pooled | (story.measured if scaled else set())) & story.plates):
        raise CitetopicsError(
            f"minibatches would be biased, since the model reads the plate {plate!r} as a whole "
            "and a batch has only some of it: take totals from data.words and data.links, or give "
            "no batch_size"
        )


def batches(
    data: Data, plates: set[str], size: int, story: Story | None = None
) -> list[tuple[Data, dict[str, Tensor]]]:
    """Split the documents at random into minibatches, with each plate's elements in each.

    The batches' bounds average to the whole bound. Every theta stays at hand, since an element may
    read another document's; those outside a batch have no weight of their own. But if the `story`
    `stands_apart`, a batch has only its own documents, so a step costs its rows of the counts.
    """
    number = -(-data.num_documents // size)
    generator = torch.Generator().manual_seed(data.seed)
    batch_of = (torch.randperm(data.num_documents, generator=generator) % number).to(data.device)
    elements = {}
    for name in plates - {"documents"}:
        doc = data.entries(name).doc
        owner = doc % number if name == "cited_words" else batch_of[doc]
        elements[name] = owner.argsort(stable=True).split(owner.bincount(minlength=number).tolist())
    result = []
    apart = story if story and stands_apart(story) else None
    for batch in range(number):
        rows = {name: parts[batch] for name, parts in elements.items()}
        if apart:
            rows["documents"] = (batch_of == batch).nonzero()[:, 0]
            result.append((_apart(data, rows, number, apart), rows))
            continue
        chosen = {name: data.entries(name).take(part, number) for name, part in rows.items()}
        weight = data.documents.count * (batch_of == batch) * number
        chosen["documents"] = replace(data.documents, count=weight)
        result.append((data.with_entries(chosen), rows))
    return result


def _apart(data: Data, rows: dict[str, Tensor], number: int, story: Story) -> Data:
    part = data.of_documents(rows["documents"])
    sites = (site for site in story.model.values() if site.plate)  # It might compute them again.
    part.scales = {site.name: site.scale for site in sites if site.scale not in (None, 0, 1)}
    return part.with_entries({name: replace(part.entries(name), scale=number) for name in rows})
