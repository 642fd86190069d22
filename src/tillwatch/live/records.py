"""What the store knows of one event, in the words that it was sent in."""

from datetime import datetime
from typing import Any

import msgspec
from msgspec import Struct
from sqlalchemy import Connection

from tillwatch.ingest.columns import TIMES
from tillwatch.live.deciding import stored_answer
from tillwatch.live.layout import features_of
from tillwatch.live.messages import LABELS, Answer, NotFoundError, moment, rule_names, sentences
from tillwatch.live.reader import IN_BASE_CURRENCY, Reader
from tillwatch.live.reporting import logged
from tillwatch.store import log


class Labelled(Struct, frozen=True):
    label: str
    time: datetime
    source: str


class Outcome(Struct):
    outcome: str
    time: datetime
    source: str


class Record(Struct):
    id: str
    event: dict[str, Any] | None  # None once erased
    took_effect: datetime
    score: float | None  # None, like the decision and the model, for an imported event
    decision: str | None
    shadow: bool
    reasons: list[str]
    rules: list[str]
    model: str | None
    features: dict[str, float | None]
    references: list[str]
    labels: list[Labelled]
    outcomes: list[Outcome]


class Page(Struct):
    answers: list[Answer]
    next: int  # where the next page starts


def page(connection: Connection, start: int, most: int) -> Page:
    """Decisions in the order in which they were made."""
    rows = log.events_from(connection, start, most)
    answers = [stored_answer(row) for row in rows if row.decision]
    return Page(answers, rows[-1].number + 1 if rows else start)


def record(connection: Connection, reader: Reader, name: str) -> Record:
    if (row := logged(connection, [name])) is None:
        raise NotFoundError("no event in the store has this id or reference.")
    reports = log.reports_of(connection, [row.id])
    labels = [Labelled(r.kind, moment(r.known), r.source) for r in reports if r.kind in LABELS]
    fields = row.fields and {
        column: moment(value) if _is_time(reader, column, value) else value
        for column, value in msgspec.json.decode(row.fields).items()
        if column != IN_BASE_CURRENCY
    }
    return Record(
        id=row.id,
        event=fields,
        took_effect=moment(row.time),
        score=row.score,
        decision=row.decision,
        shadow=bool(row.shadow),
        reasons=sentences(row.reasons),
        rules=rule_names(row.rules),
        model=row.model,
        features=features_of(connection, row),
        references=sorted(log.references_of(connection, row.id)),
        labels=list(dict.fromkeys(labels)),
        outcomes=[
            Outcome(r.kind, moment(r.known), r.source) for r in reports if r.kind not in LABELS
        ],
    )


def _is_time(reader: Reader, column: str, value: object) -> bool:
    return reader.columns.get(column) in TIMES and isinstance(value, int)
