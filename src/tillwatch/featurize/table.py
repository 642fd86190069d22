"""The feature table that `features` gives."""

import mmap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import polars as pl

from tillwatch.featurize.builder import Builder
from tillwatch.featurize.catalogue import plan_for
from tillwatch.featurize.groups import fill_out_of_fold
from tillwatch.featurize.plan import Plan
from tillwatch.featurize.source import Batch, Source
from tillwatch.featurize.timeline import Timeline
from tillwatch.jit import in_parts, one_ahead
from tillwatch.progress import Progress, silent
from tillwatch.windows.memory import in_small_pages
from tillwatch.windows.terms import Ints, Matrix

PAGE = mmap.PAGESIZE // 4  # features in a page of memory


def feature_table(
    source: Source, only: Sequence[str] | None = None, progress: Progress = silent
) -> pl.DataFrame:
    """As `feature_tables`, for events that were read whole."""
    return next(feature_tables(Timeline(source.events, source.secret), only, progress))


def feature_tables(
    timeline: Timeline, only: Sequence[str] | None = None, progress: Progress = silent
) -> Iterator[pl.DataFrame]:
    """Together, one row for each event, in input order. A missing value is null.

    The id column comes first where there is one, unless `only` names the columns.
    """
    plan = plan_for(timeline.spec, timeline.extent, only)
    builder = Builder(plan)

    def of_part(part: Source) -> tuple[Source, pl.DataFrame]:
        def note(done: int) -> None:
            progress("Building features", (part.first + done) / timeline.extent.events)

        return part, table_of(plan, part, _matrix(builder, part, note), with_ids=only is None)

    return timeline.in_input_order(map(of_part, timeline.parts()), progress)


def table_of(plan: Plan, part: Source, matrix: Matrix, with_ids: bool) -> pl.DataFrame:
    """The matrix in input order, in its own memory."""
    table = part.events.table
    ids = [name for name in plan.spec.having("id") if name in table.columns and with_ids]
    columns = [table[name] for name in ids if name not in plan.names]
    rows = matrix[: len(plan.names)]
    columns += map(pl.Series, plan.names, rows if part.order is None else _at(part.numbers, rows))
    return pl.DataFrame(columns).fill_nan(None)


def _at(places: Ints, matrix: Matrix) -> Iterator[Matrix]:
    """Each row's values at these places, written over the row before to save memory."""

    def take(row: Matrix, into: Matrix, start: int, end: int) -> None:
        row.take(places[start:end], out=into[start:end], mode="clip")

    for into, row in pairwise([np.empty(len(places), matrix.dtype), *matrix]):
        in_parts(partial(take, row, into), len(places))
        yield into


def _matrix(builder: Builder, part: Source, note: Callable[[int], None]) -> Matrix:
    plan = builder.plan
    builder.windows.report(part.reports)
    # One part after another gets the memory that the last gave back, and huge pages are quicker.
    allocate = in_small_pages if part.places is None else np.empty
    out = allocate((builder.height, len(part)), np.float32)

    def batches() -> Iterator[Batch]:
        for batch in part.batches(plan):
            # Memory is slow the first time it is written, so that is done out of the kernel's way.
            out[:, batch.at : batch.at + len(batch.chunk) : PAGE] = 0
            yield batch

    for batch in one_ahead(batches()):
        note(batch.at)
        builder.windows.step(batch.chunk, out, batch.at)
        builder.finish(batch.chunk, batch.table, out[:, batch.at : batch.at + len(batch.chunk)])
    if not part.is_timed:
        rows = replace(part.chunk(plan), verdicts=part.knowledge.truth())
        fill_out_of_fold(plan, rows, part.numbers, out)
    return out
