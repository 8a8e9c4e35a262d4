"""What is particular to CSL JSON, which Zotero and other reference managers write."""

from typing import Any


def is_item(record: dict[str, Any]) -> bool:
    return "type" in record and (
        isinstance(record.get("issued"), dict) or "container-title" in record
    )


def flattened(item: dict[str, Any]) -> dict[str, Any]:
    kept = {name: value for name, value in item.items() if not isinstance(value, dict | list)}
    if isinstance(item.get("author"), list):
        kept["author"] = "; ".join(map(_name, item["author"]))
    for name in ("title", "container-title"):  # Crossref gives these as lists.
        if isinstance(item.get(name), list):
            kept[name] = " ".join(map(str, item[name][:1]))
    if isinstance(issued := item.get("issued"), dict):
        date = issued.get("date-parts") or issued.get("raw") or issued.get("literal")
        while isinstance(date, list):
            date = date[0] if date else None
        kept["year"] = date
    return kept


def _name(person: Any) -> str:
    if not isinstance(person, dict):
        return str(person)
    surname = filter(None, map(person.get, ("non-dropping-particle", "family", "literal", "name")))
    return ", ".join(filter(None, (" ".join(map(str, surname)), str(person.get("given") or ""))))
