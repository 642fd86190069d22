"""Events cut by time into periods, which wait on the executors: Spark's `Timeline`."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np
import polars as pl
from pyspark.sql import SparkSession

from tillwatch.featurize.plan import Plan
from tillwatch.featurize.source import Source, encode
from tillwatch.featurize.timeline import Timeline
from tillwatch.ingest import Events, Spool
from tillwatch.ingest.log import count
from tillwatch.ingest.spool import EXTRAS, PLACE
from tillwatch.ingest.spooling import stacked_tables
from tillwatch.ingest.tally import Tally
from tillwatch.spark.flow import Flow, Parcel, Shared
from tillwatch.spark.lanes import Span
from tillwatch.spark.sizes import Sizes
from tillwatch.spark.spooling import Held, Rereading, Spooled
from tillwatch.windows import Chunk
from tillwatch.windows.log import BEFORE_TIME
from tillwatch.windows.terms import Ints

# Enough to notice a key that would fill half a cell among three billion events.
SAMPLE_EVENTS = 30_000
# Files are in order if no time is in more pieces than this. A task rereads its neighbour's piece.
OVERLAPPING_PIECES, PIECES_IN_A_TASK = 3, 4

# A period's number, and whatever any executor needs to come by its events.
Ticket = tuple[int, Any]
RowsOf = Callable[[Ticket], pl.DataFrame]


@dataclass(frozen=True)
class Period:
    """It may be empty. Its events are in input order."""

    number: int
    events: Events
    places: Ints  # of its events among the input's rows
    repeats: Ints = field(default_factory=lambda: np.empty(0, np.int64))  # places left out

    def source(self, secret: bytes) -> Source:
        return Source(self.events, secret, places=self.places)


@dataclass(frozen=True)
class Survey:
    """What the driver knows of a period that is not empty."""

    span: Span
    tally: Tally
    first_place: int
    last_place: int
    repeats: Counter[int]  # by the block of input rows that held them
    sample: pl.DataFrame


@dataclass(frozen=True)
class Periods:
    timeline: Timeline  # the driver's, which holds no events unless they are their own sample
    tickets: Flow[Ticket]
    redeem: Callable[[Ticket], Period]
    tasks: int
    edges: Ints  # the times at which the second and later periods start
    surveys: list[Survey]
    sizes: Sizes
    block: int  # input rows

    @property
    def spans(self) -> list[Span]:
        return [survey.span for survey in self.surveys]

    @property
    def addresses(self) -> int:
        return len(self.edges) + 1

    @property
    def flow(self) -> Flow[Period]:
        return self.tickets.each(partial(_redeemed, self.redeem))

    def sample(self, plan: Plan) -> Chunk:
        table = stacked_tables(*(survey.sample for survey in self.surveys))
        time, verdicts = np.zeros(len(table), np.int64), np.zeros(len(table), np.uint8)
        return encode(plan, table, time, verdicts, self.timeline.secret)

    def with_parcels(self, *parcels: Flow[Parcel]) -> Flow[tuple[Period, Iterator[Any]]]:
        """Each period that is not empty, with what is addressed to it."""
        own = self.tickets.each(partial(_addressed, {span.period for span in self.spans}))
        arrived = own.shuffled(*parcels, addresses=self.addresses, partitions=self.tasks)
        return arrived.each(partial(_with_period, self.redeem))


@dataclass(frozen=True)
class Earlier:
    """Events that the periods will be merged with, and a time at which one must start."""

    times: Ints
    edge: int


def of_events(
    spark: SparkSession, events: Events, secret: bytes, sizes: Sizes, earlier: Earlier | None
) -> Periods:
    """Events that the driver has read whole."""
    timeline = Timeline(events, secret)
    time = events.table[str(events.spec.column("time"))].to_physical().to_numpy()
    sizes = sizes.for_columns(events.table.width)
    block = sizes.period(len(time))
    edges = _edges(time, np.ones(len(time)), block, earlier)
    numbers = np.searchsorted(edges, time, "right")
    periods = [_part(events, n, np.flatnonzero(numbers == n)) for n in range(len(edges) + 1)]
    surveys = [survey for period in periods for survey in _survey(len(time), block, period)]
    tasks = sizes.tasks(len(time))
    tickets = Flow.of(spark, list(enumerate(periods)), tasks).kept()
    return Periods(timeline, tickets, itemgetter(1), tasks, edges, surveys, sizes, block)


def of_spooled(spooled: Spooled, secret: bytes, sizes: Sizes, earlier: Earlier | None) -> Periods:
    spool, events = spooled.spool, spooled.spool.extent.events
    sizes = sizes.for_columns(len(spool.schema) - len(EXTRAS))
    block = sizes.period(events)
    edges = _edges(spooled.times, spooled.weights, block, earlier)
    time = str(spool.spec.column("time"))
    tickets, rows_of, tasks = _reread(spooled, edges, sizes) or _sorted(spooled, edges, sizes)
    redeem = partial(_period, tickets.share(spool), rows_of)
    surveys = (
        tickets.each(partial(_redeemed, redeem)).each(partial(_survey, events, block)).collect()
    )
    if repeats := sum(survey.repeats.total() for survey in surveys):
        spool.log.note(f"Counted {count(repeats, 'repeated row')} once.")
    waiting = Waiting(tickets, rows_of, surveys, time)
    early, late = waiting.keys_at([waiting.ends[-1] * quarters // 4 for quarters in (1, 3)])
    extent = replace(spool.extent, early=early, late=late)
    tally = sum((survey.tally for survey in surveys), Tally())
    whole = replace(spool, rows=waiting, extent=extent, counted=tally)
    return Periods(Timeline(whole, secret), tickets, redeem, tasks, edges, surveys, sizes, block)


def _sorted(spooled: Spooled, edges: Ints, sizes: Sizes) -> tuple[Flow[Ticket], RowsOf, int]:
    """Each ticket brings its period's rows."""
    time, tasks = str(spooled.spool.spec.column("time")), sizes.tasks(spooled.spool.extent.events)
    by_time = spooled.rows.each(partial(_by_period, time, edges))
    arrived = by_time.shuffled(addresses=len(edges) + 1, partitions=tasks)
    return arrived.each(_stacked).kept(), itemgetter(1), tasks


