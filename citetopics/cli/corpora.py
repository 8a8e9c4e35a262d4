"""The flags that name, read, prune and split a corpus."""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

import citetopics as ct
from citetopics.cli.flags import given, spelled
from citetopics.cli.terminal import note, size

DATA_SETS = ("api-docs", "associated-press", "citeseer", "cora", "toy")
_READER = ("links", "encoding", "column", "stop_words", "min_length", "min_documents")


def add_arguments(
    parser: ArgumentParser, *, split: str | None, name: str = "CORPUS", text: bool = True
) -> None:
    """`split` is that flag's help, or None for a command that splits in its own way. Without
    `text`, a fit settles how text becomes words."""
    parser.add_argument(
        "corpus", metavar=name, help=f"a file of documents, or a data set: {', '.join(DATA_SETS)}"
    )
    add = parser.add_argument_group("reading").add_argument
    add("--links", metavar="FILE", help="a file of citations: the citing id and the cited id")
    add("--encoding", metavar="NAME", help="of the files (default: UTF-8)")
    add(
        "--column",
        action="append",
        metavar="ROLE=HEADER",
        help="name the column of id, title, text, year, date, citing or cited; may be repeated",
    )
    if text:
        add("--stop-words", metavar="FILE", help="words to leave out (default: an English list)")
        add("--min-length", type=int, metavar="N", help="the shortest word kept (default: 3)")
        add("--min-documents", type=int, metavar="N", help="leave out words in fewer documents")
    add = parser.add_argument_group("pruning and splitting").add_argument
    add("--prune", action="store_true", help="drop documents with too few links, as the paper does")
    add("--min-links", type=int, metavar="N", help="with --prune: how few is enough (default: 2)")
    add("--keep-self-links", action="store_true", default=None, help="with --prune: keep them")
    if split is None:
        return
    add("--split", type=int, metavar="SEED", help=split)
    add("--split-by", choices=["random", "date"], help="date holds out the latest, whatever SEED")
    add("--test-share", type=float, metavar="SHARE", help="how much to hold out (default: 0.5)")


def inputs(args: Namespace) -> list[str]:
    return list(given(args, "corpus", "links", "stop_words").values())


def read(args: Namespace, like: "ct.Fit | ct.Recommender | None" = None) -> "ct.Corpus":
    """The corpus, pruned if that was asked for."""
    pruning = given(args, "min_links", "keep_self_links")
    if pruning and not args.prune:
        raise ct.CitetopicsError(f"{spelled(min(pruning))} needs --prune")
    splitting = given(args, "test_share", "split_by")
    if splitting and "split" in args and args.split is None:
        raise ct.CitetopicsError(f"{spelled(min(splitting))} needs --split")
    corpus = _open(args, like)
    note(f"read {size(corpus)}")
    if args.prune:
        corpus = corpus.prune(**pruning)
        note(f"pruned to {size(corpus)}")
    return corpus


def split(corpus: "ct.Corpus", args: Namespace) -> tuple["ct.Corpus", "ct.Corpus"]:
    if args.split < 0:
        raise ct.CitetopicsError(f"--split takes a seed of 0 or more, not {args.split}")
    by = args.split_by or "random"
    train, test = corpus.split(args.split, by=by, **given(args, "test_share"))
    note(f"split into {len(train):,} training and {len(test):,} test documents")
    return train, test


def _open(args: Namespace, like: "ct.Fit | ct.Recommender | None") -> "ct.Corpus":
    options, name = given(args, *_READER), args.corpus.replace("_", "-")
    if name in DATA_SETS and not os.path.isfile(args.corpus):
        if options:
            raise ct.CitetopicsError(f"{spelled(min(options))} is for files, not for a data set")
        return getattr(ct.datasets, name.replace("-", "_"))()
    if not os.path.exists(args.corpus):
        raise ct.CitetopicsError(
            f"{args.corpus} is neither a file nor a data set ({', '.join(DATA_SETS)})"
        )
    if "column" in options:
        options["columns"] = _columns(options.pop("column"))
    if "stop_words" in options:
        options["stop_words"] = _words(args.stop_words, args.encoding or "utf-8-sig")
    return ct.read_corpus(args.corpus, like=like, **options)


def _columns(pairs: list[str]) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    for pair in pairs:
        role, equals, header = pair.partition("=")
        if not equals:
            raise ct.CitetopicsError(f"--column takes ROLE=HEADER, such as id=doi, not {pair!r}")
        if role == "text":
            columns.setdefault(role, []).append(header)
        elif role in columns:
            raise ct.CitetopicsError(f"--column names {role!r} twice, which only text allows")
        else:
            columns[role] = header or None
    return columns


def _words(path: str, encoding: str) -> list[str]:
    try:
        return Path(path).read_text(encoding).split()
    except OSError as error:
        raise ct.CitetopicsError(f"cannot read {path}: {error.strerror}") from error
    except (UnicodeError, LookupError) as error:
        raise ct.CitetopicsError(f"cannot read {path} as {encoding}: set --encoding") from error
