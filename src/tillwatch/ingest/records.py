"""JSON Lines, JSON arrays and dataframes: tables whose cells already have types."""

import io
import itertools
from typing import Any

import msgspec
import polars as pl

from tillwatch.errors import InputError
from tillwatch.ingest.log import Fault, Log
from tillwatch.ingest.sheet import Sheet, check_width, distinct_headers

DEEPEST = 32
BATCH = 50_000


def from_frame(name: str, frame: pl.DataFrame) -> Sheet:
    """Nested objects become columns such as `billing.zip`."""
    while nested := [column for column, kind in frame.schema.items() if kind == pl.Struct]:
        check_width(name, frame.width)
        frame = frame.unnest(nested, separator=".")
    check_width(name, frame.width)
    return Sheet(
        name, frame.rename(dict(zip(frame.columns, distinct_headers(frame.columns), strict=True)))
    )


def from_pandas(frame: Any) -> pl.DataFrame:
    """Column by column, which needs no pyarrow and takes columns of mixed objects."""
    if any(level is not None and level not in frame.columns for level in frame.index.names):
        frame = frame.reset_index()
    headers = distinct_headers([str(column) for column in frame.columns])
    return pl.DataFrame(
        [_from_pandas_column(frame.iloc[:, i]).alias(name) for i, name in enumerate(headers)]
    )


def _from_pandas_column(column: Any) -> pl.Series:
    if zone := getattr(column.dtype, "tz", None):
        moments = pl.Series(column.dt.tz_convert(None).dt.as_unit("us").to_numpy())
        return moments.dt.replace_time_zone("UTC").dt.convert_time_zone(getattr(zone, "key", "UTC"))
    if type(column.dtype).__module__.startswith("numpy") and column.dtype.kind in "biufM":
        values = column.dt.as_unit("us") if column.dtype.kind == "M" else column
        return pl.Series(values.to_numpy(), nan_to_null=True)
    return _column(column.astype(object).where(column.notna(), None).tolist())


def read_json(name: str, text: str, log: Log) -> Sheet:
    """One object a line, or one array of objects."""
    records: list[Any] = []
    if text.lstrip().startswith("["):
        try:
            records = msgspec.json.decode(text)
        except (msgspec.DecodeError, RecursionError) as error:
            raise InputError(f"{name} is not valid JSON ({error}). Export it again.") from None
    items = enumerate(records or io.StringIO(text, newline=None), start=1)
    parts, rows, broken = [], [], {}
    names: dict[str, None] = {}
    while batch := list(itertools.islice(items, BATCH)):
        flat = []
        for row, item in batch:
            if isinstance(item, str) and item.strip() in ("", "[]"):
                continue
            try:
                flat.append(_flat(item if records else _decoded(item)))
                rows.append(row)
            except (ValueError, RecursionError):
                broken[row] = str(item).strip()
        names |= dict.fromkeys(itertools.chain.from_iterable(flat))
        check_width(name, len(names))
        parts.append(pl.DataFrame({key: _column([r.get(key) for r in flat]) for key in names}))
    if broken:
        lines = Sheet(name, pl.DataFrame({"line": list(broken.values())}), pl.Series(list(broken)))
        problem = f"is not one whole JSON object, nested at most {DEEPEST} deep"
        log.faults.append(Fault(lines, problem))
    if not parts:
        raise InputError(f"{name} is empty. Export it again.")
    table = from_frame(name, pl.concat(parts, how="diagonal_relaxed"))
    return Sheet(name, table.cells, pl.Series(rows, dtype=pl.Int64))


def _decoded(line: str) -> Any:
    try:
        return msgspec.json.decode(line)
    except msgspec.DecodeError:
        import json  # Python programs write NaN, which only Python reads.

        return json.loads(line)


def _flat(record: Any, prefix: str = "", depth: int = 0) -> dict[str, Any]:
    if not isinstance(record, dict) or depth > DEEPEST:
        raise ValueError
    if not prefix and dict not in map(type, record.values()):
        return record
    flat: dict[str, Any] = {}
    for key, value in record.items():
        if isinstance(value, dict):
            flat |= _flat(value, f"{prefix}{key}.", depth + 1)
        else:
            flat[prefix + key] = value
    return flat


def _column(values: list[Any]) -> pl.Series:
    """Values of one plain type keep it; a mixture becomes text, so that nothing is lost."""
    kinds = set(map(type, values)) - {type(None)}
    try:
        if kinds == {int, float} and all(abs(v) < 2**53 for v in values if type(v) is int):
            return pl.Series(values, dtype=pl.Float64, strict=False)
        if len(kinds) <= 1 and kinds <= {str, int, float, bool}:
            return pl.Series(values)
    except (OverflowError, TypeError, UnicodeError):
        pass
    texts = [None if value is None else str(value) for value in values]
    return pl.Series([t and t.encode(errors="replace").decode() for t in texts], dtype=pl.String)
