"""The window measures of every event: periods are dealt into cells, and the values come back.

The business's fraud rate and the measures that other measures read are worked out in a round of
their own, and then travel with the events.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate

import numpy as np

from tillwatch.spark.cells import Cell, Past
from tillwatch.spark.flow import Flow, Parcel, Shared
from tillwatch.spark.lanes import Lane, Share, Span
from tillwatch.spark.sizes import Sizes
from tillwatch.windows import Chunk, Measure, Reports, Timing
from tillwatch.windows.keys import HASH, LAST, RECENCY, Seen, joined, seen_at
from tillwatch.windows.parts import PRIOR, RATES, Lapses, Totals, given, outlasts_reports
from tillwatch.windows.passes import by_pass
from tillwatch.windows.terms import Arrays, Ints, Matrix

Key = tuple[str, ...]


@dataclass(frozen=True)
class Values:
    """Part of a period's matrix. Events with no key are in none, and stay missing."""

    rows: list[int]
    places: np.ndarray
    values: list[np.ndarray]

    def fill(self, out: Matrix) -> None:
        whole = len(self.places) == out.shape[1] and (np.diff(self.places) == 1).all()
        places = slice(None) if whole else self.places.astype(np.intp)
        for row, values in zip(self.rows, self.values, strict=True):
            out[row, places] = values


