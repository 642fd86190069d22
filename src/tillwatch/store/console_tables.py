"""The tables of the console and of outgoing webhooks. Times are microseconds since 1970, in UTC.

No key comes from a sequence, so that a restored store needs none set.
"""

from typing import Any

from sqlalchemy import BigInteger, Boolean, Column, Connection, Double, Index, Integer, Table, Text
from sqlalchemy.dialects import postgresql, sqlite

from tillwatch.store.tables import SCHEMA, SERIAL


def _key(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _needed(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name in names]


USERS = Table(
    "users",
    SCHEMA,
    _key("name", Text),
    *_needed(Text, "password", "role"),  # the password as an Argon2 hash
    *_needed(BigInteger, "created"),
)

SESSIONS = Table(
    "sessions",
    SCHEMA,
    _key("digest", Text),
    *_needed(Text, "name", "password"),  # it ends with the hash that it was opened under
    *_needed(BigInteger, "ends"),
)

AUDIT = Table(
    "audit",
    SCHEMA,
    _key("time", BigInteger),
    _key("token", Text),
    *_needed(Text, "who", "action", "subject", "detail"),
    Index("ix_audit_subject", "subject", "time"),
    Index("ix_audit_who", "who", "time"),
)

NOTES = Table(
    "notes",
    SCHEMA,
    _key("event", BigInteger),
    _key("time", BigInteger),
    _key("who", Text),
    *_needed(Text, "text"),
)

# One for each review, and for any other event that got a verdict.
CASES = Table(
    "cases",
    SCHEMA,
    _key("event", SERIAL),
    *_needed(Integer, "version"),  # counts its changes, so that none overwrites another unseen
    *_needed(Boolean, "is_open"),
    *_needed(Double, "risk"),
    Column("deadline", BigInteger),
    Column("fallback", Text),  # the action at the deadline
    Column("action", Text),
    Column("verdict", Text),
    Column("cause", Text),  # of the closing: verdict, deadline, label or outcome
    Column("who", Text),
    Column("closed", BigInteger),
    Index("ix_cases_risk", "is_open", "risk", "event"),
    Index("ix_cases_deadline", "is_open", "deadline"),
    Index("ix_cases_closed", "closed"),
)

# Webhooks that have not been delivered yet.
OUTBOX = Table(
    "outbox",
    SCHEMA,
    _key("id", Text),
    *_needed(Text, "destination", "body"),
    *_needed(BigInteger, "created"),
    *_needed(Integer, "attempts"),
    Column("subject", Text, index=True),
    Column("due", BigInteger),  # null once given up
    Column("error", Text),
    Index("ix_outbox_due", "destination", "due"),
)

# The rest follows the log, and can be rebuilt from it. This says how far each part has come.
CURSORS = Table(
    "cursors",
    SCHEMA,
    _key("name", Text),
    *_needed(BigInteger, "events", "reports"),
    *_needed(Text, "of"),
)

# The events that have each key, by its keyed hash, and those that matched each rule.
LINKS = Table(
    "links",
    SCHEMA,
    _key("hash", BigInteger),
    _key("key", Text),
    _key("event", BigInteger),
    sqlite_with_rowid=False,
)

# What each event has added to the totals, so that a later label can take it back.
COUNTED = Table(
    "counted", SCHEMA, _key("event", SERIAL), *_needed(Double, "amount"), Column("label", Text)
)

COUNTS = ("events", "reviewed", "declined", "disputed", "fraud", "good")
AMOUNTS = tuple(f"{name}_amount" for name in COUNTS)
# By the hour for all events, whose `rule` is empty, and by the day for each rule's matches.
TOTALS = Table(
    "totals",
    SCHEMA,
    _key("rule", Text),
    _key("start", BigInteger),
    *_needed(BigInteger, *COUNTS),
    *_needed(Double, *AMOUNTS),
    sqlite_with_rowid=False,
)


def upsert(connection: Connection, table: Table) -> postgresql.Insert | sqlite.Insert:
    """An insert that can say what to do about a row that is there already."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)
