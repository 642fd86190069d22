"""A webhook is written out as rows of its sender's export, and then read as that file would be."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import polars as pl

from tillwatch.errors import InputError
from tillwatch.ingest.labels import Marks, label_stream
from tillwatch.ingest.log import Log, quoted
from tillwatch.ingest.numbers import read_numbers
from tillwatch.ingest.outcomes import read_outcomes
from tillwatch.ingest.recognition import recognised
from tillwatch.ingest.sheet import Sheet, distinct_headers
from tillwatch.ingest.times import MOMENT, read_times
from tillwatch.spec import Spec

Row = dict[str, str | None]
NOT_IN_AN_EVENT = ("ignore", "label", "label_time", "outcome")


@dataclass(frozen=True)
class Notice:
    """What one webhook says. With no references, it says nothing of use."""

    event: dict[str, str | float | None] | None = None  # under the spec's column names
    references: tuple[str, ...] = ()  # every id of the event, its main one first
    outcome: str | None = None
    fraud: bool = False
    fraud_time: int | None = None  # microseconds


def at(payload: object, path: str) -> Any:
    """The value at a path such as "shipping_lines.0.title", or None."""
    for step in path.split("."):
        if isinstance(payload, list) and step.isdigit():
            payload = payload[int(step)] if int(step) < len(payload) else None
        else:
            payload = payload.get(step) if isinstance(payload, Mapping) else None
    return payload


def text(payload: object, paths: str) -> str | None:
    """The cell for the first of these paths ("a.b|c") that has a value."""
    for path in paths.split("|"):
        value = at(payload, path)
        if isinstance(value, Mapping):  # an expanded object stands for its id
            value = value.get("id")
        if isinstance(value, bool):
            return str(value).lower()
        if isinstance(value, str | int | float) and value != "":
            return str(value).encode(errors="replace").decode()
    return None


def cells(payload: object, paths: Mapping[str, str]) -> Row:
    return {header: text(payload, path) for header, path in paths.items()}


def required(payload: object, path: str) -> str:
    if (value := text(payload, path)) is None:
        raise InputError(f'the webhook has no "{path}". Is it sent to the right address?')
    return value


def notice_of(source: str, rows: Sequence[Row], spec: Spec) -> Notice:
    """`rows` are about one event, and the first has every header."""
    table = pl.DataFrame(rows, schema=dict.fromkeys(rows[0], pl.String))
    table.columns = distinct_headers(table.columns)
    log = Log()
    sheet = recognised(Sheet(source, table), spec, log)
    row = sheet.cells.row(0, named=True)
    references = (row[name] for name in sheet.having("id") + sheet.having("reference"))
    outcomes = (read_outcomes(sheet, name, spec, log)[0] for name in sheet.having("outcome"))
    frauds = [report for report in sheet.reports if _means_fraud(report, spec, log)]
    times = (_time(report, name) for report in frauds for name in report.having("label_time"))
    return Notice(
        _event(sheet, spec),
        tuple(dict.fromkeys(filter(None, references))),
        next(outcomes, None),
        bool(frauds),
        next((round(time.timestamp()) * 1_000_000 for time in times if time), None),
    )


def _event(sheet: Sheet, spec: Spec) -> dict[str, str | float | None] | None:
    """None where the spec describes another kind of event, such as the order behind a charge."""
    needed = [spec.column("id"), spec.column("time"), *spec.having("amount")]
    if not sheet.having("id") or not all(sheet.find(name or "") for name in needed):
        return None
    event: dict[str, str | float | None] = {}
    for name, role in spec.columns.items():
        if role in NOT_IN_AN_EVENT:
            continue
        if (header := sheet.find(name)) is None or (value := sheet.cells[header][0]) is None:
            event[name] = None
        elif role == "time":
            event[name] = time.isoformat() if (time := _time(sheet, header)) else None
        elif role in ("amount", "quantity", "number"):
            # As a number, since the spec's decimal mark is that of its files.
            number = read_numbers(sheet.cells[header], ".").values[0]
            event[name] = value if number is None else number
        else:
            event[name] = str(value)
    return event


def _time(sheet: Sheet, header: str) -> datetime | None:
    parsed = read_times(sheet.cells[header], "UTC", None)
    if parsed.bad is not None:
        raise InputError(f"{sheet.name}: {quoted(sheet.cells[header][0])} is not a date and time.")
    time: datetime | None = parsed.values[0]
    return time


def _means_fraud(report: Sheet, spec: Spec, log: Log) -> bool:
    header = report.having("label")[0]
    if not len(reasons := report.cells[header].drop_nulls()):
        return False
    frame = reasons.to_frame("value").with_columns(
        row=pl.lit(0, pl.Int64), reference=pl.lit(None, pl.String), time=pl.lit(None, MOMENT)
    )
    return bool(
        label_stream([Marks(report.name, header, frame)], None, spec, log).labels["fraud"].any()
    )
