"""The models that a store has known: which is live, which it replaced, and their challengers."""

import json
from typing import Any, NamedTuple

from sqlalchemy import Connection

from tillwatch.store import log
from tillwatch.store.tables import VERSIONS

LIVE, SHADOW, CHALLENGER, RETIRED = "live", "shadow", "challenger", "retired"


class Version(NamedTuple):
    """A row of `VERSIONS`."""

    version: str
    state: str
    created: int
    replaced: str | None = None
    comparison: dict[str, Any] | None = None
    shadowing: dict[str, Any] | None = None


def listed(connection: Connection, most: int | None = 20) -> list[Version]:
    """Newest first. The live and the shadow version are among them, however old."""
    rows = connection.execute(VERSIONS.select().order_by(VERSIONS.c.created.desc())).all()
    return [
        Version(*row[:4], *(text and json.loads(text) for text in row[4:]))
        for place, row in enumerate(rows)
        if most is None or place < most or row.state in (LIVE, SHADOW)
    ]


def in_state(connection: Connection, state: str) -> Version | None:
    return next((one for one in listed(connection, None) if one.state == state), None)


def save(connection: Connection, version: Version) -> None:
    remove(connection, version.version)
    texts = (None if part is None else json.dumps(part) for part in version[4:])
    log.append(connection, VERSIONS, [(*version[:4], *texts)])


def remove(connection: Connection, version: str) -> None:
    connection.execute(VERSIONS.delete().where(VERSIONS.c.version == version))
