"""Finding the columns that give the label away, by what they hold."""

import numpy as np
import polars as pl

from tillwatch.ingest.roles import LATER
from tillwatch.ingest.words import FUTURE_DATE, words

LARGEST_CLASS = 50_000
FEWEST = 8
FEW_VALUES = 50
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
    judged, frauds = min(map(len, classes)) >= FEWEST, int(fraud.sum())
    allowed = int(SLIPS * min(frauds, len(rows) - frauds))
    few_bad, few_good = (
        own.gather_every(len(own) // (8 * allowed + 400) + 1)
        for own in (rows[:frauds], rows[frauds:])
    )
    leaks, present = {}, set(table.columns)
    for name, role in roles.items():
        if role in ALWAYS_FAIR or name not in present:
            continue
        column = table[name]
        if role == "date" and times is not None and _follows(column, times):
            leaks[name] = LATER
        elif not judged:
            continue
        elif column.has_nulls() and _emptiness_tells(column.gather(rows), fraud):
            leaks[name] = "being empty gives the label away"
        elif role == "number" and _overlap(column[few_bad], column[few_good], allowed):
            continue
        elif role in BY_VALUE and _values_tell(column.gather(rows), fraud, role, allowed):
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


def _overlap(bad: pl.Series, good: pl.Series, allowed: int) -> bool:
    """Whether a few numbers of each class already show that no threshold parts the classes."""
    one, other = (np.sort(np.nan_to_num(own.to_numpy(), nan=-np.inf)) for own in (bad, good))
    crossed = one[allowed] <= other[-allowed - 1] and other[allowed] <= one[-allowed - 1]
    return bool(crossed) and len(np.union1d(one, other)) > FEW_VALUES


def _values_tell(column: pl.Series, fraud: pl.Series, role: str, allowed: int) -> bool:
    """Whether the column alone sorts the rows into their classes."""
    frauds = int(fraud.sum())
    groups = (
        pl.DataFrame({"value": column, "fraud": fraud})
        .group_by("value")
        .agg(bad=pl.col("fraud").sum(), good=(~pl.col("fraud")).sum())
        .sort("value")
    )
    bad, good = (groups[name].to_numpy().astype(np.int64) for name in ("bad", "good"))
    if len(groups) <= FEW_VALUES or role != "number":
        # A value seen once or twice is pure by chance, so it counts for the commoner class.
        rarer = bad if frauds * 2 <= len(fraud) else good
        errors = np.where(bad + good >= 3, np.minimum(bad, good), rarer).sum()
        if errors <= allowed and len(groups) <= max(10, len(fraud) // 20):
            return True
    if role != "number":
        return False
    below = np.cumsum(bad) + (good.sum() - np.cumsum(good))
    return bool(min(below.min(), len(fraud) - below.max()) <= allowed)
