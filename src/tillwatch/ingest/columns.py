"""Typing each column as its role needs, in one format, and reporting the rows that do not fit."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from tillwatch.errors import InputError
from tillwatch.ingest.cards import reduce_cards, reduce_cards_in_text
from tillwatch.ingest.clocks import whole_times, with_zone
from tillwatch.ingest.log import Fault, Log, quoted
from tillwatch.ingest.numbers import read_flags, read_numbers
from tillwatch.ingest.outcomes import read_outcomes
from tillwatch.ingest.parsed import Parsed, some
from tillwatch.ingest.sheet import EXACT, Sheet, first_true, header_key
from tillwatch.ingest.text import NO_CODE, NO_KEY, as_text, read_keys, read_text
from tillwatch.ingest.times import DAY, read_times
from tillwatch.spec import Formats, Spec

TIMES = ("time", "label_time", "date")
NUMBERS = ("amount", "quantity", "number")
SIGN = "\tsign"  # No header holds a tab.
LARGEST_AMOUNT = 1e13  # Anything longer is a card number or an id in the wrong column.
DATE_ORDERS = ("day-first", "month-first")
MARKS = (".", ",")
PROBLEMS = {
    "time": ("is not a date and time", "Write times one way throughout, as 2026-01-31 14:05:00."),
    "amount": ("is not an amount", ""),
    "quantity": ("is not a number", ""),
    "number": ("is not a number", 'A spec (--spec) can make the column a "category" or "ignore".'),
    "key": (
        "was rounded by a spreadsheet, so it no longer identifies anything",
        "Export the file again, and do not save it from a spreadsheet.",
    ),
}


@dataclass(frozen=True)
class Column:
    """One sheet's cells for a column of the spec. A time may be joined from several `headers`."""

    sheet: Sheet
    name: str
    role: str
    cells: pl.Series
    headers: tuple[str, ...]


@dataclass
class Typist:
    """Reads sheets, and keeps the formats that it met."""

    spec: Spec
    secret: bytes
    log: Log
    checks_span: bool = True
    forms: dict[str, str] = field(default_factory=dict)
    forms_by_sheet: dict[str, dict[str, str]] = field(default_factory=dict)
    clock: str | None = None

    def read(self, sheets: Sequence[Sheet], roles: dict[str, str]) -> list[Sheet]:
        """The good rows of each sheet, with these columns typed and under these names."""
        columns = [
            self._column(sheet, header, name, role)
            for sheet in sheets
            for name, role in roles.items()
            if (header := sheet.find(name)) is not None
        ]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            first_tries = list(zip(columns, pool.map(self._parse, columns), strict=True))
        proven = [(c, p.form) for c, p in first_tries if p.form and p.ambiguous is None]
        by_sheet: dict[int, list[tuple[Column, Parsed]]] = {id(sheet): [] for sheet in sheets}
        for column, parsed in first_tries:
            by_sheet[id(column.sheet)].append((column, self._settled(column, parsed, proven)))
        return [self._good_rows(sheet, by_sheet[id(sheet)]) for sheet in sheets]

    def _settled(self, column: Column, parsed: Parsed, proven: list[tuple[Column, str]]) -> Parsed:
        if parsed.ambiguous is not None:
            if (borrowed := _borrowed(column, proven)) is None:
                raise _ambiguity(column, first_true(parsed.ambiguous))
            parsed = self._parse(column, borrowed)
        if parsed.mixed is not None:
            raise _mixture(column, first_true(parsed.mixed))
        if parsed.form:
            self.forms.setdefault(column.name, parsed.form)
            self.forms_by_sheet.setdefault(column.sheet.name, {})[column.name] = parsed.form
        if parsed.note:
            self.log.note(f"Column {quoted(column.name)} {parsed.note}.")
        return parsed

    def formats(self) -> Formats:
        """The spec's formats, with what was learnt, so that a shorter file reads the same."""
        given = self.spec.formats
        marks = {form for form in self.forms.values() if form in MARKS}
        decimal = given.decimal or (marks.pop() if len(marks) == 1 else None)
        learnt = {n: form for n, form in self.forms.items() if form not in (decimal, given.dates)}
        clock = given.clock or self.clock
        return replace(given, decimal=decimal, clock=clock, columns=learnt | given.columns)  # type: ignore[arg-type]

    def _setting(self, column: Column) -> str | None:
        formats, key = self.spec.formats, header_key(column.name)
        own = next((form for n, form in formats.columns.items() if header_key(n) == key), None)
        if column.role in TIMES:
            return own if own and own not in MARKS else formats.dates
        if column.sheet.forms.get(column.cells.name) == EXACT:
            return "."
        return own if own in MARKS else formats.decimal

    def _column(self, sheet: Sheet, header: str, name: str, role: str) -> Column:
        if role != "time":
            return Column(sheet, name, role, with_zone(sheet, sheet.cells[header]), (header,))
        times, clock = whole_times(sheet, header, self.spec.formats.clock)
        self.clock = self.clock or clock
        return Column(sheet, name, role, times, (header, clock) if clock else (header,))

    def _parse(self, column: Column, assumed: str | None = None) -> Parsed:
        sheet, cells, role = column.sheet, column.cells, column.role
        assumed = assumed or self._setting(column)
        if role in TIMES:
            zone = "UTC" if cells.name in sheet.in_utc else self.spec.time_zone or "UTC"
            return read_times(cells, zone, assumed)
        if role in NUMBERS:
            numbers = read_numbers(cells, assumed)
            if role == "number" and numbers.readable_share() < 0.5:
                return max(numbers, read_flags(cells), key=Parsed.readable_share)
            if role != "number" and cells.dtype == pl.String:
                return numbers.refusing(numbers.values.abs() >= LARGEST_AMOUNT)
            return numbers
        if role == "label":
            plain = cells.dtype == pl.String or cells.dtype.is_integer()
            return Parsed(cells if plain else as_text(cells))
        if role == "outcome":
            return Parsed(read_outcomes(sheet, cells.name, self.spec, self.log))
        if role in ("name", "address", "text"):
            return Parsed(reduce_cards_in_text(read_text(cells), self.secret))
        if role in ("id", "reference"):
            return read_keys(cells, NO_CODE if role == "id" else NO_KEY)
        keys = read_keys(cells, NO_CODE if role in ("category", "country") else NO_KEY, "NFKC")
        return replace(keys, values=self._without_cards(keys.values, role))

    def _without_cards(self, keys: pl.Series, role: str) -> pl.Series:
        if role == "card" and (keys.dtype == pl.String or (keys.cast(pl.Int64) >= 10**11).any()):
            return reduce_cards(keys.cast(pl.String), self.secret)
        if role in ("email", "phone") or (role == "category" and keys.dtype == pl.String):
            return reduce_cards_in_text(keys.cast(pl.String), self.secret)
        return keys

    def _good_rows(self, sheet: Sheet, columns: list[tuple[Column, Parsed]]) -> Sheet:
        typed, bad_rows = [], None
        for column, parsed in columns:
            typed.append(parsed.values.alias(column.name))
            if column.role == "amount" and parsed.signs is not None:
                typed.append(parsed.signs.alias(SIGN))
            for rows, problem, fix in self._problems(parsed, column.role):
                self.log.faults.append(Fault(sheet.keep(rows), problem, column.headers, fix))
                bad_rows = rows if bad_rows is None else bad_rows | rows
        result = Sheet(sheet.name, pl.DataFrame(typed), sheet.rows)
        return result if bad_rows is None else result.keep(~bad_rows)

    def _problems(self, parsed: Parsed, role: str) -> Iterator[tuple[pl.Series, str, str]]:
        """Bad rows, what is wrong with them, and what to do."""
        if parsed.bad is not None:
            zone = self.spec.time_zone or "UTC"
            problem, fix = PROBLEMS.get("time" if role in TIMES else role, PROBLEMS["key"])
            yield parsed.bad, problem + f" in {zone}" * (role in TIMES and zone != "UTC"), fix
        if role in ("id", "time") and parsed.values.has_nulls():
            empty = parsed.values.is_null()
            if (empty := empty if parsed.bad is None else empty & ~parsed.bad).any():
                yield empty, f"gives the event no {role}", ""
        if role == "time" and self.checks_span and (far := _far_off(parsed.values)) is not None:
            yield far, "is many years away from the other events", ""


