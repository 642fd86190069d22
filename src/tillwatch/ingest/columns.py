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
from tillwatch.ingest.sheet import Sheet, first_true, header_key
from tillwatch.ingest.text import NO_CODE, NO_KEY, as_text, read_keys, read_text
from tillwatch.ingest.times import DAY, read_times
from tillwatch.spec import Formats, Spec

TIMES = ("time", "label_time", "date")
NUMBERS = ("amount", "quantity", "number")
SIGN = "\tsign"  # No header holds a tab.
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


@dataclass
class Typist:
    """Reads sheets, and keeps the formats that it met."""

    spec: Spec
    secret: bytes
    log: Log
    checks_span: bool = True
    forms: dict[str, str] = field(default_factory=dict)
    clock: str | None = None

    def read(self, sheets: Sequence[Sheet], roles: dict[str, str]) -> list[Sheet]:
        """The good rows of each sheet, with these columns typed and under these names."""
        cells = {
            (index, name): self._cells(sheet, column, roles[name])
            for index, sheet in enumerate(sheets)
            for name in roles
            if (column := sheet.find(name)) is not None
        }

        def parse(key: tuple[int, str], assumed: str | None = None) -> Parsed:
            sheet, name = sheets[key[0]], key[1]
            assumed = assumed or self._setting(sheet, name, roles[name])
            return self._parse(sheet, cells[key], roles[name], assumed)

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            parsed = dict(zip(cells, pool.map(parse, cells), strict=True))
        proven = {key: p.form for key, p in parsed.items() if p.form and p.ambiguous is None}
        for key, result in parsed.items():
            sheet, name = sheets[key[0]], key[1]
            if result.ambiguous is not None:
                borrowed = _borrowed(key, roles[name], sheet, proven, cells[key])
                if borrowed is None:
                    raise _ambiguity(sheet, cells[key], result.ambiguous, name, roles[name])
                result = parsed[key] = parse(key, borrowed)
            if result.mixed is not None:
                raise _mixture(sheet, cells[key], result.mixed, roles[name])
            if result.form:
                self.forms.setdefault(name, result.form)
            if result.note:
                self.log.note(f"Column {quoted(name)} {result.note}.")
        return [
            self._good_rows(
                sheet, {n: (cells[i, n], parsed[i, n]) for n in roles if (i, n) in cells}, roles
            )
            for i, sheet in enumerate(sheets)
        ]

    def formats(self) -> Formats:
        """The spec's formats, with what was learnt, so that a shorter file reads the same."""
        given = self.spec.formats
        marks = {form for form in self.forms.values() if form in MARKS}
        decimal = given.decimal or (marks.pop() if len(marks) == 1 else None)
        learnt = {n: form for n, form in self.forms.items() if form not in (decimal, given.dates)}
        clock = given.clock or self.clock
        return replace(given, decimal=decimal, clock=clock, columns=learnt | given.columns)  # type: ignore[arg-type]

    def _setting(self, sheet: Sheet, name: str, role: str) -> str | None:
        formats = self.spec.formats
        own = {header_key(other): form for other, form in formats.columns.items()}.get(
            header_key(name)
        )
        if role in TIMES:
            return own if own and own not in MARKS else formats.dates
        if sheet.forms.get(str(sheet.find(name))) == "exact":
            return "."
        return own if own in MARKS else formats.decimal

    def _cells(self, sheet: Sheet, column: str, role: str) -> pl.Series:
        """A column, joined with those that hold its time of day and its zone."""
        if role != "time":
            return with_zone(sheet, sheet.cells[column])
        cells, clock = whole_times(sheet, column, self.spec.formats.clock)
        self.clock = self.clock or clock
        return cells

    def _parse(self, sheet: Sheet, cells: pl.Series, role: str, assumed: str | None) -> Parsed:
        if role in TIMES:
            zone = "UTC" if cells.name in sheet.in_utc else self.spec.time_zone or "UTC"
            return read_times(cells, zone, assumed)
        if role in NUMBERS:
            numbers = read_numbers(cells, assumed)
            if role == "number" and numbers.readable_share() < 0.5:
                return max(numbers, read_flags(cells), key=Parsed.readable_share)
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

    def _good_rows(
        self, sheet: Sheet, columns: dict[str, tuple[pl.Series, Parsed]], roles: dict[str, str]
    ) -> Sheet:
        typed, bad_rows = [], None
        for name, (cells, parsed) in columns.items():
            typed.append(parsed.values.alias(name))
            if roles[name] == "amount" and parsed.signs is not None:
                typed.append(parsed.signs.alias(SIGN))
            for rows, problem, fix in self._problems(parsed, roles[name]):
                self.log.faults.append(
                    Fault(sheet.adding(cells).keep(rows), problem, cells.name, fix)
                )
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
            yield parsed.values.is_null(), f"gives the event no {role}", ""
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


def _borrowed(
    key: tuple[int, str],
    role: str,
    sheet: Sheet,
    proven: dict[tuple[int, str], str],
    cells: pl.Series,
) -> str | None:
    """The format of the file's other columns, of this column in other files, or of the export."""
    family = DATE_ORDERS if role in TIMES else MARKS
    for part in (0, 1):
        forms = {
            form for other, form in proven.items() if other[part] == key[part] and form in family
        }
        if len(forms) == 1:
            return forms.pop()
    if sheet.forms.get(cells.name) in family:
        return sheet.forms[cells.name]
    # A measurement such as 1.234 is common, and unlike money it is never summed with others.
    return "." if role == "number" and not as_text(cells).str.contains(",").any() else None


def _ambiguity(sheet: Sheet, cells: pl.Series, rows: pl.Series, name: str, role: str) -> InputError:
    at = first_true(rows)
    if role in TIMES:
        doubt, setting = (
            "has the day or the month first",
            'dates = "day-first"   # or "month-first"',
        )
    else:
        doubt, setting = (
            "has decimals or thousands",
            'decimal = "."   # or "," if 12,50 is twelve and a half',
        )
    return InputError(
        f"{sheet.where(at)}, column {quoted(name)}: nothing in the file shows whether "
        f"{quoted(cells[at])} {doubt}. Say which in a spec, a text file given with --spec:\n"
        f"  [formats]\n  {setting}"
    )


def _mixture(sheet: Sheet, cells: pl.Series, rows: pl.Series, role: str) -> InputError:
    at = first_true(rows)
    what = "day-first and month-first dates" if role in TIMES else "decimal points and commas"
    return InputError(
        f"{sheet.where(at)}, column {quoted(cells.name)}: {quoted(cells[at])} is written unlike "
        f"most of the column, which mixes {what}. Export it again in one format, or keep each "
        "format in a file of its own."
    )
