"""Run a Pyro function with chosen values for its parameters and latent sites."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import Any

import pyro
import pyro.distributions as dist
import torch
from pyro import poutine
from pyro.distributions.distribution import COERCIONS
from pyro.poutine.messenger import Messenger
from pyro.poutine.util import site_is_subsample
from torch import Tensor
from torch.distributions import constraints

from citetopics.data import Data
from citetopics.data.plates import MEAN_ASSIGNMENT
from citetopics.data.sites import keeping_mask
from citetopics.errors import CitetopicsError
from citetopics.inference.graph.discrete import PLATE_DIMS, Enumerated, Pickable, mean_assignment
from citetopics.inference.graph.draws import IN_PROGRAM, Draw, NotExact
from citetopics.inference.graph.lookups import as_lookup
from citetopics.inference.graph.networks import MODULE_MARK, Substitution

Latent = Tensor | Draw | Enumerated
#: From a site's name and value and the data, to what `data.mean_assignment` gives.
Average = Callable[[str, Any, Data], Any]


@dataclass(frozen=True, eq=False)
class Site:
    name: str
    #: Broadcast to the plates, and as the program wrote it.
    fn: Any
    as_written: Any
    value: Any
    observed: bool
    #: Scale times mask.
    weight: Tensor
    #: The name, dimension and size of each enclosing plate.
    plates: frozenset[tuple[str, int, int]]
    #: Whether one of them is a `Data.plate`.
    in_corpus: bool

    @property
    def plate(self) -> str | None:
        """The plate along the last dimension, where `Data.plate` puts its own."""
        return next((name for name, dim, _ in self.plates if dim == -1), None)

    @property
    def is_shareable(self) -> bool:
        """Whether it is one row of draws, of the documents or of a plate of the story's own."""
        is_a_row = len(self.plates) == 1 and self.plate and not self.fn.event_shape
        return bool(is_a_row) and (self.plate == "documents" or not self.in_corpus)

    @property
    def plate_shape(self) -> torch.Size:
        sizes = {dim: size for _, dim, size in self.plates}
        return torch.Size(sizes.get(dim, 1) for dim in range(min(sizes, default=0), 0))


def unwrap(fn: Any) -> tuple[Any, int]:
    """The distribution under any `to_event`, and how many dimensions that took."""
    dims = 0
    while isinstance(fn, torch.distributions.Independent):
        fn, dims = fn.base_dist, dims + fn.reinterpreted_batch_ndims
    return fn, dims


class Trace(dict[str, Site]):
    """One run's sample sites, by name."""

    def __init__(self) -> None:
        super().__init__()
        #: What `pyro.deterministic` and `data.mean_assignment` gave.
        self.computed: dict[str, Tensor | Draw] = {}
        #: The site whose mean the model takes, if any.
        self.averaged = ""
        #: The shared draws that it has picked, for each distinct index.
        self.picks: list[Enumerated] = []


class Parameters(Messenger):
    """Answer `pyro.param` from a dictionary. With `hide`, outer handlers such as SVI's do not see
    these parameters."""

    #: Whether a network may come whose parameters are not among the `values` yet.
    expects_modules = False

    def __init__(self, values: Mapping[str, Tensor], hide: bool = True) -> None:
        super().__init__()
        self.values, self.hide = values, hide
        self._modules, self._scope = Substitution(), ExitStack()

    def __enter__(self) -> "Parameters":
        # Torch's modes must nest, and several runs may enter their own within this one.
        self._substitutes = self.expects_modules or any(MODULE_MARK in n for n in self.values)
        if self._substitutes:
            self._scope.enter_context(self._modules)
        return super().__enter__()

    def __exit__(self, *exception: Any) -> None:
        self._scope.close()
        self._modules.pairs.clear()
        super().__exit__(*exception)

    def _pyro_param(self, msg: dict) -> None:
        if msg["name"] not in self.values:
            return
        value = self.values[msg["name"]]
        if MODULE_MARK in msg["name"] and len(msg["args"]) > 1:
            if not (self._substitutes or self._modules.pairs):
                self._scope.enter_context(self._modules)
            own = msg["args"][1]
            self._modules.pairs[id(own)] = own, value
            value = own if self.hide else value
        msg.update(value=value, done=True, stop=self.hide)


