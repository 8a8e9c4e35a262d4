"""Fit Link-PLSA-LDA both ways to a corpus that needs no download.

The documents are the docstrings of the installed NumPy, SciPy and pandas, and the citations are
their "See Also" entries. It takes about a minute.
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import citetopics as ct
from citetopics.cli import methods, outputs
from citetopics.cli.terminal import heading, note, outcome, say, say_table, say_topics, size

#: Enough to tell the libraries' subjects apart. SVI's time grows in proportion.
NUM_TOPICS = 20
REPORT = "report.html"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("citetopics-demo"),
        metavar="DIR",
        help="the folder for the fits, the plot and the report (default: %(default)s)",
    )


def run(args: Namespace) -> None:
    import pandas as pd

    files = {method: method + outputs.FIT_SUFFIX for method in ("cavi", "svi")}
    outputs.check_folder([*files.values(), outputs.PLOT, REPORT], args)
    note("reading the docstrings of NumPy, SciPy and pandas, linked by their See Also entries")
    train, test = ct.datasets.api_docs().prune().split(seed=0)
    note(f"training on {size(train)}", "loading the kernels, which the first run compiles")
    model, fits = ct.LinkPLSALDA(NUM_TOPICS), []
    for method, file in files.items():
        methods.rehearse(model, train, {"method": method})
        note(f"fitting by {method}")
        fits.append(ct.fit(model, train, method))
        note(outcome(fits[-1]))
        outputs.save_fit(fits[-1], args.out / file, args.force)
    outputs.save_convergence([fits], args.out / outputs.PLOT, args.force)
    ct.explore.report(fits[0], args.out / REPORT, corpus=train, force=args.force)
    note(f"wrote {args.out / REPORT}")
    held_out = ct.compare({fit.label: fit for fit in fits}, test)
    columns = {
        "training bound": held_out.training_bound,
        "seconds": [round(fit.history.seconds.iloc[-1], 1) for fit in fits],
        "held-out RKL": held_out.rkl.round(),
        "by chance": held_out.chance_rkl.round(),
    }
    say("", f"{heading(fits[0])}:", "")
    say_topics(fits[0])
    say("")
    say_table(pd.DataFrame(columns))
    say(
        "",
        f"RKL: for {len(test):,} held-out documents, the mean rank of the last true citation among "
        f"{len(fits[0].targets):,}, from text alone.",
        "A higher bound and a lower RKL are better.",
    )
