"""Typed events as a source of time-ordered batches, hashed and ready for the kernel."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tillwatch.featurize.plan import Plan
from tillwatch.featurize.statements import Knowledge, Statements
from tillwatch.ingest import Events
from tillwatch.jit import together
from tillwatch.spec import Spec
from tillwatch.windows import UNKNOWN, Chunk, Reports
from tillwatch.windows.terms import Ints, Marks

BATCH_ROWS = 1 << 19
# Wide plans take shorter batches, so that one batch's matrix stays near 100 MB.
BATCH_CELLS = 25_000_000


@dataclass(frozen=True)
class Batch:
    at: int  # the number of its first event
    table: pl.DataFrame
    chunk: Chunk


class Source:
    """Events are numbered in order of time, and ties in input order."""

    def __init__(
        self, events: Events, secret: bytes, first: int = 0, places: Ints | None = None
    ) -> None:
        self.events, self.secret = events, secret
        self.first = first  # how many events the parts before this one held
        self.places = places  # of its input rows among all, if there are other parts
        self.order: Ints | None = None  # the input row of each event, unless that is its number
        if column := events.spec.column("time"):
            times = events.table[column].to_physical()
            self.time: Ints = times.to_numpy()
            if not times.is_sorted():
                self.order, self.time = _in_order(self.time)
        else:
            self.time = np.zeros(len(events.table), np.int64)
        self.is_timed = column is not None

    def __len__(self) -> int:
        return len(self.time)

    @cached_property
    def numbers(self) -> Ints:
        """The event number of each input row."""
        numbers = np.arange(len(self))
        if self.order is not None:
            numbers[self.order] = np.arange(len(self))
        return numbers

    @cached_property
    def statements(self) -> Statements:
        labels = self.events.labels.drop_nulls("row")
        said = Statements.of_labels(labels, labels["row"].to_numpy())
        if (outcome := self.events.spec.column("outcome")) in self.events.table.columns:
            said += Statements.of_outcomes(self.events.table[str(outcome)])
        if self.events.unreachable:
            said += Statements.of_unreachable(np.array(self.events.unreachable))
        return said if self.order is None or not len(said) else said.renumbered(self.numbers)

    @cached_property
    def knowledge(self) -> Knowledge:
        return Knowledge.settle(self.statements, self.time, self.events.spec.labels)

    @property
    def reports(self) -> Reports:
        """Numbered for a kernel that has met the earlier parts."""
        return replace(self.knowledge.reports, event=self.knowledge.reports.event + self.first)

    def mature(self, until: int) -> int:
        """How many events are no later than this."""
        return int(np.searchsorted(self.time, until, "right"))

    def truth(self, until: int) -> Marks:
        """What each event is known to be. Those after `until` are not mature, so are unknown."""
        truth = self.knowledge.truth()
        truth[self.mature(until) :] = UNKNOWN
        return truth

    @cached_property
    def _table(self) -> pl.DataFrame:
        return self.events.table if self.order is None else self.events.table.rechunk()[self.order]

    def table(self, events: slice | Ints) -> pl.DataFrame:
        return self._table[events]

    def amounts(self, events: slice | Ints) -> NDArray[np.float64]:
        return amounts_of(self.events.spec, self.table(events))

    def batches(self, plan: Plan, end: int | None = None) -> Iterator[Batch]:
        for rows in slices(len(self) if end is None else end, plan):
            table = self.table(rows)
            chunk = encode(plan, table, self.time[rows], self.knowledge.verdicts[rows], self.secret)
            yield Batch(rows.start, table, chunk)

    def chunk(self, plan: Plan, start: int = 0) -> Chunk:
        """The events from `start` on, at once."""
        rows = slice(start, len(self))
        verdicts = self.knowledge.verdicts[rows]
        return encode(plan, self.table(rows), self.time[rows], verdicts, self.secret)


def _in_order(time: Ints) -> tuple[Ints, Ints]:
    """A stable argsort, and the sorted times. Sorting plain numbers is many times quicker."""
    row_bits, since = len(time).bit_length(), time - time.min()
    dropped = max(int(since.max()).bit_length() + row_bits - 63, 0)
    order = since >> dropped << row_bits | np.arange(len(time))
    order.sort()
    order &= (1 << row_bits) - 1
    time = time.take(order)
    if pl.Series(time).is_sorted():
        return order, time
    rest = np.argsort(time, kind="stable")  # quick, as only close neighbours are out of order
    return order[rest], time[rest]


def amounts_of(spec: Spec, table: pl.DataFrame) -> NDArray[np.float64]:
    """NaN where there is none."""
    column = spec.column("amount")
    return table[column].to_numpy() if column else np.full(len(table), np.nan)


def slices(rows: int, plan: Plan) -> Iterator[slice]:
    size = min(BATCH_ROWS, BATCH_CELLS // max(len(plan.features), 1))
    return (slice(start, min(start + size, rows)) for start in range(0, rows, size))


def encode(plan: Plan, table: pl.DataFrame, time: Ints, verdicts: Marks, secret: bytes) -> Chunk:
    hashing = [partial(key.hashes, table, secret) for key in plan.keys.values()]
    hashes = together(hashing, len(table))
    values = {name: value.compute(table) for name, value in plan.values.items()}
    return Chunk(time, dict(zip(plan.keys, hashes, strict=True)), values, verdicts)
