"""Counts and amounts by the hour, and for each rule by the day."""

from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from tillwatch.store.console_tables import AMOUNTS, COUNTS, TOTALS, upsert

ALL = ""  # in place of a rule
FIGURES = (*COUNTS, *AMOUNTS)
Figures = dict[str, float]
_SUMS = [sa.cast(sa.func.sum(TOTALS.c[name]), sa.Double).label(name) for name in FIGURES]


def nothing() -> Figures:
    return dict.fromkeys(FIGURES, 0)


def add(connection: Connection, changes: Mapping[tuple[str, int], Figures]) -> None:
    """By rule and start."""
    if changes:
        insert = upsert(connection, TOTALS)
        sums = {name: TOTALS.c[name] + insert.excluded[name] for name in FIGURES}
        connection.execute(
            insert.on_conflict_do_update(index_elements=["rule", "start"], set_=sums),
            [{"rule": rule, "start": start} | own for (rule, start), own in changes.items()],
        )


def newest(connection: Connection) -> int | None:
    """The last hour that has an event."""
    return _hour(connection, sa.func.max(TOTALS.c.start))


def oldest(connection: Connection) -> int | None:
    return _hour(connection, sa.func.min(TOTALS.c.start))


def _hour(connection: Connection, which: sa.ColumnElement[int]) -> int | None:
    return connection.scalar(sa.select(which).where(TOTALS.c.rule == ALL))


def hours(connection: Connection, since: int) -> Sequence[Any]:
    """Each has its start, and then the figures."""
    query = sa.select(TOTALS.c.start, *(TOTALS.c[name] for name in FIGURES))
    return connection.execute(query.where(TOTALS.c.rule == ALL, TOTALS.c.start >= since)).all()


def of_rules(connection: Connection, names: Sequence[str], since: int) -> dict[str, Figures]:
    query = sa.select(TOTALS.c.rule, *_SUMS).group_by(TOTALS.c.rule)
    rows = connection.execute(query.where(TOTALS.c.rule.in_(names), TOTALS.c.start >= since))
    found = {rule: dict(zip(FIGURES, sums, strict=True)) for rule, *sums in rows}
    return {name: found.get(name) or nothing() for name in names}
