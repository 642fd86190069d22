"""Times in any usual form, as moments in UTC."""

import re
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import polars as pl

from tillwatch.ingest.calendar import readings, zone_named
from tillwatch.ingest.log import count
from tillwatch.ingest.parsed import EMPTY_WORDS, Parsed, settle, some
from tillwatch.ingest.text import as_text

MOMENT = pl.Datetime("us", "UTC")
SECOND = 1_000_000
DAY = 86_400 * SECOND
EARLIEST, LATEST = datetime(1900, 1, 1, tzinfo=UTC), datetime(2200, 1, 1, tzinfo=UTC)
ISO = re.compile(
    r"\d{4}-\d\d-\d\d([ T])\d\d:\d\d:\d\d(\.\d+)?(Z$| UTC$| (?=[+-]))?([+-]\d\d(?::?\d\d)?)?"
)
FIXED_FRACTIONS = {0: "", 4: ".%3f", 7: ".%6f", 10: ".%9f"}  # by their length
HALF_DAY = r"(?i:(?<half>[ap])\.? ?m\b\.?)"
WRITTEN = (
    r"^(?<day>.{6,40}?)(?:(?:[T_:]|,? +(?:at |às |um |- )?)"
    r"(?<hour>[0-9]{1,2})[:h](?<minute>[0-5][0-9])"
    rf"(?::(?<second>[0-5][0-9](?:[.,][0-9]+)?))? ?{HALF_DAY}?(?<rest>.{{0,60}}))?$"
)
NO_TIME = [*EMPTY_WORDS, "0", "0000-00-00", "0000-00-00 00:00:00", "hidden", "never"]
SPREADSHEET_DAYS = (10_000, 80_000)
SPREADSHEET_DAY_OF_1970 = 25_569


def read_times(column: pl.Series, zone: str = "UTC", assumed: str | None = None) -> Parsed:
    """Times that name no zone are in `zone`. `assumed` settles what the values leave open."""
    if isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone:
        if column.dtype == MOMENT:
            return Parsed(column)
        return Parsed(column.dt.convert_time_zone("UTC").dt.cast_time_unit("us"))
    if column.dtype in (pl.Datetime, pl.Date, pl.Null):
        return _from_local(column.cast(pl.Datetime("us")), zone)
    if column.dtype.is_numeric():
        return _from_numbers(column, zone, assumed)
    texts = column if column.dtype == pl.String else as_text(column)
    if (parsed := _from_iso(texts, zone)) is not None:
        return parsed
    texts = as_text(texts)
    empty = texts.str.to_lowercase().is_in(NO_TIME).fill_null(True)
    numbers = texts.cast(pl.Int64, strict=False)
    if numbers.count() < texts.count():
        numbers = texts.str.replace(",", ".").cast(pl.Float64, strict=False)
    if numbers.count() > texts.count() / 2:
        parsed = _from_numbers(numbers, zone, assumed)
    else:
        parsed = _from_written(texts, zone, assumed)
    return replace(parsed, bad=some(parsed.values.is_null() & ~empty))


def _from_iso(texts: pl.Series, zone: str) -> Parsed | None:
    """The quick way, when every value has the ISO form of the first."""
    shape = ISO.fullmatch(str(texts.first(ignore_nulls=True)))
    if shape is None:
        return None
    between, fraction, ending, offset = shape.groups("")
    clocks = texts.str.head(-len(offset)) if offset else texts
    # Polars is eight times as quick with a form of fixed length and no offset.
    for decimals in dict.fromkeys([FIXED_FRACTIONS.get(len(fraction), "%.f"), "%.f"]):
        form = f"%Y-%m-%d{between}%H:%M:%S{decimals}{ending}"
        local = clocks.str.to_datetime(form, time_unit="us", strict=False, cache=False)
        if local.null_count() == texts.null_count():
            break
    else:
        return None
    if offset:
        parsed = _from_zones(local.dt.epoch("us"), texts.str.tail(len(offset)), zone)
        if parsed.values.null_count() > texts.null_count():
            return None
    else:
        parsed = _from_local(local, "UTC" if ending else zone)
    return parsed if parsed.values.is_between(EARLIEST, LATEST).all() else None


