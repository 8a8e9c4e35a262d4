"""The size of a large report, and how soon it is usable in headless Chromium."""

import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
from common import Experiment
from simulated import simulated

import citetopics as ct

#: Chromium would otherwise call its maker. Playwright itself turns off background networking.
OFFLINE = ["--host-resolver-rules=MAP * ^NOTFOUND", "--no-proxy-server", "--dns-prefetch-disable"]


def large_report(documents: int, topics: int, texts: bool) -> dict:
    """A simulated corpus with ten links, a year and a title of twelve words for each document.
    With `texts`, the page has its hundred words too."""
    plain, generator = simulated(documents, 20_000, 100, 50, links=10), np.random.default_rng(0)
    words = np.array([f"term{number}" for number in range(plain.counts.shape[1])])
    corpus = ct.Corpus(
        plain.counts,
        links=plain.links,
        ids=plain.ids,
        targets=plain.targets,
        vocabulary=words,
        titles=map(" ".join, generator.choice(words, (documents, 12))),
        metadata={"year": generator.integers(1990, 2020, documents)},
    )
    corpus.texts = [" ".join(words[row.indices].repeat(row.data)) for row in corpus.counts]
    fit = ct.fit(ct.LinkPLSALDA(topics), corpus, "online", max_iterations=3, threads=1)
    with tempfile.TemporaryDirectory() as folder:
        path, started = Path(folder, "report.html"), time.process_time()
        ct.explore.report(fit, path, corpus=corpus if texts else None)
        row = {
            "seconds_to_write": time.process_time() - started,
            "megabytes": path.stat().st_size / 1e6,
        }
        return row | (_in_browser(path) if shutil.which("chromium") else {})


def _in_browser(path: Path) -> dict:
    from playwright.sync_api import sync_playwright

    row = {}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        page = browser.new_page(offline=True)
        for name, place, shown in (
            ("open", "", "text=Which topics cite which"),
            ("show_a_document", "#/document/d7", "text=Similar documents"),
            ("search", "#/search/term12", "text=Search: term12"),
        ):
            started = time.perf_counter()
            page.goto(path.as_uri() + place)
            page.wait_for_selector(shown)
            row[f"seconds_to_{name}"] = time.perf_counter() - started
    return row


if __name__ == "__main__":
    experiment = Experiment(__file__, __doc__)
    documents, topics = (500, 5) if experiment.quick else (20_000, 100)
    sizes = {"documents": documents, "topics": topics}
    cells = (experiment.cell(large_report, **sizes, texts=texts) for texts in (False, True))
    experiment.table([row for cell in cells for row in cell])
