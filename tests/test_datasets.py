"""The ready-made corpora, and how their files are found. Nothing here uses the network."""

import hashlib
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pooch
import pytest
import requests

from citetopics import CitetopicsError, datasets
from citetopics.datasets import files, numpydoc

public = pytest.mark.skipif(
    not os.environ.get("CITETOPICS_DATA"),
    reason="needs the public corpora: set CITETOPICS_DATA to the folder that holds them",
)


def words_of(corpus, name):
    return {corpus.vocabulary[j] for j in corpus.counts[[corpus.ids.index(name)]].indices}


def cited_by(corpus, name):
    return {corpus.targets[j] for j in corpus.links[[corpus.ids.index(name)]].indices}


def test_toy_has_two_topics_and_one_document_with_both_roles():
    toy = datasets.toy()
    assert (toy.counts.shape, toy.num_links) == ((6, 6), 5)
    assert np.array(toy.ids)[toy.citing & toy.citable].tolist() == ["cells"]
    assert not words_of(toy, "genes") & words_of(toy, "stars")
    assert cited_by(toy, "life") == {"cells", "stars"}


@public
def test_citeseer_prunes_to_nearly_the_papers_size():
    corpus = datasets.citeseer()
    assert (corpus.counts.shape, corpus.num_links) == ((3312, 3703), 4715)
    assert corpus.links.diagonal().sum() == 124
    assert corpus.vocabulary is None
    assert set(corpus.metadata["label"]) == {"AI", "Agents", "DB", "HCI", "IR", "ML"}
    pruned = corpus.prune(keep_self_links=True)
    assert (pruned.citing.sum(), pruned.citable.sum(), len(pruned)) == (761, 588, 1164)
    pruned = corpus.prune()
    assert (pruned.citing.sum(), pruned.citable.sum(), len(pruned)) == (747, 572, 1152)


@public
def test_cora_is_readable():
    corpus = datasets.cora()
    assert (len(corpus), corpus.num_links) == (2277, 5214)
    assert corpus.titles[0].startswith("Several computer algorithms")
    assert {"protein", "markov", "gibbs"} <= words_of(corpus, "0")
    assert "these" not in corpus.vocabulary
    assert np.bincount(corpus.counts.indices).min() == corpus.text_settings["min_documents"]
    pruned = corpus.prune()
    assert (pruned.citing.sum(), pruned.citable.sum()) == (1138, 769)


@public
def test_associated_press_titles_belong_to_their_counts():
    corpus = datasets.associated_press()
    assert (corpus.counts.shape, corpus.counts.sum()) == ((2246, 10473), 435838)
    assert corpus.links is None
    known = set(corpus.vocabulary)
    for row in range(0, len(corpus), 50):
        in_title = set(re.sub(r"[^a-z ]", "", corpus.titles[row].lower()).split()) & known
        assert in_title <= words_of(corpus, corpus.ids[row])


@pytest.fixture(scope="module")
def api_docs():
    return datasets.api_docs()


def test_api_docs_links_follow_see_also(api_docs):
    assert "numpy.sort" in cited_by(api_docs, "numpy.argsort")
    assert "scipy.linalg.svdvals" in cited_by(api_docs, "scipy.linalg.svd")
    assert "pandas.DataFrame.fillna" in cited_by(api_docs, "pandas.DataFrame.dropna")
    assert not api_docs.links.diagonal().any()
    assert {"singular", "decomposition"} <= words_of(api_docs, "scipy.linalg.svd")
    assert not {"returns", "parameters", "plt"} & set(api_docs.vocabulary)
    assert api_docs.titles == api_docs.ids
    assert set(api_docs.metadata["package"]) == {"numpy", "scipy", "pandas"}


def test_api_docs_merges_aliases_and_keeps_links_to_them(api_docs):
    assert {"numpy.acos", "numpy.arccos"} & set(api_docs.ids) == {"numpy.acos"}
    assert "numpy.acos" in cited_by(api_docs, "numpy.arcsin")  # which calls it arccos


def test_api_docs_is_silent_and_the_same_in_a_fresh_process(api_docs):
    summary = (
        "hash((*c.counts.indices.tolist(), *c.counts.data.tolist(), *c.links.indices.tolist()))"
    )
    code = f"from citetopics import datasets; c = datasets.api_docs(); print({summary})"
    ran = subprocess.run([sys.executable, "-Wd", "-c", code], capture_output=True, text=True)
    assert (ran.stdout, ran.stderr) == (f"{eval(summary, {'c': api_docs})}\n", "")


def test_only_the_prose_of_a_docstring_is_text():
    parsed = numpydoc.parse(
        """frob(x, level=1)

        Polish a stone, as `other` does [1]_.

        Parameters
        ----------
        x : array_like
            Rough stones.

        See Also
        --------
        grind, :func:`~tools.sand` : Leaked words,
            continued : here
        buff

        Notes
        -----
        .. math::

            hidden = formula

        Use it so::

            hidden code

        >>> hidden()
        output

        Last remark.

        Examples
        --------
        Hidden story.
        """
    )
    assert parsed.see_also == ["grind", "tools.sand", "buff"]
    words = " ".join(re.findall(r"\w+", " ".join(parsed.paragraphs)))
    assert words == "Polish a stone as does Rough stones Use it so Last remark"


class Downloads:
    """Stands in for pooch's downloader."""

    def __init__(self):
        self.addresses, self.answer = [], b"content"

    def __call__(self, address, output, _):
        self.addresses.append(address)
        if isinstance(self.answer, Exception):
            raise self.answer
        Path(output).write_bytes(self.answer)


@pytest.fixture
def downloads(monkeypatch, tmp_path):
    downloads = Downloads()
    source = files.Source("mock://data/a.txt", hashlib.sha256(b"content").hexdigest())
    monkeypatch.setattr(files, "SOURCES", {"set/a.txt": source})
    monkeypatch.setattr(pooch.core, "choose_downloader", lambda *_, **__: downloads)
    monkeypatch.setattr(pooch, "os_cache", lambda name: tmp_path / "cache" / name)
    monkeypatch.delenv("CITETOPICS_DATA", raising=False)
    return downloads


def test_a_file_is_downloaded_once_and_again_if_the_cache_is_damaged(downloads):
    files.fetch("set/a.txt")
    files.fetch("set/a.txt").write_bytes(b"damaged")
    assert downloads.addresses == ["mock://data/a.txt"]
    assert files.fetch("set/a.txt").read_bytes() == b"content"


@pytest.mark.parametrize(
    ("answer", "cause"),
    [(requests.ConnectionError("no\nroute"), "no route"), (b"tampered", "SHA256")],
)
def test_a_failed_download_names_the_remedy_and_caches_nothing(downloads, tmp_path, answer, cause):
    downloads.answer = answer
    with pytest.raises(CitetopicsError, match=f"cannot download .*CITETOPICS_DATA.*{cause}"):
        files.fetch("set/a.txt")
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_a_data_folder_is_checked_and_never_downloaded_to(downloads, monkeypatch, tmp_path):
    monkeypatch.setenv("CITETOPICS_DATA", str(tmp_path))
    with pytest.raises(CitetopicsError, match=r"cannot read .*a\.txt.*unset CITETOPICS_DATA"):
        files.fetch("set/a.txt")
    path = tmp_path / "set" / "a.txt"
    path.parent.mkdir()
    path.write_bytes(b"tampered")
    with pytest.raises(CitetopicsError, match="wrong SHA-256"):
        files.fetch("set/a.txt")
    path.write_bytes(b"content")
    assert files.fetch("set/a.txt") == path
    assert downloads.addresses == []
