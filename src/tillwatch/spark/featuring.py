"""The feature table, on Spark."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from tillwatch.featurize.builder import Builder
from tillwatch.featurize.catalogue import plan_for
from tillwatch.featurize.plan import Plan
from tillwatch.featurize.source import Source
from tillwatch.featurize.table import table_of
from tillwatch.spark.flow import Flow, Parcel
from tillwatch.spark.lanes import Share, Span
from tillwatch.spark.measuring import Measuring, Values
from tillwatch.spark.periods import Period, Periods
from tillwatch.spark.results import Results, in_input_order
from tillwatch.windows import Chunk
from tillwatch.windows.terms import Ints, Matrix


def feature_results(periods: Periods, only: Sequence[str] | None) -> Results:
    timeline = periods.timeline
    plan = plan_for(timeline.spec, timeline.extent, only)
    shares = periods.flow.each(partial(encoded, sendable(plan), timeline.secret))
    values = measured(measuring(periods, plan, shares, periods.spans))
    finish = partial(_table, sendable(plan), timeline.secret, only is None)
    tables = periods.with_parcels(*values).each(finish)
    sample = periods.surveys[0].sample.schema
    ids = [name for name in plan.spec.having("id") if name in sample and only is None]
    schema = {name: sample[name] for name in ids if name not in plan.names}
    schema |= dict.fromkeys(plan.names, pl.Float32())
    return Results(in_input_order(tables, periods), pl.Schema(schema))


def sendable(plan: Plan) -> Plan:
    """Without the functions that it has looked up and kept."""
    return replace(plan)


def measuring(periods: Periods, plan: Plan, shares: Flow[Share], spans: list[Span]) -> Measuring:
    assert plan.timing
    measures, sample = Builder(plan).measures, periods.sample(plan)
    return Measuring(measures, plan.timing, shares, spans, sample, periods.sizes)


def measured(*kernels: Measuring) -> list[Flow[Parcel]]:
    return [kernel.values() for kernel in kernels if kernel.measures and kernel.spans]


def encoded(plan: Plan, secret: bytes, period: Period) -> Iterator[Share]:
    if len(period.places):
        source = period.source(secret)
        yield share_of(plan, period.number, source, np.arange(len(source)))


def share_of(plan: Plan, number: int, source: Source, wanted: Ints) -> Share:
    places = np.full(len(source), -1, np.int32)
    places[wanted] = np.arange(len(wanted))
    return Share(number, source.chunk(plan), source.knowledge.reports, places)


def gathered(values: Iterator[Values], height: int, events: int) -> Matrix:
    out = np.full((height, events), np.nan, np.float32)
    for own in values:
        own.fill(out)
    return out


def finished(builder: Builder, table: pl.DataFrame, out: Matrix) -> Matrix:
    """The features of the table's events, from the kernel's rows."""
    builder.finish(Chunk(np.empty(0, np.int64), {}, {}, np.empty(0, np.uint8)), table, out)
    return out[: len(builder.plan.features)]


def _table(
    plan: Plan, secret: bytes, with_ids: bool, arrived: tuple[Period, Iterator[Values]]
) -> Iterator[tuple[Period, pl.DataFrame]]:
    period, values = arrived
    source, builder = period.source(secret), Builder(plan)
    out = gathered(values, builder.height, len(source))
    matrix = finished(builder, source.table(slice(len(source))), out)
    yield period, table_of(plan, source, matrix, with_ids)
