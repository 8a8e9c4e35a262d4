"""Draws that need the model's code: of any site from its guide, and of what the story computes."""

import copy
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from citetopics.errors import CitetopicsError
from citetopics.fitting.using.computed import computed_draws, sites_behind
from citetopics.inference.graph.expressions import COLUMN, DRAW, PARAMETER, WHOLE
from citetopics.inference.graph.parameters import feasible
from citetopics.inference.graph.tracing import Parameters, Site, trace
from citetopics.utils.isolation import isolated


class Rerun:
    """A fit's story on its training corpus. The fit keeps no words, so each document has one word
    as many times as its length, and a guide that reads the words is refused."""

    def __init__(self, fit: Any) -> None:
        fit.check_model()
        spec, training, self.fit = fit.specification(), fit.training, fit
        corpus, rows = copy.copy(training.corpus), np.arange(len(training.corpus))
        cells = training.lengths.astype(np.int32), (rows, 0 * rows)
        corpus.counts = sparse.csr_array(cells, corpus.counts.shape)
        corpus.counts.eliminate_zeros()
        with isolated():
            data = spec.prepare(corpus, fit.settings["seed"])[0]
            data.warns = False
            self.program = spec.program(data).without_kernels()
        start, fitted = self.program.start(), fit.params | fit.posterior
        self.known = {n for n in start if n in fitted and fitted[n].shape == start[n].shape}
        self.values = start | {name: torch.from_numpy(fitted[name]) for name in self.known}

    @property
    def names(self) -> list[str]:
        """The sites that have no value for each word, and what is computed from them."""
        story, sample = self.program.story, self.fit.sample
        sites = [site.name for site in story.latents if site.plate in (None, "documents")]
        drawn = {*sites, *(sample.names if sample else ())}
        computed = (n for n, x in story.computed.items() if drawn & x.reads(DRAW, PARAMETER))
        return [*sites, *computed]

    def each(self, name: str, number: int, seed: int) -> Iterator[np.ndarray]:
        story, sample = self.program.story, self.fit.sample
        if name not in story.computed:
            return (state[name] for state in self._from_the_guide({name}, number, seed))
        self._check_reads(name, story.computed[name])
        if not sample:
            states = self._from_the_guide(sites_behind(self.program, name), number, seed)
        else:
            sources = sorted(story.computed[name].reads(DRAW, PARAMETER) & set(sample.names))
            states = sample.together(sources)
        return computed_draws(self.program, self.values, name, states)

    def _check_reads(self, name: str, source: Any) -> None:
        lacking = source.reads(PARAMETER) - self.known
        if lacking or source.reads(COLUMN) or {"words", "cited_words"} & source.reads(WHOLE):
            raise CitetopicsError(
                f"the draws of {name!r} need the words, of which a fit keeps none"
            )

    def _from_the_guide(
        self, sites: set[str], number: int, seed: int
    ) -> Iterator[dict[str, np.ndarray]]:
        guide = self.program.story.guide
        while earlier := {n for site in sites for n in guide[site].reads(DRAW)} - sites:
            sites = sites | earlier
        for site in sites:
            self._check_reads(site, guide[site])
        for draw in range(number):

            def choose(site: Site, draw: int = draw) -> Tensor:
                if site.name not in sites:
                    return feasible(site)
                with isolated(zlib.crc32(f"{site.name} {seed} {draw}".encode())):
                    return site.fn.sample()

            with isolated(), torch.no_grad(), Parameters(self.values):
                run = trace(self.program.guide, (self.program.few_pairs,), choose)
            yield {name: run[name].value.numpy() for name in sites}