class _Sites(Messenger):
    def __init__(
        self, choose: Callable[[Site], Latent], average: Average, dims: Iterator[int] | None
    ) -> None:
        super().__init__()
        self.choose, self.average, self.dims, self.sites = choose, average, dims, Trace()
        self._unread: dict[str, Tensor] = {}

    def _pyro_post_param(self, msg: dict) -> None:
        if msg["kwargs"].get("constraint") is constraints.simplex:
            msg["value"].sums_to_one = True

    def __enter__(self) -> "_Sites":
        COERCIONS.extend((as_lookup, _as_factor, keeping_mask))
        self._outside = IN_PROGRAM.set(True)
        return super().__enter__()

    def __exit__(self, *exception: Any) -> None:
        for coercion in (as_lookup, _as_factor, keeping_mask):
            COERCIONS.remove(coercion)
        IN_PROGRAM.reset(self._outside)
        super().__exit__(*exception)

    def _pyro_mean_assignment(self, msg: dict) -> None:
        data, z = msg["args"]
        latents = values_of(self.sites) | self._unread
        drawn = {n: v.value if isinstance(v, Enumerated) else v for n, v in latents.items()}
        name = next((name for name, value in drawn.items() if value is z), "")
        site = self.sites.get(name)
        topics = site and site.plate == "words" and site.fn.has_enumerate_support
        sized = site and topics and len(site.fn.enumerate_support(expand=False)) == data.num_topics
        if not sized and name not in self._unread:
            raise CitetopicsError(
                "data.mean_assignment takes the draw of a site in the words plate that has a value "
                "for each topic, as pyro.sample returned it"
            )
        if self.sites.averaged not in ("", name):
            raise CitetopicsError(f"site {name!r} is a second one to be averaged: keep to one")
        self.sites.averaged = name
        msg["value"] = self.average(name, site and site.value, data)

    def _pyro_post_mean_assignment(self, msg: dict) -> None:
        self.sites.computed[MEAN_ASSIGNMENT] = msg["value"]

    def _pyro_sample(self, msg: dict) -> None:
        name, fn = msg["name"], msg["fn"]
        if msg["infer"].get("_deterministic"):
            self.sites.computed[name] = msg["value"]
        if site_is_subsample(msg) or msg["infer"].get("_deterministic"):
            return
        if (entries := msg.get("unread")) is not None:
            if not msg["is_observed"]:
                first = msg["as_written"].enumerate_support(expand=False)[0].reshape(1)
                msg["value"] = self._unread[name] = first.expand(entries.doc.shape)
            msg["done"] = True
            return
        if name in self.sites:
            raise CitetopicsError(f"site {name!r} is sampled twice: give each site its own name")
        if any(f.full_size not in (None, f.size) for f in msg["cond_indep_stack"]):
            raise CitetopicsError(
                f"site {name!r} is in a subsampled plate: drop that, and give fit a batch_size"
            )
        weight = torch.as_tensor(msg["scale"], dtype=torch.float64)
        weight = weight if msg["mask"] is None else weight.where(torch.as_tensor(msg["mask"]), 0.0)
        plates = frozenset(_frames(msg))
        written, in_corpus = msg.get("as_written", fn), "as_written" in msg
        site = Site(name, fn, written, msg["value"], msg["is_observed"], weight, plates, in_corpus)
        value = site.value if site.observed else self.choose(site)
        self.sites[name] = replace(site, value=value)
        msg.update(value=value.value if isinstance(value, Enumerated) else value, done=True)
        if isinstance(value, Enumerated) and self.dims and site.is_shareable:
            msg["value"] = Pickable.of(value.value, partial(self._pick, name, None))

    def _pick(self, name: str, among: Tensor | None, index: Tensor) -> Tensor:
        """Under a mean-field guide, picked draws are one more enumerated site."""
        site, index = self.sites[name], index if among is None else among[index]
        whole, picks = site.value, self.sites.picks
        if whole.given:
            raise NotExact(name, "it is shared, and its guide depends on another draw", "sampled")

        def probabilities() -> Tensor:
            return whole.probabilities.expand(*site.plate_shape, -1)[index]

        same = (x for x in picks if x.picked and x.picked[0] == name and x.picked[1].equal(index))
        if (found := next(same, None)) is None:
            dim = next(self.dims)  # type: ignore[arg-type]
            found = Enumerated(whole.support, dim, probabilities, (), whole.certain, (name, index))
            picks.append(found)
        return Pickable.of(found.value, partial(self._pick, name, index))


