"""A made-up literature search, exported from two databases whose records overlap.

Paper n is on subject n % 3, and every paper has the search's word. Scopus has papers 0 to 69, and
Web of Science 50 to 119. An id ends in its paper's number.
"""

import csv
from itertools import product
from typing import NamedTuple

import numpy as np

SIZE, QUERY = 120, "peatland"
SUBJECTS = [
    "moss spore leaf stem shoot capsule sphagnum cushion",
    "carbon methane flux emission chamber respiration budget sink",
    "drainage ditch rewetting dam restoration table blocking recovery",
]
SURNAMES = [
    "".join(parts)
    for parts in product("BDFGHKLMNP", ("ar", "el", "ov"), ("ton", "by", "ski", "ez"))
]
#: Outside the search. Most papers cite the first. Only the later ones can cite the second.
OLD, RECENT = ("Zorn", 1950, 1, 99), ("Quill", 2016, 40, 7)
#: These papers cite the old work too, but so badly that it is not recognised.
MISSPELLED = {40: ("Zorn", 1950, 11, 990), 41: ("Zorn", 1951, 1, 9), 42: ("Adam", 1950, 1, 99)}
#: What a spreadsheet, a reference manager or a page might take for more than text.
RISKY_TITLE, RISKY_TEXT = '=SUM(1), "quoted"', 'It ends,\nER  - "here"\nTY  - JOUR\nTI  - Forged'


class Paper(NamedTuple):
    authors: list[str]
    year: int
    title: str
    abstract: str
    doi: str
    times_cited: int
    references: list[tuple[str, int, int, int]]  #: surname, year, volume and page


def _papers():
    """Twelve papers a year from 2010, but the first is from 1961 and the last from 2020."""
    random, papers = np.random.default_rng(0), []
    for n in range(SIZE):
        year = {0: 1961, SIZE - 1: 2020}.get(n, 2010 + n // 12)
        own = random.choice(SUBJECTS[n % 3].split(), 36).tolist()
        text = " ".join(random.permutation(own[3:] + [QUERY] * 8))
        earlier = random.permutation(np.arange(n % 3, n, 3))[:3].tolist()
        references = [(SURNAMES[m], papers[m].year, 10 + m, 100 + m) for m in earlier]
        references += [OLD] * (n % 10 != 9 and n not in MISSPELLED) + [RECENT] * (
            year >= 2016 and n % 10 != 9
        )
        references += [MISSPELLED[n]] if n in MISSPELLED else []
        papers.append(
            Paper(
                [SURNAMES[n], SURNAMES[n - 7], SURNAMES[n - 20]][: 2 + n % 2],
                year,
                RISKY_TITLE if n == 3 else f"{' '.join(own[:3]).capitalize()} at site {n}",
                f"{text}. {({3: RISKY_TEXT, 77: 'It was a xylophone.'}).get(n, '')}".strip(),
                f"10.5555/peat.{n}",
                (37 * n) % 121,
                references,
            )
        )
    return papers


PAPERS = _papers()


def _title(volume):
    """As a reference misremembers it, so that only the author, volume and page can match."""
    return "Principles of bryology" if volume == 1 else f"Notes from excursion {volume}"


def write_exports(folder):
    with open(folder / "scopus.csv", "w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        header = "Authors|Title|Year|Source title|Volume|Issue|Page start|Cited by|DOI|Abstract"
        writer.writerow([*header.split("|"), "References", "EID"])
        for n, p in enumerate(PAPERS[:70]):
            cited = (
                f"{name} A., {_title(volume)}, Mire Studies, {volume}, "
                f"pp. {page}-{page + 5}, ({year})"
                for name, year, volume, page in p.references
            )
            authors = "; ".join(f"{name} A." for name in p.authors)
            where = "Mire Studies", 10 + n, 4, 100 + n
            row = authors, p.title, p.year, *where, p.times_cited, p.doi, p.abstract
            writer.writerow([*row, "; ".join(cited), f"2-s2.0-{n}"])
    records = (
        "PT J\nAU " + "\n   ".join(f"{name}, A" for name in p.authors) + f"\nTI {p.title}\n"
        f"SO MIRE STUDIES\nAB {p.abstract}\nCR "
        + "\n   ".join("{} A, {}, MIRE STUD, V{}, P{}".format(*one) for one in p.references)
        + f"\nTC {p.times_cited}\nPY {p.year}\nVL {10 + n}\nBP {100 + n}\nDI {p.doi}\n"
        f"UT WOS:{n}\nER\n\n"
        for n, p in enumerate(PAPERS[50:], 50)
    )
    text = f"FN Clarivate Analytics Web of Science\nVR 1.0\n{''.join(records)}EF"
    (folder / "savedrecs.txt").write_text(text, "utf-8")
    return [str(folder / "scopus.csv"), str(folder / "savedrecs.txt")]
