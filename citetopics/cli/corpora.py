"""The flags that name, read, prune and split a corpus."""

import os
import textwrap
import warnings
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Callable
from typing import Any

import citetopics as ct
from citetopics.cli.flags import WORD_FILES, given, spelled
from citetopics.cli.terminal import note, size

DATA_SETS = ("api-docs", "associated-press", "citeseer", "cora", "toy")
_SHOWN_WORDS = 20
_TEXT_FLAGS = (
    "language",
    *WORD_FILES,
    "min_length",
    "min_documents",
    "max_share",
    "phrases",
    "clean",
    "letters_only",
    "stemmer",
)
_CORPUS_FLAGS = ("links", "vocabulary", "outside_targets", "ids_only", *_TEXT_FLAGS)
_FILE_FLAGS = ("encoding", "column", "limit")
_PRUNING_FLAGS = ("min_links", "keep_self_links")
#: The flags that only a whole corpus takes, and not the new documents of `recommend`.
TRAINING_FLAGS = (*_CORPUS_FLAGS, *_PRUNING_FLAGS, "split", "split_by", "test_share")


def add_arguments(
    parser: ArgumentParser, *, split: str | None, name: str = "CORPUS", text: bool = True
) -> None:
    """`split` is that flag's help, or None for a command that splits in its own way. Without
    `text`, a fit settles how text becomes words."""
    parser.add_argument(
        "corpus", metavar=name, help=f"a file, a folder, or a data set: {', '.join(DATA_SETS)}"
    )
    parser.add_argument("more", nargs="*", default=[], metavar="FILE", help="more of its files")
    add = parser.add_argument_group("reading").add_argument
    add("--links", action="append", metavar="FILE", help="citing and cited ids; may be repeated")
    add(
        "--outside-targets",
        type=int,
        metavar="N",
        help="keep works from outside the file that at least N documents cite",
    )
    _add_file_flags(add)
    if text:
        add(
            "--language",
            metavar="CODE",
            help="whose function words to leave out, such as de or es,en (default: those found)",
        )
        add("--stop-words", metavar="FILE", help="words to leave out in place of those")
        add("--extra-stop-words", metavar="FILE", help="words to leave out as well as those")
        add("--min-length", type=int, metavar="N", help="the shortest word kept (default: 2)")
        add("--min-documents", type=int, metavar="N", help="leave out words in fewer documents")
        add("--max-share", type=float, metavar="SHARE", help="leave out words in more documents")
        add("--phrases", action="store_true", default=None, help="count neural_network as a word")
        add(
            "--clean",
            action=BooleanOptionalAction,
            help="remove markup and copyright notices (default: from a database's exports)",
        )
        add("--letters-only", action="store_true", default=None, help="no words with a numeral")
        add("--stemmer", choices=["krovetz"], help="needs the krovetz extra (default: none)")
    add = parser.add_argument_group("pruning and splitting").add_argument
    add("--prune", action="store_true", help="drop documents with too few links, as the paper does")
    add("--min-links", type=int, metavar="N", help="with --prune: how few is enough (default: 2)")
    add("--keep-self-links", action="store_true", default=None, help="with --prune: keep them")
    if split is None:
        return
    add("--split", type=int, metavar="SEED", help=split)
    add("--split-by", choices=["random", "date"], help="date holds out the latest, whatever SEED")
    add("--test-share", type=float, metavar="SHARE", help="how much to hold out (default: 0.5)")


def _add_file_flags(add: Callable[..., object]) -> None:
    add("--vocabulary", metavar="FILE", help="the words of a file of counts, one on each line")
    add("--ids-only", action="store_true", default=None, help="match works only by id or DOI")
    add(
        "--limit",
        action="append",
        metavar="NAME=N",
        help="raise the limit on documents, words, line, nesting or expansion",
    )
    add("--encoding", metavar="NAME", help="of the files (default: UTF-8)")
    add(
        "--column",
        action="append",
        metavar="ROLE=HEADER",
        help="name the column of id, title, text, tokens, year, date, references, citing or "
        "cited; may be repeated",
    )


def add_arguments_to_read_again(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("the corpus that was fitted").add_argument
    add(
        "--corpus",
        action="extend",
        nargs="+",
        metavar="FILE",
        help="its files, folder or data set: the page then shows and searches the texts",
    )
    _add_file_flags(add)


def read_again(args: Namespace, fit: "ct.Fit") -> "ct.Corpus | None":
    """The corpus of a fit, for its words. What reading it meets was said when it was fitted."""
    if args.corpus is None:
        if options := given(args, *_CORPUS_FLAGS, *_FILE_FLAGS):
            raise ct.CitetopicsError(f"{spelled(min(options))} needs --corpus")
        return None
    files = Namespace(**vars(args) | {"corpus": args.corpus[0], "more": args.corpus[1:]})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ct.CitetopicsWarning)
        return _open(files, fit)


