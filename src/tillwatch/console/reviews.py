"""Opening and closing reviews. A closing, its label and its webhook share one transaction."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

import numpy as np
from msgspec import Struct
from sqlalchemy import Connection

from tillwatch.console.events import Reading, Stored
from tillwatch.errors import InputError
from tillwatch.live import ConflictError, Service
from tillwatch.live.messages import TIMEOUT, VERDICT, moment
from tillwatch.policy.costs import APPROVE, DECLINE
from tillwatch.store import audit, cases, waiting
from tillwatch.store.clock import HOUR, now
from tillwatch.store.waiting import Label
from tillwatch.webhooks import outbox

ACTIONS = {"good": "approve", "fraud": "decline"}
AT_ONCE, MOST_HOURS = 100, 24 * 365


@dataclass(frozen=True)
class Terms:
    hours: float = 24
    fallback: str = "cheaper"  # or approve, or decline

    def __post_init__(self) -> None:
        if not 0 < self.hours <= MOST_HOURS:
            raise InputError(f"a review waits for more than 0 hours, and up to {MOST_HOURS:,}.")


class Review(Struct):
    """What the shop should do with an event that waited for an analyst, or that one judged."""

    id: str
    status: Literal["open", "closed"] = "open"
    action: Literal["approve", "decline"] | None = None
    verdict: Literal["good", "fraud"] | None = None
    cause: Literal["verdict", "deadline", "label", "outcome"] | None = None
    analyst: str | None = None
    closed: datetime | None = None
    deadline: datetime | None = None
    default_action: Literal["approve", "decline"] | None = None
    version: int = 0


def review_of(id: str, case: Any) -> Review:
    """With no case, it is a review that has not reached the queue yet."""
    if case is None:
        return Review(id)
    return Review(
        id,
        "open" if case.is_open else "closed",
        case.action,
        case.verdict,
        case.cause,
        case.who,
        case.closed and moment(case.closed),
        case.deadline and moment(case.deadline),
        case.fallback,
        case.version,
    )


def cases_for(events: Sequence[Stored], reading: Reading, terms: Terms) -> list[dict[str, Any]]:
    """The money at risk is what approving is expected to lose; with no model, all it can lose."""
    model, deadline = reading.model, now() + round(terms.hours * HOUR)
    amounts = np.array([event.amount for event in events], np.float64)
    costs = model.policy.costs(np.array([event.score for event in events], np.float64), amounts)
    risks = costs[APPROVE] if model.is_trained else model.policy.stakes(amounts)[0]
    cheaper = np.where(costs[DECLINE] < costs[APPROVE], "decline", "approve").tolist()
    opened = []
    for event, risk, action in zip(events, risks.tolist(), cheaper, strict=True):
        fallback = action if terms.fallback == "cheaper" else terms.fallback
        fallback = "approve" if event.shadow else fallback  # The shop has approved it already.
        opened.append(
            {"event": event.number, "risk": risk, "deadline": deadline, "fallback": fallback}
        )
    return opened


def judge(service: Service, who: str, verdict: str, seen: Mapping[int, int]) -> None:
    """Give one verdict on events, each at the version of its case that was seen: all or none."""
    if verdict not in ACTIONS:
        raise InputError('a verdict is "good" or "fraud".')
    with service.database.transaction() as connection:
        for event in Reading(service.model).events(connection, sorted(seen)):
            if verdict == "good" and event.label == "disputed":
                raise ConflictError(f"{event.id} was reported as fraud, which outranks a verdict.")
            how = {"action": ACTIONS[verdict], "cause": "verdict", "verdict": verdict, "who": who}
            if not _close(connection, event, seen[event.number], **how):
                raise ConflictError(_overtaken(connection, event))
            _report(connection, event, verdict, VERDICT)
            audit.record(connection, who, f"judged {verdict}", event.id)
    _take_reports(service)


def follow_reports(connection: Connection, events: Sequence[Stored]) -> None:
    """A review needs no analyst once a label has come from elsewhere, or the event is stopped."""
    known = cases.of(connection, [event.number for event in events])
    for event in events:
        case = known[event.number]
        if case.is_open and event.label:
            action = "decline" if event.is_fraud else "approve"
            _close(connection, event, case.version, action=action, cause="label")
        elif case.is_open and event.is_stopped:  # The shop said so, and need not be told.
            cases.close(connection, event.number, case.version, closed=now(), cause="outcome")
        elif case.cause == "outcome" and not (event.label or event.is_stopped):
            cases.reopen(connection, event.number, case.version)  # A failed payment went through.


def close_overdue(service: Service) -> int:
    """Take the default action. That is no label: a declined event just stays unknown for good."""
    with service.database.transaction() as connection:
        due = {c.event: c for c in cases.by_deadline(connection, AT_ONCE, until=now())}
        if not due:
            return 0
        events = Reading(service.model).events(connection, list(due))
        follow_reports(connection, events)
        for event in events:
            case = due[event.number]
            if _close(connection, event, case.version, action=case.fallback, cause="deadline"):
                if case.fallback == "decline":
                    _report(connection, event, "declined", TIMEOUT)
                audit.record(connection, "tillwatch", f"{case.fallback}d at the deadline", event.id)
    return len(due)


def _close(connection: Connection, event: Stored, version: int, **how: str) -> bool:
    if not cases.close(connection, event.number, version, closed=now(), **how):
        return False
    if not event.shadow:  # In shadow mode, nothing may bear on the shop.
        review = review_of(event.id, cases.of(connection, [event.number])[event.number])
        message = {"type": "review.closed", "timestamp": review.closed, "data": review}
        outbox.put(connection, "verdicts", message, subject=f"event {event.number}")
    return True


def _report(connection: Connection, event: Stored, kind: str, source: str) -> None:
    waiting.add(connection, [Label((event.id,), kind, source, None, now())], tried=False)


def _take_reports(service: Service) -> None:
    """So that the next page shows them. They are stored, and the server would take them soon."""
    if service.is_ready and service.take_labels():
        service.take_labels()


def _overtaken(connection: Connection, event: Stored) -> str:
    case = cases.of(connection, [event.number])[event.number]
    what = {
        "verdict": f"{case.who} judged {event.id} as {case.verdict}",
        "deadline": f"{event.id} was {case.action}d at its deadline",
        "label": f"{event.id} was labelled",
        "outcome": f"{event.id} was reported as {event.outcome}",
    }.get(case.cause, f"the review of {event.id} changed")
    return f"while you looked, {what}. Nothing was changed. Look again before you overrule that."
