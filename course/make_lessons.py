"""Write each lesson from its solution, without the answers. Run it after you edit a solution."""

import re
import textwrap
from pathlib import Path

import nbformat

COURSE = Path(__file__).parent
ANSWER = re.compile(r"^( *)# BEGIN SOLUTION\n(.*?)^ *# END SOLUTION$", re.DOTALL | re.MULTILINE)


def lesson(solution: Path) -> nbformat.NotebookNode:
    notebook = nbformat.read(solution, as_version=4)
    notebook.cells = [x for x in notebook.cells if "solution" not in x.metadata.get("tags", ())]
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.source = ANSWER.sub(starter, cell.source)
            cell.outputs, cell.execution_count = [], None
    return notebook


def starter(answer: re.Match) -> str:
    returns = re.search("^return ", textwrap.dedent(answer[2]), re.MULTILINE)
    return f"{answer[1]}{'return ' if returns else ''}...  # Your answer goes here."


if __name__ == "__main__":
    for path in sorted(COURSE.glob("solutions/*.ipynb")):
        nbformat.write(lesson(path), COURSE / path.name)
