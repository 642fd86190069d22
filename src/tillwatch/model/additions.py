"""Features that a rule names after training, when the saved windows do not hold them.

They get a kernel of their own, which starts cold at the ledger's first event. So it is exact for
a window that fits inside the ledger, and anything that looks further back is refused.
"""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from tillwatch.errors import InputError
from tillwatch.featurize.builder import Builder
from tillwatch.featurize.plan import Feature, Plan
from tillwatch.featurize.words import lasting
from tillwatch.model.history import History
from tillwatch.spec import microseconds
from tillwatch.windows import Chunk, Reports, Windows
from tillwatch.windows.log import BEFORE_TIME
from tillwatch.windows.terms import Arrays, Ints, Matrix

PREFIX = "added/"
# These depend on when a key was first seen, or on the shop's fraud rate since it began.
UNBOUNDED = ("seconds_", "last_fraud", "fraud_rate", "fraud_lift")


@dataclass(frozen=True)
class Spare:
    """The ledger's keys and values that no feature uses yet."""

    keys: Arrays = field(default_factory=dict)
    values: Arrays = field(default_factory=dict)

    @classmethod
    def taken_from(cls, wide: History, plan: Plan) -> tuple[History, "Spare"]:
        events, spare = _divided(wide.events, plan)
        return replace(wide, events=events), spare


def tracking(
    plan: Plan, past: History, spare: Spare, features: list[Feature]
) -> tuple[Plan, History, Spare]:
    """The plan with these features too, and the ledger with their keys and values."""
    is_whole, events = past.start == BEFORE_TIME, past.events
    wider = plan.tracking(features)
    if not len(events):
        keys = {name: np.empty(0, np.int64) for name in wider.keys}
        values = {name: np.empty(0) for name in wider.values}
        return wider, replace(past, events=replace(events, keys=keys, values=values)), spare
    whole = replace(
        events, keys={**spare.keys, **events.keys}, values={**spare.values, **events.values}
    )
    for feature in features:
        own = replace(plan, features=(feature,))
        if own.keys.keys() - whole.keys.keys() or own.values.keys() - whole.values.keys():
            raise untracked(feature, "the model's history does not keep its column")
        if feature.kind != "signal" and not is_whole:
            _check_fits(feature, plan, past.clock - past.start)
    events, spare = _divided(whole, wider)
    if is_whole:
        return wider, replace(past, events=events, before={}), spare
    return replace(wider, added=plan.added + len(features)), replace(past, events=events), spare


def untracked(feature: Feature, why: str) -> InputError:
    return InputError(
        f"{feature.name} cannot be added to a trained model: {why}. Put the rule that names it in "
        "the spec, and train again."
    )


def _check_fits(feature: Feature, plan: Plan, held: int) -> None:
    assert plan.timing
    reach = max(microseconds(length or "0s") for length in (feature.window, feature.against))
    reach += plan.timing.delay * (feature.kind in ("fraud_count", "good_count"))
    if reach > held or feature.kind.startswith(UNBOUNDED):
        why = f"it looks further back than the {lasting(held / 1e6)} of events that the model keeps"
        raise untracked(feature, why)


def _divided(whole: Chunk, plan: Plan) -> tuple[Chunk, Spare]:
    """What the plan uses, and the rest."""
    used, rest = (
        replace(
            whole,
            keys={name: a for name, a in whole.keys.items() if (name in plan.keys) == wanted},
            values={name: a for name, a in whole.values.items() if (name in plan.values) == wanted},
        )
        for wanted in (True, False)
    )
    return used, Spare(dict(rest.keys), dict(rest.values))


class BothWindows:
    """The two kernels as one. They number events apart, as the second started later."""

    def __init__(self, first: Windows, added: Windows) -> None:
        self._first, self._added = first, added
        self.reach = max(first.reach, added.reach)

    @property
    def events(self) -> int:
        return self._first.events

    def report(self, reports: Reports) -> None:
        self._first.report(reports)
        own = replace(reports, event=reports.event - (self.events - self._added.events))
        self._added.report(own[own.event >= 0])

    def snapshot(self) -> Arrays:
        added = {PREFIX + name: array for name, array in self._added.snapshot().items()}
        return self._first.snapshot() | added

    def restore(self, saved: Arrays) -> None:
        added = {n.removeprefix(PREFIX): a for n, a in saved.items() if n.startswith(PREFIX)}
        self._first.restore({n: a for n, a in saved.items() if not n.startswith(PREFIX)})
        if added:
            self._added.restore(added)


class BothBuilders:
    """A builder for a plan with added features."""

    def __init__(self, plan: Plan) -> None:
        self.plan, split = plan, len(plan.features) - plan.added
        parts = plan.features[:split], plan.features[split:]
        self._builders = [Builder(replace(plan, features=part, added=0)) for part in parts]
        self.windows = BothWindows(*(builder.windows for builder in self._builders))

    def advance(self, chunk: Chunk) -> None:
        for builder in self._builders:
            builder.advance(chunk)

    def step(self, chunk: Chunk, table: pl.DataFrame, wanted: Ints | None = None) -> Matrix:
        return np.concatenate([builder.step(chunk, table, wanted) for builder in self._builders])
