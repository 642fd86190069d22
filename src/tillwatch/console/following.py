"""The queue, the index of keys and the totals follow the log, so that no decision waits for them.

Each has its own place in the log. The queue is cheap, and stays ahead when the others fall behind.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from tillwatch.console import reviews
from tillwatch.console.events import Reading, Stored
from tillwatch.ingest.times import DAY
from tillwatch.live import Service, StoreError
from tillwatch.store import cases, links, log, totals
from tillwatch.store.clock import HOUR
from tillwatch.store.console_tables import CASES, COUNTED, CURSORS, LINKS, upsert
from tillwatch.store.tables import EVENTS, REPORTS
from tillwatch.store.totals import ALL

# In SQLite a decision waits for any other write, so each stays short.
AT_ONCE = 200
QUEUE_PACE = 50  # times that of the others
SHADOW = " (shadow)"


class Place(NamedTuple):
    events: int = 0
    reports: int = 0
    of: str = ""  # what the index was made with


@dataclass(frozen=True)
class Step:
    to: Place
    write: Callable[[Connection], object]


class Follower:
    def __init__(self, service: Service, terms: reviews.Terms, at_once: int = AT_ONCE) -> None:
        self._service, self._terms, self._at_once = service, terms, at_once
        self._reading = Reading(service.model)
        self.logged = 0  # how many events the log held at the last step

    def step(self, queue_only: bool = False) -> bool:
        """Read some of the log, and write what follows in one commit. True if more is left."""
        if self._reading.model is not self._service.model:
            self._reading = Reading(self._service.model)
        parts = {"queue": self._queue}
        if not queue_only:
            parts |= {"links": self._links, "totals": self._totals}
        with self._service.database.frozen() as connection:
            self.logged, reports = log.ends(connection)
            before = _places(connection)
            end = Place(self.logged, reports)
            steps = {name: part(connection, before[name], end) for name, part in parts.items()}
        if not any(steps.values()):
            return False
        with self._service.database.transaction() as connection:
            for name, step in steps.items():
                if step:
                    _move(connection, name, before[name], step.to)
                    step.write(connection)
        reached = {name: step.to if step else before[name] for name, step in steps.items()}
        if queue_only:
            return reached["queue"] != end
        is_indexed = reached["links"].of and reached["links"].events == end.events
        return not (is_indexed and reached["queue"] == reached["totals"] == end)

    def _queue(self, connection: Connection, at: Place, end: Place) -> Step | None:
        most = self._at_once * QUEUE_PACE
        stop = min(at.events + most, end.events)
        wanted = sa.select(EVENTS.c.number).where(EVENTS.c.decision == "review")
        wanted = wanted.where(EVENTS.c.number >= at.events, EVENTS.c.number < stop)
        numbers = connection.scalars(wanted.order_by(EVENTS.c.number).limit(self._at_once)).all()
        stop = numbers[-1] + 1 if len(numbers) == self._at_once else stop
        to = Place(stop, min(at.reports + most, end.reports))
        if to == at:
            return None
        # By each report's case. The other way round, every open case would be read.
        may_change = sa.select(CASES.c.is_open | (CASES.c.cause == "outcome"))
        may_change = may_change.where(CASES.c.event == REPORTS.c.event)
        told = sa.select(REPORTS.c.event).distinct().where(may_change.scalar_subquery())
        told = told.where(REPORTS.c.number >= at.reports, REPORTS.c.number < to.reports)
        new = self._reading.events(connection, numbers)
        reported = self._reading.events(connection, connection.scalars(told).all())
        opened = reviews.cases_for(new, self._reading, self._terms)

        def write(connection: Connection) -> None:
            cases.add(connection, opened)
            reviews.follow_reports(connection, [*new, *reported])

        return Step(to, write)

    def _links(self, connection: Connection, at: Place, end: Place) -> Step | None:
        reading, model = self._reading, self._reading.model
        roles = [f"{n}={model.spec.columns[key.column]}" for n, key in sorted(reading.keys.items())]
        of = " ".join([model.secret.check, *roles])
        if at.of != of:  # Another secret or other keys: start again, from an empty index.
            is_empty = connection.execute(LINKS.select().limit(1)).first() is None
            to = Place(of=of if is_empty else "")
            return Step(to, lambda target: links.drop_some(target, 10 * self._at_once))
        if at.events >= end.events:
            return None
        events = reading.of_rows(connection, log.events_from(connection, at.events, self._at_once))
        rows = {
            (link.hash, link.key, event.number)
            for event, own in zip(events, reading.links(events, reading.keys), strict=True)
            for link in [*own, *map(links.of_rule, rules_of(event))]
        }
        to = Place(events[-1].number + 1, of=of)
        return Step(to, lambda target: log.append(target, LINKS, sorted(rows)))

    def _totals(self, connection: Connection, at: Place, end: Place) -> Step | None:
        if at == end:
            return None
        rows = log.events_from(connection, at.events, self._at_once)
        new, stop = self._reading.of_rows(connection, rows), at.events + len(rows)
        wanted = sa.select(REPORTS.c.event).where(REPORTS.c.number >= at.reports)
        wanted = wanted.order_by(REPORTS.c.number).limit(2 * self._at_once)
        told = list(takewhile(lambda n: (n or 0) < max(stop, 1), connection.scalars(wanted).all()))
        older = sorted({number for number in told if number is not None and number < at.events})
        counted = connection.execute(COUNTED.select().where(COUNTED.c.event.in_(older))).all()
        before = {row.event: row for row in counted}

        changes: dict[tuple[str, int], totals.Figures] = defaultdict(totals.nothing)
        kept = []

        def count(event: Stored, names: Sequence[str | None], amount: float, sign: int) -> None:
            for place in _places_in_totals(event):
                for name in filter(None, names):
                    changes[place][name] += sign
                    changes[place][f"{name}_amount"] += sign * amount

        for event in new:
            decided = {"review": "reviewed", "decline": "declined"}.get(event.decision or "")
            count(event, ["events", decided, event.label], amount := event.amount or 0, 1)
            kept.append({"event": event.number, "amount": amount, "label": event.label})
        for event in self._reading.events(connection, older):
            if (was := before[event.number]).label != event.label:
                count(event, [was.label], was.amount, -1)
                count(event, [event.label], was.amount, 1)
                kept.append({"event": event.number, "amount": was.amount, "label": event.label})

        def write(connection: Connection) -> None:
            totals.add(connection, changes)
            if kept:
                insert = upsert(connection, COUNTED)
                label = {"label": insert.excluded.label}
                relabel = insert.on_conflict_do_update(index_elements=["event"], set_=label)
                connection.execute(relabel, kept)

        return Step(Place(stop, at.reports + len(told)), write)


def behind(connection: Connection) -> int:
    """How many events the index of keys or the totals have yet to take in."""
    places = _places(connection)
    return log.ends(connection)[0] - min(places["links"].events, places["totals"].events)


def rules_of(event: Stored) -> set[str]:
    """A rule keeps its record when it leaves shadow mode."""
    return {name.removesuffix(SHADOW) for name in event.rules}


def _places_in_totals(event: Stored) -> Iterator[tuple[str, int]]:
    yield ALL, event.time // HOUR * HOUR
    yield from ((rule, event.time // DAY * DAY) for rule in rules_of(event))


def _places(connection: Connection) -> dict[str, Place]:
    rows = connection.execute(CURSORS.select())
    return defaultdict(Place, {name: Place(*place) for name, *place in rows})


def _move(connection: Connection, name: str, start: Place, to: Place) -> None:
    """Just after a failover two servers may follow, and only one may count each event."""
    unmoved = sa.and_(*(CURSORS.c[field] == value for field, value in start._asdict().items()))
    move = upsert(connection, CURSORS).values(name=name, **to._asdict())
    move = move.on_conflict_do_update(index_elements=["name"], set_=to._asdict(), where=unmoved)
    if connection.execute(move.returning(CURSORS.c.name)).first() is None:
        raise StoreError("another process has followed the log meanwhile.")
