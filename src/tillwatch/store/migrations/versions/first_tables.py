"""The first tables."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
WHOLE, TEXT, BYTES = sa.BigInteger(), sa.Text(), sa.LargeBinary()


def upgrade() -> None:
    _table(
        "events",
        {"number": SERIAL},
        {"id": TEXT, "time": WHOLE, "layout": TEXT, "encoded": BYTES},
        {"features": BYTES, "score": sa.Double(), "decision": TEXT, "shadow": sa.Boolean()}
        | {"rules": TEXT, "model": TEXT},
        sa.UniqueConstraint("id"),
    )
    _table("details", {"number": SERIAL}, {"fields": TEXT}, {"reasons": TEXT})
    _table("refs", {"name": TEXT, "id": TEXT}, {}, {})
    op.create_index("ix_refs_id", "refs", ["id"])
    _table(
        "reports",
        {"number": SERIAL},
        dict.fromkeys(["id", "kind", "source"], TEXT)
        | dict.fromkeys(["known", "time", "after", "clock"], WHOLE),
        {"event": WHOLE},
    )
    op.create_index("ix_reports_id", "reports", ["id"])
    _table(
        "waiting",
        {"digest": TEXT},
        {"names": TEXT, "kind": TEXT, "source": TEXT, "received": WHOLE, "tried": sa.Boolean()},
        {"known": WHOLE},
    )
    op.create_index("ix_waiting_tried", "waiting", ["tried"])
    _table(
        "entries",
        {"list": TEXT, "key": TEXT, "hash": WHOLE},
        {"secret": TEXT},
        {"value": TEXT, "until": WHOLE},
    )
    _table(
        "keys", {"name": TEXT}, {"digest": TEXT, "role": TEXT, "created": WHOLE}, {"revoked": WHOLE}
    )
    _table("settings", {"name": TEXT}, {"value": TEXT}, {})
    _table("snapshots", {"name": TEXT, "part": sa.Integer()}, {"content": BYTES}, {})


def _table(
    name: str, key: dict[str, Any], needed: dict[str, Any], optional: dict[str, Any], *more: Any
) -> None:
    op.create_table(
        name,
        *(sa.Column(*column, primary_key=True, autoincrement=False) for column in key.items()),
        *(sa.Column(*column, nullable=False) for column in needed.items()),
        *(sa.Column(*column) for column in optional.items()),
        *more,
    )
