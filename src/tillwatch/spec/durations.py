"""Lengths of time, as a spec writes them."""

import re
from fractions import Fraction

from tillwatch.errors import InputError

SECOND = 1_000_000
UNITS = {
    "w": 7 * 86_400 * SECOND,
    "d": 86_400 * SECOND,
    "h": 3_600 * SECOND,
    "m": 60 * SECOND,
    "s": SECOND,
    "ms": 1_000,
}
LONGEST = 36_500 * UNITS["d"]
PART = r"([0-9]{1,12})(ms|[wdhms])"


def microseconds(text: str) -> int:
    """The length of "10s", "30d" or "1h30m"."""
    if not isinstance(text, str) or not re.fullmatch(f"(?:{PART})+", text):
        raise InputError(
            f'"{text}" is not a duration. Write a whole number and one of the units '
            'ms, s, m, h, d or w, such as "10s", "90m" or "30d".'
        )
    length = sum(int(count) * UNITS[unit] for count, unit in re.findall(PART, text))
    if length > LONGEST:
        raise InputError(f'"{text}" is longer than 100 years. Write a shorter duration.')
    return length


def duration(length: int) -> str:
    """A readable duration near `length` microseconds, and at least a second."""
    for unit in "dhm":
        count = Fraction(length, UNITS[unit])
        if count >= 3 or (count >= 1 and count.denominator == 1):
            return f"{round(count)}{unit}"
    return f"{max(1, round(length / SECOND))}s"
