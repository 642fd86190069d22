"""The fraud rate by how well name and e-mail address match."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

# Each band, and the score at which it starts.
BANDS = {"someone else's name": 0.0, "no evidence": 0.4, "partial match": 0.65, "match": 0.85}
MISSING = "name or e-mail missing"


@dataclass(frozen=True)
class BandRow:
    """Rates are shares from 0 to 1. The money fields are None without amounts."""

    band: str
    orders: int
    frauds: int
    fraud_rate: float
    amount: float | None
    fraud_amount: float | None
    fraud_rate_by_amount: float | None


def match_band(match: float) -> str:
    """The band of one score from `name_email_match`."""
    return next((band for band, start in reversed(BANDS.items()) if match >= start), MISSING)


def fraud_by_match_band(
    match: ArrayLike, fraud: ArrayLike, amount: ArrayLike | None = None, weights: ArrayLike = 1
) -> list[BandRow]:
    """One row for each band that has orders. `fraud` is 1, 0, or NaN for an order to leave out."""
    scores, labels = np.asarray(match, np.float64), np.asarray(fraud, np.float64)
    # A refund's negative amount would let a share pass 100%.
    money = None if amount is None else np.nan_to_num(np.asarray(amount, np.float64)).clip(0)
    stands_for = np.broadcast_to(np.asarray(weights, np.float64), scores.shape)
    money = None if money is None else money * stands_for
    bands = np.where(np.isnan(scores), len(BANDS), np.digitize(scores, [*BANDS.values()][1:]))
    rows = []
    for index, band in enumerate([*BANDS, MISSING]):
        inside = (bands == index) & ~np.isnan(labels)
        frauds = inside & (labels == 1)
        orders, count = round(stands_for[inside].sum()), round(stands_for[frauds].sum())
        if not orders:
            continue
        total = lost = share = None
        if money is not None:
            total, lost = float(money[inside].sum()), float(money[frauds].sum())
            share = lost / total if total else None
        rows.append(BandRow(band, orders, count, count / orders, total, lost, share))
    return rows
