"""The README's and the manual's code runs as written, and their links lead somewhere."""

import json
import re
import shlex
import shutil
from functools import partial
from pathlib import Path

import pytest
from cases import needs_data
from interface import RELEASED, instances
from matplotlib import pyplot

import citetopics as ct
from citetopics import teaching
from citetopics.cli.main import main
from citetopics.fitting.defining import built_in
from citetopics.inference.graph.families import FAMILIES

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / name for name in ("README.md", "CHANGELOG.md", "course/README.md")]
PAGES += sorted((ROOT / "docs").rglob("*.md"))


#: Members that a release's reference listed by accident. CHANGELOG.md says what to use instead.
INTERNAL = {
    "Data": {"layout"},
    "Data.words": {"take", "never_empty", "of"},
    "Data.pairs": {"entries", "sample", "account"}
    | {f"{name}_{side}" for name in ("absent_as", "sum_over") for side in ("citing", "cited")},
}


def blocks(page, language="python"):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def name(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=name)
def test_python_blocks_run_in_order(page, tmp_path, monkeypatch, request):
    request.addfinalizer(partial(FAMILIES.__setitem__, slice(None), list(FAMILIES)))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(built_in, "MODELS", dict(built_in.MODELS))  # A page may register one.
    pyplot.switch_backend("agg")
    namespace = {"__name__": "page"}
    for block in blocks(page):
        exec(compile(block, str(page), "exec"), namespace)


def commands(page):
    """Ours, but for the demo, which has tests of its own."""
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    words = [shlex.split(line, comments=True) for line in lines]
    return [line[1:] for line in words if line[0] == "citetopics" and line[1] != "demo"]


@pytest.mark.parametrize("on_cora", [False, pytest.param(True, marks=needs_data)])
def test_commands_run_in_order(on_cora, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    lines = [line for page in PAGES for line in commands(page) if ("cora" in line) == on_cora]
    assert lines
    for line in lines:
        assert main(line) == 0, (line, capsys.readouterr().err)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), flags=re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def listed_names():
    """By the module or class that has them."""
    rows = re.findall(r"^\| `(.+?)` \|(.*)", (ROOT / "docs" / "reference.md").read_text(), re.M)
    return {owner: set(re.findall(r"`(\w+)`", names)) for owner, names in rows}


@pytest.mark.parametrize("module", [ct, ct.explore, ct.datasets, ct.testing, teaching])
def test_the_reference_has_every_public_name(module):
    public = {name for name in module.__all__ if callable(getattr(module, name))}
    assert listed_names()[module.__name__] - {"__version__"} == public


def test_the_manual_is_short_and_its_table_lists_every_page():
    manual = [page for page in PAGES if page.parent.name != "results"]
    assert sum(len(page.read_text().split()) for page in manual) < 20_000
    table = (ROOT / "README.md").read_text().partition("## Manual")[2]
    assert [name(page) for page in PAGES[1:] if f"({name(page)})" not in table] == []


def test_the_reference_lists_each_released_member_and_none_that_is_missing():
    listed = {owner: names for owner, names in listed_names().items() if owner[0].isupper()}
    released, objects = json.loads(RELEASED.read_text())["members"], instances()
    found = {"Data.words": set(dir(objects["Data"].entries("pairs")))}
    for kind, instance in objects.items():
        section = "Model" if isinstance(instance, ct.Model) else kind
        assert released[kind].keys() - listed[section] == INTERNAL.get(kind, set()), kind
        found.setdefault(section, set()).update(dir(instance))
    for section, names in listed.items():
        assert names - found[section] == set(), section
