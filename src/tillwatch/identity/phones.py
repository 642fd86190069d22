"""Phone numbers: whether one can exist, where it is from, and one key for its formats."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

import polars as pl

from tillwatch.identity.columns import key_column
from tillwatch.identity.spelling import plain

# An extension, or the ".0" that a spreadsheet adds to a number.
_TAIL = re.compile(r"(?<=\d)(\W*(x|ext\w*|#)\W*\d+|\.0)\s*$")
# A spreadsheet has rounded the digits away, as in 4.47911E+11.
_ROUNDED = re.compile(r"\d[.,]\d+e\+?\d+")
_INTERNATIONAL = re.compile(r"\D*?(\+|00)")
_NOT_DIGITS = re.compile(r"\D+")
_POSSIBLE_LENGTHS = range(6, 18)
_KEY_DIGITS = 10
_LONGEST_ENTRY = 100


class Phone(NamedTuple):
    """None stands for "cannot tell"."""

    valid: bool | None
    country: str | None


def phone_key(phones: pl.Series) -> pl.Series:
    """One key for a number with or without its country code, spaces and trunk prefix."""
    return key_column(phone_key_of, phones)


def phone_key_of(phone: str) -> str | None:
    number = _dialled(phone) or ""
    if number.startswith("+"):
        codes = _phonenumbers().COUNTRY_CODE_TO_REGION_CODE
        size = next((n for n in (1, 2, 3) if int("0" + number[1 : 1 + n]) in codes), 0)
        number = number[1 + size :]
    number = number.lstrip("0")[-_KEY_DIGITS:]
    # Fillers such as 9999999999 and 123456789 would link strangers.
    if len(number) not in _POSSIBLE_LENGTHS or len(set(number)) == 1 or number in "1234567890":
        return None
    return number


def _dialled(phone: str) -> str | None:
    """The digits, after a + where they start with a country code; None if they were lost."""
    text = plain(phone[:_LONGEST_ENTRY]).strip()
    if not text or _ROUNDED.fullmatch(text):
        return None
    digits = _NOT_DIGITS.sub("", _TAIL.sub("", text))
    return "+" + digits.removeprefix("00") if _INTERNATIONAL.match(text) else digits


def read_phone(phone: str, countries: Sequence[str] = ()) -> Phone:
    """Judge a number. One without a country code is tried in each of `countries` (ISO codes)."""
    number = _dialled(phone)
    if number is None:
        return Phone(None, None)
    if len(number) not in _POSSIBLE_LENGTHS:
        return Phone(False, None)
    if number.startswith("+"):
        return _judged(number, None)
    regions = [country for country in countries if country in _phonenumbers().SUPPORTED_REGIONS]
    for region in regions:
        if (judged := _judged(number, region)).valid:
            return judged
    return Phone(False if regions else None, None)


# Several signals ask about the same numbers, one batch at a time, and parsing is slow.
@lru_cache(maxsize=1 << 17)
def _judged(number: str, region: str | None) -> Phone:
    phonenumbers = _phonenumbers()
    try:
        parsed = phonenumbers.parse(number, region)
    except phonenumbers.NumberParseException:
        return Phone(False, None)
    country = phonenumbers.region_code_for_number(parsed)
    if country is None or not phonenumbers.is_valid_number_for_region(parsed, country):
        return Phone(False, None)
    return Phone(True, country if country in phonenumbers.SUPPORTED_REGIONS else None)


@cache
def _phonenumbers() -> Any:
    """It is slow to import, and most events have no phone."""
    import phonenumbers

    return phonenumbers
