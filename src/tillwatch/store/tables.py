"""The store's tables. Every time is in microseconds since 1970, in UTC."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

REVISION = "0003"  # of the newest migration
SCHEMA = MetaData()
# In SQLite, a key of exactly this type is the row's own number, and needs no index.
SERIAL = BigInteger().with_variant(Integer(), "sqlite")


def _serial(name: str) -> Column[int]:
    return Column(name, SERIAL, primary_key=True, autoincrement=False)


def _needed(name: str, kind: Any, **options: Any) -> Column[Any]:
    return Column(name, kind, nullable=False, **options)


# In the order in which the engine met them, with keys only as hashes. Never changed.
EVENTS = Table(
    "events",
    SCHEMA,
    _serial("number"),
    _needed("id", Text, unique=True),
    _needed("time", BigInteger),  # when it took effect, which for a late event is the clock
    _needed("layout", Text),  # names the setting that lists what `encoded` and `features` hold
    _needed("encoded", LargeBinary),
    # The rest is null for an imported event, which was never decided.
    Column("features", LargeBinary),
    Column("score", Double),
    Column("decision", Text),
    Column("shadow", Boolean),
    Column("rules", Text),
    Column("model", Text),
)

# Whatever may name a person. Erasing a customer deletes rows here.
DETAILS = Table(
    "details", SCHEMA, _serial("number"), _needed("fields", Text), Column("reasons", Text)
)

REFERENCES = Table(
    "refs",
    SCHEMA,
    Column("name", Text, primary_key=True),
    Column("id", Text, primary_key=True, index=True),
)

# Labels and outcomes, in the order in which the engine met them. Never changed.
REPORTS = Table(
    "reports",
    SCHEMA,
    _serial("number"),
    _needed("id", Text, index=True),
    Column("event", BigInteger),  # null for an event of the model's history
    _needed("kind", Text),  # fraud, good, or an outcome
    _needed("source", Text),
    _needed("known", BigInteger),  # as its sender said, or else when it came
    _needed("time", BigInteger),  # when it takes effect
    _needed("after", BigInteger),  # how many events came before it
    _needed("clock", BigInteger),  # the time of the last of those
)

# Labels that have found no event yet.
WAITING = Table(
    "waiting",
    SCHEMA,
    Column("digest", Text, primary_key=True),
    _needed("names", Text),
    _needed("kind", Text),
    _needed("source", Text),
    Column("known", BigInteger),
    _needed("received", BigInteger),
    _needed("tried", Boolean, index=True),
)

ENTRIES = Table(
    "entries",
    SCHEMA,
    Column("list", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("hash", BigInteger, primary_key=True, autoincrement=False),
    Column("value", Text),  # null once erased
    Column("until", BigInteger),
    _needed("secret", Text),  # tells which secret made the hash
)

KEYS = Table(
    "keys",
    SCHEMA,
    Column("name", Text, primary_key=True),
    _needed("digest", Text),
    _needed("role", Text),
    _needed("created", BigInteger),
    Column("revoked", BigInteger),
)

SETTINGS = Table("settings", SCHEMA, Column("name", Text, primary_key=True), _needed("value", Text))

SNAPSHOTS = Table(
    "snapshots",
    SCHEMA,
    Column("name", Text, primary_key=True),
    Column("part", Integer, primary_key=True, autoincrement=False),
    _needed("content", LargeBinary),
)

# One row for each incident. Its times are the wall's.
ALERTS = Table(
    "alerts",
    SCHEMA,
    _serial("number"),
    _needed("kind", Text),
    _needed("subject", Text),
    _needed("text", Text),
    _needed("opened", BigInteger),
    _needed("seen", BigInteger),  # by the last check that found it
    Column("resolved", BigInteger, index=True),
)

VERSIONS = Table(
    "versions",
    SCHEMA,
    Column("version", Text, primary_key=True),
    _needed("state", Text),
    _needed("created", BigInteger),
    Column("replaced", Text),  # the version that a rollback goes back to
    Column("comparison", Text),
    Column("shadowing", Text),
)

# The would-be declines that had a chance of being let through.
CHANCES = Table(
    "chances",
    SCHEMA,
    _serial("number"),
    _needed("time", BigInteger),
    _needed("chance", Double),
    Column("risked", Double),  # the loss if it is fraud; null unless it was let through
)
_PASSED = CHANCES.c.risked.is_not(None)
Index("ix_chances_time", CHANCES.c.time, sqlite_where=_PASSED, postgresql_where=_PASSED)