def read(args: Namespace, like: "ct.Fit | ct.Recommender | None" = None) -> "ct.Corpus":
    """The corpus, pruned if that was asked for."""
    pruning = given(args, *_PRUNING_FLAGS)
    if pruning and not args.prune:
        raise ct.CitetopicsError(f"{spelled(min(pruning))} needs --prune")
    splitting = given(args, "test_share", "split_by")
    if splitting and "split" in args and args.split is None:
        raise ct.CitetopicsError(f"{spelled(min(splitting))} needs --split")
    corpus = _open(args, like)
    note(f"read {size(corpus)}")
    account = corpus.account or {}
    if corpus.matches is not None:
        ways = (name for name in account if name.startswith("matched_by_") and account[name])
        if said := ", ".join(f"{account[way]:,} by {way.rpartition('_')[2]}" for way in ways):
            note(f"matched references: {said}")
    if outside := account.get("outside_targets"):
        note(f"kept {outside:,} often-cited works from outside as targets without text")
    _note_words(corpus)
    if args.prune:
        corpus = corpus.prune(**pruning)
        note(f"pruned to {size(corpus)}")
    return corpus


def _note_words(corpus: "ct.Corpus") -> None:
    from citetopics.readers.words import languages

    settings = corpus.text_settings or {}
    if corpus.left_out:
        if codes := settings.get("language"):
            note(f"left out the function words of {', '.join(map(languages.name_of, codes))}")
        note(f"commonest words left out: {', '.join(list(corpus.left_out)[:_SHOWN_WORDS])}")
    if repeated := settings.get("notices"):
        longest = textwrap.shorten(max(repeated, key=len), 70, placeholder="...")
        note(f"left out repeated notices, such as {longest!r}")


def read_training(args: Namespace) -> "ct.Corpus":
    return read(args) if args.split is None else split(read(args), args)[0]


def split(corpus: "ct.Corpus", args: Namespace) -> tuple["ct.Corpus", "ct.Corpus"]:
    if args.split < 0:
        raise ct.CitetopicsError(f"--split takes a seed of 0 or more, not {args.split}")
    by = args.split_by or "random"
    train, test = corpus.split(args.split, by=by, **given(args, "test_share"))
    copies = len(set(train.originals) & set(test.originals))
    both = f", of which {copies:,} stay in training too, since others cite them" * bool(copies)
    note(f"split into {len(train):,} training and {len(test):,} test documents{both}")
    return train, test


def _open(args: Namespace, like: "ct.Fit | ct.Recommender | None") -> "ct.Corpus":
    options, name = given(args, *_CORPUS_FLAGS, *_FILE_FLAGS), args.corpus.replace("_", "-")
    if name in DATA_SETS and not args.more and not os.path.isfile(args.corpus):
        # A folder called cora may be the user's own, or where the data set is kept.
        if os.path.isdir(args.corpus):
            note(f"{args.corpus} is the data set; the folder of that name is ./{args.corpus}")
        if options:
            raise ct.CitetopicsError(f"{spelled(min(options))} is for files, not for a data set")
        return getattr(ct.datasets, name.replace("-", "_"))()
    if not os.path.exists(args.corpus):
        raise ct.CitetopicsError(
            f"{args.corpus} is neither a file nor a data set ({', '.join(DATA_SETS)})"
        )
    options = given(args, *_CORPUS_FLAGS) | file_options(args)
    for flag, path in given(args, *WORD_FILES).items():
        options[flag] = _words(path, args.encoding or "utf-8-sig")
    source = [args.corpus, *args.more] if args.more else args.corpus
    return ct.read_corpus(source, like=like, **options)


def file_options(args: Namespace) -> dict[str, Any]:
    limits = {}
    for pair in args.limit or []:
        name, _, number = pair.partition("=")
        if not number.isdecimal() or len(number) > 18:
            raise ct.CitetopicsError(f"--limit takes NAME=N, such as line=500000000, not {pair!r}")
        limits[name] = int(number)
    return given(args, "encoding") | {"columns": _columns(args.column or []), "limits": limits}


def read_new(
    path: str, args: Namespace, like: "ct.Corpus | ct.Recommender"
) -> "ct.Corpus | list[str]":
    """A .txt file is one document, unless it is an export."""
    from citetopics.readers.formats import files, is_export, kind_of

    options = file_options(args)
    reading = files.Reading(args.encoding or "utf-8-sig", files.checked_limits(options["limits"]))
    if (
        path.lower().endswith(".txt")
        and kind_of(path, reading) == "delimited"
        and not is_export(path, reading)
    ):
        return ["".join(files.lines(path, reading))]
    return ct.read_corpus(path, like=like, **options)


def _columns(pairs: list[str]) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    for pair in pairs:
        role, equals, header = pair.partition("=")
        if not equals:
            raise ct.CitetopicsError(f"--column takes ROLE=HEADER, such as id=doi, not {pair!r}")
        if role == "text" and header:
            columns[role] = [*(columns.get(role) or []), header]
        elif role in columns:
            raise ct.CitetopicsError(f"--column names {role!r} twice, which only text allows")
        else:
            columns[role] = header or None
    return columns


def _words(path: str, encoding: str) -> list[str]:
    from citetopics.readers.formats import files

    return "".join(files.lines(path, files.Reading(encoding))).split()
