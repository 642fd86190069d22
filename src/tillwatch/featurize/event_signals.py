"""Signals from an event's numbers and times, and the values that windows add up."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tillwatch.featurize.signal import Signal
from tillwatch.featurize.words import figure, lasting, noun, unique_names
from tillwatch.spec import Spec
from tillwatch.windows.terms import Floats

DAY = 86400
THURSDAY = 3  # days after Monday; 1970 began on one
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


@dataclass(frozen=True)
class Value:
    columns: tuple[str, ...]
    compute: Callable[[pl.DataFrame], Floats]
    noun: str


def values_of(spec: Spec) -> dict[str, Value]:
    """Every value by its name. Prices are also given as logarithms, which tame their outliers."""
    names = unique_names(spec.columns)
    values = {
        names[column]: Value((column,), _numbers(column), noun(column))
        for column in spec.having("amount", "quantity", "number")
    }
    prices = [names[column] for column in spec.having("amount", "quantity")]
    if (amount := spec.column("amount")) and (quantity := spec.column("quantity")):
        unit_price = Value((amount, quantity), _quotient(amount, quantity), "unit price")
        values.setdefault("unit_price", unit_price)
        prices.append("unit_price")
    for name in prices:
        price = values[name]
        values.setdefault(f"log_{name}", Value(price.columns, _logarithm(price), price.noun))
    return values


def event_signals(spec: Spec) -> list[Signal]:
    names = unique_names(spec.columns)
    signals = [
        Signal(name, value.columns, value.compute, _is(value.noun))
        for name, value in values_of(spec).items()
        if name in names.values() or name == "unit_price"
    ]
    if amount := spec.column("amount"):
        signals.append(Signal(f"{names[amount]}_cents", (amount,), _cents(amount), _say_cents))
    time, zone = spec.column("time"), spec.time_zone or "UTC"
    if time:
        signals += [
            Signal("hour_of_day", (time,), _hour(time, zone), _say_hour(zone)),
            Signal("day_of_week", (time,), _weekday(time, zone), _say_weekday),
        ]
    for date in spec.having("date"):
        if time:
            age = _age(date, time)
            signals.append(Signal(f"{names[date]}_age_days", (date, time), age, _say_age(date)))
        else:
            signals.append(Signal(f"{names[date]}_day", (date,), _day(date), _say_date(date)))
    return signals


Compute = Callable[[pl.DataFrame], Floats]
Say = Callable[[float, Mapping[str, Any]], str]


def _numbers(column: str) -> Compute:
    return lambda events: events.get_column(column).to_numpy()


def _quotient(top: str, bottom: str) -> Compute:
    def compute(events: pl.DataFrame) -> Floats:
        below = events[bottom].to_numpy()
        return np.asarray(events[top].to_numpy() / np.where(below > 0, below, np.nan))

    return compute


def _logarithm(value: Value) -> Compute:
    def compute(events: pl.DataFrame) -> Floats:
        numbers = value.compute(events)
        return np.log(np.where(numbers > 0, numbers, np.nan))

    return compute


def _cents(amount: str) -> Compute:
    return lambda events: np.rint(events[amount].to_numpy() * 100) % 100


def _hour(time: str, zone: str) -> Compute:
    return lambda events: _local_hours(events[time], zone) % 24


def _weekday(time: str, zone: str) -> Compute:
    return lambda events: (_local_hours(events[time], zone) // 24 + THURSDAY) % 7 + 1


def _local_hours(times: pl.Series, zone: str) -> NDArray[Any]:
    """Whole hours since 1970 on the zone's clocks."""
    if zone != "UTC":
        times = times.dt.convert_time_zone(zone).dt.replace_time_zone(None)
    return times.to_numpy().view(np.int64) // 3_600_000_000


def _day(date: str) -> Compute:
    return lambda events: (
        (events[date].to_numpy() - np.datetime64(0, "us")) / np.timedelta64(DAY, "s")
    )


def _age(date: str, time: str) -> Compute:
    return lambda events: _day(time)(events) - _day(date)(events)


def _is(called: str) -> Say:
    return lambda value, _: f"{called} is {figure(value)}"


def _say_cents(cents: float, _: Mapping[str, Any]) -> str:
    return f"the amount ends in .{cents:02.0f}" if cents else "the amount is a whole number"


def _say_hour(zone: str) -> Say:
    return lambda hour, _: f"the time is between {hour:02.0f}:00 and {hour + 1:02.0f}:00 ({zone})"


def _say_weekday(day: float, _: Mapping[str, Any]) -> str:
    return f"it is a {WEEKDAYS[int(day) - 1]}"


def _say_age(date: str) -> Say:
    return lambda days, _: (
        f"{noun(date)} is {lasting(abs(days) * DAY)} {'earlier' if days >= 0 else 'later'}"
    )


def _say_date(date: str) -> Say:
    return lambda _, event: f"{noun(date)} is {event[date]:%Y-%m-%d}"
