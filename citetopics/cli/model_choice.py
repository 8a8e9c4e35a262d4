"""The flags that choose a model: a built-in one by name, or the user's own from a file."""

import inspect
import os
import sys
import traceback
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import util
from pathlib import Path
from typing import Any

import citetopics as ct
from citetopics.cli.flags import given, spelled
from citetopics.fitting.defining.saved_model import NAMES

_OPTIONS = ("alpha", "estimate_alpha", "pseudo_count", "variant", "max_gigabytes", "shrinkage")


def add_arguments(
    parser: ArgumentParser, *, several: bool = False, several_sizes: bool = False
) -> None:
    add = parser.add_argument_group("the model").add_argument
    add(
        "--model",
        required=True,
        action="append" if several else "store",
        help=f"{', '.join(NAMES)}, or your own as file.py[:name]" + "; may be repeated" * several,
    )
    if several_sizes:
        add("--topics", type=int, nargs="+", metavar="K", help="default: 5 10 20 40 80")
    else:
        add("--topics", type=int, metavar="K", help="how many; required unless your model fixes it")
    add(
        "--alpha",
        type=numbers,
        help="the Dirichlet prior on topic proportions: one value (default: 0.1), or one for each "
        "topic with commas between",
    )
    add("--estimate-alpha", action="store_true", default=None, help="fit alpha too")
    add(
        "--pseudo-count",
        type=_number_or_word,
        metavar="COUNT",
        help="smooths the tables: a number (default: 0.01), or auto",
    )
    add("--variant", choices=["linear", "literal"], help="of pairwise-link-lda (default: linear)")
    add("--max-gigabytes", type=float, metavar="GB", help="for the literal variant (default: 4)")
    add("--shrinkage", type=_number_or_word, help="of the ctm's Sigma: 0 to below 1, or auto")


def build(names: Sequence[str], args: Namespace) -> list["ct.Model"]:
    """An option goes to each of the built-in models that takes it."""
    from citetopics.fitting.defining.catalogue import MODELS

    options, used = given(args, *_OPTIONS), set()
    models: list[ct.Model] = []
    for name in names:
        if name in MODELS:
            taken = options.keys() & inspect.signature(MODELS[name]).parameters.keys()
            models.append(MODELS[name](_needed(args.topics), **{n: options[n] for n in taken}))
            used |= taken
        else:
            models.append(own(name, args.topics))
    if stray := options.keys() - used:
        raise ct.CitetopicsError(f"{spelled(min(stray))} is not an option of {' or '.join(names)}")
    return models


def own(address: str, num_topics: int | None) -> "ct.Model":
    """`file.py:name` is a `Model`, or a function of the number of topics that returns one. The
    name is `make_model` by default."""
    file, _, name = (address + ":make_model" * address.endswith(".py")).rpartition(":")
    if not (file.endswith(".py") and name):
        raise ct.CitetopicsError(
            f"unknown model {address!r}: choose from {', '.join(NAMES)}, or give file.py:name"
        )
    model = _definition(file, name)
    if callable(model) and not isinstance(model, ct.Model):
        with _running(file):
            model = model(_needed(num_topics))
    if not isinstance(model, ct.Model):
        raise ct.CitetopicsError(
            f"{address} must be a Model, or a function of the number of topics that returns one, "
            f"but it gave a {type(model).__name__}"
        )
    if num_topics not in (None, model.num_topics):
        raise ct.CitetopicsError(f"{address} has {model.num_topics} topics, not {num_topics}")
    return model


def _definition(file: str, name: str) -> Any:
    if not os.path.isfile(file):
        raise ct.CitetopicsError(f"cannot read {file}: there is no such file")
    path = Path(file).resolve()
    # The prefix keeps a file called random.py from replacing that module.
    spec = util.spec_from_file_location(f"_citetopics_model_{path.stem}", path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = util.module_from_spec(spec)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # It may import the files beside it.
    with _running(file):
        spec.loader.exec_module(module)
    if not hasattr(module, name):
        raise ct.CitetopicsError(f"{file} defines nothing named {name!r}")
    return getattr(module, name)


@contextmanager
def _running(file: str) -> Iterator[None]:
    try:
        yield
    except ct.CitetopicsError:
        raise
    except Exception as error:
        frames, path = traceback.extract_tb(error.__traceback__), str(Path(file).resolve())
        lines = [f", line {frame.lineno}" for frame in frames if frame.filename == path]
        place = file + "".join(lines[-1:])
        raise ct.CitetopicsError(f"{place}: {type(error).__name__}: {error}") from error


def _needed(num_topics: int | None) -> int:
    if num_topics is None:
        raise ct.CitetopicsError("say how many topics to fit, with --topics")
    return num_topics


def numbers(text: str) -> float | list[float]:
    """argparse puts this name in its message."""
    return [float(part) for part in text.split(",")] if "," in text else float(text)


def _number_or_word(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def load(path: str, model: str | None) -> "ct.Fit | ct.Recommender":
    """A saved fit, with the user's own model if `--model` names it."""
    fit = ct.load(path)
    if model is None:
        return fit
    if not isinstance(fit, ct.Fit) or fit.model is not None:
        raise ct.CitetopicsError(f"{path} is a fit of a built-in model: leave out --model")
    return ct.load(path, model=own(model, fit.num_topics))
