"""A linked corpus that needs no download: the documentation of NumPy, SciPy and pandas."""

import inspect
import warnings
from collections import Counter
from collections.abc import Iterator
from importlib import import_module

import numpy as np
from scipy import sparse

from citetopics.corpus.corpus import Corpus
from citetopics.datasets import numpydoc
from citetopics.errors import CitetopicsError
from citetopics.readers import text
from citetopics.readers.words import first_rules

# Listed, not discovered, so that the corpus does not depend on what else has been imported.
# Of an object's several names, the first one met here becomes its id.
_MODULES = """
    numpy numpy.linalg numpy.fft numpy.strings numpy.ma numpy.polynomial.polynomial
    numpy.polynomial.chebyshev numpy.polynomial.legendre numpy.testing
    scipy.cluster.hierarchy scipy.cluster.vq scipy.fft scipy.integrate scipy.interpolate scipy.io
    scipy.linalg scipy.ndimage scipy.optimize scipy.signal scipy.signal.windows scipy.sparse
    scipy.sparse.csgraph scipy.sparse.linalg scipy.spatial scipy.spatial.distance scipy.special
    scipy.stats pandas pandas.api.types pandas.plotting
"""
_CLASSES = """
    numpy.random.Generator pandas.DataFrame pandas.Series pandas.Series.str pandas.Series.cat
    pandas.Index pandas.MultiIndex pandas.DatetimeIndex pandas.Timestamp pandas.Timedelta
    pandas.Period pandas.Interval pandas.api.typing.DataFrameGroupBy pandas.api.typing.Rolling
    pandas.api.typing.Resampler
"""
# Words that any docstring might use, whatever it is about.
_BOILERPLATE = """
    accepted additional allowed api argument arguments array arrays assumed attribute available
    based behavior bool boolean calculate calculated calculates called case cases class compute
    computed computes computing contain containing contains corresponding create current
    dataframe default defaults defined deprecated described details determined different
    documentation does element elements equal equivalent example examples false following follows
    form function functions given ignored implementation implemented information input inputs
    instance instead keyword keywords like make method methods ndarray need new non note notes
    number numpy object objects optional options output outputs pandas parameter parameters pass
    passed perform performed possible present provide provided provides python raise raised
    reference required respectively result resulting results return returned returning returns
    routine scalar scipy second section set single specific specified specifies specify specifying
    support supported true tuple use used user uses using value values version way zero
"""
# A paragraph shared by more documents than this was pasted in from a template.
_MOST_COPIES = 4
_FEWEST_WORDS = 4


def api_docs() -> Corpus:
    """The public docstrings of the installed NumPy, SciPy and pandas, linked by "See Also".

    Ids and titles are dotted names, and the metadata column `package` names the library. Names
    that share a docstring are one document. Only prose is counted: no examples, formulas,
    references or "See Also" text. The size depends on the installed versions.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # merely looking at a deprecated name warns
        docstrings = dict(_public_docstrings())
    first_names: dict[str, str] = {}
    for name, docstring in docstrings.items():
        first_names.setdefault(docstring, name)
    parsed = {name: numpydoc.parse(docstring) for docstring, name in first_names.items()}
    texts = _own_prose(parsed)
    if not texts:
        raise CitetopicsError("api_docs found no docstrings: run Python without -OO")

    ids = sorted(texts)
    row_of_id = {name: row for row, name in enumerate(ids)}
    rows = {
        name: row_of_id[first_names[docstring]]
        for name, docstring in docstrings.items()
        if first_names[docstring] in row_of_id
    }
    links = sparse.dok_array((len(ids), len(ids)), dtype=np.int32)
    for row, name in enumerate(ids):
        for reference in parsed[name].see_also:
            column = next((rows[full] for full in _meanings(reference, name) if full in rows), row)
            if column != row:
                links[row, column] = 1
    stop_words = first_rules.stop_words() | set(_BOILERPLATE.split())
    return text.corpus_from_texts(
        [texts[name] for name in ids],
        text.text_settings(len(ids), stop_words=stop_words, first_rule=True),
        links=links.tocsr(),
        ids=ids,
        titles=ids,
        metadata={"package": [name.partition(".")[0] for name in ids]},
    )


def _public_docstrings() -> Iterator[tuple[str, str]]:
    # Import everything first: importing scipy.special rewrites the docstring of numpy.sinc.
    owners = {path: _find(path) for path in _MODULES.split() + _CLASSES.split()}
    for path, owner in owners.items():
        for name in sorted(getattr(owner, "__all__", None) or dir(owner)):
            member = None if name.startswith("_") else getattr(owner, name, None)
            docstring = getattr(member, "__doc__", None)
            # Constants and undocumented objects have only the docstring of their type.
            is_api = callable(member) or inspect.isdatadescriptor(member)
            if is_api and isinstance(docstring, str) and docstring != type(member).__doc__:
                yield f"{path}.{name}", docstring


def _find(path: str) -> object:
    """The module or class with this dotted name; None if this version has none."""
    try:
        return import_module(path)
    except ImportError:
        parent, _, name = path.rpartition(".")
        return getattr(_find(parent), name, None) if parent else None


def _own_prose(parsed: dict[str, numpydoc.Docstring]) -> dict[str, str]:
    """Each document's text without templated paragraphs, for those that have any to speak of."""
    copies = Counter(part for docstring in parsed.values() for part in set(docstring.paragraphs))
    texts = {
        name: " ".join(part for part in docstring.paragraphs if copies[part] <= _MOST_COPIES)
        for name, docstring in parsed.items()
    }
    return {name: prose for name, prose in texts.items() if len(prose.split()) >= _FEWEST_WORDS}


def _meanings(reference: str, name: str) -> Iterator[str]:
    """What a reference in the docstring of `name` may stand for, from the nearest scope out."""
    while name := name.rpartition(".")[0]:
        yield f"{name}.{reference}"
    yield reference
