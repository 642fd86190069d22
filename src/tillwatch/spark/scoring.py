"""Decisions on Spark, going on from the model's history."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import polars as pl
from pyspark.sql import SparkSession

from tillwatch.featurize.builder import Builder
from tillwatch.featurize.plan import Plan
from tillwatch.featurize.source import Source, slices
from tillwatch.ingest import Given
from tillwatch.model import Model, day_one, scoring
from tillwatch.model.additions import PREFIX, Spare
from tillwatch.model.continuation import Continuation, Stretch, twins_of
from tillwatch.model.engine import Engine
from tillwatch.model.history import History
from tillwatch.progress import Progress, silent
from tillwatch.spark.featuring import finished, gathered, measured, measuring, sendable
from tillwatch.spark.flow import Shared
from tillwatch.spark.lanes import Share, Span
from tillwatch.spark.measuring import Measuring, Values
from tillwatch.spark.opening import open_periods
from tillwatch.spark.periods import Earlier, Period, Periods
from tillwatch.spark.results import Results, in_input_order
from tillwatch.spec import Spec
from tillwatch.windows import Chunk
from tillwatch.windows.log import BEFORE_TIME
from tillwatch.windows.terms import Arrays, Ints


def open_to_score(
    spark: SparkSession,
    model: Model,
    given: Given,
    spec: Spec | None,
    notes: list[str],
    progress: Progress = silent,
) -> Periods:
    """Events read as this model reads them."""
    past, reading = model.past, model.spec_to_read(spec, notes)
    earlier = Earlier(past.events.time, past.start) if isinstance(past, History) else None
    return open_periods(spark, given, reading, model.secret.key, "score", progress, earlier)


def decision_results(
    model: Model, periods: Periods, notes: list[str], explain: bool, reasons: bool
) -> Results:
    history, timeline = model.past, periods.timeline
    assert isinstance(history, History)
    merging = Merging(replace(history, before={}), sendable(model.plan), timeline, notes)
    merging.cut_at(periods.edges, periods.spans)
    merged = periods.flow.each(partial(_merged, periods.flow.share(merging), timeline.secret))
    merged = merged.kept()
    found = merged.each(_without_events).collect()
    merging.note_all([overlap for _, overlap in found])

    # Events older than the history are scored apart, from empty windows.
    spans, kernels, first_row = [span for span, _ in found if span.events], list[Measuring](), 0
    old = [span for span in spans if span.last < history.start]
    for plan, state in _parts_of(model.plan, history.before):
        for own, before in ((old, {}), (spans[len(old) :], state)):
            shares = merged.each(partial(_among, {span.period for span in own}))
            kernel = measuring(periods, plan, shares, own)
            rows = {measure: first_row + row for measure, row in kernel.measures.items()}
            shared = shares.share(before) if before else None
            kernels.append(replace(kernel, measures=rows, state=shared))
        first_row += Builder(plan).height

    plan = sendable(model.plan)
    light = replace(model, plan=plan, past=day_one.no_history(), spare=Spare(), baseline={})
    deciding = periods.flow.share(Deciding(light, explain, reasons))
    tables = periods.with_parcels(*measured(*kernels)).each(partial(_decided, deciding))
    kind = periods.surveys[0].sample.schema.get(model.spec.column("id") or "\0")
    schema = {"id": kind or pl.Int64(), "score": pl.Float64()}
    schema |= dict.fromkeys(["decision", "reasons", *["rules"] * model.has_rules], pl.String())
    return Results(in_input_order(tables, periods, numbers_rows=kind is None), pl.Schema(schema))


def _parts_of(plan: Plan, before: Arrays) -> list[tuple[Plan, Arrays]]:
    """Features that rules named after training have a kernel of their own."""
    split = len(plan.features) - plan.added
    first = {name: array for name, array in before.items() if not name.startswith(PREFIX)}
    added = {n.removeprefix(PREFIX): array for n, array in before.items() if n not in first}
    parts = [(plan.features[:split], first), (plan.features[split:], added)]
    return [(replace(plan, features=own, added=0), state) for own, state in parts if own]


@dataclass(frozen=True)
class Overlap:
    old: int
    trained: int
    replaced: int


class Merging(Continuation):
    """Merges any period with its share of the ledger, in whatever order periods come."""

    def cut_at(self, edges: Ints, spans: list[Span]) -> None:
        history = self.history
        self._first = next((span.first for span in spans if span.last >= history.start), None)
        end = np.searchsorted(history.events.time, spans[-1].last, "right")
        self._starts = np.r_[0, np.searchsorted(history.events.time[:end], edges), end]

    def period(self, number: int, part: Source) -> tuple[Stretch, Overlap]:
        history, chunk, own = self.history, part.chunk(self.plan), copy(self)
        kept = np.arange(*self._starts[number : number + 2])
        if len(part) and not len(kept):
            own._merged = len(history.events)
            return own.stretches(part)[0], Overlap(own._old, own._trained, 0)
        twins, shared = twins_of(history, self.plan, part, chunk), len(kept)
        has_ids = self._has_ids(part)
        if not has_ids and self._first is not None:
            kept = kept[history.events.time[kept] < self._first]
        overlap = Overlap(0, self._trained_on(part, twins, has_ids), shared - len(kept))
        return self._merge(part, chunk, twins, 0, kept), overlap

    def note_all(self, overlaps: list[Overlap]) -> None:
        self._old = sum(overlap.old for overlap in overlaps)
        self._trained = sum(overlap.trained for overlap in overlaps)
        self._replaced = sum(overlap.replaced for overlap in overlaps)
        self.note_overlap()


def _merged(
    merging: Shared[Merging], secret: bytes, period: Period
) -> Iterator[tuple[Share, Overlap]]:
    stretch, overlap = merging.value.period(period.number, period.source(secret))
    places = stretch.scored.astype(np.int32)
    yield Share(period.number, stretch.chunk, stretch.reports, places), overlap


def _without_events(merged: tuple[Share, Overlap]) -> Iterator[tuple[Span, Overlap]]:
    share, overlap = merged
    first, last = share.chunk.time[[0, -1]].tolist() if len(share.chunk) else [BEFORE_TIME] * 2
    yield Span(share.period, len(share.chunk), first, last), overlap


def _among(periods: set[int], merged: tuple[Share, Overlap]) -> Iterator[Share]:
    if merged[0].period in periods:
        yield merged[0]


@dataclass(frozen=True)
class Deciding:
    model: Model  # without its history
    explain: bool
    reasons: bool

    @cached_property
    def engine(self) -> Engine:
        return replace(self.model.engine(None), gives_reasons=self.reasons)

    @cached_property
    def builders(self) -> list[Builder]:
        return [Builder(plan) for plan, _ in _parts_of(self.model.plan, {})]


def _decided(
    shared: Shared[Deciding], arrived: tuple[Period, Iterator[Values]]
) -> Iterator[tuple[Period, pl.DataFrame]]:
    deciding, model = shared.value, shared.value.model
    period, values = arrived
    part, builders = period.source(model.secret.key), deciding.builders
    ends = np.cumsum([0, *(builder.height for builder in builders)])
    out, results = gathered(values, ends[-1], len(part)), scoring.Results(part)
    for rows in slices(len(part), model.plan):
        table, events = part.table(rows), np.arange(rows.start, rows.stop)
        matrices = [
            finished(builder, table, out[start : start + builder.height, rows].copy())
            for builder, start in zip(builders, ends, strict=False)
        ]
        # Lists hash their keys from the table.
        chunk = Chunk(part.time[rows], {}, {}, np.zeros(len(table), np.uint8))
        matrix = np.concatenate([out[:0, rows], *matrices])
        results.take(events, deciding.engine.decide(chunk, table, None, matrix, deciding.explain))
    yield period, results.table(model.has_rules)
