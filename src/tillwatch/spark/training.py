"""Training on Spark: executors build the examples and the history, and the driver fits."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
import polars as pl

from tillwatch.featurize.builder import Builder
from tillwatch.featurize.plan import Plan
from tillwatch.featurize.source import Source, slices
from tillwatch.featurize.timeline import Timeline
from tillwatch.identity.mashing import GibberishModel
from tillwatch.ingest import describe
from tillwatch.learn.methods import Method
from tillwatch.model import Model
from tillwatch.model.history import History
from tillwatch.model.secret import Secret
from tillwatch.progress import Progress
from tillwatch.spark import featuring
from tillwatch.spark.flow import Parcel, Shared
from tillwatch.spark.lanes import Share
from tillwatch.spark.periods import Period, Periods
from tillwatch.studies.examples import Examples, Origin
from tillwatch.studies.sampling import Census, Sample, recent_sample
from tillwatch.studies.train import train
from tillwatch.windows import FRAUD, GOOD
from tillwatch.windows.log import BEFORE_TIME
from tillwatch.windows.terms import Floats, Ints, Matrix


def trained(
    periods: Periods,
    secret: Secret,
    gibberish: GibberishModel | None,
    method: Method,
    progress: Progress,
) -> Model:
    return train(
        periods.timeline.events,
        secret,
        gibberish,
        progress,
        method,
        examples_of=partial(_examples, periods),
        history_of=partial(_history, periods),
    )


@dataclass(frozen=True)
class Drawing:
    """Chooses any period's examples, as one machine would on reaching it."""

    plan: Plan
    origin: Origin
    sample: Sample
    before: dict[int, Ints]  # events, frauds and good events before each period
    recent: Ints

    def drawn(self, period: Period) -> "Drawn":
        source, sample = period.source(self.origin.secret), copy(self.sample)
        source.first, frauds, goods = self.before[period.number].tolist()
        sample.seen = {FRAUD: frauds, GOOD: goods}
        chosen, weights = sample.next(source.truth(self.origin.census.mature_until))
        start, end = np.searchsorted(self.recent, [source.first, source.first + len(source)])
        recent = self.recent[start:end] - source.first
        return Drawn(source, np.union1d(chosen, recent), chosen, weights, recent)


@dataclass(frozen=True)
class Drawn:
    source: Source
    wanted: Ints  # the events that are chosen or recent
    chosen: Ints
    weights: Floats
    recent: Ints


def _examples(periods: Periods, plan: Plan, timeline: Timeline, progress: Progress) -> Examples:
    assert plan.timing
    progress("Counting labels", None)
    until, secret = timeline.extent.last - plan.timing.delay, timeline.secret
    counts = dict(periods.flow.each(partial(_counted, secret, until)).collect())
    *before, whole = accumulate(counts.values(), initial=np.zeros(4, np.int64))
    events, frauds, goods, reported = whole.tolist()
    census = Census(events, until, frauds, goods, reported)
    census.check(plan, timeline.extent.span)
    origin = Origin(census, secret, describe(timeline.events), timeline.events.left_out)
    firsts = {number: own[:3] for number, own in zip(counts, before, strict=True)}
    rules = Drawing(featuring.sendable(plan), origin, Sample(census), firsts, recent_sample(events))
    drawing, every = (
        periods.flow.share(rules),
        periods.flow.each(partial(_until, periods.addresses)),
    )

    progress("Building features", None)
    kernel = featuring.measuring(
        periods, plan, every.each(partial(_wanted, drawing)), periods.spans
    )
    arrived = every.each(partial(_unmeasured, drawing)).shuffled(
        *featuring.measured(kernel), addresses=periods.addresses, partitions=periods.tasks
    )
    parts, tables, matrices = zip(*arrived.each(_measured).stream(), strict=True)
    origin = replace(origin, recent=(pl.concat(tables), np.concatenate(matrices, axis=1)))
    return replace(Examples.joined(parts), plan=plan, origin=origin)


