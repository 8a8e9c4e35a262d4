"""What happens to a site inside one of the corpus's plates."""

import pyro.distributions as dist
from pyro.poutine.messenger import Messenger

from citetopics.data.entries import Entries
from citetopics.errors import CitetopicsError


class InPlate(Messenger):
    """Marks the plate's sites, and hides those that a prediction must not see.

    Args:
        hides_all: hide whatever is observed, as where only a document's text is known.
        has_repeats: whether an element stands for several tokens.
        unread: the plate's entries, if the exact bound is to pass over its sites.
    """

    def __init__(
        self, hidden: frozenset[str], hides_all: bool, has_repeats: bool, unread: Entries | None
    ) -> None:
        super().__init__()
        self.hidden, self.hides_all, self.has_repeats = hidden, hides_all, has_repeats
        self.unread, self.summed_out = unread, ""

    def _pyro_sample(self, msg: dict) -> None:
        # The exact bound sums over a K x K table without first repeating it for every pair.
        msg.setdefault("as_written", msg["fn"])
        msg["unread"], self.own_settings = self.unread, msg["infer"]
        if msg["infer"].get("_deterministic"):
            return
        seen = msg["is_observed"] and not isinstance(msg["fn"], dist.Unit)
        if msg["name"] in self.hidden or (self.hides_all and seen):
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
