"""Describe each name of docs/reference.md from its docstring, and each command from its help."""

import contextlib
import inspect
import io
import re
import textwrap
from importlib import import_module

from sphinx.application import Sphinx

from citetopics.cli.main import COMMANDS, main
from citetopics.data.entries import Entries
from citetopics.data.pairs import Pairs
from citetopics.data.start import Start
from citetopics.fitting.running.state import State

#: The classes that have public members and no public name.
UNNAMED = {"State": State, "Data.start": Start, "Data.words": Entries, "Data.pairs": Pairs}
#: The library makes these, so their arguments are not shown.
MADE = ("Fit", "Recommender", "Data", *UNNAMED)


def extend(app: Sphinx, page: str, source: list[str]) -> None:
    if page != "docs/reference":
        return
    rows = re.findall(r"^\| `(.+?)` \|(.*)", source[0], re.MULTILINE)
    names = {owner: re.findall(r"`(\w+)`", listed) for owner, listed in rows}
    for module in (owner for owner in names if owner.startswith("citetopics")):
        source[0] += f"\n## `{module}`\n"
        for name in names[module]:
            if callable(value := getattr(import_module(module), name)):
                source[0] += described(f"{module}.{name}", value, names.get(name, []))
    for name, kind in UNNAMED.items():
        path = f"{kind.__module__}.{kind.__name__}"
        source[0] += f"\n## `{name}`\n{described(path, kind, names[name])}"
    source[0] += "\n## The commands\n"
    for command in COMMANDS:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            main([command, "--help"])
        source[0] += f"\n### `{command}`\n\n```text\n{printed.getvalue()}```\n"


def described(path: str, value: object, members: list[str]) -> str:
    """A plain attribute is described in its class's docstring."""
    if not inspect.isclass(value):
        return f"\n```{{eval-rst}}\n.. autofunction:: {path}\n```\n"
    is_made = value in UNNAMED.values() or value.__name__ in MADE
    lines = [f".. autoclass:: {path}{'()' * is_made}"]
    for name in members:
        member = inspect.getattr_static(value, name, None)
        function = getattr(member, "fget", getattr(member, "func", member))
        if inspect.isfunction(member) and member.__doc__:
            lines += ["", f"   .. automethod:: {name}"]
        elif inspect.isfunction(function) and (text := inspect.getdoc(function)):
            # Napoleon would take whatever stands before a colon for the property's type.
            lines += ["", f"   .. py:property:: {name}", "", textwrap.indent(text, " " * 6)]
    return "\n".join(["\n```{eval-rst}", *lines, "```\n"])


def setup(app: Sphinx) -> None:
    app.connect("source-read", extend)
