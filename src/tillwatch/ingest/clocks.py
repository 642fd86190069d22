"""Times that a file spreads over several columns: date, time of day and zone."""

import polars as pl

from tillwatch.errors import InputError
from tillwatch.ingest import words as w
from tillwatch.ingest.log import quoted
from tillwatch.ingest.sheet import Sheet
from tillwatch.ingest.text import as_text
from tillwatch.ingest.times import HALF_DAY, read_times

# Workbooks put a time of day on the day before their calendar starts.
CLOCK = (
    r"^(?:1899-12-3[01] |1900-01-0[01] )?"
    rf"([0-9]{{1,2}}:[0-9]{{2}}(:[0-9.]+)? ?{HALF_DAY}?( ?Z| ?[+-][0-9:]+| [A-Z]+)?)$"
)
MIDNIGHT = r"[ T]00:00(:00(\.0+)?)?$"
PLAIN_WORDS = (
    w.TIME | w.EVENT | {"hora", "horario", "hour", "uhrzeit", "heure", "ora", "tijd", "of"}
)


def whole_times(
    sheet: Sheet, column: str, remembered: str | None = None
) -> tuple[pl.Series, str | None]:
    """The events' times, and the column that gave their time of day, if another did."""
    cells = sheet.cells[column]
    clock = _clock_beside(sheet, column, remembered) if _is_day(cells) else None
    return with_zone(sheet, cells if clock is None else _joined(cells, sheet.cells[clock])), clock


def with_zone(sheet: Sheet, cells: pl.Series) -> pl.Series:
    if cells.name not in sheet.zones:
        return cells
    return as_text(cells) + (" " + as_text(sheet.cells[sheet.zones[cells.name]])).fill_null("")


def is_clock(cells: pl.Series) -> bool:
    """Whether these are times of day with no date."""
    return _mostly(_sample(cells).str.contains(CLOCK))


def _is_day(cells: pl.Series) -> bool:
    texts = _sample(cells).str.replace(MIDNIGHT, "")
    return _mostly(~texts.str.contains(r":|T[0-9]|^[0-9]+[.,][0-9]+$|^[0-9]{9}"))


def _sample(cells: pl.Series) -> pl.Series:
    return as_text(cells.gather_every(len(cells) // 200 + 1).drop_nulls())


def _mostly(mask: pl.Series) -> bool:
    return len(mask) > 0 and int(mask.sum()) >= 0.75 * len(mask)


def _clock_beside(sheet: Sheet, day: str, remembered: str | None) -> str | None:
    if remembered and (column := sheet.find(remembered)):
        return column
    names, plain = sheet.cells.columns, PLAIN_WORDS | set(w.words(day))
    after = names.index(day) + 0.1
    for _, name in sorted((abs(place - after), name) for place, name in enumerate(names))[1:]:
        if plain.issuperset(w.words(name)) and is_clock(sheet.cells[name]):
            return name
    if remembered and not sheet.partial:
        raise InputError(
            f"{sheet.name}: column {quoted(day)} holds only dates, and the column with the time "
            f"of day, {quoted(remembered)}, is missing. Export it too."
        )
    return None


def _joined(days: pl.Series, clocks: pl.Series) -> pl.Series:
    """One text, which is unreadable if either part is."""
    day, clock = as_text(days).str.replace(MIDNIGHT, ""), as_text(clocks)
    if day.cast(pl.Float64, strict=False).count() > len(day) / 2:
        day = read_times(day).values.dt.date().cast(pl.String).fill_null(day)
    return day + " " + clock.str.extract(CLOCK).fill_null("at " + clock).fill_null("at no time")
