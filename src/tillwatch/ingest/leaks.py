"""Finding the columns that give the label away, by what they hold."""

import numpy as np
import polars as pl

from tillwatch.ingest.roles import LATER
from tillwatch.ingest.words import FUTURE_DATE, words

LARGEST_CLASS = 50_000
FEWEST = 8
# A fair signal errs now and then. A copy of the verdict hardly ever does.
SLIPS = 0.01
BY_VALUE = ("number", "category", "text", "country")
ALWAYS_FAIR = ("id", "reference", "time", "amount", "outcome", "currency", "label", "label_time")


def leaking_columns(
    table: pl.DataFrame, roles: dict[str, str], truth: pl.Series, times: pl.Series | None
) -> dict[str, str]:
    """Which of these columns to leave out, and why. `truth` is null where it is not known."""
    classes = [(truth == value).arg_true() for value in (True, False)]
    rows = pl.concat([rows.gather_every(len(rows) // LARGEST_CLASS + 1) for rows in classes])
    fraud = truth.gather(rows)
    judged = min(map(len, classes)) >= FEWEST
    leaks = {}
    for name, role in roles.items():
        if role in ALWAYS_FAIR or name not in table:
            continue
        column = table[name]
        if role == "date" and times is not None and _follows(column, times):
            leaks[name] = LATER
        elif judged and _emptiness_tells(column.gather(rows), fraud):
            leaks[name] = "being empty gives the label away"
        elif judged and role in BY_VALUE and _values_tell(column.gather(rows), fraud, role):
            leaks[name] = "its values give the label away"
    return leaks


def _follows(dates: pl.Series, times: pl.Series) -> bool:
    """Dates after the event were written after it, unless they are plans or expiries."""
    after = dates > times.dt.offset_by("1s")
    planned = not FUTURE_DATE.isdisjoint(words(dates.name))
    return not planned and int(after.sum()) > 0.2 * max(1, after.count())


def _emptiness_tells(column: pl.Series, fraud: pl.Series) -> bool:
    """Empty for nearly all of one class and never the other, or filled for the rarer one alone."""
    rare = fraud if int(fraud.sum()) * 2 <= len(fraud) else ~fraud
    size = int(rare.sum())
    for marked, least in ((column.is_null(), 0.9), (column.is_not_null(), 0.25)):
        inside, outside = int((marked & rare).sum()), int((marked & ~rare).sum())
        if inside >= max(FEWEST, least * size) and outside <= SLIPS * inside:
            return True
        if inside <= SLIPS * size and len(rare) - size - outside <= 0.05 * size:
            return True
    return False


def _values_tell(column: pl.Series, fraud: pl.Series, role: str) -> bool:
    """Whether the column alone sorts the rows into their classes."""
    frauds = int(fraud.sum())
    allowed = SLIPS * min(frauds, len(fraud) - frauds)
    groups = (
        pl.DataFrame({"value": column, "fraud": fraud})
        .group_by("value")
        .agg(bad=pl.col("fraud").sum(), good=(~pl.col("fraud")).sum())
        .sort("value")
    )
    bad, good = (groups[name].to_numpy().astype(np.int64) for name in ("bad", "good"))
    if len(groups) <= 50 or role != "number":
        # A value seen once or twice is pure by chance, so it counts for the commoner class.
        rarer = bad if frauds * 2 <= len(fraud) else good
        errors = np.where(bad + good >= 3, np.minimum(bad, good), rarer).sum()
        if errors <= allowed and len(groups) <= max(10, len(fraud) // 20):
            return True
    if role != "number":
        return False
    below = np.cumsum(bad) + (good.sum() - np.cumsum(good))
    return bool(min(below.min(), len(fraud) - below.max()) <= allowed)
