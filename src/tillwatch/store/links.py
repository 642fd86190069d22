"""The index of events by key, and by the rules that they matched."""

import hashlib
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from tillwatch.store.console_tables import LINKS

RULE = "(rule)"  # No key has such a name.
MOST_COUNTED = 1000
LAST = 2**63 - 1

_EVENT, _FROM = LINKS.c.event, sa.bindparam("event", type_=sa.BigInteger)
_OF = sa.select(_EVENT).where(
    LINKS.c.hash == sa.bindparam("hash"), LINKS.c.key == sa.bindparam("key")
)
_BEFORE = _OF.where(_EVENT < _FROM).order_by(_EVENT.desc()).limit(sa.bindparam("most"))
_SINCE = _OF.where(_EVENT >= _FROM).order_by(_EVENT).limit(sa.bindparam("most"))
_AROUND = sa.union_all(_BEFORE.subquery().select(), _SINCE.subquery().select())
_COUNT = sa.select(sa.func.count()).select_from(_OF.limit(MOST_COUNTED).subquery())


class Link(NamedTuple):
    """A key's name, and the keyed hash of one of its values."""

    key: str
    hash: int


def of_rule(name: str) -> Link:
    return Link(RULE, int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], signed=True))


def newest(connection: Connection, link: Link, most: int, before: int | None = None) -> list[int]:
    wanted = link._asdict() | {"event": LAST if before is None else before, "most": most}
    return list(connection.scalars(_BEFORE, wanted))


def nearest(connection: Connection, link: Link, most: int, event: int) -> list[int]:
    """Those nearest to this event in the log, nearest first."""
    found = connection.scalars(_AROUND, link._asdict() | {"event": event, "most": most})
    return sorted(found, key=lambda number: abs(number - event))[:most]


def count(connection: Connection, link: Link) -> int:
    """Up to `MOST_COUNTED`."""
    return connection.execute(_COUNT, link._asdict()).scalar_one()


def drop_some(connection: Connection, most: int) -> bool:
    """Empty the index a part at a time. False once it is empty."""
    first = sa.select(*LINKS.primary_key).limit(most)
    return bool(connection.execute(LINKS.delete().where(sa.tuple_(*LINKS.c).in_(first))).rowcount)
