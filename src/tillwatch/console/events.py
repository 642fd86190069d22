"""Stored events as the console sees them: with their amount, their keys and their standing."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl
from sqlalchemy import Connection

from tillwatch.featurize.words import unique_names
from tillwatch.hashing import MISSING
from tillwatch.ingest.outcomes import STOPPED
from tillwatch.live.messages import LABELS, UNREACHABLE, VERDICT, Fields, rule_names, sentences
from tillwatch.live.reader import IN_BASE_CURRENCY, Reader
from tillwatch.live.standing import FINAL
from tillwatch.model import Model
from tillwatch.policy.lists import listable_keys
from tillwatch.store import log
from tillwatch.store.links import Link
from tillwatch.store.log import Report

FRAUD = ("disputed", "fraud")
BUYER = ("name", "email", "entity", "ip")


@dataclass(frozen=True)
class Stored:
    number: int
    id: str
    time: int
    fields: Fields  # empty once erased
    buyer: str
    amount: float | None
    score: float | None  # None, like the decision, for an imported event
    decision: str | None
    shadow: bool
    rules: list[str]
    reasons: list[str]
    label: str | None  # "fraud" by a verdict, "disputed" by any other source, or "good"
    outcome: str | None

    @property
    def is_fraud(self) -> bool:
        return self.label in FRAUD

    @property
    def is_stopped(self) -> bool:
        return self.outcome in (*STOPPED, UNREACHABLE)


class Reading:
    """Reads the log as one model does."""

    def __init__(self, model: Model) -> None:
        self.model, spec = model, model.spec
        self.reader = Reader(spec, model.secret.key)
        self.keys = listable_keys(spec)
        self._own = set(unique_names(spec.columns).values())
        self._amount = spec.column("amount")
        self._buyer = [column for role in BUYER for column in spec.having(role)]

    def events(self, connection: Connection, numbers: Sequence[int]) -> list[Stored]:
        """In the order asked for."""
        rows = log.events_by_number(connection, numbers)
        return self.of_rows(connection, [rows[number] for number in numbers if number in rows])

    def of_rows(self, connection: Connection, rows: Sequence[Any]) -> list[Stored]:
        reports: dict[str, list[Report]] = defaultdict(list)
        for report in log.reports_of(connection, [row.id for row in rows]):
            reports[report.id].append(report)
        return [self._stored(row, reports[row.id]) for row in rows]

    def links(self, events: Sequence[Stored], names: Iterable[str]) -> list[list[Link]]:
        """For each event, those of these keys that it has."""
        table = self.reader.table([event.fields for event in events])
        found: list[list[Link]] = [[] for _ in events]
        for name in names if events else ():
            key = self.keys[name]
            hashes = key.hashes(table, self.model.secret.key)
            for own, one in zip(found, hashes.tolist(), strict=True):
                if one != MISSING:
                    own.append(Link(name, one))
        return found

    def value(self, event: Stored, name: str) -> str | None:
        """An event's key as a list takes it: the field, or the part of it that names a group."""
        key = self.keys[name]
        value = event.fields.get(key.column)
        if value is not None and not self.is_own(name):
            value = key.derive(pl.Series([value])).item()
        return None if value is None else str(value)

    def is_own(self, name: str) -> bool:
        """Whether a key is a whole column, and not a group inside one."""
        return name in self._own

    def is_mature(self, event: Stored, clock: int) -> bool:
        timing = self.model.plan.timing
        return timing is not None and event.time + timing.delay <= clock

    def _stored(self, row: Any, reports: list[Report]) -> Stored:
        fields = self.reader.stored(row.fields)
        amount = fields.get(IN_BASE_CURRENCY, fields.get(self._amount or ""))
        outcomes = [report.kind for report in reports if report.kind not in LABELS]
        return Stored(
            number=row.number,
            id=row.id,
            time=row.time,
            fields=fields,
            buyer=next((str(fields[column]) for column in self._buyer if column in fields), ""),
            amount=amount if self._amount else self.model.policy.usual_amount,
            score=row.score,
            decision=row.decision,
            shadow=bool(row.shadow),
            rules=rule_names(row.rules),
            reasons=sentences(row.reasons),
            label=_label(reports, row.time),
            outcome=next((kind for kind in outcomes if kind in FINAL), [None, *outcomes][-1]),
        )


def _label(reports: list[Report], happened: int) -> str | None:
    last = next((report for report in reversed(reports) if report.kind in LABELS), None)
    if last is None or (last.kind == "good" and last.known == happened):
        return None  # An export says "good" with no time of any event that is not disputed yet.
    return "disputed" if last.kind == "fraud" and last.source != VERDICT else last.kind
