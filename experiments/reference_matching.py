"""How many links the matcher finds without DOIs, how many are right, and what that costs.

Simulated exports have their true links. For real ones, set CITETOPICS_EXPORTS to a folder in which
each file, or each folder of files, is one search. The references that give a DOI are matched again
without it, and the DOIs are the truth. A link to a record that has no DOI cannot be checked so.

Times are CPU seconds for all of `read_corpus`, and memory is the peak of a fresh process.
"""

import os
import re
import shutil
import tempfile
import time
import warnings
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
from common import Experiment
from simulated_exports import STYLES, Literature

from citetopics import CitetopicsWarning, Corpus, read_corpus
from citetopics.readers.databases import DETAILS

REFERENCES = 40
#: To the reference's end, since Web of Science may list several.
DOI = re.compile(r"[ ,.]*(?:DOI[ :]*|https?://\S*|\[)*\b10\.[0-9]{4,9}/.*", re.IGNORECASE)


def read(source: object, **options: object) -> Corpus:
    with warnings.catch_warnings(action="ignore", category=CitetopicsWarning):
        return read_corpus(source, progress=False, **options)


def scores(found: set, truth: set) -> dict:
    right = len(found & truth)
    return {
        "links": len(truth),
        "found": len(found),
        "recall": right / len(truth),
        "precision": right / len(found),
    }


def folder() -> Path:
    return Path(tempfile.gettempdir(), "citetopics-reference-matching")


@lru_cache(1)
def write(style: str, records: int) -> None:
    truth = Literature(records).write(folder() / "export", style, REFERENCES)
    np.save(folder() / "truth.npy", list(truth))


def simulated(style: str, records: int, outside_targets: int | None) -> dict:
    started = time.process_time()
    corpus = read(folder() / "export", outside_targets=outside_targets)
    seconds = time.process_time() - started
    rows, columns = corpus.links[:, :records].nonzero()
    truth = np.load(folder() / "truth.npy") @ [records, 1]
    found = rows.astype(np.int64) * records + columns
    cost = {"megabytes": (folder() / "export").stat().st_size / 1e6, "seconds": seconds}
    return scores(set(found.tolist()), set(truth.tolist())) | cost


def real(search: str) -> dict:
    corpus = read(Path(os.environ["CITETOPICS_EXPORTS"], search), outside_targets=1)
    given = corpus.matches[corpus.matches.reference.str.contains(DOI)]
    given = given.drop_duplicates(["citing", "reference"])  # Two exports may hold one list.
    truth = pairs(given[given.by.isin(["doi", "id"])])
    if not truth:
        return {"records": len(corpus)}
    found = pairs(without_dois(corpus, given).matches.dropna())
    has_doi = corpus.metadata.doi.fillna("") != ""
    checked = {pair for pair in found if has_doi[pair[1]] or pair in truth}
    counts = {"unchecked": len(found - checked), "right": len(found & truth)}
    return {"records": len(corpus)} | counts | scores(checked, truth)


def without_dois(corpus: Corpus, given: pd.DataFrame) -> Corpus:
    lists = given.reference.map(without_doi).groupby(given.citing).agg(list)
    records = corpus.metadata.filter([*DETAILS, "year"]).assign(
        id=corpus.ids,
        title=corpus.titles,
        text="moss",
        references=[lists.get(name, []) for name in corpus.ids],
    )
    again = read(records)
    assert again.account["matched_by_doi"] == again.account["matched_by_id"] == 0
    return again


def without_doi(reference: str) -> str:
    if reference.count("|") > 7:  # Dimensions gives the DOI and its own id as the last fields.
        return "|".join(reference.split("|")[:7]) + "|||"
    return DOI.sub("", reference)


def pairs(matches: pd.DataFrame) -> set:
    """Without a paper's links to itself, which are made by a DOI alone."""
    return {pair for pair in zip(matches.citing, matches.cited, strict=True) if len(set(pair)) > 1}


def main() -> None:
    experiment = Experiment(__file__, __doc__)
    folder().mkdir(exist_ok=True)
    cases = [(style, 10_000, None) for style in STYLES]
    cases.insert(2, ("Scopus", 10_000, 20))
    cases += [(style, 100_000, None) for style in ("Scopus", "Web of Science")]
    rows = []
    try:
        for style, records, outside in [("Scopus", 300, 3)] if experiment.quick else cases:
            keys = {"style": style, "records": records}
            write(**keys)
            rows += experiment.cell(
                simulated, alone=not experiment.quick, **keys, outside_targets=outside
            )
    finally:
        shutil.rmtree(folder())
    experiment.table(rows)
    if "CITETOPICS_EXPORTS" in os.environ and not experiment.quick:
        names = sorted(os.listdir(os.environ["CITETOPICS_EXPORTS"]))
        rows = [row for name in names for row in experiment.cell(real, search=name)]
        experiment.table(rows, "real")


if __name__ == "__main__":
    main()
