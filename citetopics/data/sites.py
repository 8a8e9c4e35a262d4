"""What happens to a site inside one of the corpus's plates."""

from collections.abc import Mapping

import torch
from pyro.distributions import MaskedDistribution
from pyro.poutine.messenger import Messenger
from torch import Tensor

from citetopics.data.entries import Entries
from citetopics.errors import CitetopicsError


def keeping_mask(kind: type, args: tuple, kwargs: dict) -> MaskedDistribution | None:
    """A Pyro coercion, by which `InPlate` learns the mask of a `distribution.mask(...)`."""
    if kind is not MaskedDistribution or len(args) != 2:
        return None
    masked = type.__call__(kind, *args)
    masked.given_mask = torch.as_tensor(args[1]).bool()
    return masked


class InPlate(Messenger):
    """Weights the plate's sites, and hides those that a prediction must not see.

    Args:
        has_repeats: whether an element stands for several tokens.
        unread: the plate's entries, if the exact bound is to pass over its sites.
    """

    def __init__(
        self,
        hidden: frozenset[str],
        weights: Tensor | float,
        has_repeats: bool,
        unread: Entries | None,
    ) -> None:
        super().__init__()
        self.hidden, self.weights, self.has_repeats = hidden, weights, has_repeats
        self.unread, self.summed_out = unread, ""

    def _pyro_sample(self, msg: dict) -> None:
        while (mask := vars(msg["fn"]).get("given_mask")) is not None:  # As `poutine.mask` does.
            msg["fn"] = msg["fn"].base_dist
            msg["mask"] = mask if msg["mask"] is None else msg["mask"] & mask
        # The exact bound sums over a K x K table without first repeating it for every pair.
        msg.setdefault("as_written", msg["fn"])
        msg["unread"], self.own_settings = self.unread, msg["infer"]
        if msg["infer"].get("_deterministic"):
            return
        msg["scale"], msg["counts"] = msg["scale"] * self.weights, self.weights
        if msg["name"] in self.hidden and hasattr(msg["value"], "is_deferred"):
            msg["hidden"] = True  # Whoever deferred its counts must see it first.
        elif msg["name"] in self.hidden:
            msg["stop"] = True
            if not msg["is_observed"]:
                msg["value"] = msg["fn"].enumerate_support(expand=False)[0].reshape(1)
        elif msg["is_observed"] and self.summed_out:
            raise CitetopicsError(
                f"Pyro is summing site {self.summed_out!r} out of the model, as NUTS does, but the "
                "repeats of a value share one draw there: pass by_token=True to Model"
            )

    def _pyro_post_sample(self, msg: dict) -> None:
        # A site that replays a guide's draw takes the guide's settings too.
        own = msg["infer"] is self.own_settings
        if self.has_repeats and own and "_enumerate_dim" in msg["infer"]:
            self.summed_out = msg["name"]


class FittedScales(Messenger):
    """New documents keep the fit's scales, which the story may have computed from its corpus."""

    def __init__(self, scales: Mapping[str, float]) -> None:
        super().__init__()
        self.scales = scales

    def _pyro_sample(self, msg: dict) -> None:
        if msg["name"] in self.scales:
            msg["scale"] = self.scales[msg["name"]] * msg["counts"]
