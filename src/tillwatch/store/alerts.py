"""Incidents that monitoring found. Each is one row, from the first check to the last."""

from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from tillwatch.store import log
from tillwatch.store.tables import ALERTS


class Alert(NamedTuple):
    """A row of `ALERTS`."""

    number: int
    kind: str
    subject: str
    text: str
    opened: int
    seen: int
    resolved: int | None


def unresolved(connection: Connection) -> list[Alert]:
    query = ALERTS.select().where(ALERTS.c.resolved.is_(None)).order_by(ALERTS.c.number.desc())
    return [Alert(*row) for row in connection.execute(query)]


def latest(connection: Connection, most: int) -> list[Alert]:
    """Open ones first."""
    over = ALERTS.select().where(ALERTS.c.resolved.is_not(None)).order_by(ALERTS.c.resolved.desc())
    resolved = [Alert(*row) for row in connection.execute(over.limit(most))]
    return [*unresolved(connection), *resolved][:most]


def add(connection: Connection, kind: str, subject: str, text: str, time: int) -> None:
    number = (connection.scalar(sa.select(sa.func.max(ALERTS.c.number))) or 0) + 1
    log.append(connection, ALERTS, [Alert(number, kind, subject, text, time, time, None)])


def change(connection: Connection, alert: Alert, **columns: object) -> None:
    connection.execute(ALERTS.update().where(ALERTS.c.number == alert.number).values(**columns))
