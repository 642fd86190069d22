"""Precision among the k riskiest keys of each day, as the Fraud Detection Handbook defines it."""

import polars as pl

from tillwatch.studies.findings import DAY

ROUND_SIZES = (1, 2, 5, 10, 20, 50, 100)
USUAL_SHARE = 0.02  # of a day's keys


def daily_top(events: pl.DataFrame, top: int | None) -> tuple[int, pl.DataFrame]:
    """The k in use, and for each day its `time` and how many keys were listed and were `hits`.

    `events` has `time`, `key`, `score` and `fraud`, in order of time. A key is as risky as its
    riskiest event of the day. Once caught it is blocked, and is never listed again.
    """
    days = (
        events.drop_nulls("key")
        .group_by("key", day=pl.col("time") // DAY, maintain_order=True)
        .agg(pl.max("score", "fraud"), pl.min("time"))
        .with_columns(pl.col("key").rank("dense"))
        .partition_by("day")
    )
    usual = USUAL_SHARE * sum(map(len, days)) / max(len(days), 1)
    top = top or min(ROUND_SIZES, key=lambda size: abs(size - usual))
    caught: list[int] = []
    rows = []
    for day in days:
        free = day.filter(~pl.col("key").is_in(caught))
        listed = free.sort("score", descending=True, maintain_order=True).head(top)
        hits, guilty = listed.filter("fraud")["key"], int(free["fraud"].sum())
        caught += hits.to_list()
        rows.append(
            (day["time"].min(), len(listed), len(hits), min(guilty, top), len(free), guilty)
        )
    names = ("time", "listed", "hits", "best", "keys", "guilty")
    return top, pl.DataFrame(rows, dict.fromkeys(names, pl.Int64), orient="row")


def precision_of(days: pl.DataFrame) -> dict[str, float] | None:
    """With what a perfect list would score, and one drawn at random."""
    total = days.sum().row(0, named=True)
    if not total["listed"]:
        return None
    return {
        "precision": total["hits"] / total["listed"],
        "at_best": total["best"] / total["listed"],
        "at_random": total["guilty"] / total["keys"],
    }