def _as_factor(kind: type, args: tuple, kwargs: dict) -> Any:
    """A Pyro coercion: `pyro.factor` would take a `Draw` for a list of numbers."""
    if kind is not dist.Unit or not (args and isinstance(args[0], Draw)):
        return None
    unit = dist.Unit(args[0].like, **kwargs)
    unit.log_factor = args[0]
    return unit


def _frames(msg: dict) -> Iterator[tuple[str, int, int]]:
    for frame in msg["cond_indep_stack"]:
        if frame.vectorized:
            yield frame.name, frame.dim, frame.full_size or frame.size


def on_device(program: Callable) -> Callable:
    """The same function, whose new tensors are where its data are, so that no story need say so."""

    def placed(*arguments: Any) -> Any:
        device = str(getattr(arguments[0], "device", "cpu")) if arguments else "cpu"
        with nullcontext() if device == "cpu" else torch.device(device):
            return program(*arguments)

    return placed


def without_computed(program: Callable) -> Callable:
    """For Pyro's own traces, which refuse a `pyro.deterministic` that has the name of a site."""
    return poutine.block(
        program, hide_fn=lambda msg: bool((msg["infer"] or {}).get("_deterministic"))
    )


def averaged(site: str, z: Any, data: Data, exact: bool = False) -> Draw | None:
    """What stands for the mean of a site's values. Plain draws need nothing."""
    return None if isinstance(z, Tensor) else mean_assignment(site, z, data, exact)


def summed(site: str, z: Any, data: Data) -> Tensor | None:
    """The same among plain draws, where a kernel may have summed the site's values already."""
    return data.known_assignments() if z is None else None


def trace(
    program: Callable,
    arguments: tuple,
    choose: Callable[[Site], Latent],
    average: Average = averaged,
    dims: Iterator[int] | None = None,
) -> Trace:
    """The sites of one run, in which `choose` gives each latent site its value. `dims` are free
    for the values of any shared draws that it picks."""
    with _Sites(choose, average, dims) as recorded, pyro.validation_enabled(False):
        try:
            on_device(program)(*arguments)
        except Exception as error:
            # The failing line is the user's own; the last draw before it is the best clue.
            error.after_site = next(reversed(values_of(recorded.sites)), "")  # type: ignore[attr-defined]
            raise
    return recorded.sites


def replay(
    program: Callable, arguments: tuple, latents: Mapping[str, Latent], average: Average = averaged
) -> Trace:
    """The sites of a run at the guide's values, which must match the latent sites one for one."""

    def choose(site: Site) -> Latent:
        if site.name not in latents:
            raise _unguided(site.name)
        return latents[site.name]

    sites = trace(program, arguments, choose, average, free_dims(latents))
    match(sites, latents)
    return sites


def free_dims(latents: Mapping[str, Latent]) -> Iterator[int]:
    """Those to the left of the plates' and of these sites' own."""
    taken = (value.dim for value in latents.values() if isinstance(value, Enumerated))
    return count(min(taken, default=-PLATE_DIMS) - 1, -1)


def match(sites: Mapping[str, Any], latents: Collection[str]) -> None:
    """Refuse a guide whose sites are not the model's latent ones."""
    for name in (name for name, site in sites.items() if not site.observed):
        if name not in latents:
            raise _unguided(name)
    for name in latents:
        if name not in sites or sites[name].observed:
            raise CitetopicsError(
                f"the guide samples site {name!r}, which is not latent in the model: "
                "remove it from the guide, or match the model's name"
            )


def _unguided(site: str) -> CitetopicsError:
    return CitetopicsError(
        f"the guide has no site {site!r}, which the model samples: "
        "add it to the guide, or give it obs="
    )


def values_of(sites: Mapping[str, Site]) -> dict[str, Latent]:
    return {name: site.value for name, site in sites.items() if not site.observed}
