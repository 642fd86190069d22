"""The events that the labels could not have named, whose silence is no sign that they were good."""

import polars as pl

from tillwatch.ingest.assignment import column_of
from tillwatch.ingest.log import Log, count
from tillwatch.ingest.outcomes import STOPPED
from tillwatch.spec import Spec

# Fraud comes in bursts, so a quiet start means something only if it lacks this many frauds.
TOO_MANY_TO_LACK = 30


def unjoined(
    table: pl.DataFrame, spec: Spec, lent: list[str], labels: pl.DataFrame, log: Log
) -> tuple[int, ...]:
    """The orders that no payment was joined to, unless labels name such orders in another way."""
    alone = table.select(pl.all_horizontal(pl.col(name).is_null() for name in lent)).to_series()
    rows = not_stopped(alone, table, spec)
    if not len(rows) or labels["row"].is_in(rows.cast(pl.Int64).implode()).any():
        return ()
    log.note(f"No dispute can name {count(len(rows), 'event')} with no payment: they stay unknown.")
    return tuple(rows)


def before_the_labels(
    table: pl.DataFrame, spec: Spec, labels: pl.DataFrame, log: Log
) -> tuple[int, ...]:
    """The events from before the period that a list of frauds was evidently exported for."""
    times, matched = column_of(table, spec, "time"), labels.drop_nulls("row")
    if times is None or not matched["fraud"].all():
        return ()
    first = times.gather(matched["row"]).min()
    rows = not_stopped(times < first, table, spec)
    if len(rows) * len(matched) < TOO_MANY_TO_LACK * (len(table) - len(rows)):
        return ()
    log.note(
        f"No label names any of the {len(rows):,} events before {str(first)[:10]}, so the labels "
        "seem to cover a shorter period, and those events stay unknown. Export labels from the "
        "start to train on them too."
    )
    return tuple(rows)


def not_stopped(chosen: pl.Series, table: pl.DataFrame, spec: Spec) -> pl.Series:
    if (outcomes := column_of(table, spec, "outcome")) is not None:
        chosen &= ~outcomes.is_in(STOPPED).fill_null(False)
    return chosen.arg_true()
