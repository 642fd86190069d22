"""The console's users and their sessions. Only hashes of passwords and of tokens are kept."""

import re
import secrets
import unicodedata
from collections.abc import Sequence
from functools import cache
from typing import Any

import sqlalchemy as sa
from argon2 import PasswordHasher
from argon2.exceptions import InvalidHashError, VerificationError
from sqlalchemy import Connection

from tillwatch.errors import InputError
from tillwatch.spec.names import suggestion
from tillwatch.store.clock import now
from tillwatch.store.console_tables import SESSIONS, USERS
from tillwatch.store.keys import digest

ROLES = ("analyst", "viewer")
SHORTEST_PASSWORD, LONGEST_PASSWORD, FEWEST_DIFFERENT = 12, 1000, 5
SESSION_SECONDS = 12 * 3600
# One lane, so that a login leaves the other cores to decisions.
_HASHER = PasswordHasher(parallelism=1)
_SESSION = (
    sa.select(USERS.c.name, USERS.c.role)
    .join(SESSIONS, (SESSIONS.c.name == USERS.c.name) & (SESSIONS.c.password == USERS.c.password))
    .where(SESSIONS.c.digest == sa.bindparam("digest"), SESSIONS.c.ends > sa.bindparam("now"))
)


def spelt(name: str) -> str:
    return _composed(name).strip().lower()


def hashed(password: str) -> str:
    """Slow on purpose, so call it outside any transaction."""
    if not SHORTEST_PASSWORD <= len(password) <= LONGEST_PASSWORD:
        raise InputError(f"a password has {SHORTEST_PASSWORD} to {LONGEST_PASSWORD:,} characters.")
    if len(set(password)) < FEWEST_DIFFERENT or not password.isprintable():
        raise InputError(f"a password needs {FEWEST_DIFFERENT} different, printable characters.")
    return _HASHER.hash(_composed(password))


def is_right(user: Any, password: str) -> bool:
    """As slow with no user as with one, so that the time gives no name away."""
    try:
        return _HASHER.verify(user.password if user else _nobodys(), _composed(password))
    except (VerificationError, InvalidHashError):
        return False


def add(connection: Connection, name: str, role: str, password_hash: str) -> None:
    if role not in ROLES:
        raise InputError(f'"{role}" is not a role. {suggestion(role, ROLES)}')
    if not re.fullmatch(r"[\w.@+-]{1,60}", name) or name == "tillwatch":
        raise InputError(
            'a user\'s name is up to 60 letters, digits, dots and dashes, and not "tillwatch".'
        )
    if find(connection, name):
        raise InputError(f'there is a user named "{name}" already.')
    row = {"name": name, "password": password_hash, "role": role, "created": now()}
    connection.execute(USERS.insert(), row)


def set_password(connection: Connection, name: str, password_hash: str) -> None:
    """It ends the user's sessions."""
    _end_sessions(connection, name)
    connection.execute(USERS.update().where(USERS.c.name == name).values(password=password_hash))


def remove(connection: Connection, name: str) -> None:
    _end_sessions(connection, name)
    connection.execute(USERS.delete().where(USERS.c.name == name))


def find(connection: Connection, name: str) -> Any:
    return connection.execute(USERS.select().where(USERS.c.name == name)).first()


def listed(connection: Connection) -> Sequence[Any]:
    return connection.execute(USERS.select().order_by(USERS.c.name)).all()


def open_session(connection: Connection, name: str, password_hash: str) -> str:
    """Its token, which cannot be read again."""
    token = secrets.token_urlsafe(32)
    connection.execute(SESSIONS.delete().where(SESSIONS.c.ends <= now()))
    row = {"digest": digest(token.encode()), "name": name, "password": password_hash}
    connection.execute(SESSIONS.insert(), row | {"ends": now() + SESSION_SECONDS * 1_000_000})
    return token


def in_session(connection: Connection, token: str) -> Any:
    """The name and role of the user, or None."""
    return connection.execute(_SESSION, {"digest": digest(token.encode()), "now": now()}).first()


def end_session(connection: Connection, token: str) -> None:
    connection.execute(SESSIONS.delete().where(SESSIONS.c.digest == digest(token.encode())))


def _end_sessions(connection: Connection, name: str) -> None:
    if name not in (names := [user.name for user in listed(connection)]):
        hint = suggestion(name, names) if names else ""
        raise InputError(f'there is no user named "{name}". {hint}')
    connection.execute(SESSIONS.delete().where(SESSIONS.c.name == name))


@cache
def _nobodys() -> str:
    return _HASHER.hash(secrets.token_hex(16))


def _composed(text: str) -> str:
    """Keyboards differ in how they write an accent."""
    return unicodedata.normalize("NFKC", text)
