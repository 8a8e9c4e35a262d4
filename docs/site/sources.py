"""A link to a source file or a folder leads to a page that shows it, and not to a download."""

import html
import os
import re
from collections.abc import Iterator
from pathlib import Path

from sphinx.application import Sphinx

LINK = re.compile(r"\]\((?!https?:|#)([^)]+)\)")
_linked: set[Path] = set()


def redirect(app: Sphinx, page: str, source: list[str]) -> None:
    here = Path(app.srcdir, page).parent

    def to_page(link: re.Match) -> str:
        path = Path(os.path.normpath(here / link[1]))
        if not (path.is_dir() or (path.suffix in (".py", ".toml") and path.exists())):
            return link[0]
        _linked.add(path)
        return f"]({app.builder.get_relative_uri(page, page_of(app, path))}){{.external}}"

    if Path(app.srcdir, f"{page}.md").exists():
        source[0] = LINK.sub(to_page, source[0])


def page_of(app: Sphinx, path: Path) -> str:
    return f"source/{path.relative_to(app.srcdir).as_posix()}"


def pages(app: Sphinx) -> Iterator[tuple[str, dict, str]]:
    within = {folder: sorted(folder.rglob("*.py")) for folder in _linked if folder.is_dir()}
    for path in sorted(_linked.union(*within.values())):
        page, title = page_of(app, path), path.relative_to(app.srcdir).as_posix()
        if path in within:
            link = app.builder.get_relative_uri
            body = "".join(
                f'<p><a href="{link(page, page_of(app, file))}">{file.relative_to(path)}</a></p>'
                for file in within[path]
            )
        else:
            text, language = path.read_text(encoding="utf-8"), path.suffix[1:]
            body = app.builder.highlighter.highlight_block(text, language)
        yield page, {"title": title, "body": f"<h1>{html.escape(title)}</h1>{body}"}, "page.html"


def setup(app: Sphinx) -> None:
    app.connect("source-read", redirect, priority=900)
    app.connect("html-collect-pages", pages)
