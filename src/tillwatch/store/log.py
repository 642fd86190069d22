"""Appending to the log, and reading it back."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import takewhile
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection, Dialect, Table

from tillwatch.store.tables import DETAILS, EVENTS, REFERENCES, REPORTS

PAGE = 20_000
MOST_PARAMETERS = 5_000
Rows = Sequence[Any]


class Report(NamedTuple):
    """A row of `REPORTS`."""

    number: int
    id: str
    event: int | None
    kind: str
    source: str
    known: int
    time: int
    after: int
    clock: int


_WHOLE = sa.select(EVENTS, DETAILS.c.fields, DETAILS.c.reasons).outerjoin(
    DETAILS, DETAILS.c.number == EVENTS.c.number
)
_WANTED: sa.BindParameter[Any] = sa.bindparam("wanted", expanding=True)
_BY_NUMBER = _WHOLE.where(EVENTS.c.number.in_(_WANTED))
_REPORTS_OF = REPORTS.select().where(REPORTS.c.id.in_(_WANTED)).order_by(REPORTS.c.number)
_REFERENCES_OF = sa.select(REFERENCES.c.name).where(REFERENCES.c.id == sa.bindparam("id"))
_REFERRED = REFERENCES.select().where(REFERENCES.c.name.in_(_WANTED))
_LASTS = sa.select(
    *(sa.select(sa.func.max(t.c.number)).scalar_subquery() for t in (EVENTS, REPORTS))
)


def append(connection: Connection, table: Table, rows: Sequence[tuple[Any, ...]]) -> None:
    """Rows in the order of the table's columns. A reference that is there already is skipped."""
    if rows:
        connection.exec_driver_sql(_insert(table, connection.dialect), list(rows))


@lru_cache(32)
def _insert(table: Table, dialect: Dialect) -> str:
    """Compiled once: binding each row by name would cost more than writing it."""
    statement = str(table.insert().compile(dialect=dialect))
    return f"{statement} ON CONFLICT DO NOTHING" if table is REFERENCES else statement


def ends(connection: Connection) -> tuple[int, int]:
    """How many events and reports the log holds."""
    events, reports = connection.execute(_LASTS).one()
    return (0 if events is None else events + 1), (0 if reports is None else reports + 1)


def events_by_id(connection: Connection, ids: Sequence[str]) -> dict[str, Any]:
    """With their fields and reasons, unless those were erased."""
    found: dict[str, Any] = {}
    for part in _parts(ids):
        query = _by_id(len(part), connection.dialect)
        found |= {row.id: row for row in connection.exec_driver_sql(query, tuple(part)).all()}
    return found


@lru_cache(512)
def _by_id(ids: int, dialect: Dialect) -> str:
    """Compiled once for each size, since every decision asks."""
    wanted: list[Any] = [sa.bindparam(f"id{place}", "") for place in range(ids)]
    return str(_WHOLE.where(EVENTS.c.id.in_(wanted)).compile(dialect=dialect))


def events_by_number(connection: Connection, numbers: Sequence[int]) -> dict[int, Any]:
    return {row.number: row for row in _among(connection, _BY_NUMBER, numbers)}


def reports_of(connection: Connection, ids: Sequence[str]) -> list[Report]:
    return [Report(*row) for row in _among(connection, _REPORTS_OF, ids)]


def referred(connection: Connection, names: Sequence[str]) -> list[str]:
    """The ids of the events that have any of these references."""
    return [row.id for row in _among(connection, _REFERRED, names)]


def references_of(connection: Connection, id: str) -> list[str]:
    return list(connection.scalars(_REFERENCES_OF, {"id": id}))


def names(connection: Connection) -> list[str]:
    """Every id and reference."""
    ids = connection.scalars(sa.select(EVENTS.c.id)).all()
    return [*ids, *connection.scalars(sa.select(REFERENCES.c.name))]


def decided_span(connection: Connection) -> tuple[int, int] | None:
    """The times of the first and the last event that were not imported."""
    span = sa.select(sa.func.min(EVENTS.c.time), sa.func.max(EVENTS.c.time))
    first, last = connection.execute(span.where(EVENTS.c.decision.is_not(None))).one()
    return None if first is None else (first, last)


def change_among(connection: Connection, change: Any, column: Any, wanted: Sequence[Any]) -> int:
    """Update or delete the rows with these values. Gives how many there were."""
    change = change.where(column.in_(_WANTED))
    return sum(connection.execute(change, {"wanted": part}).rowcount for part in _parts(wanted))


def _parts(wanted: Sequence[Any]) -> Iterator[Sequence[Any]]:
    return (wanted[at : at + MOST_PARAMETERS] for at in range(0, len(wanted), MOST_PARAMETERS))


def _among(connection: Connection, query: Any, wanted: Sequence[Any]) -> Iterator[Any]:
    for part in _parts(wanted):
        yield from connection.execute(query, {"wanted": part}).all()


def event_pages(connection: Connection, start: int, end: int, since: int) -> Iterator[Rows]:
    """What a replay needs of these events, if they took effect at `since` or later."""
    c = EVENTS.c
    query = sa.select(c.number, c.id, c.time, c.layout, c.encoded).where(c.time >= since)
    return _pages(connection, query, c.number, start, end)


def events_from(connection: Connection, start: int, most: int) -> Rows:
    page = _WHOLE.where(EVENTS.c.number >= start).order_by(EVENTS.c.number).limit(most)
    return connection.execute(page).all()


def detail_pages(connection: Connection) -> Iterator[Rows]:
    query = sa.select(DETAILS.c.number, DETAILS.c.fields)
    return _pages(connection, query, DETAILS.c.number, 0, ends(connection)[0])


def reports_between(connection: Connection, start: int, end: int, since: int) -> list[Report]:
    query = REPORTS.select().where(REPORTS.c.time >= since)
    pages = _pages(connection, query, REPORTS.c.number, start, end)
    return [Report(*row) for page in pages for row in page]


def reports_before(connection: Connection, start: int, event: int) -> list[Report]:
    """Those from number `start` on that came before this event."""
    query = REPORTS.select().order_by(REPORTS.c.number).limit(PAGE)
    reports: list[Report] = []
    while True:
        rows = connection.execute(query.where(REPORTS.c.number >= start + len(reports))).all()
        due = [Report(*row) for row in takewhile(lambda row: row.after < event, rows)]
        reports += due
        if len(due) < PAGE:
            return reports


def _pages(connection: Connection, query: Any, number: Any, start: int, end: int) -> Iterator[Rows]:
    for first in range(start, end, PAGE):
        page = query.where(number >= first, number < min(first + PAGE, end)).order_by(number)
        if rows := connection.execute(page).all():
            yield rows
