"""Each notebook runs as a script, and the assertions in its solutions hold."""

import runpy
from pathlib import Path

import pytest
from matplotlib import pyplot

NOTEBOOKS = sorted((Path(__file__).parent.parent / "course").glob("*.py"))


@pytest.mark.parametrize("notebook", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebook(notebook):
    pyplot.switch_backend("agg")
    runpy.run_path(str(notebook))
    pyplot.close("all")
