"""The audit trail: who changed what. It never holds a customer's values."""

import getpass
import secrets
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection

from tillwatch.store.clock import now
from tillwatch.store.console_tables import AUDIT


def record(
    connection: Connection, who: str, action: str, subject: str = "", detail: str = ""
) -> None:
    """`action` is a short phrase in the past tense, and `subject` what it was done to."""
    said = {"who": who, "action": action, "subject": subject, "detail": detail}
    when = {"time": now(), "token": secrets.token_hex(4)}
    connection.execute(AUDIT.insert(), when | said)


def operator() -> str:
    """Whoever runs this command. No user of the console can have such a name."""
    try:
        return f"command line ({getpass.getuser()})"
    except (OSError, KeyError):  # a container's user may have no name
        return "command line"


def listed(
    connection: Connection, most: int, before: int | None = None, who: str = "", subject: str = ""
) -> Sequence[Any]:
    """Newest first."""
    query = AUDIT.select().order_by(AUDIT.c.time.desc()).limit(most)
    if before is not None:
        query = query.where(AUDIT.c.time < before)
    if who:
        query = query.where(AUDIT.c.who == who)
    if subject:
        query = query.where(AUDIT.c.subject == subject)
    return connection.execute(query).all()
