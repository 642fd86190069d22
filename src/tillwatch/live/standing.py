"""What stands for each event of the log, after all its labels and outcomes."""

import polars as pl

from tillwatch.live.messages import LABELS, UNREACHABLE

# Unlike a failure, these stand even if a payment is reported later.
FINAL = ("declined", "cancelled", "refunded", UNREACHABLE)


def of(events: pl.DataFrame, reports: pl.DataFrame) -> pl.DataFrame:
    """The events with `label` and when it was `known`, and with `outcome` and its `source`."""
    kind = pl.col("kind")
    labels = reports.filter(kind.is_in(LABELS)).unique("id", keep="last")
    outcomes = pl.concat(
        [
            reports.filter(kind.is_in(FINAL)).unique("id", keep="first"),
            reports.filter(~kind.is_in(LABELS)).unique("id", keep="last"),
        ]
    ).unique("id", keep="first")
    for told in (
        labels.select("id", "known", label=kind),
        # Files have no word for it, but a refunded order never turns good either.
        outcomes.select("id", "source", outcome=kind.replace(UNREACHABLE, "refunded")),
    ):
        events = events.join(told, "id", "left", maintain_order="left")
    return events
