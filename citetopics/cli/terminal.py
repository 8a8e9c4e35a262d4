"""Everything that a command prints: results to standard output, the rest to standard error."""

import errno
import math
import os
import re
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TextIO

import citetopics as ct

if TYPE_CHECKING:
    import pandas as pd

#: Control characters, line breaks and direction overrides, with which a title could redraw the
#: terminal or pass for another line.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def say(*lines: str) -> None:
    _write(sys.stdout, lines)


def note(*lines: str) -> None:
    _write(sys.stderr, lines)


def say_table(table: "pd.DataFrame") -> None:
    """The index goes on the left, and the columns are aligned on the right."""
    rows = [["", *table.columns], *table.itertuples(name=None)]
    cells = [[_cell(value) for value in row] for row in rows]
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    say(*("  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in cells))


def heading(fit: "ct.Fit") -> str:
    return f"{fit.settings['model']}, {fit.num_topics} topics, {fit.label}"


def outcome(fit: "ct.Fit") -> str:
    end = "interrupted" if fit.interrupted else "converged" if fit.converged else "not converged"
    last = fit.history.iloc[-1]
    if fit.elbo is None:
        score, steps = f"log joint {last.log_joint:,.1f}", "sweeps"
    else:
        error = "" if fit.elbo_error is None else f" +- {fit.elbo_error:,.1f} (an estimate)"
        score, steps = f"bound {fit.elbo:,.1f}{error}", "iterations"
    return (
        f"{heading(fit)}: {score}, "
        f"{end} after {last.iteration:,.0f} {steps} and {last.seconds:,.1f} s"
    )


def size(corpus: "ct.Corpus") -> str:
    return (
        f"{len(corpus):,} documents, {corpus.counts.shape[1]:,} words, "
        f"{corpus.counts.sum():,} tokens, {corpus.num_links:,} links"
    )


def say_topics(fit: "ct.Fit", words: int = 8, documents: int = 3, by: str = "distinctive") -> None:
    """Heaviest first. A model of your own may have no topics or no citations to show."""
    if not fit.has_topics:
        return
    if by == "distinctive" and (common := fit.common_words()):
        say(f"common to the collection: {', '.join(common)}")
    labels = fit.topic_labels(None, words, by)
    if fit.theta.family == "none":  # Without proportions the topics have no weights.
        for topic, label in enumerate(labels):
            say(f"topic {topic:>2}  {label}")
        return
    cited = fit.most_cited(documents) if fit.settings["links"] else None
    for topic, weight in fit.topic_weights().weight.sort_values(ascending=False).items():
        say(f"topic {topic:>2} {weight:>4.0%}  {labels[topic]}")
        if cited is not None:
            best = cited[(cited.topic == topic) & (cited.citations.round() > 0)].itertuples()
            names = [f"{_shortened(row.title or row.id)} ({row.citations:.0f})" for row in best]
            say(f"{'cites':>13}  {'; '.join(names) or 'nothing'}")


def _shortened(title: str, most: int = 60) -> str:
    title = " ".join(title.split())
    return title if len(title) <= most else f"{title[: most - 3]}..."


def _cell(value: Any) -> str:
    if not isinstance(value, int | float):
        return _escaped(str(value))
    if math.isnan(value):
        return "-"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def _escaped(text: str) -> str:
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def _write(stream: TextIO | None, lines: Iterable[str]) -> None:
    if stream is None:
        return
    text = "".join(f"{_escaped(line)}\n" for line in lines)
    encoding = stream.encoding or "utf-8"
    try:
        stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
        stream.flush()
    except OSError as error:
        # Or Python would try the flush again on leaving, and complain.
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
        # A reader such as `head` has seen enough, but the files are still wanted. Windows
        # reports that as EINVAL.
        if error.errno not in (errno.EPIPE, errno.EINVAL) and stream is sys.stdout:
            raise ct.CitetopicsError(f"cannot write the output: {error.strerror}") from error