def _far_off(times: pl.Series) -> pl.Series | None:
    """One mistyped year would move the clock, and so mature every label."""
    if times.count() < 50:
        return None
    micro = times.dt.epoch("us")
    low, high = np.quantile(micro.drop_nulls().gather_every(len(times) // 2_000 + 1), [0.05, 0.95])
    slack = max(8 * 365 * DAY, 5 * (high - low))
    return some(~micro.is_between(int(low - slack), int(high + slack)))


def _borrowed(column: Column, proven: list[tuple[Column, str]]) -> str | None:
    """The format of the file's other columns, of this column in other files, or of the export."""
    family = DATE_ORDERS if column.role in TIMES else MARKS
    same_file = {form for other, form in proven if other.sheet is column.sheet}
    same_column = {form for other, form in proven if other.name == column.name}
    for forms in (same_file, same_column, {column.sheet.forms.get(column.cells.name)}):
        if len(fitting := [form for form in family if form in forms]) == 1:
            return fitting[0]
    # A measurement such as 1.234 is common, and unlike money it is never summed with others.
    is_measure = column.role == "number" and not as_text(column.cells).str.contains(",").any()
    return "." if is_measure else None


def _ambiguity(column: Column, at: int) -> InputError:
    doubt = "has decimals or thousands"
    setting = 'decimal = "."   # or "," if 12,50 is twelve and a half'
    if column.role in TIMES:
        doubt = "has the day or the month first"
        setting = 'dates = "day-first"   # or "month-first"'
    return InputError(
        f"{column.sheet.where(at)}, column {quoted(column.name)}: nothing in the file shows "
        f"whether {quoted(column.cells[at])} {doubt}. Say which in a spec, a text file given "
        f"with --spec:\n  [formats]\n  {setting}"
    )


def _mixture(column: Column, at: int) -> InputError:
    what = (
        "day-first and month-first dates" if column.role in TIMES else "decimal points and commas"
    )
    return InputError(
        f"{column.sheet.where(at)}, column {quoted(column.name)}: {quoted(column.cells[at])} is "
        f"written unlike most of the column, which mixes {what}. Export it again in one format, "
        "or keep each format in a file of its own."
    )
