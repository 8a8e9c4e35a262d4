"""The flags of `ct.fit`, and the short names of the methods that commands set side by side."""

import warnings
from argparse import ArgumentParser
from typing import Any

import citetopics as ct

NAMED: dict[str, dict[str, Any]] = {
    "cavi": {"method": "cavi"},
    "cavi-paper": {"method": "cavi", "schedule": "paper"},
    "svi": {"method": "svi"},
    "svi-stock": {"method": "svi", "estimator": "stock"},
    "svi-hybrid": {"method": "svi", "hybrid": True},
    "online": {"method": "online"},
    "derived": {"method": "derived"},
    "gibbs": {"method": "gibbs"},
}
CHOICE = ("method", "schedule", "estimator", "hybrid", "backend", "starts", "checkpoint")
SHARED = (
    "seed",
    "start",
    "preset",
    "max_iterations",
    "tolerance",
    "learning_rate",
    "batch_size",
    "device",
)


def add_arguments(parser: ArgumentParser, *, several: bool = False) -> None:
    add = parser.add_argument_group("the method").add_argument
    if several:
        add(
            "--method",
            action="append",
            choices=list(NAMED),
            metavar="METHOD",
            help=f"{', '.join(NAMED)}; may be repeated (default: cavi, cavi-paper and svi, or "
            "derived and svi for your own model; with several models, only the first of these)",
        )
    else:
        plain = list(dict.fromkeys(options["method"] for options in NAMED.values()))
        add("--method", choices=plain, help="default: cavi, or derived for your own model")
        add("--schedule", choices=["sweep", "paper"], help="of cavi (default: sweep)")
        add("--estimator", choices=["exact", "stock", "sampled"], help="of svi's ELBO")
        add(
            "--backend",
            choices=["compiled", "torch"],
            help="of cavi, derived or svi (default: compiled)",
        )
        add(
            "--starts",
            type=int,
            metavar="N",
            help="fit from N seeds and keep the best; with gibbs, pool N chains",
        )
        add(
            "--checkpoint", metavar="FILE", help="save the run here each minute, and resume from it"
        )
        add("--hybrid", action="store_true", default=None, help="svi sets phi to its optimum")
    add("--preset", choices=["paper"], help="the printed updates and stopping rules, no priors")
    add("--start", choices=["spectral", "random"], help="of the topics (default: spectral)")
    add("--seed", type=int, help="of the start, which is the same for every method (default: 0)")
    add("--max-iterations", type=int, metavar="N", help="the most passes over the corpus")
    add("--tolerance", type=float, metavar="GAIN", help="stop below this relative gain")
    add("--learning-rate", type=float, metavar="RATE", help="of svi (default: 0.1)")
    add("--batch-size", type=int, metavar="N", help="documents in a minibatch, for svi and online")
    add("--device", help="cpu (the default) or cuda")


def rehearse(model: "ct.Model", corpus: "ct.Corpus", options: dict[str, Any]) -> None:
    """One iteration, thrown away. It finds what cannot run before the long fits, and keeps
    compilation and imports out of their times."""
    options = options | {"max_iterations": 1}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ct.CitetopicsWarning)  # The real fit gives them again.
        if ct.fit(model, corpus, **options).interrupted:
            raise KeyboardInterrupt
