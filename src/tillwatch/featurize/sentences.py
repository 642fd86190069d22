"""What a feature's value means, as a sentence with that value in it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from tillwatch.featurize.plan import Feature, Plan
from tillwatch.featurize.words import counted, figure, lasting, noun, percent
from tillwatch.spec import microseconds

Event = Mapping[str, Any]
Say = Callable[[float, Event], str]
EVENT_NOUNS = {"orders": "order", "clicks": "click", "listings": "listing"}
LONGEST_VALUE = 40


@dataclass(frozen=True)
class Words:
    event: str  # order
    key: str  # this device
    source: str  # from this device
    of: str  # card
    during: str  # " in the last hour"
    lately: str  # the same for labels, whose window is longer by the delay
    against: str
    other: str  # the second key of a feature that looks from one key to another


def _standing(deviations: float) -> str:
    side = "above" if deviations > 0 else "below"
    return f"{abs(deviations):,.1f} standard deviations {side}" if abs(deviations) >= 0.05 else "at"


def _is_new(key: str) -> str:
    return key.replace(" with ", " was never seen with ", 1) if " with " in key else f"{key} is new"


def _no_past(w: Words) -> str:
    return f"no other {w.of} {w.source}{w.during} to compare with"


# kind: what to say of a value, and of its absence
SENTENCES: dict[str, tuple[Callable[[float, Words], str], Callable[[Words], str]]] = {
    "count": (lambda v, w: f"{counted(v, w.event)} {w.source}{w.during}", _no_past),
    "distinct": (lambda v, w: f"{counted(v, f'different {w.of}')} {w.source}{w.during}", _no_past),
    "sum": (lambda v, w: f"{w.of} {w.source} adds up to {figure(v)}{w.during}", _no_past),
    "mean": (lambda v, w: f"{w.of} {w.source} averages {figure(v)}{w.during}", _no_past),
    "spread": (lambda v, w: f"{w.of} {w.source} varies by {figure(v)}{w.during}", _no_past),
    "ratio": (lambda v, w: f"{w.of} is {v:,.1f} times the usual for {w.key}{w.during}", _no_past),
    "zscore": (lambda v, w: f"{w.of} is {_standing(v)} the usual for {w.key}{w.during}", _no_past),
    "offset": (lambda v, w: f"{w.of} is {v:+,.2f} from the usual for {w.key}", _no_past),
    "log_offset": (
        lambda v, w: f"{w.of} is {figure(math.exp(min(v, 30)))} times the usual for {w.key}",
        _no_past,
    ),
    "trend": (
        lambda v, w: f"{w.of} {w.source}{w.during} is {v:,.1f} times its average{w.against}",
        _no_past,
    ),
    "swing": (
        lambda v, w: f"{w.of} {w.source}{w.during} varies by {v:.0%} of its average{w.against}",
        _no_past,
    ),
    "share": (lambda v, w: f"{w.key} has {percent(v)} of all {w.event}s{w.during}", _no_past),
    "seconds_since_last": (
        lambda v, w: f"the previous {w.event} {w.source} was {lasting(v)} earlier",
        lambda w: f"the first {w.event} {w.source}",
    ),
    "seconds_since_first": (
        lambda v, w: f"{w.key} was first seen {lasting(v)} earlier" if v else _is_new(w.key),
        _no_past,
    ),
    "fraud_count": (lambda v, w: f"{counted(v, 'known fraud')} {w.source}{w.lately}", _no_past),
    "good_count": (
        lambda v, w: f"{counted(v, f'known good {w.event}')} {w.source}{w.lately}",
        _no_past,
    ),
    "fraud_rate": (
        lambda v, w: f"{w.key} has a smoothed fraud rate of {percent(v)}{w.lately}",
        lambda w: f"no {w.event} {w.source}{w.lately} is known to be good or fraud",
    ),
    "fraud_lift": (
        lambda v, w: f"{w.key} has {figure(v)} times the usual odds of fraud{w.lately}",
        _no_past,
    ),
    "failed_count": (lambda v, w: f"{counted(v, 'failed payment')} {w.source}{w.during}", _no_past),
    "stopped_count": (
        lambda v, w: f"{counted(v, f'stopped {w.event}')} {w.source}{w.during}",
        _no_past,
    ),
    "seconds_since_fraud": (
        lambda v, w: f"the latest known fraud {w.source} was {lasting(v)} earlier",
        lambda w: f"no known fraud {w.source}",
    ),
    "seconds_since_good": (
        lambda v, w: f"the latest known good {w.event} {w.source} was {lasting(v)} earlier",
        lambda w: f"no known good {w.event} {w.source}",
    ),
    "seconds_of_fraud": (
        lambda v, w: f"a run of fraud {w.source} began {lasting(v)} earlier",
        lambda w: f"{w.key} has not turned from good to fraud",
    ),
    "last_fraud": (
        lambda v, w: f"the latest known fraud {w.source} had {w.of} {figure(v)}",
        lambda w: f"no known fraud {w.source}",
    ),
    "last_fraud_ratio": (
        lambda v, w: (
            f"the latest known fraud {w.source} was {v:,.1f} times "
            f"the usual {w.of} for its {w.other}"
        ),
        lambda w: f"no known fraud {w.source} can be compared with its {w.other}'s past",
    ),
}


def sentence(plan: Plan, feature: Feature) -> Say:
    """How to say this feature for one event. An actor's identifier is never part of it."""
    if feature.kind == "signal":
        signal = plan.signals[feature.name]
        return lambda value, event: (
            _absent(signal.columns, event, feature)
            if math.isnan(value)
            else signal.say(value, event)
        )
    keys = [plan.keys[name] for name in feature.key]
    other = keys.pop().noun if feature.kind == "last_fraud_ratio" else ""
    is_logarithm = feature.kind == "offset" and feature.of not in plan.spec.columns
    present, absent = SENTENCES["log_offset" if is_logarithm else feature.kind]
    subject = (plan.keys if feature.kind == "distinct" else plan.values).get(feature.of)
    window, delay = microseconds(feature.window or "0s"), plan.timing.delay if plan.timing else 0
    fixed = {
        "event": EVENT_NOUNS.get(plan.spec.domain or "", "event") if plan.timing else "other row",
        "of": subject.noun if subject else "",
        "other": other,
        "during": _last(window),
        "lately": _last(window and window + delay),
        "against": _last(microseconds(feature.against or "0s")),
    }
    columns = [key.column for key in keys] + list(getattr(subject, "columns", ()))
    is_printed = [key.kind == "group" and key.noun == noun(key.column) for key in keys]
    joiner = "from" if keys and keys[0].kind == "actor" else "with"

    def say(value: float, event: Event) -> str:
        if math.isnan(value) and any(event[column] is None for column in columns):
            return _absent(tuple(columns), event, feature)
        if feature.kind in ("sum", "mean") and _is_own(value, event[columns[-1]]):
            return f"{fixed['of']} is {figure(value)}"
        named = [
            f"{key.noun} {_shown(event[key.column])}" if printed else f"this {key.noun}"
            for key, printed in zip(keys, is_printed, strict=True)
        ]
        key = " with ".join(named) or "the shop"
        words = Words(key=key, source=f"{joiner} {key}" if keys else "overall", **fixed)
        return absent(words) if math.isnan(value) else present(value, words)

    return say


def _is_own(value: float, own: object) -> bool:
    """A sum or mean of this event alone must not sound like a history."""
    return isinstance(own, float) and math.isclose(value, own, rel_tol=1e-6)


def _absent(columns: tuple[str, ...], event: Event, feature: Feature) -> str:
    empty = next((column for column in columns if event[column] is None), None)
    return f"no {noun(empty)} was given" if empty else f"{noun(feature.name)} cannot be worked out"


def _last(window: int) -> str:
    return f" in the last {lasting(window / 1e6).removeprefix('1 ')}" if window else ""


def _shown(value: object) -> str:
    if not isinstance(value, str):
        return str(value)
    printable = "".join(letter if letter.isprintable() else " " for letter in value[:LONGEST_VALUE])
    return f'"{printable}"'
