"""Find a table's header, and the column of each role in it."""

from collections.abc import Iterable, Mapping, Sequence

from citetopics.errors import CitetopicsError
from citetopics.readers import databases
from citetopics.readers.databases import key
from citetopics.readers.tables import DOCUMENT_ROLES, LINK_ROLES, listing

#: The headers that usually mean each role, in lower case and without spaces or punctuation.
USUAL_NAMES = {
    "id": ("id", "docid", "documentid", "paperid", "articleid", "workid"),
    "title": ("title", "documenttitle", "papertitle", "articletitle"),
    "text": ("text", "abstract", "body", "content", "fulltext"),
    "tokens": ("tokens",),
    "year": ("year", "publicationyear"),
    "date": ("date", "publicationdate"),
    "references": ("references", "referenceids", "referencedworks", "citedreferences"),
    "citing": ("citing", "citingid", "citingpaperid", "source", "sourceid", "from", "fromnodeid"),
    "cited": ("cited", "citedid", "citedpaperid", "target", "targetid", "to", "tonodeid"),
}
_FOR_EXPORTS = "; if a database wrote it, export it again as RIS, or as CSV with headers in English"

Chosen = Mapping[str, list[str]]


def matches(header: Sequence[str], role: str, chosen: Chosen) -> list[str]:
    if role in chosen:
        return [
            cell
            for name in chosen[role]
            for cell in ([name] if name in header else [c for c in header if key(c) == key(name)])
        ]
    # A column that the caller gave another role loses its usual one, but a title may be text.
    own = LINK_ROLES if role in LINK_ROLES else DOCUMENT_ROLES
    taken = {key(name) for other in own for name in chosen.get(other, ())}
    free = set(USUAL_NAMES[role]) - (set() if role == "title" else taken)
    found = [cell for cell in header if key(cell) in free]
    if role == "title" and not found:  # OpenAlex gives this alone, or beside an equal `title`.
        return [cell for cell in header if key(cell) == "displayname"]
    return found


def find_header(
    readings: Iterable[tuple[int, str, list[str]]], roles: Sequence[str], chosen: Chosen
) -> tuple[int, str]:
    """Of (line, delimiter, cells), the first line and the delimiter that name the most roles."""
    best, most = (0, ","), (-1, 0)
    widest: dict[str, int] = {}
    for start, delimiter, cells in readings:
        named = sum(bool(matches(cells, role, chosen)) for role in roles)
        named += 2 * ("text" in roles and databases.of_header(cells) is not None)
        width = sum(map(bool, cells))
        # One name, under a line just as wide, is a row that happens to say "abstract".
        is_row = named == 1 and width <= widest.get(delimiter, 0)
        widest[delimiter] = max(widest.get(delimiter, 0), width)
        # Of a line's readings the widest wins, but a later line must name more.
        if not is_row and (named > most[0] or (start == best[0] and (named, width) > most)):
            best, most = (start, delimiter), (named, width)
    return best


def check(name: str, header: Sequence[str], roles: Sequence[str], chosen: Chosen) -> None:
    """An export's roles are found later, once its fields have their names."""
    if "text" not in roles or not databases.of_header(header):
        find_roles(name, header, roles, chosen)


def export_roles(
    name: str, header: Sequence[str], database: databases.Database, chosen: Chosen
) -> dict[str, list[str]]:
    """The database's own headers come before the usual ones, and it may lack abstracts."""
    taken = {key(one) for role in DOCUMENT_ROLES for one in chosen.get(role, ())}
    defaults = {}
    for role in DOCUMENT_ROLES:
        field = "abstract" if role == "text" else role
        own = database.headers(field, header)[:1]
        if own or database.is_tagged or database.fields.get(field) == "":
            defaults[role] = [one for one in own if role == "title" or key(one) not in taken]
    if chosen.get("tokens"):
        defaults.pop("text", None)
    titled = defaults.get("title") or matches(header, "title", chosen)
    return find_roles(name, header, DOCUMENT_ROLES, defaults | dict(chosen), needs_text=not titled)


def find_roles(
    name: str, header: Sequence[str], roles: Sequence[str], chosen: Chosen, needs_text: bool = True
) -> dict[str, list[str]]:
    found = {role: matches(header, role, chosen) for role in roles}
    required: Sequence[str] = LINK_ROLES
    if "text" in roles:
        if chosen.get("text") and chosen.get("tokens"):
            raise CitetopicsError("columns names both text and tokens: only one can be counted")
        # Beside text, a column called "tokens" is as often their number.
        by_tokens = chosen.get("tokens") or (found["tokens"] and not found["text"])
        del found["text" if by_tokens and not chosen.get("text") else "tokens"]
        required = ("text", "tokens") if needs_text else ()
    for role, headers in found.items():
        wanted = len(chosen[role]) if role in chosen else 1
        if len(headers) > wanted:
            raise CitetopicsError(
                f"{name} has several columns that could be the {role} ({listing(headers)}): "
                f"choose with the columns option, as in {{{role!r}: {headers[0]!r}}}"
            )
        if role in chosen and len(headers) < wanted:
            raise CitetopicsError(
                f"{name} lacks a column named for the {role} ({listing(chosen[role])}): "
                f"its header has {listing(header)}"
            )
        if role in required and not headers:
            raise CitetopicsError(
                f"{name} has no {role} column among {listing(header)}: "
                f"give one the header {role!r}, or name it with the columns option"
                + _FOR_EXPORTS
                * (role == "text")
            )
    return {role: headers for role, headers in found.items() if headers}
