"""The feature table that `features` gives."""

import mmap
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from tillwatch.featurize.builder import Builder
from tillwatch.featurize.catalogue import plan_for
from tillwatch.featurize.groups import fill_out_of_fold
from tillwatch.featurize.source import Batch, Source
from tillwatch.ingest import Extent
from tillwatch.jit import one_ahead
from tillwatch.progress import Progress, silent
from tillwatch.windows.memory import in_small_pages

PAGE = mmap.PAGESIZE // 4  # features in a page of memory


def feature_table(
    source: Source, only: Sequence[str] | None = None, progress: Progress = silent
) -> pl.DataFrame:
    """One row for each event, in input order. A missing value is null.

    The id column comes first where there is one, unless `only` names the columns.
    """
    plan = plan_for(source.events.spec, Extent.of(source.time), only)
    builder = Builder(plan)
    builder.windows.report(source.knowledge.reports)
    out = in_small_pages((builder.height, len(source)), np.float32)

    def batches() -> Iterator[Batch]:
        for batch in source.batches(plan):
            # Memory is slow the first time it is written, so that is done out of the kernel's way.
            out[:, batch.at : batch.at + len(batch.chunk) : PAGE] = 0
            yield batch

    for batch in one_ahead(batches()):
        progress("Building features", batch.at / len(source))
        builder.windows.step(batch.chunk, out, batch.at)
        builder.finish(batch.chunk, batch.table, out[:, batch.at : batch.at + len(batch.chunk)])
    if not source.is_timed:
        rows = replace(source.chunk(plan), verdicts=source.knowledge.truth())
        fill_out_of_fold(plan, rows, source.numbers, out)
    table = source.events.table
    ids = [name for name in plan.spec.having("id") if name in table.columns and only is None]
    columns = [table[name] for name in ids if name not in plan.names]
    for name, values in zip(plan.names, out, strict=False):
        if source.order is not None:
            values[:] = values[source.numbers]
        columns.append(pl.Series(name, values))
    return pl.DataFrame(columns).fill_nan(None)
