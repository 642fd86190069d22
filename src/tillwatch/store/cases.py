"""Reviews that wait, how they were closed, and the notes on events."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from tillwatch.store.console_tables import CASES, NOTES, upsert

MOST_COUNTED = 1000
_OPEN = CASES.c.is_open == sa.true()


def add(connection: Connection, cases: Sequence[dict[str, Any]]) -> None:
    """Open these, unless a verdict was quicker."""
    if cases:
        rows = [case | {"version": 0, "is_open": True} for case in cases]
        connection.execute(upsert(connection, CASES).on_conflict_do_nothing(), rows)


def close(connection: Connection, event: int, version: int, **how: Any) -> bool:
    """Only if nothing has closed it since `version` was read."""
    change = how | {"version": version + 1, "is_open": False}
    statement = upsert(connection, CASES).values(event=event, risk=0, **change)
    statement = statement.on_conflict_do_update(
        index_elements=["event"], set_=change, where=CASES.c.version == version
    )
    return connection.execute(statement.returning(CASES.c.event)).first() is not None


def reopen(connection: Connection, event: int, version: int) -> None:
    unchanged = CASES.update().where(CASES.c.event == event, CASES.c.version == version)
    connection.execute(unchanged.values(version=version + 1, is_open=True, cause=None, closed=None))


def of(connection: Connection, events: Sequence[int]) -> dict[int, Any]:
    rows = connection.execute(CASES.select().where(CASES.c.event.in_(events)))
    return {row.event: row for row in rows}


def by_risk(
    connection: Connection, most: int, after: tuple[float, int] | None = None
) -> Sequence[Any]:
    """Open reviews, dearest first. `after` is the risk and the event of one that comes earlier."""
    query = CASES.select().where(_OPEN).order_by(CASES.c.risk.desc(), CASES.c.event.desc())
    if after:
        query = query.where(sa.tuple_(CASES.c.risk, CASES.c.event) < after)
    return connection.execute(query.limit(most)).all()


def by_deadline(connection: Connection, most: int, until: int | None = None) -> Sequence[Any]:
    query = CASES.select().where(_OPEN).order_by(CASES.c.deadline)
    if until is not None:
        query = query.where(CASES.c.deadline <= until)
    return connection.execute(query.limit(most)).all()


def closed(connection: Connection, most: int) -> Sequence[Any]:
    """Newest first."""
    query = CASES.select().where(CASES.c.closed.is_not(None)).order_by(CASES.c.closed.desc())
    return connection.execute(query.limit(most)).all()


def waiting(connection: Connection, most: int = MOST_COUNTED) -> tuple[int, float]:
    """How many reviews are open, up to `most`, and the money at risk in those."""
    dearest = sa.select(CASES.c.risk).where(_OPEN).order_by(CASES.c.risk.desc()).limit(most)
    totals = sa.select(sa.func.count(), sa.func.sum(dearest.subquery().c.risk))
    count, risk = connection.execute(totals).one()
    return count, risk or 0.0


def timed_out(connection: Connection, since: int) -> int:
    """How many reviews have reached their deadline since this time on the wall's clock."""
    late = sa.select(sa.func.count()).where(CASES.c.closed >= since, CASES.c.cause == "deadline")
    return connection.execute(late).scalar_one()


def add_note(connection: Connection, event: int, time: int, who: str, text: str) -> None:
    connection.execute(NOTES.insert(), {"event": event, "time": time, "who": who, "text": text})


def notes(connection: Connection, event: int) -> Sequence[Any]:
    return connection.execute(NOTES.select().where(NOTES.c.event == event)).all()
