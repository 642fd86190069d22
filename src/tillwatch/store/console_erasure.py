"""What erasing a customer removes from the console's tables."""

import re
from collections.abc import Sequence

import sqlalchemy as sa
from sqlalchemy import Connection, Table

from tillwatch.store import log
from tillwatch.store.console_tables import AUDIT, LINKS, NOTES

ERASED = "[erased]"
_UNLINK = LINKS.delete().where(*(column == sa.bindparam(column.name) for column in LINKS.c))


def forget(
    connection: Connection, events: Sequence[int], hashes: Sequence[int], value: str
) -> None:
    """Delete these events' notes and their links to these keys, and strike out the value."""
    log.change_among(connection, NOTES.delete(), NOTES.c.event, events)
    theirs = set(events)
    for start in range(0, len(hashes), log.MOST_PARAMETERS):
        sharing = LINKS.select().where(
            LINKS.c.hash.in_(hashes[start : start + log.MOST_PARAMETERS])
        )
        rows = [row._asdict() for row in connection.execute(sharing) if row.event in theirs]
        if rows:
            connection.execute(_UNLINK, rows)
    if value := value.strip():
        _strike(connection, NOTES, "text", value)
        _strike(connection, AUDIT, "detail", value)  # A rule's condition may spell it out.


def _strike(connection: Connection, table: Table, name: str, value: str) -> None:
    word = re.compile(rf"(?<!\w){re.escape(value)}(?!\w)", re.IGNORECASE)
    column = table.c[name]
    # SQLite's LIKE ignores the case of ASCII letters alone.
    likely = column.icontains(value, autoescape=True) if value.isascii() else column != ""
    for row in connection.execute(table.select().where(likely)).mappings().all():
        if word.search(row[name]):
            own = sa.and_(*(key == row[key.name] for key in table.primary_key))
            connection.execute(table.update().where(own), {name: word.sub(ERASED, row[name])})
