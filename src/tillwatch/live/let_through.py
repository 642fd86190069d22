"""A capped sample of the model's declines that is approved, so that their truth becomes known."""

import hashlib
import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import polars as pl
import sqlalchemy as sa
from sqlalchemy import Connection

from tillwatch.errors import InputError
from tillwatch.featurize.source import amounts_of
from tillwatch.ingest.times import DAY
from tillwatch.model import Model
from tillwatch.model.engine import Decisions
from tillwatch.policy.costs import DECLINE
from tillwatch.store.tables import CHANCES

MARK = "let-through sample"  # among the event's rules
LARGEST_SHARE = 0.5


class Chance(NamedTuple):
    """A row of `CHANCES`."""

    number: int
    time: int
    chance: float
    risked: float | None  # None unless it is let through


@dataclass(frozen=True)
class LetThrough:
    """`budget` is the most that one day's sample can lose, if all of it is fraud."""

    share: float
    budget: float

    def __post_init__(self) -> None:
        if not 0 < self.share <= LARGEST_SHARE:
            raise InputError(
                f"the share to let through is above 0 and at most {LARGEST_SHARE} (5% is 0.05)."
            )
        if not 0 < self.budget < math.inf:
            raise InputError("the budget for letting declines through is an amount above zero.")

    @classmethod
    def given(cls, share: float | None, budget: float | None) -> Self | None:
        if share is None and budget is None:
            return None
        if share is None or budget is None:
            raise InputError(
                "--let-through and --let-through-budget go together: a share of the declines, and "
                "the most that it may lose in a day."
            )
        return cls(share, budget)

    def chances(
        self,
        connection: Connection,
        model: Model,
        decided: Decisions,
        table: pl.DataFrame,
        events: list[tuple[int, str, int] | None],
    ) -> dict[int, Chance]:
        """By place in the batch. Each event is its number, id and time, or None if it failed."""
        chances: dict[int, Chance] = {}
        declined = np.flatnonzero(decided.actions == DECLINE)
        if not len(declined):
            return chances
        amounts = amounts_of(model.spec, table)
        by_model = model.policy.decide(decided.scores, amounts) == DECLINE
        losses = model.policy.stakes(amounts)[0]
        firm = {r.name for r in model.book.in_force if r.action == "decline" and not r.shadow}
        risked: dict[int, float] = {}
        for at in declined[by_model[declined]].tolist():
            matches, event = decided.rules.get(at, []), events[at]
            if event is None or any(m in firm or m.startswith("block list") for m in matches):
                continue
            (number, id, time), loss = event, float(losses[at])
            if (day := time - time % DAY) not in risked:
                risked[day] = connection.scalar(_RISKED, {"day": day}) or 0.0
            # Whether it has a chance is settled before the draw, so that its weight is true.
            if risked[day] + loss <= self.budget:
                is_chosen = _draw(id, model.secret.key) < self.share
                chances[at] = Chance(number, time, self.share, loss if is_chosen else None)
                risked[day] += loss * is_chosen
        return chances


_RISKED = sa.select(sa.func.sum(CHANCES.c.risked)).where(
    CHANCES.c.time >= sa.bindparam("day"), CHANCES.c.risked.is_not(None)
)


def _draw(id: str, secret: bytes) -> float:
    """The same after a restart, and no buyer can foresee it."""
    digest = hashlib.blake2b(id.encode(), digest_size=8, key=secret, person=b"let through")
    return int.from_bytes(digest.digest()) / 2**64