def _history(periods: Periods, plan: Plan, timeline: Timeline, progress: Progress) -> History:
    """The driver replays the last stretch before the ledger, and is told what is older still."""
    assert plan.timing
    progress("Keeping the history", None)
    builder, extent, secret = Builder(plan), timeline.extent, timeline.secret
    windows = builder.windows
    start = extent.last - max(windows.reach, plan.timing.delay)
    earlier = [span for span in periods.spans if span.last < start]
    # A measure that reads another needs that one's window too.
    lead = windows.reach + max((m.via.window for m in builder.measures if m.via), default=0)
    replayed = [span for span in earlier if span.last > earlier[-1].last - lead]
    first = (replayed or periods.spans)[0].period
    adopting = None
    if len(replayed) < len(earlier):
        before = periods.flow.each(partial(_until, earlier[-1].period))
        shares = before.each(partial(featuring.encoded, featuring.sendable(plan), secret))
        adopting = featuring.measuring(periods, plan, shares, earlier).carried()

    until, ledgers = extent.last - plan.timing.delay, []
    divided = partial(_divided, featuring.sendable(plan), secret, first, start, until)
    for share, ledger in periods.flow.each(divided).stream():
        windows.report(replace(share.reports, event=share.reports.event + windows.events))
        for rows in slices(len(share.chunk), plan):
            builder.advance(share.chunk[rows])
        if adopting and share.period == earlier[-1].period:
            windows.adopt(*adopting)
        ledgers += [ledger] if ledger else []
    start = start if extent.first < start else BEFORE_TIME
    return History.joined(ledgers, start, windows.snapshot())


def _counted(secret: bytes, until: int, period: Period) -> Iterator[tuple[int, Ints]]:
    if len(source := period.source(secret)):
        mature = np.bincount(source.truth(until), minlength=FRAUD + 1)
        reported = np.count_nonzero(source.knowledge.truth() == FRAUD)
        yield period.number, np.array([len(source), mature[FRAUD], mature[GOOD], reported])


def _until(last: int, period: Period) -> Iterator[Period]:
    if period.number <= last and len(period.places):
        yield period


def _wanted(drawing: Shared[Drawing], period: Period) -> Iterator[Share]:
    drawn = drawing.value.drawn(period)
    yield featuring.share_of(drawing.value.plan, period.number, drawn.source, drawn.wanted)


def _unmeasured(drawing: Shared[Drawing], period: Period) -> Iterator[Parcel]:
    """The period's examples, still with no features, and where they are among the wanted."""
    drawn, plan = drawing.value.drawn(period), featuring.sendable(drawing.value.plan)
    source, chosen = drawn.source, drawn.chosen
    own = source.first + chosen, source.table(chosen), source.knowledge.about(chosen), drawn.weights
    examples = Examples(plan, drawing.value.origin, *own, np.empty(0, np.float32))
    places = [np.searchsorted(drawn.wanted, events) for events in (chosen, drawn.recent)]
    yield Parcel(period.number, 0, (examples, source.table(drawn.wanted), *places))


def _measured(
    arrived: tuple[int, Iterator[Any]],
) -> Iterator[tuple[Examples, pl.DataFrame, Matrix]]:
    examples, table, chosen, recent = next(arrived[1])
    builder = Builder(featuring.sendable(examples.plan))
    out = featuring.gathered(arrived[1], builder.height, len(table))
    matrix = featuring.finished(builder, table, out)
    own = replace(examples, matrix=matrix.take(chosen, axis=1))
    yield own, table[recent], matrix.take(recent, axis=1)


def _divided(
    plan: Plan, secret: bytes, first: int, start: int, until: int, period: Period
) -> Iterator[tuple[Share, History | None]]:
    """A period's events before the ledger, and those in it."""
    if period.number >= first and len(source := period.source(secret)):
        before = int(np.searchsorted(source.time, start))
        ledger = History.ledger(plan, source, before, until) if before < len(source) else None
        share = featuring.share_of(plan, period.number, source, np.empty(0, np.int64))
        yield share[np.arange(before)], ledger
