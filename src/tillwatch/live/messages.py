"""What goes into the service, once typed, and what comes out."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from msgspec import Struct

from tillwatch.errors import InputError

# Text, numbers, and times as microseconds. An empty field is left out.
Fields = dict[str, Any]
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
LABELS = ("fraud", "good")
# The sources of the service's own declines, of analysts' verdicts, and of reviews that ran out.
OWN, VERDICT, TIMEOUT = "tillwatch", "review", "timeout"
# The outcome of an imported event that no label can name, whose silence says nothing.
UNREACHABLE = "unreachable"
AT_MATURITY = -1  # when a label is known that a file gives with no time
RULE_SEPARATOR = "; "
_BETWEEN_REASONS = re.compile(r'; (?=(?:[^"]*"[^"]*")*[^"]*$)')


class ConflictError(InputError):
    """The id names another event."""


class TooOldError(InputError):
    """The event belongs in an import."""


class NotFoundError(InputError):
    """Nothing has this name."""


class Event(Struct, gc=False):
    id: str
    time: int | None  # None means now
    fields: Fields
    references: tuple[str, ...] = ()
    outcome: str | None = None
    label: str | None = None
    label_time: int | None = None
    source: str = "api"
    explain: bool = False
    may_differ: bool = False  # from an earlier copy, as in a later webhook about the same order
    most_hours_late: int | None = None


class News(Struct):
    """A label, an outcome or more references, for the event that has any of these names."""

    names: tuple[str, ...]
    kind: str | None
    known: int | None = None
    references: tuple[str, ...] = ()
    source: str = "api"


class Answer(Struct, omit_defaults=True, gc=False):
    id: str
    score: float
    decision: Literal["approve", "review", "decline"]
    reasons: list[str]
    rules: list[str]
    model: str
    shadow_decision: Literal["approve", "review", "decline"] | None = None


class Later(Struct):
    """An answer that takes long and changes nothing, so other requests need not wait for it."""

    id: str
    answers: Callable[[], dict[str, Answer]]  # of its batch, worked out once


class Receipt(Struct):
    id: str | None  # of the event, if one matched
    status: Literal["recorded", "unchanged", "waiting"]


def answer(
    id: str,
    score: float,
    decision: Any,
    reasons: str | None,
    rules: list[str],
    model: str,
    shadow: bool,
) -> Answer:
    told = sentences(reasons)
    if shadow:
        return Answer(id, score, "approve", told, rules, model, decision)
    return Answer(id, score, decision, told, rules, model)


def sentences(reasons: str | None) -> list[str]:
    return _BETWEEN_REASONS.split(reasons) if reasons else []


def rule_names(joined: str | None) -> list[str]:
    return joined.split(RULE_SEPARATOR) if joined else []


def moment(microseconds: int) -> datetime:
    return EPOCH + timedelta(microseconds=microseconds)
