"""Which events each kernel must meet.

A lane is the measures of one key, such as the IP address. It is cut into cells, each for one
kernel. Ordinary keys are dealt into buckets by their hash. Hot keys, too busy for a bucket, are
cut by time instead, and each stretch is led in by the earlier events that still bear on it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tillwatch.hashing import MISSING
from tillwatch.windows import Chunk, Measure, Reports, Timing
from tillwatch.windows.log import BEFORE_TIME
from tillwatch.windows.parts import KEY, PRIOR, RATES, Part, Totals, given
from tillwatch.windows.terms import Ints

MOST_BUCKETS = 65_000  # so that their numbers sort as 16 bits


@dataclass(frozen=True)
class Span:
    """A period: all the events from one time to another. None is empty."""

    period: int
    events: int
    first: int
    last: int


@dataclass(frozen=True)
class Share:
    """Events of one period, with reports about them numbered from their first."""

    period: int
    chunk: Chunk
    reports: Reports
    places: np.ndarray  # of each event among the period's results, or -1 if none is wanted

    def __getitem__(self, rows: Ints) -> "Share":
        """`rows` are in order."""
        if len(rows) == len(self.chunk):
            return self
        event = np.searchsorted(rows, self.reports.event)
        own = np.append(rows, -1)[event] == self.reports.event
        reports = replace(self.reports, event=event)[own]
        return Share(self.period, self.chunk[rows], reports, self.places[rows])


@dataclass(frozen=True)
class Stretch:
    """The periods of one hot cell."""

    start: int
    end: int
    clock: int  # the time of the event before its first
    last: int


@dataclass(frozen=True)
class Lane:
    key: tuple[str, ...]
    measures: tuple[Measure, ...]  # none in the lane of the business's label totals
    timing: Timing
    among: tuple[Measure, ...]
    buckets: int = 0
    hot: tuple[int, ...] = ()
    stretches: tuple[Stretch, ...] = ()
    reach: int = 0
    near: int = 0
    follows_reports: bool = False

    def kernel(self) -> Part | Totals:
        if not self.measures:
            return Totals(self.timing, self.among)
        return Part(self.measures, self.timing, self.among)

    @property
    def cells(self) -> int:
        return self.buckets + len(self.stretches)

    def cut(self, spans: Sequence[Span], sample: Chunk, cell_events: int) -> "Lane":
        """Into cells of about this many events, judging from a sample which keys are hot."""
        kernel, events = self.kernel(), sum(span.events for span in spans)
        lane = replace(
            self, reach=kernel.reach, near=kernel.near, follows_reports=kernel.follows_reports
        )
        if not self.key:
            return replace(lane, stretches=lane._stretches(spans, cell_events))
        hashes, counts = np.unique(sample.hashes(self.key), return_counts=True)
        shares = np.where(hashes == MISSING, 0, counts / max(len(sample), 1))
        is_hot = (shares * events > cell_events / 2) & (events > cell_events) & (counts > 3)
        buckets = int(shares[~is_hot].sum() * (events - 1)) // cell_events + 1
        lane = replace(lane, buckets=min(buckets, MOST_BUCKETS))
        if not is_hot.any():
            return lane
        stretches = lane._stretches(spans, cell_events / shares[is_hot].sum())
        return replace(lane, hot=tuple(hashes[is_hot].tolist()), stretches=stretches)

    def _stretches(self, spans: Sequence[Span], most: float) -> tuple[Stretch, ...]:
        """None is much shorter than its lead-in, which would multiply the work and save no time."""
        stretches, first, events, clock = [], spans[0], 0, BEFORE_TIME
        for span, following in zip(spans, [*spans[1:], None], strict=True):
            events += span.events
            is_long = span.last - first.first >= self.near // 4
            if following is None or (events + following.events > most and is_long):
                stretches.append(Stretch(first.period, span.period + 1, clock, span.last))
                first, events, clock = following or span, 0, span.last
        return tuple(stretches)

    def dealt(self, period: Share) -> Iterator[tuple[int, Share]]:
        """What each cell needs of a period."""
        share = self._narrowed(period)
        if not self.key:
            yield from self._by_time(share, period.chunk.time)
            return
        hashes = share.chunk.keys[KEY]
        # The kernel's tables use the low bits.
        cells = ((hashes.view(np.uint64) >> 32) * np.uint64(self.buckets) >> 32).astype(np.uint16)
        if self.hot:
            cells[np.isin(hashes, self.hot)] = self.buckets
        cells[hashes == MISSING] = self.buckets + 1
        for cell, own in enumerate(_split(share, cells, self.buckets + 1)):
            if not len(own.chunk):
                continue
            if cell < self.buckets:
                yield cell, own
            else:
                yield from self._by_time(own, period.chunk.time)

    @cached_property
    def _inputs(self) -> tuple[set[str], set[str]]:
        keys = {m.of for m in self.measures if m.kind == "distinct"}
        values = {m.of for m in self.measures if m.kind != "distinct" and m.of}
        values |= {given(m.via) for m in self.measures if m.via}
        return keys, values | {PRIOR for m in self.measures if m.kind in RATES}

    def _narrowed(self, period: Share) -> Share:
        whole, (keys, values) = period.chunk, self._inputs
        own = {KEY: whole.hashes(self.key)} if self.key else {}
        chunk = Chunk(
            whole.time,
            own | {name: whole.keys[name] for name in keys},
            {name: whole.values[name] for name in values},
            whole.verdicts,
        )
        reports = period.reports if self.follows_reports else Reports.none()
        return replace(period, chunk=chunk, reports=reports)

    def _by_time(self, share: Share, time: Ints) -> Iterator[tuple[int, Share]]:
        first, last, thinned = int(time[0]), int(time[-1]), None
        for cell, stretch in enumerate(self.stretches, self.buckets):
            if stretch.end <= share.period:
                continue
            if last <= stretch.clock - self.reach:
                return
            matures = first + self.timing.delay <= stretch.last
            if last > stretch.clock - self.near or matures:
                yield cell, share
            else:
                thinned = thinned or self._reported(share)
                yield cell, thinned

    def _reported(self, share: Share) -> Share:
        """Of events that will not mature, only those with reports matter, and each key's next."""
        hashes = share.chunk.keys[KEY] if self.key else share.chunk.hashes(())
        reported = np.zeros(len(hashes), bool)
        reported[share.reports.event] = True
        order = np.argsort(hashes, kind="stable")
        follows = np.r_[True, reported[order[:-1]] | (np.diff(hashes[order]) != 0)]
        reported[order[follows]] = True
        return share[np.flatnonzero(reported)]


def _split(share: Share, cells: np.ndarray, count: int) -> Iterator[Share]:
    """The events of each of the first `count` cells."""
    reports, of_reports = share.reports, _rows_by(cells[share.reports.event], count)
    for rows, own in zip(_rows_by(cells, count), of_reports, strict=True):
        yield replace(share, reports=reports[own])[rows]


def _rows_by(cells: np.ndarray, count: int) -> list[Ints]:
    ends = np.bincount(cells, minlength=count).cumsum()
    return np.split(np.argsort(cells, kind="stable"), ends[:count])[:count]
