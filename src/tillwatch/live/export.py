"""The store's events with their latest labels and outcomes, as a table to train on."""

import polars as pl
from sqlalchemy import Connection

from tillwatch.ingest.times import MOMENT
from tillwatch.live.messages import LABELS
from tillwatch.live.reader import Reader
from tillwatch.spec import Spec
from tillwatch.store import log
from tillwatch.windows.log import BEFORE_TIME


def exported(connection: Connection, reader: Reader) -> pl.DataFrame:
    """In the spec's columns and values. Erased events are left out."""
    spec, (events, reports) = reader.spec, log.ends(connection)
    said = log.reports_between(connection, 0, reports, BEFORE_TIME)
    labels = {report.id: report for report in said if report.kind in LABELS}
    outcomes = {report.id: report.kind for report in said if report.kind not in LABELS}
    tables, ids, happened = [reader.table([])], [], []
    for start in range(0, events, log.PAGE):
        rows = [row for row in log.events_from(connection, start, log.PAGE) if row.fields]
        tables.append(reader.table([reader.stored(r.fields) for r in rows], converted=False))
        ids += [row.id for row in rows]
        happened += [row.time for row in rows]
    is_inverted = "0" in map(str, spec.labels.fraud or ())
    words = {
        "fraud": str((spec.labels.fraud or [1])[0]),
        "good": str((spec.labels.good or [int(is_inverted)])[0]),
    }
    latest = [labels.get(id) for id in ids]
    known = [
        one.known if one and one.known != time else None
        for one, time in zip(latest, happened, strict=True)
    ]
    return pl.concat(tables).with_columns(
        pl.Series(_column(spec, "id"), ids, pl.String),
        pl.Series(_column(spec, "outcome"), [outcomes.get(id) for id in ids], pl.String),
        pl.Series(_column(spec, "label"), [one and words[one.kind] for one in latest], pl.String),
        pl.Series(_column(spec, "label_time"), known, MOMENT),
    )


def _column(spec: Spec, role: str) -> str:
    return spec.column(role) or (f"event_{role}" if role in spec.columns else role)