def _reread(spooled: Spooled, edges: Ints, sizes: Sizes) -> tuple[Flow[Ticket], RowsOf, int] | None:
    """Each ticket brings its period's times. None, unless the files are nearly in order."""
    if not (files := spooled.rereading):
        return None
    firsts, lasts = np.sort(list(files.spans.values()), axis=0).T
    overlapping = np.arange(len(firsts)) + 1 - np.searchsorted(lasts, firsts)
    if overlapping.max() > OVERLAPPING_PIECES:
        return None
    tasks = max(sizes.cores, len(files.spans) // PIECES_IN_A_TASK)
    bounds = np.r_[BEFORE_TIME, edges, -BEFORE_TIME]
    tickets = spooled.rows.numbers(len(edges) + 1, tasks).each(partial(_between, bounds))
    return tickets, partial(_rows_between, tickets.share(files)), tasks


def _between(bounds: Ints, number: int) -> Iterator[Ticket]:
    yield number, bounds[number : number + 2].tolist()


def _rows_between(files: Shared[Rereading], ticket: Ticket) -> pl.DataFrame:
    return files.value.rows(*ticket[1])


class Waiting(Held):
    """The periods' rows, for a driver that wants a few times, or the latest rows."""

    def __init__(
        self, tickets: Flow[Ticket], rows_of: RowsOf, surveys: Sequence[Survey], time: str
    ) -> None:
        self._tickets, self._rows_of, self._time = tickets, rows_of, time
        self._spans = [survey.span for survey in surveys]
        self.ends = np.cumsum([survey.span.events + survey.repeats.total() for survey in surveys])

    def key_at(self, rank: int) -> int:
        return self.keys_at([rank])[0]

    def keys_at(self, ranks: Sequence[int]) -> list[int]:
        held = zip(ranks, np.searchsorted(self.ends, ranks, "right"), strict=True)
        wanted = [(self._spans[n].period, int(rank - self.ends[n])) for rank, n in held]
        return sorted(
            self._tickets.each(partial(_times_at, self._rows_of, self._time, wanted)).collect()
        )

    def merged(self, rows: int, since: int = 0) -> Iterator[pl.DataFrame]:
        first = next(span.period for span in self._spans if span.last >= since)
        for own in self._tickets.each(partial(_rows_from, self._rows_of, first)).collect():
            yield own.filter(pl.col(self._time).to_physical() >= since)


def _edges(times: Ints, weights: np.ndarray, size: int, earlier: Earlier | None) -> Ints:
    """Equal times are in one period, so the repeats of an event meet."""
    forced = []
    if earlier:
        every = max(1, size // 64)
        more = earlier.times[earlier.times <= times.max()][::every]
        times, weights = np.r_[times, more], np.r_[weights, np.full(len(more), every)]
        forced = [earlier.edge] * int(times.min() < earlier.edge)
    order = np.argsort(times)
    total = weights[order].cumsum()
    periods = int(np.ceil(total[-1] / size))
    ranks = np.searchsorted(total, total[-1] * np.arange(1, periods) / periods)
    return np.unique(np.r_[times[order[ranks]], np.array(forced, np.int64)])


def _times_at(
    rows_of: RowsOf, time: str, wanted: list[tuple[int, int]], ticket: Ticket
) -> Iterator[int]:
    for period, rank in wanted:
        if period == ticket[0]:
            yield rows_of(ticket)[time].to_physical().sort()[rank]


def _part(events: Events, number: int, rows: Ints) -> Period:
    labels = events.labels.filter(pl.col("row").is_in(pl.Series(rows).implode()))
    labels = labels.with_columns(row=np.searchsorted(rows, labels["row"].to_numpy()))
    unreachable = tuple(np.flatnonzero(np.isin(rows, events.unreachable)).tolist())
    return Period(
        number, Events(events.spec, events.table[rows], labels, [], {}, unreachable), rows
    )


def _by_period(time: str, edges: Ints, rows: pl.DataFrame) -> Iterator[Parcel]:
    numbers = np.searchsorted(edges, rows[time].to_physical().to_numpy(), "right")
    first = rows[PLACE][0]
    for own in rows.with_columns(pl.Series("\tperiod", numbers)).partition_by("\tperiod"):
        yield Parcel(own["\tperiod"][0], first, own.drop("\tperiod"))
    if not first:  # so that a period with none of these events is still there for earlier ones
        yield from (Parcel(number, -1, rows.clear()) for number in range(len(edges) + 1))


def _stacked(arrived: tuple[int, Iterator[pl.DataFrame]]) -> Iterator[tuple[int, pl.DataFrame]]:
    yield arrived[0], stacked_tables(*arrived[1])


def _rows_from(rows_of: RowsOf, first: int, ticket: Ticket) -> Iterator[pl.DataFrame]:
    if ticket[0] >= first:
        yield rows_of(ticket)


def _period(spool: Shared[Spool], rows_of: RowsOf, ticket: Ticket) -> Period:
    events, places = spool.value.part(rows := rows_of(ticket))
    given = rows[PLACE].to_numpy()
    repeats = np.setdiff1d(given, places) if len(places) < len(given) else given[:0]
    return Period(ticket[0], events, places, repeats)


def _survey(events: int, block: int, period: Period) -> Iterator[Survey]:
    if len(places := period.places):
        table = period.events.table
        time = table[str(period.events.spec.column("time"))].to_physical().to_numpy()
        span = Span(period.number, len(time), int(time.min()), int(time.max()))
        repeats = Counter((period.repeats // block).tolist())
        # By chance, since every nth row of a log may well be one client's.
        size = min(len(table), len(table) * SAMPLE_EVENTS // events + 1)
        sample = table.sample(size, seed=0)
        yield Survey(span, period.events.tally, int(places[0]), int(places[-1]), repeats, sample)


def _redeemed(redeem: Callable[[Ticket], Period], ticket: Ticket) -> Iterator[Period]:
    yield redeem(ticket)


def _addressed(numbers: set[int], ticket: Ticket) -> Iterator[Parcel]:
    if ticket[0] in numbers:
        yield Parcel(ticket[0], 0, ticket)


def _with_period(
    redeem: Callable[[Ticket], Period], arrived: tuple[int, Iterator[Any]]
) -> Iterator[tuple[Period, Iterator[Any]]]:
    yield redeem(next(arrived[1])), arrived[1]
