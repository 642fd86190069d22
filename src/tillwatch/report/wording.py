"""Figures as a manager would say them. The templates use these as filters."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from markupsafe import Markup, escape

from tillwatch.featurize.words import counted, lasting, percent
from tillwatch.spec import microseconds

NONE = "–"
DAY = 86_400


def money(amount: float) -> str:
    return f"{amount:z,.{0 if abs(amount) >= 10 or not amount else 2}f}"


def about(value: float, digits: int = 3) -> str:
    """Three digits are all that an estimate deserves."""
    if 10 <= abs(value) < 100:
        return f"{value:.0f}"
    value = float(f"{value:.{digits}g}")
    return (
        f"{value:,.0f}" if abs(value) >= 100 else f"{value:z.{digits if abs(value) >= 1 else 2}g}"
    )


def rate(share: float) -> str:
    """With a digit more than `percent`, so that a change shows."""
    edge = min(share, 1 - share)
    return f"{share:.{1 if edge >= 0.00995 else 2}%}" if edge >= 0.0001 else percent(share)


def wrappable(name: str) -> Markup:
    """A feature's name may break after an underscore."""
    return Markup("_<wbr>").join(str(name).split("_"))


def coded(text: str) -> Markup:
    """What a message puts between backticks is a command."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def day(moment: str, with_time: bool = False, with_year: bool = True) -> str:
    """`moment` is as `words.moment` writes it."""
    when = datetime.strptime(moment, "%Y-%m-%d %H:%M UTC")
    return f"{when.day} {when:%b}" + f" {when.year}" * with_year + f" {when:%H:%M}" * with_time


def dates(period: list[str], days: float) -> str:
    first, last = period
    if first[:10] == last[:10]:
        return f"{first[11:16]} to {last[11:]} on {day(first)}"
    start = day(first, with_time=days < 3, with_year=first[:4] != last[:4])
    return f"{start} to {day(last, with_time=days < 3)}" + " UTC" * (days < 3)


@dataclass(frozen=True)
class Terms:
    """The words of one business."""

    event: str
    fraud: str
    currency: str | None
    is_priceless: bool  # nobody said what an event is worth
    fraud_rate: str
    good_turned_away: str

    @classmethod
    def of(cls, judged: Mapping[str, Any]) -> "Terms":
        event = judged["event"]
        rate = {"order": "Dispute rate", "click": "Wasted clicks"}.get(event, "Fraud rate")
        return cls(
            event,
            fraud="wasted click" if event == "click" else "fraud",
            currency=judged["currency"],
            is_priceless=judged["event_value"] == 1,
            # Where only the inspected events have labels, their rate is not the business's.
            fraud_rate="Fraud rate among the labelled" if judged["silence_is_unknown"] else rate,
            good_turned_away=f"Good {'customer' if event == 'order' else event}s turned away",
        )

    def money(self, amount: float) -> str:
        if self.is_priceless:
            return f"{about(amount)}\u00a0{'unit' if about(amount) == '1' else 'units'}"
        return f"{about(amount)}\u00a0{self.currency}" if self.currency else about(amount)


FORMATS: dict[str, Callable[[Any], str]] = {
    "text": str,
    "count": "{:z,.0f}".format,
    "share": lambda share: f"{share:z.{2 if 0.995 < share < 1 else 1}%}",
    "number": "{:z,.3f}".format,
    "money": money,
}


def cell(value: Any, form: str) -> str:
    """A figure, an estimate's value, or a dash for one that does not exist."""
    value = value["value"] if isinstance(value, dict) else value
    if value is None:
        return NONE
    return value if isinstance(value, str) else FORMATS[form](value)


FILTERS: dict[str, Callable[..., str]] = {
    "about": about,
    "cell": cell,
    "coded": coded,
    "counted": counted,
    "dates": dates,
    "day": day,
    "days": lambda days: lasting(days * DAY),
    "spelt": lambda duration: lasting(microseconds(duration) / 1e6),
    "money": money,
    "percent": percent,
    "rate": rate,
    "wrappable": wrappable,
    "sentence": lambda text: text[:1].upper() + text[1:],
}
