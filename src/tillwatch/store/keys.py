"""API keys, of which only a hash is kept."""

import hashlib
import re
import secrets
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection

from tillwatch.errors import InputError
from tillwatch.spec.names import suggestion
from tillwatch.store.clock import now
from tillwatch.store.tables import KEYS

ROLES = ("checkout", "analyst", "metrics", "admin")
_ALL = KEYS.select().order_by(KEYS.c.created)


def digest(key: bytes) -> str:
    """A key is long and random, so a quick hash protects it."""
    return hashlib.sha256(key).hexdigest()


def add(connection: Connection, name: str, role: str) -> str:
    """The new key, which cannot be shown again."""
    if role not in ROLES:
        raise InputError(f'"{role}" is not a role. {suggestion(role, ROLES)}')
    if not re.fullmatch(r"[\w.@ -]{1,60}", name):
        raise InputError("a key's name is up to 60 letters, digits, spaces, dots and dashes.")
    if any(key.name == name for key in listed(connection)):
        raise InputError(f'there is a key named "{name}" already. Choose another name.')
    key = f"tw_{secrets.token_urlsafe(32)}"
    row = {"name": name, "digest": digest(key.encode()), "role": role}
    connection.execute(KEYS.insert(), row | {"created": now()})
    return key


def revoke(connection: Connection, name: str) -> None:
    if name not in (names := [key.name for key in listed(connection)]):
        raise InputError(f'there is no key named "{name}". {suggestion(name, names) * bool(names)}')
    unrevoked = KEYS.update().where(KEYS.c.name == name, KEYS.c.revoked.is_(None))
    connection.execute(unrevoked.values(revoked=now()))


def listed(connection: Connection) -> Sequence[Any]:
    return connection.execute(_ALL).all()
