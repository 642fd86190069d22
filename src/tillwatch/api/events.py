"""The routes of a checkout: events, their outcomes and their labels."""

import asyncio
from datetime import datetime
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from tillwatch.api.bodies import MOST_IN_BULK, LabelBody, OutcomeBody, many, parsed, shaped
from tillwatch.api.endpoint import Call, problem
from tillwatch.console.reviews import Review, review_of
from tillwatch.errors import InputError
from tillwatch.live import NotFoundError, Service, StoreError, records
from tillwatch.live.messages import News, moment
from tillwatch.live.reader import Reader
from tillwatch.live.reporting import logged
from tillwatch.live.service import Request, event_request
from tillwatch.store import cases, waiting

HOURS_LATE_IN_BULK = 1


class ReviewedRecord(records.Record):
    review: Review | None  # None unless it was sent to review, or an analyst judged it


class UnmatchedLabel(Struct):
    names: tuple[str, ...]
    label: str
    source: str
    received: datetime


class UnmatchedLabels(Struct):
    count: int
    oldest: list[UnmatchedLabel]


async def decide(call: Call) -> Any:
    """Decide an event. The same id again gets the stored answer, and counts once."""
    return await _one(call, event_request(parsed(call.body), _explains(call)))


async def decide_all(call: Call) -> Any:
    """Decide events in order. Each gets its answer, or its own error."""
    events, explains = many(parsed(call.body)), _explains(call)
    return await _all(call, [event_request(one, explains, HOURS_LATE_IN_BULK) for one in events])


async def add_outcome(call: Call) -> Any:
    """Say what happened next, and add references that did not exist at checkout."""
    sent = parsed(call.body)
    references: list[Any] = []
    if isinstance(sent, dict):
        spec = call.site.service.model.spec
        references = [sent.pop(name) for name in spec.having("reference") if name in sent]
    body = shaped(sent, OutcomeBody)
    named = body.references
    references += named.values() if isinstance(named, dict) else named
    references = [name for name in references if name not in (None, "")]  # as after a failure
    return await _one(
        call, lambda reader: reader.outcome(call.part("id"), body.outcome, references)
    )


async def add_labels(call: Call) -> Any:
    """Label an event, or several in an array. A label whose event has not come waits for it."""
    sent = parsed(call.body)
    if isinstance(sent, list):
        return await _all(call, [_label_request(one) for one in many(sent)])
    return await _one(call, _label_request(sent))


async def show_event(call: Call) -> Any:
    """An event by its id or any reference, with its decision, features, labels and review."""
    service = call.site.service

    def read() -> ReviewedRecord:
        record = service.event(call.part("id"))
        return ReviewedRecord(**asdict(record), review=_review(service, record.id))

    return await asyncio.to_thread(read)


async def show_review(call: Call) -> Any:
    """The review of an event, by its id or any reference: whether to approve or decline it."""
    service = call.site.service
    name = service.reader.name(call.part("id"), "id")
    if review := await asyncio.to_thread(_review, service, name):
        return review
    raise NotFoundError("no event with this id or reference was sent to review, or judged.")


async def list_answers(call: Call) -> Any:
    """Decisions in the order in which they were made. Pass each page's `next` as `from`."""
    start = call.option("from") or "0"
    if not (start.isascii() and start.isdigit() and len(start) < 18):
        raise InputError('"from" is a whole number: 0, or the "next" of the page before.')

    def read() -> records.Page:
        with call.site.service.database.transaction() as connection:
            return records.page(connection, int(start), MOST_IN_BULK)

    return await asyncio.to_thread(read)


async def list_unmatched(call: Call) -> Any:
    """The labels that have found no event."""

    def read() -> UnmatchedLabels:
        with call.site.service.database.frozen() as connection:
            labels = waiting.listed(connection, tried=True, most=MOST_IN_BULK)
            oldest = [UnmatchedLabel(*label[:3], moment(label.received)) for label in labels]
            return UnmatchedLabels(waiting.count(connection, tried=True), oldest)

    return await asyncio.to_thread(read)


def _review(service: Service, name: str) -> Review | None:
    with service.database.transaction() as connection:
        if (row := logged(connection, [name])) is None:
            return None
        case = cases.of(connection, [row.number]).get(row.number)
    return review_of(row.id, case) if case or row.decision == "review" else None


def _label_request(sent: Any) -> Request:
    def typed(reader: Reader) -> News:
        body = shaped(sent, LabelBody)
        return reader.label(body.id, body.label, body.time)

    return typed


def _explains(call: Call) -> bool:
    return (call.option("explain") or "").lower() in ("1", "true", "yes")


async def _one(call: Call, request: Request) -> Any:
    [result] = await call.site.desk.submit([request])
    return problem(result) if isinstance(result, Exception) else result


async def _all(call: Call, requests: list[Request]) -> Any:
    results = await call.site.desk.submit(requests)
    if failure := next((one for one in results if isinstance(one, StoreError)), None):
        return problem(failure)
    return [problem(result) if isinstance(result, Exception) else result for result in results]
