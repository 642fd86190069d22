"""Tables to download, in which no cell is a formula."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl
from starlette.responses import Response

from tillwatch.console.visits import Visit
from tillwatch.ingest.times import MOMENT
from tillwatch.output import write_table

MOST_ROWS, AT_ONCE = 10_000, 500


def events_file(visit: Visit, name: str, numbers: Sequence[int], **more: pl.Series) -> Response:
    """The fields as they were sent, and then what tillwatch knows."""
    reading, parts = visit.console.reading, []
    for start in range(0, max(len(numbers), 1), AT_ONCE):
        with visit.store() as connection:
            events = reading.events(connection, numbers[start : start + AT_ONCE])
        known: dict[str, tuple[Any, list[Any]]] = {
            "id": (pl.String, [event.id for event in events]),
            "time": (MOMENT, [event.time for event in events]),
            "score": (pl.Float64, [event.score for event in events]),
            "decision": (pl.String, [event.decision for event in events]),
            "reasons": (pl.String, ["; ".join(event.reasons) for event in events]),
            "rules": (pl.String, ["; ".join(event.rules) for event in events]),
            "label": (pl.String, [event.label for event in events]),
            "outcome": (pl.String, [event.outcome for event in events]),
        }
        table = reading.reader.table([event.fields for event in events], converted=False)
        own = (pl.Series(f"tillwatch_{n}", cells, kind) for n, (kind, cells) in known.items())
        parts.append(table.with_columns(own))
    added = (cells.alias(f"tillwatch_{column}") for column, cells in more.items())
    return table_file(visit, name, pl.concat(parts).with_columns(added))


def table_file(visit: Visit, name: str, table: pl.DataFrame) -> Response:
    with tempfile.TemporaryDirectory() as folder:
        write_table(table, file := Path(folder) / f"{name}.csv")
        content = file.read_bytes()
    visit.record("exported", file.name, f"rows: {len(table):,}")
    headers = {"content-disposition": f'attachment; filename="{file.name}"'}
    return Response(content, headers=headers, media_type="text/csv")