@dataclass(frozen=True)
class Measuring:
    """What one kernel would do with `periods`, going on from `state`."""

    measures: Mapping[Measure, int]  # the row of each in the matrix
    timing: Timing
    periods: Flow[Share]
    spans: Sequence[Span]
    sample: Chunk
    sizes: Sizes
    state: Shared[Arrays] | None = None

    def values(self) -> Flow[Parcel]:
        """`Values` addressed to their periods, where they arrive after order 0."""
        lanes = self._lanes(self.measures)
        needs_totals = any(
            measure.kind in RATES or outlasts_reports(measure, self.timing)
            for measure in self.measures
        )
        vias = list(dict.fromkeys(measure.via for measure in self.measures if measure.via))
        periods, past, early = self.periods, self._past, list[Cell]()
        if needs_totals or vias or any(map(_carries_seen, lanes)):
            periods = periods.kept()
        cells = self._cells(lanes, periods)
        if needs_totals:
            totals, lapses = self._totals(periods)
            past, lane = replace(past, lapses=lapses), self._totals_lane
            if any(measure.kind in RATES for measure in self.measures):
                early += map(partial(Cell, lane), lane.stretches, [None] * len(totals), totals)
        passes = [own for own in by_pass(self.measures).values() if set(own) & set(vias)]
        early += self._cells(self._lanes([m for own in passes for m in own]), periods)
        if early:
            rows = {via: row for row, via in enumerate(vias, 1)}
            found = self._round(periods.each(_with_all_wanted), early, rows, past)
            names = [PRIOR, *map(given, vias)]
            periods = (
                periods.each(lambda period: [Parcel(period.period, 0, period)])
                .shuffled(found, addresses=self.spans[-1].period + 1, partitions=self._tasks)
                .each(partial(_with_values, names))
            )
        return self._round(periods, cells, self.measures, past)

    def carried(self) -> tuple[dict[Key, Seen], Ints | None]:
        """When keys were seen, and the label totals, after the last period."""
        keys = list(dict.fromkeys(m.key for m in self.measures if m.kind in RECENCY))
        periods, seen = self.periods.kept(), dict[Key, Seen]()
        buckets, horizon = self._tasks, self.timing.horizon
        if keys:
            parts = (
                periods.each(partial(_seen_by_bucket, keys, buckets, horizon))
                .shuffled(addresses=len(keys) * buckets, partitions=buckets)
                .each(partial(_still_seen, horizon, self.spans[-1].last))
            )
            found = list(parts.stream())
            for n, key in enumerate(keys):
                seen[key] = np.concatenate([own for at, own in found if at // buckets == n])
        return seen, self._totals(periods)[0][-1] if self._follows_reports else None

    @cached_property
    def _past(self) -> Past:
        return Past(self.spans[0].first, self.state)

    @cached_property
    def _events(self) -> int:
        return sum(span.events for span in self.spans)

    @cached_property
    def _tasks(self) -> int:
        return self.sizes.tasks(self._events)

    @cached_property
    def _totals_lane(self) -> Lane:
        lane = Lane((), (), self.timing, tuple(self.measures))
        return lane.cut(self.spans, self.sample, self.sizes.cell(self._events))

    @cached_property
    def _offsets(self) -> dict[int, int]:
        """The number of each period's first event."""
        before = self._restored(Totals(self.timing, ())).events if self._follows_reports else 0
        firsts = accumulate((span.events for span in self.spans), initial=before)
        return dict(zip((span.period for span in self.spans), firsts, strict=False))

    @cached_property
    def _follows_reports(self) -> bool:
        return any(lane.follows_reports for lane in self._lanes(self.measures))

    def _restored(self, kernel: Totals) -> Totals:
        if self.state:
            kernel.restore(self.state.value)
        return kernel

    def _lanes(self, measures: Iterable[Measure]) -> list[Lane]:
        by_key: dict[Key, list[Measure]] = {}
        for measure in measures:
            by_key.setdefault(measure.key, []).append(measure)
        cell = self.sizes.cell(self._events * len(by_key))
        among = tuple(self.measures)
        lanes = [Lane(key, tuple(own), self.timing, among) for key, own in by_key.items()]
        return [lane.cut(self.spans, self.sample, cell) for lane in lanes]

    def _cells(self, lanes: list[Lane], periods: Flow[Share]) -> list[Cell]:
        """Lane by lane. A stretch is told when its keys were seen, which no lead-in can tell."""
        hot = {lane.key: lane.hot for lane in lanes if _carries_seen(lane)}
        horizon, cells = self.timing.horizon, list[Cell]()
        found = dict(periods.each(partial(_hot_seen, hot, horizon)).collect()) if hot else {}
        for lane in lanes:
            cells += [Cell(lane, None)] * lane.buckets
            seen = self._seen_before(lane) if lane.key in hot else None
            for stretch in lane.stretches:
                cells.append(Cell(lane, stretch, seen))
                if seen is not None:
                    own = [
                        found[n][lane.key] for n in range(stretch.start, stretch.end) if n in found
                    ]
                    seen = joined(np.concatenate([seen, *own]), horizon)
        return cells

    def _seen_before(self, lane: Lane) -> Seen:
        kernel = lane.kernel()
        if self.state:
            kernel.restore(self.state.value)
        seen = kernel.seen(lane.key)
        return seen[np.isin(seen[:, HASH], lane.hot)] if lane.key else seen

    def _totals(self, periods: Flow[Share]) -> tuple[list[Ints], Lapses]:
        """The label totals before each stretch of their lane and after the last."""
        lane = self._totals_lane
        cells = [Cell(lane, stretch) for stretch in lane.stretches]
        count = partial(_count, cells, self._past, self._offsets)
        found = self._dealt(periods.each(_with_all_wanted), cells, self._past).each(count).collect()
        before = self._restored(Totals(self.timing, ())).totals
        lapses = Lapses.of([reports for _, lapsed in found for reports in lapsed])
        return list(accumulate((added for added, _ in found), initial=before)), lapses

    def _round(
        self, periods: Flow[Share], cells: list[Cell], rows: Mapping[Measure, int], past: Past
    ) -> Flow[Parcel]:
        return self._dealt(periods, cells, past).each(partial(_measure, cells, dict(rows), past))

    def _dealt(
        self, periods: Flow[Share], cells: list[Cell], past: Past
    ) -> Flow[tuple[int, Iterator[Share]]]:
        lanes = {n: c.lane for n, c in enumerate(cells) if not n or c.lane is not cells[n - 1].lane}
        work = self._events * len(lanes)
        tasks = self.sizes.tasks(work, self.sizes.cell(work))
        deal = partial(_deal, lanes, past.lapses, self._offsets)
        return periods.each(deal).shuffled(addresses=len(cells), partitions=tasks)


def _carries_seen(lane: Lane) -> bool:
    return len(lane.stretches) > 1 and any(measure.kind in RECENCY for measure in lane.measures)


def _with_all_wanted(period: Share) -> Iterator[Share]:
    yield replace(period, places=np.arange(len(period.chunk), dtype=np.int32))


def _deal(
    lanes: dict[int, Lane], lapses: Lapses, offsets: dict[int, int], period: Share
) -> Iterator[Parcel]:
    reports, timing = period.reports, lanes[0].timing
    event, time = reports.event + offsets[period.period], period.chunk.time[reports.event]
    counting = replace(period, reports=lapses.counting(reports, event, time, timing))
    for first, lane in lanes.items():
        for cell, share in lane.dealt(counting if lane.measures else period):
            yield Parcel(first + cell, period.period, share)


def _measure(
    cells: list[Cell], rows: dict[Measure, int], past: Past, arrived: tuple[int, Iterator[Share]]
) -> Iterator[Parcel]:
    cell, shares = cells[arrived[0]], arrived[1]
    # The lane of totals has no measure, and its one row is the first.
    own = {n: rows[m] for n, m in enumerate(cell.lane.measures) if m in rows} or {0: 0}
    for share, values in cell.measured(shares, past):
        places = share.places
        wanted = slice(None) if places.min(initial=0) >= 0 else places >= 0
        if len(places := places[wanted]):
            narrow = [_narrowed(values[row, wanted]) for row in own]
            yield Parcel(share.period, 1, Values(list(own.values()), places, narrow))


def _narrowed(values: np.ndarray) -> np.ndarray:
    """Most measures are small counts, and each byte costs more to shuffle than to check."""
    if not 0 <= (most := values.max()) < 1 << 16:
        return values
    with np.errstate(invalid="ignore"):
        whole = values.astype(np.uint8 if most < 256 else np.uint16)
    return whole if np.array_equal(whole, values) and not np.signbit(values).any() else values


def _count(
    cells: list[Cell], past: Past, offsets: dict[int, int], arrived: tuple[int, Iterator[Share]]
) -> Iterator[tuple[Ints, list[Reports]]]:
    yield cells[arrived[0]].counted(arrived[1], past, offsets)


def _with_values(
    names: list[str], arrived: tuple[int, Iterator[Share | Values]]
) -> Iterator[Share]:
    period = next(arrived[1])
    assert isinstance(period, Share)
    out = np.full((len(names), len(period.chunk)), np.nan)
    for values in arrived[1]:
        assert isinstance(values, Values)
        values.fill(out)
    chunk = period.chunk
    more = dict(zip(names, [out[0], *out[1:].astype(np.float32)], strict=True))
    yield replace(period, chunk=replace(chunk, values={**chunk.values, **more}))


def _hot_seen(
    hot: dict[Key, tuple[int, ...]], horizon: int, period: Share
) -> Iterator[tuple[int, dict[Key, Seen]]]:
    found = {}
    for key, wanted in hot.items():
        hashes = period.chunk.hashes(key)
        own = np.isin(hashes, wanted) if key else slice(None)
        found[key] = joined(seen_at(hashes[own], period.chunk.time[own]), horizon)
    yield period.period, found


def _seen_by_bucket(keys: list[Key], buckets: int, horizon: int, period: Share) -> Iterator[Parcel]:
    for n, key in enumerate(keys):
        seen = joined(seen_at(period.chunk.hashes(key), period.chunk.time), horizon)
        # They are in order of their hashes.
        edges = [(1 << 64) * bucket // buckets - (1 << 63) for bucket in range(1, buckets)]
        for bucket, own in enumerate(np.split(seen, np.searchsorted(seen[:, HASH], edges))):
            yield Parcel(n * buckets + bucket, period.period, own)


def _still_seen(
    horizon: int, clock: int, arrived: tuple[int, Iterator[Seen]]
) -> Iterator[tuple[int, Seen]]:
    seen = joined(np.concatenate(list(arrived[1])), horizon)
    yield arrived[0], seen[seen[:, LAST] > clock - horizon]