def _from_numbers(numbers: pl.Series, zone: str, assumed: str | None) -> Parsed:
    """Seconds or finer since 1970, spreadsheet days, 20260131, or seconds since any start."""
    if numbers.dtype.is_integer():
        numbers = numbers.cast(pl.Int64, strict=False)
    else:
        numbers = numbers.cast(pl.Float64).fill_nan(None)
    given = numbers.filter(numbers != 0)
    sample = given.gather_every(len(given) // 1_000 + 1).cast(pl.Float64).to_numpy()
    low, usual, high = (
        np.quantile(sample, [0.1, 0.5, 0.9], method="nearest") if len(sample) else (1e9,) * 3
    )
    if assumed != "seconds" or usual >= 3e8:
        for form, scale in (("%Y%m%d", 1), ("%Y%m%d%H%M%S", 1e6)):
            if 1900e4 * scale < low <= high < 2100e4 * scale:
                local = as_text(numbers).str.to_datetime(form, time_unit="us", strict=False)
                return _checked(_from_local(local, zone), numbers)
        if SPREADSHEET_DAYS[0] < low <= high < SPREADSHEET_DAYS[1]:
            # Spreadsheets print too few decimals to place a time within the second.
            seconds = ((numbers - SPREADSHEET_DAY_OF_1970) * 86_400).round()
            local = _moments(seconds * SECOND, numbers.is_between(*SPREADSHEET_DAYS))
            return _checked(_from_local(local.dt.replace_time_zone(None), zone), numbers)
    if usual < 3e8:
        elapsed = _moments(numbers.cast(pl.Float64) * SECOND, numbers.is_between(0, 1e9))
        note = "counts seconds from an unknown start, so its dates and times of day are not real"
        return _checked(Parsed(elapsed, form="seconds", note=note), numbers)
    per_second = next((unit for unit in (1, 10**3, 10**6) if usual < 1e10 * unit), 10**9)
    plausible = (numbers / per_second).is_between(1e7, LATEST.timestamp())
    micro = numbers // 1_000 if per_second > SECOND else numbers * (SECOND // per_second)
    return _checked(Parsed(_moments(micro, plausible)), numbers)


def _moments(micro: pl.Series, plausible: pl.Series) -> pl.Series:
    whole = micro.round().cast(pl.Int64, strict=False)
    return whole.set(~plausible.fill_null(True), None).cast(MOMENT)


def _checked(parsed: Parsed, numbers: pl.Series) -> Parsed:
    return replace(parsed, bad=some(parsed.values.is_null() & (numbers != 0)))


def _from_written(texts: pl.Series, zone: str, assumed: str | None) -> Parsed:
    c = pl.col
    compact = r"^([0-9]{4})([0-9]{2})([0-9]{2})T([0-9]{2})([0-9]{2})([0-9]{2})"
    texts = texts.str.replace(compact, "$1-$2-$3 $4:$5:$6").str.replace(r" ?\(.*\)$", "")
    year_last = r"^ ?([A-Z]+ )?([0-9]{4})( [A-Z]+)?$"  # Oct 11 03:53:36 2023 GMT
    hour = c.hour.cast(pl.Int64)
    parts = (
        texts.str.extract_groups(WRITTEN)
        .struct.unnest()
        .select(
            day=pl.concat_str(
                c.day, c.rest.str.extract(year_last, 2), separator=" ", ignore_nulls=True
            ),
            zone=c.rest.str.replace(year_last, "$1$3").str.strip_chars(" []").fill_null(""),
            seconds=pl.when(c.hour.is_null())
            .then(0.0)
            .when(hour < pl.when(c.half.is_null()).then(24).otherwise(13))
            .then(
                pl.when(c.half.is_null())
                .then(hour)
                .otherwise(hour % 12 + 12 * c.half.is_in(["p", "P"]).cast(pl.Int64))
                * 3_600
                + c.minute.cast(pl.Int64) * 60
                + c.second.str.replace(",", ".").cast(pl.Float64).fill_null(0)
            ),
        )
    )
    days = _days(parts["day"], assumed)
    local = days.values.cast(pl.Datetime("us")).dt.epoch("us")
    local += (parts["seconds"] * SECOND + 1e-3).floor().cast(pl.Int64)
    placed = _from_zones(local.alias(texts.name), parts["zone"], zone)
    times = placed.values.set(~placed.values.is_between(EARLIEST, LATEST).fill_null(True), None)
    return replace(days, values=times, note=placed.note)


def _days(texts: pl.Series, assumed: str | None) -> Parsed:
    written = texts.filter(texts.str.contains("[0-9].*[0-9]")).unique()
    meanings = [readings(text) for text in written]
    numbers = pl.int_range(len(written), eager=True)
    at = texts.replace_strict(written, numbers, default=None, return_dtype=pl.Int64)
    dates = {
        order: pl.Series([meaning.get(order) for meaning in meanings], dtype=pl.Date).gather(at)
        for order in ("day-first", "month-first", "year-first", "named")
    }
    day, month, year, named = dates.values()
    proofs = {
        "day-first": day.is_not_null() & month.is_null(),
        "month-first": month.is_not_null() & day.is_null(),
    }
    if year.count() > max(day.count(), month.count()):
        return Parsed(year.fill_null(named))
    verdict = settle(proofs, (day != month).fill_null(False), assumed)
    values = dates[verdict.form or "day-first"].fill_null(named)
    if not values.count():
        values = year
    return Parsed(values, None, verdict.form, verdict.ambiguous, verdict.mixed)


def _from_zones(local: pl.Series, zones: pl.Series, home: str) -> Parsed:
    meanings = {text: zone_named(text, home) for text in zones.filter(local.is_not_null()).unique()}
    offsets = {text: minutes for text, minutes in meanings.items() if isinstance(minutes, int)}
    ahead = zones.replace_strict(offsets or {"Z": 0}, default=None, return_dtype=pl.Int64)
    times, note = (local - ahead * 60 * SECOND).cast(MOMENT), None
    for text, zone in meanings.items():
        if isinstance(zone, str):
            at = (zones == text).arg_true()
            placed = _from_local(local.gather(at).cast(pl.Datetime("us")), zone)
            times, note = times.scatter(at, placed.values), note or placed.note
    return Parsed(times, note=note)


def _from_local(local: pl.Series, zone: str) -> Parsed:
    """In the hour that daylight saving repeats, the order of the rows tells the passes apart."""
    if zone == "UTC":
        return Parsed(local.dt.epoch("us").cast(MOMENT))
    first, second = (
        local.dt.replace_time_zone(zone, ambiguous=which, non_existent="null").dt.convert_time_zone(
            "UTC"
        )
        for which in ("earliest", "latest")
    )
    # Where clocks skip midnight, a bare date still means the start of its day.
    skipped = first.is_null() & (local.dt.epoch("us") % DAY == 0)
    if skipped.any():
        later = _from_local(local.filter(skipped).dt.offset_by("1h"), zone)
        first = first.scatter(skipped.arg_true(), later.values)
    bad, twice = some(first.is_null() & local.is_not_null()), (first != second).arg_true()
    if not len(twice):
        return Parsed(first, bad)
    steps = local.drop_nulls().dt.epoch("us").diff()
    forward, backward = int((steps > 0).sum()), int((steps < 0).sum())
    twice = twice.reverse() if backward > forward else twice
    passes = pl.DataFrame({"at": twice, "time": local.gather(twice).dt.epoch("us")}).with_columns(
        turns=(pl.col("time").diff() < 0).fill_null(False).cum_sum().over(pl.col("time") // DAY)
    )
    in_order = passes.filter(pl.col("turns").max().over(pl.col("time") // DAY) == 1)
    again = in_order.filter(turns=1)["at"]
    unsure = len(twice) - len(in_order)
    note = f"has {count(unsure, 'time')} in the hour that the clocks repeat, taken as the first"
    return Parsed(first.scatter(again, second.gather(again)), bad, note=note if unsure else None)
