"""One field of a request, typed as it would be in a file.

The readers of files decide what a value means, but they take a millisecond for one cell. So values
that they would leave as they are go past them; tests hold the two to the same results.
"""

import re
import unicodedata
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import polars as pl

from tillwatch.errors import InputError
from tillwatch.ingest.cards import IN_TEXT, WHOLE_CELL
from tillwatch.ingest.columns import LARGEST_AMOUNT, NUMBERS, TIMES, Typist
from tillwatch.ingest.log import Log, quoted
from tillwatch.ingest.sheet import Sheet
from tillwatch.ingest.text import AS_FLOAT, EXPORTED_NULLS, NO_CODE, NO_KEY, UnicodeForm
from tillwatch.ingest.times import EARLIEST, LATEST
from tillwatch.live.messages import EPOCH
from tillwatch.spec import Spec

LONGEST_VALUE = 20_000
UNSURE: Any = object()
Shortcut = Callable[[Any], Any]  # the typed value, or UNSURE

_NULLS = frozenset(EXPORTED_NULLS)
_MAYBE_NULLS = frozenset([*NO_CODE, *NO_KEY])
_DECIMAL = re.compile(r"-?[0-9]{1,12}(\.[0-9]{1,2})?")
_ISO = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d:\d\d(\.\d{1,6})?(Z|[+-]\d\d:[0-5]\d)?)?", re.A)
_MICROSECOND = timedelta(microseconds=1)
_WITHOUT_BREAKS = str.maketrans("", "", "\t\r\n")
_AS_TYPED = ("id", "reference", "name", "address", "text")
_NEVER_A_CARD = ("id", "reference", "entity", "ip")


def shortcut(role: str, spec: Spec) -> Shortcut:
    if role in TIMES:
        has_clock = role == "time" and spec.formats.clock is not None
        return _time(ZoneInfo(spec.time_zone or "UTC"), has_clock)
    if role in NUMBERS:
        return _number
    return (lambda _: UNSURE) if role == "outcome" else _text(role)


def _text(role: str) -> Shortcut:
    odd_start = re.compile(f"['=]|{AS_FLOAT}" + f"|{WHOLE_CELL}" * (role == "card")).match
    form: UnicodeForm = "NFC" if role in _AS_TYPED else "NFKC"
    card_inside = None if role in _NEVER_A_CARD else re.compile(IN_TEXT).search

    def typed(value: Any) -> Any:
        if type(value) is not str:
            if type(value) is not int:
                return UNSURE
            value = str(value)
        if not (is_printable := value.isprintable()):
            value = value.replace("\xa0", " ")
            is_printable = value.translate(_WITHOUT_BREAKS).isprintable()
        if (value := value.strip(" \t\r\n")) in _MAYBE_NULLS:
            return None if value in _NULLS else UNSURE
        is_plain = (
            len(value) <= LONGEST_VALUE
            and is_printable
            and not odd_start(value)
            and (value.isascii() or unicodedata.is_normalized(form, value))
            and not (card_inside and len(value) >= 14 and card_inside(value))
        )
        return value if is_plain else UNSURE

    return typed


def _number(value: Any) -> Any:
    if type(value) is str:
        return float(value) if _DECIMAL.fullmatch(value) else UNSURE
    return float(value) if type(value) in (int, float) and abs(value) < LARGEST_AMOUNT else UNSURE


def _time(zone: ZoneInfo, has_clock: bool) -> Shortcut:
    def typed(value: Any) -> Any:
        if type(value) is int and 1e9 <= value < 4e9:
            return value * 1_000_000
        if type(value) is datetime and value.tzinfo and EARLIEST < value < LATEST:
            return (value - EPOCH) // _MICROSECOND
        shape = _ISO.fullmatch(value) if type(value) is str else None
        if not shape or (has_clock and not shape[3]):
            return UNSURE
        try:
            time = datetime.fromisoformat(value)
        except ValueError:
            return UNSURE
        if not shape[3]:
            time = time.replace(tzinfo=zone)
            # Polars knows daylight saving only up to 2099.
            if time.year > 2099 or time.utcoffset() != time.replace(fold=1).utcoffset():
                return UNSURE
        return (time - EPOCH) // _MICROSECOND if EARLIEST < time < LATEST else UNSURE

    return typed


def as_in_a_file(
    cells: Mapping[str, Any], roles: Mapping[str, str], spec: Spec, secret: bytes
) -> pl.DataFrame:
    """One row with the columns that `roles` names."""
    table = pl.DataFrame([_column(name, value, roles.get(name)) for name, value in cells.items()])
    log = Log()
    sheet = Sheet("the request", table, partial=True)
    [typed] = Typist(spec, secret, log, checks_span=False).read([sheet], dict(roles))
    for fault in log.faults:
        name = fault.columns[0]
        raise InputError(f"field {quoted(name)}: {quoted(cells[name])} {fault.problem}.")
    return typed.cells


def plain_values(table: pl.DataFrame, roles: Mapping[str, str]) -> list[dict[str, Any]]:
    """Typed columns as the rows of fields that the store keeps."""
    columns = [
        column.to_physical() if role in TIMES or role in NUMBERS else column.cast(pl.String)
        for column in table
        if (role := roles.get(column.name))
    ]
    rows = pl.DataFrame(columns).iter_rows(named=True)
    return [{name: value for name, value in row.items() if value is not None} for row in rows]


def _column(name: str, value: Any, role: str | None) -> pl.Series:
    if isinstance(value, list | tuple | dict):
        raise InputError(f"field {quoted(name)} is nested. An event is one flat object.")
    if isinstance(value, str) and len(value) > LONGEST_VALUE:
        raise InputError(f"field {quoted(name)} is longer than {LONGEST_VALUE:,} characters.")
    is_huge = type(value) in (int, float) and abs(value) >= LARGEST_AMOUNT
    if (is_huge and role not in TIMES and (role in NUMBERS or type(value) is int)) or (
        type(value) is bool or (type(value) is int and abs(value) >= 2**63)
    ):
        value = str(value).lower()
    return pl.Series(name, [value])
