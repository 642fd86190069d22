"""The light columns of the whole log, as tables, for monitoring and retraining."""

from typing import Any

import polars as pl
import sqlalchemy as sa
from sqlalchemy import Connection

from tillwatch.store import log
from tillwatch.store.tables import CHANCES, EVENTS, REFERENCES, REPORTS

KINDS = {int: pl.Int64, str: pl.String, float: pl.Float64, bool: pl.Boolean}


def events(connection: Connection, start: int = 0) -> pl.DataFrame:
    """From a number on. `chance` is that of being let through; `risked` is set if it was."""
    c = EVENTS.c
    own = (c.number, c.id, c.time, c.score, c.decision, c.shadow, c.model)
    query = sa.select(*own, CHANCES.c.chance, CHANCES.c.risked).outerjoin(
        CHANCES, CHANCES.c.number == c.number
    )
    return _frame(connection, query.where(c.number >= start).order_by(c.number))


def reports(connection: Connection, start: int | None = None) -> pl.DataFrame:
    """In order: all of them, or those about the log's events from a number on."""
    c = REPORTS.c
    query = sa.select(c.id, c.kind, c.source, c.known, c.time).order_by(c.number)
    return _frame(connection, query if start is None else query.where(c.event >= start))


def references(connection: Connection) -> pl.DataFrame:
    return _frame(connection, REFERENCES.select())


def _frame(connection: Connection, query: Any) -> pl.DataFrame:
    schema = {column.name: KINDS[column.type.python_type] for column in query.selected_columns}
    pages = connection.execute(query.execution_options(yield_per=log.PAGE)).partitions()
    parts = [pl.DataFrame(list(map(tuple, page)), schema, orient="row") for page in pages]
    return pl.concat([pl.DataFrame(schema=schema), *parts], rechunk=True)
