"""Alerts, model versions and the let-through sample."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
WHOLE, TEXT = sa.BigInteger(), sa.Text()
PARTIAL = ("sqlite_where", "postgresql_where")


def upgrade() -> None:
    op.create_table(
        "alerts",
        sa.Column("number", SERIAL, primary_key=True, autoincrement=False),
        *(sa.Column(name, TEXT, nullable=False) for name in ("kind", "subject", "text")),
        *(sa.Column(name, WHOLE, nullable=False) for name in ("opened", "seen")),
        sa.Column("resolved", WHOLE),
    )
    op.create_index("ix_alerts_resolved", "alerts", ["resolved"])
    op.create_table(
        "versions",
        sa.Column("version", TEXT, primary_key=True),
        sa.Column("state", TEXT, nullable=False),
        sa.Column("created", WHOLE, nullable=False),
        sa.Column("replaced", TEXT),
        sa.Column("comparison", TEXT),
        sa.Column("shadowing", TEXT),
    )
    op.create_table(
        "chances",
        sa.Column("number", SERIAL, primary_key=True, autoincrement=False),
        sa.Column("time", WHOLE, nullable=False),
        sa.Column("chance", sa.Double(), nullable=False),
        sa.Column("risked", sa.Double()),
    )
    passed: Any = sa.text("risked IS NOT NULL")
    op.create_index("ix_chances_time", "chances", ["time"], **dict.fromkeys(PARTIAL, passed))
