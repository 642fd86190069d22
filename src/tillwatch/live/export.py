"""The store's events with their latest labels and outcomes, as a table to train on."""

import polars as pl
from sqlalchemy import Connection

from tillwatch.ingest.times import MOMENT
from tillwatch.live import standing
from tillwatch.live.reader import Reader
from tillwatch.spec import Spec
from tillwatch.store import frames, log


def exported(connection: Connection, reader: Reader) -> pl.DataFrame:
    """In the spec's columns and values. Erased events are left out."""
    spec, said = reader.spec, frames.reports(connection)
    table, numbers = typed_events(connection, reader, converted=False)
    is_inverted = "0" in map(str, spec.labels.fraud or ())
    words = {
        "fraud": str((spec.labels.fraud or [1])[0]),
        "good": str((spec.labels.good or [int(is_inverted)])[0]),
    }
    events = frames.events(connection).filter(pl.col("number").is_in(numbers.implode()))
    told = standing.of(events, said).select(
        pl.col("id").alias(_column(spec, "id")),
        pl.col("outcome").alias(_column(spec, "outcome")),
        pl.col("label").replace(words).alias(_column(spec, "label")),
        pl.when(pl.col("known") != pl.col("time"))
        .then(pl.col("known").cast(MOMENT))
        .alias(_column(spec, "label_time")),
    )
    return table.with_columns(told)


def typed_events(
    connection: Connection, reader: Reader, converted: bool = True
) -> tuple[pl.DataFrame, pl.Series]:
    """The fields of each event that was not erased, and its number."""
    tables, numbers = [reader.table([])], list[int]()
    for page in log.detail_pages(connection):
        tables.append(reader.stored_table(page, converted))
        numbers += [row.number for row in page]
    return pl.concat(tables), pl.Series("number", numbers, pl.Int64)


def _column(spec: Spec, role: str) -> str:
    return spec.column(role) or (f"event_{role}" if role in spec.columns else role)
