"""Columns, numbers and lengths of time, as names and as an analyst would say them."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from tillwatch.spec import identifier

SPELT = {"ip": "IP", "os": "OS", "bin": "BIN", "email": "e-mail", "url": "URL", "sku": "SKU"}
UNITS = (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1))


def unique_names(columns: Iterable[str]) -> dict[str, str]:
    """An identifier for each column, numbered where two would otherwise share one."""
    names: dict[str, str] = {}
    taken: set[str] = set()
    for column in columns:
        name, number = identifier(column), 1
        while name in taken:
            number += 1
            name = f"{identifier(column)}_{number}"
        names[column] = name
        taken.add(name)
    return names


def noun(column: str) -> str:
    """`device_id` is a device, and `Customer Email` a customer e-mail."""
    words = re.findall(r"[^\W_]+", column.lower())
    if len(words) > 1 and words[-1] in ("id", "fingerprint"):
        words.pop()
    return " ".join(SPELT.get(word, word) for word in words) or column


def counted(count: float, thing: str) -> str:
    if count != 1:
        if re.search(r"[^aeiou]y$", thing):
            thing = thing[:-1] + "ies"
        elif re.search(r"(ss|sh|ch|x|us)$", thing):
            thing += "es"
        elif not thing.endswith("s"):
            thing += "s"
    return f"{count:,.0f} {thing}"


def figure(value: float) -> str:
    if abs(value) >= 1e15 or 0 < abs(value) < 0.1:
        return f"{value:.2g}"
    return f"{value:,.0f}" if value == round(value) or abs(value) >= 1e5 else f"{value:,.2f}"


def percent(share: float) -> str:
    """Enough digits to tell a share from none and from all."""
    if 0 < share < 0.0001 or 0.9999 < share < 1:
        return "under 0.01%" if share < 0.5 else "over 99.99%"
    edge = min(share, 1 - share)
    return f"{share:.{0 if edge >= 0.095 or edge <= 0 else 1 if edge >= 0.0095 else 2}%}"


def lasting(seconds: float) -> str:
    """A length of time in the largest unit that it fills twice, or exactly once."""
    unit, size = next(((u, s) for u, s in UNITS if seconds >= 2 * s or seconds == s), UNITS[-1])
    return counted(round(seconds / size), unit) if seconds >= 1 else "under a second"


def moment(time: int) -> str:
    """A time in microseconds since 1970."""
    when = datetime.fromtimestamp(0, UTC) + timedelta(microseconds=int(time))
    return f"{when:%Y-%m-%d %H:%M} UTC"
