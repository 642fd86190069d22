"""Text and keys, the same however a file or a spreadsheet stored them."""

from decimal import Decimal
from typing import Literal

import polars as pl

from tillwatch.ingest.parsed import EMPTY_WORDS, Parsed, some

UnicodeForm = Literal["NFC", "NFKC"]
UNTIDY = r"^[\s']|\s$|[^ -~]|^=\""
INVISIBLE = r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1f\x7f\u200b\ufeff]"
AS_FLOAT = r"^-?[0-9]+\.0+$|^[0-9](\.[0-9]+)?[eE]\+[0-9]{1,2}$|^[0-9],[0-9]+E\+[0-9]{2}$"
EXACT_FLOATS = 2**53
EXPORTED_NULLS = ["", "NULL", "null", "\\N", "#N/A", "NaN", "nan", "<NA>"]
# How those begin, and whatever tidying may strip from before them.
MAY_BE_EMPTY = r"^([^!-~]|[Nn\\#<'=]|$)"


def _spellings(words: list[str]) -> list[str]:
    return sorted({case(word) for word in words for case in (str.lower, str.upper, str.title)})


# "NA" is Namibia, and "None" a fine category, but neither is anybody's card or device.
NO_CODE = sorted({*EXPORTED_NULLS, "N/A", "n/a"})
NO_KEY = _spellings([*EMPTY_WORDS, "guest", "anonymous"]) + EXPORTED_NULLS


def tidy(texts: pl.Series, form: UnicodeForm) -> pl.Series:
    """Without stray spaces, invisible marks, and the quoting that keeps text from a spreadsheet."""
    untidy = texts.str.contains(UNTIDY)
    if not untidy.any():
        return texts
    at = untidy.arg_true()
    tidied = (
        texts.gather(at)
        .str.replace_all(INVISIBLE, "")
        .str.replace_all("[\u00a0\u202f]", " ")
        .str.normalize(form)
        .str.strip_chars()
        .str.replace(r'^="(.*)"$', "${1}")
        .str.replace(r"^'([0-9=+@-]|[A-Z0-9 ]+$)", "${1}")
    )
    return texts.clone().scatter(at, tidied)


def as_text(column: pl.Series, form: UnicodeForm = "NFKC") -> pl.Series:
    """By default full-width digits and the like become plain; "NFC" keeps them as typed."""
    if column.dtype.is_float():
        numbers = column.fill_nan(None)
        return numbers.cast(pl.String).str.strip_suffix(".0")
    if column.dtype == pl.Binary:
        return column.bin.encode("hex")
    if column.dtype == pl.Object:
        return pl.Series(column.name, [None if v is None else str(v) for v in column], pl.String)
    if column.dtype.is_nested():
        return column.to_frame().select(pl.struct(pl.all()).struct.json_encode()).to_series()
    if column.dtype == pl.Duration:
        return column.dt.to_string("iso")
    return tidy(column.cast(pl.String), form)


def read_text(
    column: pl.Series, empty: list[str] = EXPORTED_NULLS, form: UnicodeForm = "NFC"
) -> pl.Series:
    texts = as_text(column, form)
    absent = texts.is_in(empty)
    return texts.set(absent.fill_null(False), None) if absent.any() else texts


def filled_cells(texts: pl.Series) -> pl.Series:
    """Those that `read_text` would not empty, still untidy. Most show it by their first letter."""
    texts = texts.drop_nulls()
    if not (suspect := texts.str.contains(MAY_BE_EMPTY)).any():
        return texts
    empty = suspect.arg_true().filter(read_text(texts.filter(suspect)).is_null())
    return texts.clone().scatter(empty, None).drop_nulls() if len(empty) else texts


def read_keys(column: pl.Series, empty: list[str] = NO_KEY, form: UnicodeForm = "NFC") -> Parsed:
    """Whole numbers stay numbers. Keys that a spreadsheet rounded are bad."""
    if column.dtype.is_signed_integer() and column.dtype != pl.Int128:
        return Parsed(column)
    if column.dtype in (pl.UInt8, pl.UInt16, pl.UInt32):
        return Parsed(column.cast(pl.Int64))
    keys = read_text(column, empty, form)
    if column.dtype.is_float():
        rounded = some(column.is_finite() & (column.abs() > EXACT_FLOATS))
        return Parsed(keys, rounded)
    floats = keys.str.contains(AS_FLOAT)
    if not floats.any():
        return Parsed(keys)
    at = floats.arg_true()
    whole = keys.gather(at).str.replace(r"\.0+$", "")
    powers = whole.filter(whole.str.contains("[eE]")).unique()
    whole = whole.replace(powers, pl.Series([_written_out(p) for p in powers], dtype=pl.String))
    restored = keys.clone().scatter(at, whole)
    return Parsed(restored, some(keys.is_not_null() & restored.is_null()))


def _written_out(power: str) -> str | None:
    """Spreadsheets round numbers of twelve digits and more when they write them as powers."""
    number = Decimal(power.replace(",", "."))
    if number.adjusted() >= 11 and int(number.as_tuple().exponent) > 0:
        return None
    return f"{number.normalize():f}"
