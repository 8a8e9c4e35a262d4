"""A corpus small enough to check by hand."""

from citetopics.corpus.corpus import Corpus


def toy() -> Corpus:
    """Six documents, six words and five links, on two topics: genetics and astronomy.

    `genes` and `stars` are only cited, `cells` both cites and is cited, and the other three only
    cite. `life` mixes the topics, and cites a document of each.
    """
    vocabulary = ["gene", "cell", "protein", "star", "planet", "orbit"]
    counts = [
        [3, 1, 2, 0, 0, 0],  # genes
        [1, 3, 1, 0, 0, 0],  # cells
        [1, 1, 3, 0, 0, 0],  # proteins
        [0, 0, 0, 3, 1, 2],  # stars
        [0, 0, 0, 1, 3, 2],  # planets
        [0, 1, 1, 1, 2, 0],  # life
    ]
    links = [
        [0, 0, 0, 0, 0, 0],
        [1, 0, 0, 0, 0, 0],  # cells cites genes
        [0, 1, 0, 0, 0, 0],  # proteins cites cells
        [0, 0, 0, 0, 0, 0],
        [0, 0, 0, 1, 0, 0],  # planets cites stars
        [0, 1, 0, 1, 0, 0],  # life cites cells and stars
    ]
    return Corpus(
        counts,
        links=links,
        ids=["genes", "cells", "proteins", "stars", "planets", "life"],
        vocabulary=vocabulary,
        titles=[
            "What genes do",
            "Inside the cell",
            "How proteins fold",
            "The nearest stars",
            "Planets and their orbits",
            "Life on other planets",
        ],
    )
