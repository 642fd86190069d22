"""Small named values, as JSON."""

import json
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from tillwatch.store.tables import SETTINGS

_NAMED = sa.select(SETTINGS.c.value).where(SETTINGS.c.name == sa.bindparam("name"))


def read(connection: Connection, name: str) -> Any:
    """None if there is none."""
    text = connection.scalar(_NAMED, {"name": name})
    return text and json.loads(text)


def write(connection: Connection, name: str, value: Any) -> None:
    connection.execute(SETTINGS.delete().where(SETTINGS.c.name == name))
    connection.execute(SETTINGS.insert(), {"name": name, "value": json.dumps(value)})
