"""What is particular to Semantic Scholar's papers."""

from typing import Any

from citetopics.readers.tables import TitledId


def is_paper(record: dict[str, Any]) -> bool:
    """A user's own table may call its ids so too, but has no such nested fields or address."""
    nested = (record.get(field) for field in ("references", "authors"))
    return "paperId" in record and (
        "externalIds" in record
        or len(str(record["paperId"])) == 40
        or any(isinstance(one, list) and one and isinstance(one[0], dict) for one in nested)
    )


def flattened(paper: dict[str, Any]) -> dict[str, Any]:
    kept = dict(paper)
    if isinstance(paper.get("references"), list):
        kept["references"] = [_reference(one) for one in paper["references"]]
    if isinstance(paper.get("authors"), list):
        names = (one.get("name") if isinstance(one, dict) else one for one in paper["authors"])
        kept["authors"] = "; ".join(map(str, filter(None, names)))
    for field, outer, inner in [
        ("doi", "externalIds", "DOI"),
        ("volume", "journal", "volume"),
        ("page", "journal", "pages"),
    ]:
        if isinstance(paper.get(outer), dict):
            kept.setdefault(field, paper[outer].get(inner))
    return kept


def _reference(cited: Any) -> Any:
    """One that Semantic Scholar could not identify has an empty id, and is counted as dangling."""
    if not isinstance(cited, dict):
        return cited
    name = TitledId(cited.get("paperId") or "")
    name.label = str(cited.get("title") or "")
    year = str(cited.get("year"))
    name.year = int(year) if len(year) == 4 and year.isdecimal() else 0
    return name
