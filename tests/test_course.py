"""Each check of the course fails on the starter and passes on the solution.

Here the lessons run on the sample papers, by the line that a student changes. `make docs` runs them
in Jupyter as they are.
"""

import re
import runpy
from pathlib import Path

import nbformat
import numpy as np
import pytest
import torch
from matplotlib import pyplot

from citetopics.teaching import check

ROOT = Path(__file__).parent.parent
LESSONS = sorted((ROOT / "course").glob("*.ipynb"))
SWITCH = re.compile(r"^corpus = ct\.datasets\.api_docs\(\).*", re.MULTILINE)
OWN_CORPUS = 'corpus = ct.read_corpus("examples/papers.csv", links="examples/citations.csv")'
each_lesson = pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)


def solution_of(path):
    return path.parent / "solutions" / path.name


def tagged(cells, tag):
    return [cell for cell in cells if tag in cell.metadata.get("tags", ())]


@each_lesson
def test_a_lesson_is_its_solution_without_the_answers(path):
    lesson = runpy.run_path(str(ROOT / "course" / "make_lessons.py"))["lesson"]
    assert nbformat.read(path, as_version=4) == lesson(solution_of(path)), "run make_lessons.py"
    assert "SOLUTION" not in path.read_text(encoding="utf-8")


@each_lesson
def test_a_lesson_explains_itself_and_has_one_line_for_its_corpus(path):
    cells = nbformat.read(path, as_version=4).cells
    prose = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    words = re.findall(r"[A-Za-z']+", re.sub(r"\$\$.*?\$\$|\$.*?\$|`.*?`", "", prose, flags=re.S))
    assert len(LESSONS) >= 7 and len(words) >= 700
    assert "**You will learn**" in cells[0].source and "**It takes**" in cells[0].source
    assert len(tagged(cells, "exercise")) == len(tagged(cells, "check")) >= 3
    assert sum(len(SWITCH.findall(cell.source)) for cell in cells) == 1


@each_lesson
def test_each_check_fails_on_the_starter_and_passes_on_the_solution(path, capsys, monkeypatch):
    monkeypatch.chdir(ROOT)
    pyplot.switch_backend("agg")
    pyplot.close("all")
    answers = {cell.id: cell.source for cell in nbformat.read(solution_of(path), 4).cells}
    cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    namespace = {"__name__": "lesson"}

    def printed(*sources):
        capsys.readouterr()
        for source in sources:
            exec(compile(SWITCH.sub(OWN_CORPUS, source), path.name, "exec"), namespace)
        return capsys.readouterr().out

    # As a student would: run it all, and then go back to the exercises.
    verdicts = {cell.id: printed(cell.source) for cell in cells}
    for exercise, cell in zip(tagged(cells, "exercise"), tagged(cells, "check"), strict=True):
        assert verdicts[cell.id].startswith("Not yet"), exercise.source
        assert printed(answers[exercise.id], cell.source) == "Right.\n", exercise.source
    assert pyplot.get_fignums()
    pyplot.close("all")


@pytest.mark.parametrize(
    ("answer", "expected", "verdict"),
    [
        (torch.tensor([1.0, 2.0], requires_grad=True), [1, 2], "Right."),
        (1e9 + 1, 1e9, "Right."),
        (-np.inf, -np.inf, "Right."),
        (0.0, -np.inf, "Not yet: the answer is 0, and should be -inf."),
        (..., 1, "Not yet: there is no answer."),
        ("one", 1, "Not yet: the answer is a str,"),
        ([[1, 2]], [1, 2], "Not yet: the answer has the shape (1, 2), and should have (2,)."),
        ([1, np.nan], [1, 2], "Not yet: entry [1] is nan, and should be 2."),
        ([[1, 2.00001]], [[1, 2]], "Not yet: entry [0, 1] is 2.00001, and should be 2. Hint: add"),
    ],
)
def test_a_check_says_what_is_wrong(answer, expected, verdict, capsys):
    check(answer, expected, "add")
    assert capsys.readouterr().out.startswith(verdict)
