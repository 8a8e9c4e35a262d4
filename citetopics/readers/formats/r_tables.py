"""What is particular to R's `write.table`."""

from collections.abc import Iterator
from itertools import chain, islice

Rows = Iterator[tuple[int, list[str]]]


def with_row_names(
    header: list[str], rows: Rows, delimiter: str, is_quoted: bool, are_links: bool
) -> tuple[list[str], Rows]:
    """R starts each row with its name, for which the header has no field. It gets an empty one.

    Only names in quotes, or 1, 2, 3 and so on, can be told from a table with an unnamed last
    column. Among links, where that column is often a weight, they must be numbers too.
    """
    head = list(islice(rows, 1))
    if not head or len(head[0][1]) != len(header) + 1:
        return header, chain(head, rows)
    listed = [*head, *rows]
    filled = [cells for _, cells in listed if any(cells)]
    named = max(place for place, cell in enumerate(header, 1) if cell)  # Empty fields may follow.
    if any(len(cells) != len(header) + 1 for cells in filled) or not any(c[named] for c in filled):
        return header, iter(listed)
    names = [cells[0] for cells in filled]
    counted = names == [str(number) for number in range(1, len(names) + 1)]
    counted = counted and (are_links or delimiter == "\t")  # Ids, before a text with a comma?
    distinct = len(set(names)) == len(names) and (not are_links or all(map(str.isdecimal, names)))
    return ["", *header] if counted or (is_quoted and distinct) else header, iter(listed)


def with_doubled_quotes(line: str) -> str:
    """R puts a backslash before a quote, and leaves any other backslash as it is."""
    return line.replace('\\"', '""')
