"""The tables of the console and of outgoing webhooks."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
WHOLE, SMALL, TEXT, REAL = sa.BigInteger(), sa.Integer(), sa.Text(), sa.Double[float]()
COUNTS = ("events", "reviewed", "declined", "disputed", "fraud", "good")


def upgrade() -> None:
    _table("users", _key(name=TEXT), _needed(password=TEXT, role=TEXT, created=WHOLE))
    _table("sessions", _key(digest=TEXT), _needed(name=TEXT, password=TEXT, ends=WHOLE))
    _table(
        "audit",
        _key(time=WHOLE, token=TEXT),
        _needed(who=TEXT, action=TEXT, subject=TEXT, detail=TEXT),
    )
    op.create_index("ix_audit_subject", "audit", ["subject", "time"])
    op.create_index("ix_audit_who", "audit", ["who", "time"])
    _table("notes", _key(event=WHOLE, time=WHOLE, who=TEXT), _needed(text=TEXT))
    _table(
        "cases",
        _key(event=SERIAL),
        _needed(version=SMALL, is_open=sa.Boolean(), risk=REAL),
        _optional(deadline=WHOLE, fallback=TEXT, action=TEXT, verdict=TEXT),
        _optional(cause=TEXT, who=TEXT, closed=WHOLE),
    )
    op.create_index("ix_cases_risk", "cases", ["is_open", "risk", "event"])
    op.create_index("ix_cases_deadline", "cases", ["is_open", "deadline"])
    op.create_index("ix_cases_closed", "cases", ["closed"])
    _table(
        "outbox",
        _key(id=TEXT),
        _needed(destination=TEXT, body=TEXT, created=WHOLE, attempts=SMALL),
        _optional(subject=TEXT, due=WHOLE, error=TEXT),
    )
    op.create_index("ix_outbox_subject", "outbox", ["subject"])
    op.create_index("ix_outbox_due", "outbox", ["destination", "due"])
    _table("cursors", _key(name=TEXT), _needed(events=WHOLE, reports=WHOLE, of=TEXT))
    _table("links", _key(hash=WHOLE, key=TEXT, event=WHOLE), sqlite_with_rowid=False)
    _table("counted", _key(event=SERIAL), _needed(amount=REAL), _optional(label=TEXT))
    _table(
        "totals",
        _key(rule=TEXT, start=WHOLE),
        _needed(**dict.fromkeys(COUNTS, WHOLE)),
        _needed(**{f"{name}_amount": REAL for name in COUNTS}),
        sqlite_with_rowid=False,
    )


def _table(name: str, *groups: list[sa.Column[Any]], **options: Any) -> None:
    op.create_table(name, *(column for group in groups for column in group), **options)


def _key(**kinds: Any) -> list[sa.Column[Any]]:
    return [sa.Column(*column, primary_key=True, autoincrement=False) for column in kinds.items()]


def _needed(**kinds: Any) -> list[sa.Column[Any]]:
    return [sa.Column(*column, nullable=False) for column in kinds.items()]


def _optional(**kinds: Any) -> list[sa.Column[Any]]:
    return [sa.Column(*column) for column in kinds.items()]
