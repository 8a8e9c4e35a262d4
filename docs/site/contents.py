"""The site's sidebar, which follows the README's table of the manual, and its front page."""

import re
import shutil
from pathlib import Path

from sphinx.application import Sphinx

#: A row of that table: the task in bold, and then its pages.
ROW = re.compile(r"^\| \*\*(.+?)\*\* \|(.*)", re.MULTILINE)


def add_sidebar(app: Sphinx, page: str, source: list[str]) -> None:
    if page == "README":
        for task, links in ROW.findall(source[0]):
            source[0] += hidden_tree(re.findall(r"\]\((.+?)\)", links), f":caption: {task}")
    elif page == "course/README":
        lessons = sorted(Path(app.srcdir, "course").glob("*.ipynb"))
        source[0] += hidden_tree([lesson.name for lesson in lessons])


def hidden_tree(pages: list[str], *options: str) -> str:
    return "\n".join(["\n```{toctree}", ":hidden:", *options, "", *pages, "```\n"])


def copy_front_page(app: Sphinx, error: Exception | None) -> None:
    if error is None:
        shutil.copy(app.outdir / "README.html", app.outdir / "index.html")


def setup(app: Sphinx) -> None:
    app.connect("source-read", add_sidebar)
    app.connect("build-finished", copy_front_page)
