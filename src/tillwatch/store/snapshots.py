"""The newest snapshot of the windows. It is only a cache: without it, the log is replayed."""

import io
import secrets
import time
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np
import sqlalchemy as sa
from sqlalchemy import Connection

from tillwatch.store import settings
from tillwatch.store.database import Database
from tillwatch.store.tables import SNAPSHOTS

# SQLite has one writer at a time, so decisions get their turn between small parts.
PART_BYTES = 1 << 18
PAUSE = 0.004


def save(database: Database, of: Any, arrays: Mapping[str, Any]) -> None:
    """`of` says what it is a snapshot of. The one before stands until this one is whole."""
    name, packed = secrets.token_hex(8), io.BytesIO()
    np.savez(packed, allow_pickle=False, **arrays)
    content = packed.getbuffer()
    starts = range(0, len(content), PART_BYTES)
    _remove_unused(database)
    for part, start in enumerate(starts):
        row = {"name": name, "part": part, "content": bytes(content[start : start + PART_BYTES])}
        _in_turn(database, SNAPSHOTS.insert().values(row))
    with database.transaction() as connection:
        settings.write(connection, "snapshot", {"name": name, "of": of})
    _remove_unused(database)


def load(connection: Connection, of: Any) -> dict[str, Any] | None:
    saved = settings.read(connection, "snapshot")
    if not saved or saved["of"] != of:
        return None
    parts = sa.select(SNAPSHOTS.c.content).where(SNAPSHOTS.c.name == saved["name"])
    content = b"".join(connection.scalars(parts.order_by(SNAPSHOTS.c.part)))
    try:
        with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
            return dict(arrays)
    except (zipfile.BadZipFile, ValueError, EOFError):
        return None


def _remove_unused(database: Database) -> None:
    c = SNAPSHOTS.c
    with database.transaction() as connection:
        kept = (settings.read(connection, "snapshot") or {}).get("name", "")
        parts = connection.execute(sa.select(c.name, c.part).where(c.name != kept)).all()
    for name, part in parts:
        _in_turn(database, SNAPSHOTS.delete().where(c.name == name, c.part == part))


def _in_turn(database: Database, statement: sa.Executable) -> None:
    with database.transaction() as connection:
        connection.execute(statement)
    time.sleep(PAUSE)
