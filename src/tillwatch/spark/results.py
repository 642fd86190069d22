"""A table for each period, put back in input order and handed over."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise

import numpy as np
import polars as pl
from pyspark.sql import DataFrame

from tillwatch.ingest.spool import PLACE, in_place_order
from tillwatch.spark.flow import Flow, Parcel
from tillwatch.spark.periods import Period, Periods

# So that no parcel of a wide table comes near Spark's limit of 2 GB.
ROWS_IN_A_PARCEL = 1 << 16


@dataclass(frozen=True)
class Results:
    """One row for each event. Tables are in input order within a partition, as partitions are."""

    tables: Flow[pl.DataFrame]
    schema: pl.Schema

    def frame(self) -> DataFrame:
        return self.tables.as_frame(self.schema)


def in_input_order(
    tables: Flow[tuple[Period, pl.DataFrame]], periods: Periods, numbers_rows: bool = False
) -> Flow[pl.DataFrame]:
    """Events that came in order of time need no shuffle. With `numbers_rows`, adds `id`."""
    surveys, block = periods.surveys, periods.block
    if all(one.last_place < later.first_place for one, later in pairwise(surveys)):
        counts = {survey.span.period: survey.span.events for survey in surveys}
        arrived = tables.each(_under_its_number)
    else:
        blocks = max(survey.last_place for survey in surveys) // block + 1
        repeats = sum((survey.repeats for survey in surveys), Counter[int]())
        counts = {number: block - repeats[number] for number in range(blocks)}
        dealt = tables.each(partial(_by_block, block))
        arrived = dealt.shuffled(addresses=blocks, partitions=periods.tasks).each(_in_order)
    firsts = dict(zip(counts, accumulate(counts.values(), initial=1), strict=False))
    return arrived.each(partial(_in_parcels, firsts if numbers_rows else None))


def _under_its_number(result: tuple[Period, pl.DataFrame]) -> Iterator[tuple[int, pl.DataFrame]]:
    yield result[0].number, result[1]


def _by_block(block: int, result: tuple[Period, pl.DataFrame]) -> Iterator[Parcel]:
    period, table = result
    table = table.with_columns(pl.Series(PLACE, period.places))
    blocks, starts = np.unique(period.places // block, return_index=True)
    for number, start, end in zip(blocks.tolist(), starts, [*starts[1:], len(table)], strict=True):
        yield Parcel(number, period.number, table[start:end])


def _in_order(arrived: tuple[int, Iterator[pl.DataFrame]]) -> Iterator[tuple[int, pl.DataFrame]]:
    yield arrived[0], in_place_order(pl.concat(arrived[1])).drop(PLACE)


def _in_parcels(
    firsts: dict[int, int] | None, numbered: tuple[int, pl.DataFrame]
) -> Iterator[pl.DataFrame]:
    number, table = numbered
    if firsts:
        ids = pl.int_range(firsts[number], firsts[number] + len(table))
        table = table.select(ids.alias("id"), pl.all())
    return table.iter_slices(ROWS_IN_A_PARCEL)
