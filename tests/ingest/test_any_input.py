"""Whatever a file holds, it is read or refused in words, and its resolved spec reads it again."""

import csv
import io
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tillwatch.errors import InputError
from tillwatch.ingest import describe, spec_text
from tillwatch.ingest.text import EXPORTED_NULLS, filled_cells, read_text
from tillwatch.spec import ROLES, Spec

HEADERS = [
    "id", "time", "Date", "total", "label", "label_time", "status", "currency", "card", "email",
    "customer_id", "qty", "cancelled_at", "first name", "last name", "reason", "count", "*", "",
]  # fmt: skip
CELLS = [
    ["1", "2", "3", "4.0"], ["0", "1"], ["yes", "no"], ["1,5", "1.234,50", "€3"], ["1.5", "1e400"],
    ["2026-01-02 03:04:05", "2026-01-03T00:00:00Z"], ["13/01/2026", "01/02/2026"],
    ["1700000000", "99999999999999999999"], ["paid", "failed"], ["usd", "EUR"],
    ["10:00", "9:30 pm"], ["a@b.org", "é\n\"x"], ["4242424242424242"], ["fraud", "legit"], [""],
]  # fmt: skip
SLIPS = ["", " ", "null", "x", "-1", "0"]
columns = st.sampled_from(CELLS).flatmap(
    lambda cells: st.lists(st.sampled_from(cells * 12 + SLIPS), min_size=4, max_size=4)
)
tables = st.dictionaries(st.sampled_from(HEADERS), columns, min_size=1, max_size=6)
TYPED = [
    [None, None], [True, False], [2**63 + 1, 1], [1.5, float("inf")], [Decimal("1.50"), None],
    [date(2026, 1, 2)] * 2, [datetime(2026, 1, 2, 3)] * 2, [time(3, 4)] * 2, [timedelta(1)] * 2,
    [b"\xff", b"a"], [[1], []], pl.Series(["a", "b"], dtype=pl.Categorical),
    pl.Series([1, 2], dtype=pl.UInt64), pl.Series([1, 2], dtype=pl.Int8),
]  # fmt: skip


def as_csv(table):
    csv.writer(text := io.StringIO()).writerows([table, *zip(*table.values(), strict=True)])
    return text.getvalue()


@settings(suppress_health_check=list(HealthCheck))
@given(tables, st.none() | tables)
def test_any_file(read, save, table, labels):
    path, labels = save(as_csv(table)), labels and save(as_csv(labels), "labels.csv")
    try:
        events = read(path, labels=labels)
    except InputError:
        return
    assert describe(events)
    assert Spec.from_toml(spec_text(events, Spec())).columns == events.spec.columns
    again = read(path, events.spec.to_toml(), "score", labels=labels)
    assert again.table.equals(events.table)
    assert again.labels.equals(events.labels)


@pytest.mark.parametrize("role", [None, *ROLES[:-1]])
def test_any_type_in_any_role(read, role):
    readable = 0
    for values in [*TYPED, ["2026-01-02", "2026-01-03"], ["0", "1"]]:
        try:
            read(
                pl.DataFrame({"x": pl.Series(values, strict=False), "total": 5}),
                Spec(columns={"x": role} if role else {}),
            )
            readable += 1
        except InputError:
            pass
    assert readable


PARTS = [*EXPORTED_NULLS, " ", "\t", "\u00a0", "\u200b", "\x1b[0m", "'", '="', '"', "1", "a", "é"]


@settings(derandomize=True)
@given(st.lists(st.none() | st.lists(st.sampled_from(PARTS), max_size=3).map("".join)))
def test_roles_are_guessed_from_the_cells_that_reading_keeps(cells):
    cells = pl.Series([*cells, *EXPORTED_NULLS], dtype=pl.String)
    assert filled_cells(cells).equals(cells.filter(read_text(cells).is_not_null()))
