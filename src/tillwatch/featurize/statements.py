"""What the files say about events, and what follows from it under the rules of time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tillwatch.spec import Labels, microseconds
from tillwatch.windows import FAILED, FRAUD, GOOD, PAID, UNKNOWN, VOIDED, Reports
from tillwatch.windows.terms import Ints, Marks

NO_TIME = -(2**63)
# A file does not say when an order was cancelled or refunded, so that is known only at maturity.
UNDONE = PAID + 1
OUTCOMES = {
    "paid": PAID,
    "failed": FAILED,
    "declined": VOIDED,
    "cancelled": UNDONE,
    "refunded": UNDONE,
}


@dataclass(frozen=True)
class Statements:
    """Labels and outcomes in the order given. Of two that disagree, the later one stands."""

    event: Ints
    time: Ints  # when it became known, or NO_TIME
    kind: Marks

    def __len__(self) -> int:
        return len(self.event)

    def __getitem__(self, rows: slice | NDArray[Any]) -> "Statements":
        return Statements(self.event[rows], self.time[rows], self.kind[rows])

    def __add__(self, later: "Statements") -> "Statements":
        return Statements(*map(np.concatenate, zip(vars(self).values(), vars(later).values())))  # noqa: B905

    @classmethod
    def of_labels(cls, labels: pl.DataFrame, event: Ints) -> Self:
        time = labels["time"].to_physical().cast(pl.Int64).fill_null(NO_TIME).to_numpy()
        return cls(event, time, np.where(labels["fraud"].to_numpy(), FRAUD, GOOD).astype(np.uint8))

    @classmethod
    def of_outcomes(cls, outcomes: pl.Series) -> Self:
        kinds = outcomes.replace_strict(OUTCOMES, default=0, return_dtype=pl.UInt8).to_numpy()
        event = np.flatnonzero(kinds)
        return cls(event, np.full(len(event), NO_TIME), kinds[event])

    @classmethod
    def of_unreachable(cls, events: Ints) -> Self:
        """Events that no label can name never turn good, just like those that were refunded."""
        size = len(events)
        return cls(events, np.full(size, NO_TIME), np.full(size, UNDONE, np.uint8))

    def renumbered(self, numbers: Ints) -> "Statements":
        """The same about event `numbers[e]` instead of e; dropped where that is negative."""
        moved = Statements(numbers[self.event], self.time, self.kind)
        return moved[moved.event >= 0]


@dataclass(frozen=True)
class Knowledge:
    verdicts: Marks  # each event at maturity
    reports: Reports  # in the order in which they take effect

    @classmethod
    def settle(cls, said: Statements, time: Ints, settings: Labels) -> Self:
        silence = GOOD if settings.unreported == "good" else UNKNOWN
        if not len(said):
            return cls(np.broadcast_to(np.uint8(silence), len(time)), Reports.none())
        is_label, timed = said.kind <= FRAUD, said.time != NO_TIME
        verdicts = _last(said[is_label & ~timed], len(time))
        dated = said[is_label & timed]
        if len(dated):
            # A label with no time overrules earlier ones that disagree, and adds nothing to one
            # that says the same and knows when.
            place = np.full(len(time), -1)
            place[said.event[is_label & ~timed]] = np.flatnonzero(is_label & ~timed)
            earlier = np.flatnonzero(is_label & timed) < place[dated.event]
            dated = dated[~earlier | (dated.kind == verdicts[dated.event])]
            verdicts[dated.event[dated.kind == verdicts[dated.event]]] = UNKNOWN
        verdicts[verdicts == UNKNOWN] = silence
        outcomes = _last(said[~is_label], len(time))
        stopped = np.flatnonzero((outcomes != UNKNOWN) & (outcomes != PAID))
        undone = outcomes[stopped] == UNDONE
        known_at = time[stopped] + undone * microseconds(settings.delay or "0s")
        stops = Reports(known_at, stopped, np.where(undone, np.uint8(VOIDED), outcomes[stopped]))
        labels = Reports(np.maximum(dated.time, time[dated.event]), dated.event, dated.kind)
        return cls(verdicts, Reports.none().merged(stops).merged(labels))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        reports, first = Reports.none(), 0
        for part in parts:
            reports = reports.merged(replace(part.reports, event=part.reports.event + first))
            first += len(part.verdicts)
        return cls(np.concatenate([part.verdicts for part in parts]), reports)

    def about(self, events: Ints) -> "Knowledge":
        """Of these events alone, which are in order, numbered from 0."""
        numbers = np.full(len(self.verdicts), -1)
        numbers[events] = np.arange(len(events))
        reports = replace(self.reports, event=numbers[self.reports.event])
        return Knowledge(self.verdicts[events], reports[reports.event >= 0])

    def by(self, time: int) -> "Knowledge":
        """Without the labels that came later."""
        reports = self.reports
        return replace(self, reports=reports[(reports.time <= time) | (reports.kind > FRAUD)])

    def truth(self, by: int | None = None) -> Marks:
        """What each event is once mature, from the labels known by a time, or from all."""
        reports = self.reports if by is None else self.by(by).reports
        truth, is_label = self.verdicts.copy(), reports.kind <= FRAUD
        truth[reports.event[is_label]] = reports.kind[is_label]
        stopped = reports.event[~is_label]
        truth[stopped[truth[stopped] == GOOD]] = UNKNOWN
        return truth


def _last(said: Statements, events: int) -> Marks:
    kinds = np.zeros(events, np.uint8)
    kinds[said.event] = said.kind
    return kinds
