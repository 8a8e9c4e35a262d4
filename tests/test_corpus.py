"""`Corpus`: what it refuses, and the pruning, duplication and splits of section 4.1."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from citetopics import CitetopicsError, Corpus, datasets

SIZE = 7
graphs = st.sets(st.tuples(*[st.integers(0, SIZE - 1)] * 2), min_size=1, max_size=30)
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=100)


def linked(pairs, size=SIZE):
    """Document i says its own word i + 1 times, and so can be recognised in any row."""
    links = np.zeros((size, size))
    for pair in pairs:
        links[pair] = 1
    return Corpus(
        np.diag(np.arange(1, size + 1)),
        links=links,
        titles=[f"title {row}" for row in range(size)],
        metadata={"number": range(size)},
    )


def named_links(corpus):
    return {(corpus.ids[i], corpus.targets[j]) for i, j in np.argwhere(corpus.links.toarray())}


def as_names(pairs):
    return {(str(citing), str(cited)) for citing, cited in pairs}


def chosen(corpus, mask):
    return set(np.array(corpus.ids)[mask].tolist())


def assert_rows_stay_together(corpus):
    numbers = [int(name) for name in corpus.originals]
    assert corpus.counts.indices.tolist() == numbers
    assert corpus.titles == [f"title {number}" for number in numbers]
    assert corpus.metadata["number"].tolist() == numbers
    assert corpus.metadata.index.tolist() == corpus.ids


@pytest.mark.parametrize("form", [np.array, sparse.csr_array, sparse.coo_matrix, pd.DataFrame])
@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (-1, "negative"),
        (0.5, "fractional"),
        (np.nan, "missing"),
        (np.inf, "above"),
        (2**31, "above"),
    ],
)
def test_a_bad_count_is_named_with_its_place(form, value, cause):
    with pytest.raises(CitetopicsError, match=rf"counts has .*{cause}.* at row 1, column 2"):
        Corpus(form(np.array([[1, 0, 2], [0, 3, value]])))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"counts": [1, 2]}, "two dimensions"),
        ({"counts": [[1, 2], [3]]}, "matrix of numbers"),
        ({"counts": [["a", "b"]]}, "matrix of numbers"),
        ({"counts": [[1, None]]}, "missing value"),
        ({"counts": np.zeros((0, 3))}, "empty"),
        ({"links": np.ones((3, 3))}, "links is 3 x 3, but counts has 2 documents"),
        ({"links": np.ones((2, 3))}, "links is 2 x 3"),
        ({"links": [[0, -1], [0, 0]]}, "links has a negative"),
        ({"links": np.ones((2, 3)), "targets": ["a"]}, "targets has 1 entries for 3"),
        ({"targets": ["a", "b"]}, "no links were given"),
        ({"ids": ["a"]}, "ids has 1 entries for 2"),
        ({"ids": ["a", "a"]}, "duplicate: 'a'"),
        ({"ids": [1, "1"]}, "duplicate: '1'"),
        ({"ids": ["a", None]}, "missing value at position 1"),
        ({"ids": {"a", "b"}}, "list in order"),
        ({"vocabulary": ["x", "y"]}, "vocabulary has 2 entries for 3"),
        ({"vocabulary": ["x", "y", "x"]}, "duplicate: 'x'"),
        ({"titles": ["one"]}, "titles has 1 entries"),
        ({"metadata": {"year": [1, 2, 3]}}, "3 rows for 2"),
    ],
)
def test_bad_arguments_get_one_line_that_names_the_cause(arguments, cause):
    with pytest.raises(CitetopicsError, match=cause) as caught:
        Corpus(**{"counts": np.ones((2, 3)), **arguments})
    assert "\n" not in str(caught.value)


def test_repeated_coordinates_are_checked_before_they_are_summed():
    cells = ([0, 0], [0, 0])
    assert Corpus(sparse.coo_array((np.array([200, 200], np.uint8), cells))).counts[0, 0] == 400
    with pytest.raises(CitetopicsError, match="negative"):
        Corpus(sparse.coo_array(([3, -1], cells)))


def test_stored_zeros_go_without_changing_the_callers_matrix():
    mine = sparse.csr_array((np.array([2, 0, 1]), [2, 1, 0], [0, 3]))
    counts = Corpus(mine).counts
    assert (counts.indices.tolist(), counts.data.tolist()) == ([0, 2], [1, 2])
    assert (mine.indices.tolist(), mine.data.tolist()) == ([2, 1, 0], [2, 0, 1])


def test_metadata_indexed_by_id_follows_the_ids():
    frame = pd.DataFrame({"year": [2002, 2001]}, index=["b", "a"])
    assert Corpus(np.eye(2), ids=["a", "b"], metadata=frame).metadata["year"].tolist() == [
        2001,
        2002,
    ]


def test_roles_follow_the_links_and_an_unlinked_document_can_be_cited():
    corpus = linked({(0, 1), (1, 2)}, size=4)
    assert corpus.citing.tolist() == [True, True, False, False]
    assert corpus.citable.tolist() == [False, True, True, True]


def naive_prune(pairs, min_links):
    while True:
        citing, cited = [a for a, _ in pairs], [b for _, b in pairs]
        kept = {(a, b) for a, b in pairs if min(citing.count(a), cited.count(b)) >= min_links}
        if kept == pairs:
            return kept
        pairs = kept


@seeded
@given(graphs, st.integers(1, 3), st.booleans())
def test_prune_agrees_with_removing_links_until_nothing_changes(pairs, min_links, keep):
    expected = as_names(naive_prune({(a, b) for a, b in pairs if keep or a != b}, min_links))
    corpus = linked(pairs)
    if not expected:
        with pytest.raises(CitetopicsError, match="leaves no document"):
            corpus.prune(min_links, keep_self_links=keep)
        return
    pruned = corpus.prune(min_links, keep_self_links=keep)
    assert named_links(pruned) == expected
    assert set(pruned.ids) == {name for pair in expected for name in pair}
    assert_rows_stay_together(pruned)
    assert named_links(corpus) == as_names(pairs)


@seeded
@given(graphs)
def test_bipartite_keeps_every_link_and_gives_each_row_one_role(pairs):
    doubled = linked(pairs).bipartite()
    original = dict(zip(doubled.ids, doubled.originals, strict=True))
    both = {a for a, _ in pairs} & {b for _, b in pairs}
    assert set(doubled.ids[SIZE:]) == {f"{number} (citing)" for number in both}
    assert {(original[a], b) for a, b in named_links(doubled)} == as_names(pairs)
    assert {a for a, _ in named_links(doubled)} == chosen(doubled, doubled.citing)
    assert {b for _, b in named_links(doubled)} <= chosen(doubled, doubled.citable)
    assert (doubled.citing != doubled.citable).all()
    assert doubled.bipartite().ids == doubled.ids
    assert_rows_stay_together(doubled)


@seeded
@given(graphs.filter(lambda pairs: len({a for a, _ in pairs}) > 1), st.integers(0, 100))
def test_split_hides_the_links_of_half_the_citing_documents(pairs, seed):
    corpus = linked(pairs)
    train, test = corpus.split(seed)
    citing = {a for a, _ in as_names(pairs)}
    assert len(test) == (len(citing) + 1) // 2
    assert named_links(test) == {(a, b) for a, b in as_names(pairs) if a in test.ids}
    assert named_links(train) == as_names(pairs) - named_links(test)
    assert chosen(train, train.citing) == citing - set(test.ids)
    assert chosen(train, train.citable) == chosen(corpus, corpus.citable)
    assert test.targets == train.ids
    assert_rows_stay_together(train)
    assert_rows_stay_together(test)


def test_a_split_without_links_is_a_seeded_partition():
    corpus = Corpus(np.eye(40))
    train, test = corpus.split(3, test_share=0.25)
    assert len(test) == 10
    assert sorted(train.ids + test.ids) == sorted(corpus.ids)
    assert test.ids == corpus.split(3, test_share=0.25)[1].ids
    assert test.ids != corpus.split(4, test_share=0.25)[1].ids


def test_cited_targets_outside_the_corpus_become_empty_documents():
    corpus = Corpus(
        np.eye(2), links=[[1, 0, 1], [1, 0, 1]], ids=["a", "b"], targets=["x", "y", "z"]
    )
    pruned = corpus.prune()
    assert pruned.ids == ["a", "b", "x", "z"]
    assert pruned.counts.sum(axis=1).tolist() == [1, 1, 0, 0]
    assert named_links(pruned) == named_links(corpus)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: Corpus(np.eye(2)).prune(), "has none"),
        (lambda: Corpus(np.eye(2)).bipartite(), "has none"),
        (lambda: linked({(0, 1)}).split(), "two citing documents"),
        (lambda: datasets.toy().prune(0), "min_links"),
        (lambda: datasets.toy().split(test_share=1), "test_share"),
        (lambda: datasets.toy().split(seed=-1), "seed"),
    ],
)
def test_impossible_operations_say_why(call, cause):
    with pytest.raises(CitetopicsError, match=cause):
        call()


def test_a_network_needs_no_text():
    import networkx

    of_graph = Corpus(None, links=networkx.DiGraph([("a", "b"), ("c", "b")]))
    of_matrix = Corpus(None, links=of_graph.links.toarray(), ids=["a", "b", "c"])
    for corpus in (of_graph, of_matrix):
        assert corpus.ids == ["a", "b", "c"] and corpus.counts.sum() == 0
        assert corpus.links.toarray().tolist() == [[0, 1, 0], [0, 0, 0], [0, 1, 0]]
    with pytest.raises(CitetopicsError, match="counts"):
        Corpus(None)
