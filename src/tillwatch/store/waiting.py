"""Labels that have found no event yet. Any process may add some; the writer matches them."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from tillwatch.store import log
from tillwatch.store.tables import WAITING

_ONE = WAITING.c.digest == sa.bindparam("wanted")


class Label(NamedTuple):
    names: tuple[str, ...]  # the event's id, or any of its references
    kind: str
    source: str
    known: int | None
    received: int

    @property
    def digest(self) -> str:
        """The same for a label that is sent again."""
        return hashlib.sha256(json.dumps([self.names, self.kind, self.known]).encode()).hexdigest()


def add(connection: Connection, labels: Iterable[Label], tried: bool) -> None:
    latest = {label.digest: label for label in labels}
    remove(connection, list(latest.values()))
    rows = [(key, json.dumps(label.names), *label[1:], tried) for key, label in latest.items()]
    log.append(connection, WAITING, rows)


def remove(connection: Connection, labels: Sequence[Label]) -> None:
    if labels:
        connection.execute(WAITING.delete().where(_ONE), [{"wanted": one.digest} for one in labels])


def listed(connection: Connection, tried: bool, most: int | None = None) -> list[Label]:
    """In the order in which they came."""
    return [
        Label(tuple(json.loads(row.names)), row.kind, row.source, row.known, row.received)
        for row in connection.execute(_oldest(tried, most))
    ]


@cache
def _oldest(tried: bool, most: int | None) -> sa.Executable:
    """Built once, since decisions wait while the server asks."""
    return WAITING.select().where(WAITING.c.tried == tried).order_by(WAITING.c.received).limit(most)


def count(connection: Connection, tried: bool) -> int:
    query = sa.select(sa.func.count()).where(WAITING.c.tried == tried)
    return connection.execute(query).scalar_one()


def try_again(connection: Connection) -> None:
    """There are events now that the labels have not met."""
    connection.execute(WAITING.update().values(tried=False))
