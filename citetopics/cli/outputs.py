"""The files that commands write: checked before the work, and written whole or not at all."""

import os
import tempfile
from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import citetopics as ct
from citetopics.cli.flags import inputs
from citetopics.cli.terminal import note
from citetopics.errors import attempting
from citetopics.utils.replacing import TABLE, check_replaceable, kind_of, replacing

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

FIT_SUFFIX = ".safetensors"
FIT = f"fit{FIT_SUFFIX}"
PLOT = "convergence.png"
#: Of the files that a command names itself.
_KINDS = {
    FIT_SUFFIX: "fit",
    ".csv": TABLE,
    ".png": "plot",
    ".html": "topic browser",
    ".json": "VOSviewer network",
}


def check_file(path: Path, kind: str, args: Namespace) -> None:
    """Refuse now what could not be written after an hour's fit, or should not be."""
    with attempting(f"write {path}"):
        if not args.force and any(name and is_same_file(path, name) for name in inputs(args)):
            raise OSError("this command reads it: choose another name, or replace it with --force")
        check_replaceable(path, kind, args.force)
        if path.exists() and not os.access(path, os.W_OK):
            raise OSError("it is read-only")
        if not path.resolve().parent.is_dir():
            raise OSError(f"there is no folder {path.parent}")
        tempfile.TemporaryFile(dir=path.resolve().parent).close()


def is_same_file(one: str | Path, other: str | Path) -> bool:
    """By any name or link, whether or not it exists yet."""
    with suppress(OSError):
        return os.path.samefile(one, other)
    return os.path.realpath(one) == os.path.realpath(other)


def check_folder(names: Iterable[str], args: Namespace) -> None:
    with attempting(f"make the folder {args.out}"):
        args.out.mkdir(parents=True, exist_ok=True)
    for path in (args.out / name for name in names):
        check_file(path, _KINDS[path.suffix], args)


def set_aside(path: Path) -> None:
    """Rename the fit there, if there is one, with a number above those of the fits before it."""
    if kind_of(path) != "fit":
        return
    numbers = (older.stem.rpartition("-")[2] for older in path.parent.glob(f"{path.stem}-*"))
    last = max((int(number) for number in numbers if number.isdecimal()), default=0)
    with attempting(f"rename {path}"):
        kept = path.rename(path.with_stem(f"{path.stem}-{last + 1}"))
    note(f"kept the earlier {path} as {kept}")


def save_fit(fit: "ct.Fit", path: Path, force: bool) -> None:
    """`ct.fit` absorbs Ctrl-C to return the fit so far. Once that is saved, the command stops."""
    fit.save(path, force=force)
    note(f"wrote {path}")
    if fit.interrupted:
        raise KeyboardInterrupt


def save_table(table: "pd.DataFrame", path: Path, force: bool) -> None:
    ct.explore.write_table(table, path, force=force)
    note(f"wrote {path}")


@contextmanager
def saved_figure(path: Path, size: tuple[float, float], force: bool) -> Iterator["Figure"]:
    """A figure to draw on, which is then written as PNG."""
    from matplotlib.figure import Figure  # Unlike pyplot, this never looks for a display.

    figure = Figure(figsize=size, layout="constrained")
    yield figure
    with replacing(path, "plot", force) as scratch:
        figure.savefig(scratch, format="png", dpi=150)
    note(f"wrote {path}")


def save_convergence(groups: Sequence[Sequence["ct.Fit"]], path: Path, force: bool) -> None:
    """A panel for each model's fits, since the bounds of different models do not compare."""
    with saved_figure(path, (7, 1 + 3.2 * len(groups)), force) as figure:
        for number, fits in enumerate(groups, 1):
            ax = ct.explore.plot_convergence(fits, figure.add_subplot(len(groups), 1, number))
            title = f"{fits[0].settings['model']}, {fits[0].num_topics} topics"
            ax.set_title(title, parse_math=False)
