"""What grows with the corpus. New documents get their own rows of it, and share all the rest."""

from collections.abc import Collection, Iterator

from citetopics.data import Data
from citetopics.data.observed import DocumentCount
from citetopics.errors import CitetopicsError, warn
from citetopics.inference.graph import expressions as kinds
from citetopics.inference.graph.axes import origins
from citetopics.inference.graph.expressions import COLUMN, DRAW, PARAMETER, Expression
from citetopics.inference.graph.statements import Statement, Story

_LISTS = {"words", "links", "cited_words"}


def local_parameters(story: Story, data: Data, shared: Collection[str]) -> dict[str, str | None]:
    """Each with the plate that its rows follow, if they do. `shared` are known not to grow."""
    places: dict[str, tuple[str | None, int]] = {}
    for name, start in story.starts.items():
        if start.plate:
            places[name] = start.plate, len(start.shape) + start.axis
        elif start.reads(kinds.DOCUMENTS) and data.num_documents in start.shape:
            places[name] = "documents", start.shape.index(data.num_documents)
    for site in story.statements.values():
        for leaf, plate, axis in _rows(site, data):
            if read := leaf.leaf(PARAMETER):
                places[read] = plate, axis
            elif (read := leaf.leaf(DRAW)) and not story.model[read].plate:
                raise _outside("model", read)
        if site.joint and site.plate:
            places[site.joint] = site.plate, 0
    local = {}
    for name, parameter in story.parameters.items():
        if name in places and name not in shared:
            plate, axis = places[name]
            separate = axis == 0 and parameter.start.dim() > parameter.constraint.event_dim
            local[name] = plate if separate else None
            if parameter.in_model and local[name] is None:
                raise CitetopicsError(
                    f"the model's parameter {name!r} changes shape with the corpus, so it cannot "
                    "serve new documents: size it by num_words, num_targets or num_values"
                )
    return local


def _rows(site: Statement, data: Data) -> Iterator[tuple[Expression, str | None, int]]:
    """The parameters and draws that the site reads a row of for each element or each document."""
    if site.plate and not site.index and site.batch[-1:] == site.plate_shape[-1:]:
        for argument in site.arguments.values():
            axis = len(site.batch) - 1 - len(argument.shape)
            if axis < 0 and argument.shape[axis] == site.batch[-1]:
                found = origins(argument, axis)
                yield from ((x, site.plate, own) for x, own in found if x.leaf(PARAMETER))
    for table, index in _picks(site):
        for axis, part in enumerate(index, -len(table.shape)):
            if not isinstance(part, Expression | int | slice):
                break
            if not isinstance(part, Expression) or part.plate in (None, "cited_words"):
                continue
            if "number" in part.reads(COLUMN):
                yield from ((leaf, None, own) for leaf, own in origins(table, axis))
            elif part.leaf(COLUMN) in ("doc", "cited") and table.shape[axis] == data.num_documents:
                yield from ((leaf, "documents", own) for leaf, own in origins(table, axis))


def _picks(site: Statement) -> Iterator[tuple[Expression, tuple]]:
    """Each table that a site's distribution indexes, with the index."""
    if site.index:
        yield site.arguments["table"], site.index
    seen: set[Expression] = set()
    for node in (node for part in (*site.inputs, site.value) for node in part.walk(seen)):
        if node.operation == "getitem" and node.call[0][1] != ():
            table, index = node.call[0]
            yield table, index if isinstance(index, tuple) else (index,)


def is_read_by_others(story: Story, name: str) -> bool:
    """Whether a document's draw of this site may be read for another document."""
    readers = [site for site in story.model.values() if site.plate and name in site.reads(DRAW)]
    picks = (index[0] for site in readers for x, index in _picks(site) if name in x.reads(DRAW))
    others = (part for part in picks if isinstance(part, Expression) and part.leaf(COLUMN) != "doc")
    return any(others) or any(site.plate == "pairs" for site in readers)


def stands_apart(story: Story) -> bool:
    """Whether it builds a row of counts for each document, and reads nothing of the others."""
    pooled = (site for site in story.statements.values() if "documents" in site.reads(kinds.POOLED))
    drawn = (site.name for site in story.latents if site.plate == "documents")
    is_tied = story.whole_anywhere or story.plates & {"pairs", "cited_words"} or any(pooled)
    return bool(story.dense) and not (is_tied or any(is_read_by_others(story, x) for x in drawn))


def check_new_documents(story: Story, num_training: int | None, hidden: Collection) -> None:
    """Of a story that was read on other documents than it was fitted to."""
    for site in (site for site in story.statements.values() if site.plate != "cited_words"):
        for table, (first, *_) in _picks(site):
            by_document = isinstance(first, Expression) and first.leaf(COLUMN) == "doc"
            if by_document and table.shape[0] == num_training:
                raise CitetopicsError(
                    f"site {site.name!r} reads a tensor with a row for each training document, "
                    "which says nothing of new ones: put it in the metadata, and use data.column"
                )
        if site.observed and site.value.leaf(COLUMN) == "doc" and site.plate not in hidden:
            raise CitetopicsError(
                f"site {site.name!r} observes which training document an element is in, so it "
                "cannot score the elements of new ones: test on documents without any"
            )
        if site.plate and any("documents" in part.reads(kinds.POOLED) for part in site.inputs):
            warn(
                f"site {site.name!r} reads a statistic of all the documents, such as a mean, so a "
                "new document's result depends on those that come with it: use a fixed number"
            )
            return


def check_plates(story: Story, data: Data) -> None:
    """A site outside them would miss the counts, and be left out of a new document's bound."""
    for (role, name), site in story.statements.items():
        value, parts = site.value, (*site.inputs, site.value)
        by_document = value.reads(kinds.DOCUMENTS) and data.num_documents in value.shape
        listed = any(data.entries(p).size in value.shape for p in value.reads(kinds.WHOLE) & _LISTS)
        sized = any(type(size) is DocumentCount for _, _, size in site.plates)
        drawn = any(story.model[other].plate for other in site.reads(DRAW))
        by_document = by_document or (drawn and site.reads(kinds.METADATA))
        if not site.plate and (by_document or listed or sized or any(p.plate for p in parts)):
            raise _outside(role, name)


def _outside(role: str, site: str) -> CitetopicsError:
    return CitetopicsError(
        f"site {site!r} in the {role} grows with the corpus "
        "but is in none of its plates: put it in a data.plate"
    )
