"""Numbers as every country writes them."""

import math
import re

import polars as pl

from tillwatch.ingest.currencies import SIGNS, UNITS_PER_DOLLAR
from tillwatch.ingest.parsed import EMPTY_WORDS, Parsed, settle, some
from tillwatch.ingest.text import as_text
from tillwatch.ingest.words import NO, YES

SIGN = r"(?i:\p{Sc}|(?:" + "|".join(map(re.escape, [*UNITS_PER_DOLLAR, *SIGNS])) + r")\.?)"
WRITTEN = (
    rf"^(?<open>[(+-])? ?(?<before>{SIGN})? ?(?<inner>-)?"
    r"(?<digits>[0-9.,](?:[0-9.,' ]*[0-9.,])?(?:[eE][-+]?[0-9]+)?)"
    rf" ?(?<after>{SIGN}|%)?(?<close>[)-])?$"
)
GROUPED = (
    r"^([0-9]*|[1-9][0-9]{{0,2}}([{0}' ][0-9]{{2,3}})*[{0}' ][0-9]{{3}})([{1}][0-9]*)?([eE].*)?$"
)
READABLE = {".": GROUPED.format(",", "."), ",": GROUPED.format(".", ",")}
THOUSANDS_OR_NOT = r"^[-+]?[1-9][0-9]{0,2}\.[0-9]{3}$"


def read_numbers(column: pl.Series, assumed: str | None = None) -> Parsed:
    """Finite numbers or null. `assumed` is the decimal mark where the values leave it open."""
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        numbers = column.cast(pl.Float64)
        return Parsed(_finite(numbers) if column.dtype.is_float() else numbers)
    texts = column if column.dtype == pl.String else as_text(column)
    numbers = texts.cast(pl.Float64, strict=False)
    if numbers.null_count() == texts.null_count():
        head = texts.head(1_000)
        if (head.str.contains(".", literal=True) & ~head.str.contains(THOUSANDS_OR_NOT)).any():
            return Parsed(_finite(numbers), form=".")
        if not texts.str.contains(".", literal=True).any():
            return Parsed(_finite(numbers))
    return _read_written(as_text(texts), assumed)


def read_flags(column: pl.Series) -> Parsed:
    """Yes and no, in any spelling, as 1 and 0."""
    texts = as_text(column).str.to_lowercase()
    meanings = dict.fromkeys(YES, 1.0) | dict.fromkeys(NO, 0.0)
    flags = texts.replace_strict(meanings, default=None, return_dtype=pl.Float64)
    return Parsed(flags, some(flags.is_null() & ~texts.is_in(EMPTY_WORDS)))


def _finite(numbers: pl.Series) -> pl.Series:
    if math.isfinite(numbers.sum()):
        return numbers
    return numbers.set(~numbers.is_finite().fill_null(True), None)


def _read_written(texts: pl.Series, assumed: str | None) -> Parsed:
    texts = texts.str.replace_many(["−", "–", "’"], ["-", "-", "'"])
    parts = texts.str.extract_groups(WRITTEN).struct.unnest()
    digits = parts["digits"]
    point, comma = (digits.str.contains(READABLE[mark]).fill_null(False) for mark in ".,")
    either = point & comma & digits.str.contains("[.,]").fill_null(False)
    verdict = settle({".": point & ~comma, ",": comma & ~point}, either, assumed)
    if verdict.form == ",":
        plain, readable = digits.str.replace_all("[.' ]", "").str.replace(",", "."), comma
    else:
        plain, readable = digits.str.replace_all("[,' ]", ""), point
    opened, closed = pl.col("open").eq_missing("("), pl.col("close").eq_missing(")")
    minus = pl.any_horizontal(pl.col("open", "inner", "close").eq_missing("-"))
    numbers = parts.select(
        pl.when(pl.lit(readable) & (opened == closed))
        .then(plain.cast(pl.Float64, strict=False))
        .mul(pl.when(opened | minus).then(-1.0).otherwise(1.0))
        .truediv(pl.when(pl.col("after") == "%").then(100.0).otherwise(1.0))
        .alias(texts.name)
    ).to_series()
    empty = texts.str.to_lowercase().is_in([*EMPTY_WORDS, "inf", "-inf", "infinity", "-infinity"])
    signs = parts.select(pl.coalesce("before", pl.col("after").replace("%", None))).to_series()
    return Parsed(
        _finite(numbers),
        some(numbers.is_null() & ~empty),
        verdict.form,
        verdict.ambiguous,
        verdict.mixed,
        signs if signs.count() else None,
    )
