"""The date and the time zone in a written time."""

import re
import zoneinfo
from datetime import date, datetime
from functools import cache

from tillwatch.spec import identifier

MONTHS = (
    "jan ene gen", "feb fev", "mar mrz mrt maa", "apr abr avr", "may mai mei mag", "jun giu juin",
    "jul lug juil", "aug ago aou", "sep set", "oct okt out ott", "nov", "dec dez dic",
)  # fmt: skip
MONTH_STARTS = {start: n for n, starts in enumerate(MONTHS, start=1) for start in starts.split()}
FILLER = re.compile(r"(mon|tue|wed|thu|fri|sat|sun)[a-z]*|st|nd|rd|th|er|de|del|of|at")
HOURS_AHEAD = {
    "Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "MEZ": 1,
    "MESZ": 2, "EET": 2, "EEST": 3, "MSK": 3, "SAST": 2, "SGT": 8, "HKT": 8, "JST": 9, "KST": 9,
    "AWST": 8, "ACST": 9.5, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13, "BRT": -3, "EST": -5,
    "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "AKST": -9,
    "AKDT": -8, "HST": -10,
}  # fmt: skip


def readings(text: str) -> dict[str, date]:
    """What a date may mean, by the order of its parts: one entry for each possible order."""
    parts = re.findall(
        r"[0-9]+|[a-z]+", re.sub("[年月日년월일]", " ", identifier(f"on {text}"))[2:]
    )
    parts = [part for part in parts if not FILLER.fullmatch(part)]
    if len(parts) != 3 or any(len(part) > 10 for part in parts):
        return {}
    first, second, third = parts
    if words := [part for part in parts if not part.isdigit()]:
        month = MONTH_STARTS.get(words[0][:4]) or MONTH_STARTS.get(words[0][:3])
        if len(words) > 1 or month is None:
            return {}
        day, year = (part for part in parts if part.isdigit())
        day, year = (year, day) if len(day) == 4 else (day, year)
        orders = {"named": (year, str(month), day)}
    elif len(first) == 4:
        orders = {"year-first": (first, second, third)}
    elif re.fullmatch(r"\d+\. ?\d+\. ?\d+\.?", text) and int(second) <= 12:
        orders = {"day-first": (third, second, first)}  # Nobody puts the month first with dots.
    else:
        orders = {"day-first": (third, second, first), "month-first": (third, first, second)}
    days = {order: _day(*fields) for order, fields in orders.items()}
    return {order: day for order, day in days.items() if day is not None}


def _day(year: str, month: str, day: str) -> date | None:
    if len(year) not in (2, 4) or len(month) > 2 or len(day) > 2:
        return None
    century = 0 if len(year) == 4 else 2000 if int(year) < 60 else 1900
    try:
        return date(century + int(year), int(month), int(day))
    except ValueError:
        return None


def zone_named(text: str, home: str) -> int | str | None:
    """Minutes ahead of UTC, or the name of a zone; None when the text is neither."""
    if not text:
        return home
    if offset := re.fullmatch(r"(?i:UTC|GMT)? ?([+−-])(\d\d?)(?::?([0-5]\d))?(?: [A-Z]+)?", text):
        minutes = int(offset[2]) * 60 + int(offset[3] or 0)
        return None if minutes > 14 * 60 else minutes if offset[1] == "+" else -minutes
    if "/" in text:
        return text if text in _zones() else None
    # CST and IST each name several zones, so the shop's own comes first.
    for month in (1, 7):
        local = datetime(2025, month, 1, tzinfo=zoneinfo.ZoneInfo(home))
        if local.tzname() == text.upper() and (ahead := local.utcoffset()) is not None:
            return int(ahead.total_seconds() // 60)
    hours = HOURS_AHEAD.get(text.upper())
    return None if hours is None else int(hours * 60)


@cache
def _zones() -> set[str]:
    return zoneinfo.available_timezones()
