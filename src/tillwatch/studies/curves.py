"""The points of a report's curves: few enough to keep in a model folder."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tillwatch.studies.figures import Judged, landmarks

STEPS_OF_A_CLASS, CALIBRATION_BANDS, DOUBT_IN_A_BAND = 25, 8, 8
# Few events score so high, but they are the ones declined, so they get bands of their own.
HIGH_SCORES, FEWEST_IN_A_BAND = (0.5, 0.8), 10


def rounded(values: ArrayLike, digits: int = 5) -> list[Any]:
    """Plain numbers, with None for what JSON cannot hold."""
    numbers = np.asarray(values, np.float64).tolist()
    return [float(f"{value:.{digits}g}") if np.isfinite(value) else None for value in numbers]


def curves_of(judged: Judged) -> dict[str, Any]:
    """What declining every event at or above each threshold would have done."""
    frauds, goods = judged.by_rank(judged.fraud), judged.by_rank(~judged.fraud)
    money, thresholds = judged.by_rank(judged.worth_stopping).cumsum(), np.unique(judged.scores)
    round_ones = len(thresholds) - 1 - np.searchsorted(thresholds, np.linspace(0, 1, 21))
    ranks = np.r_[landmarks(frauds, goods, STEPS_OF_A_CLASS), money.argmax(), round_ones]
    ranks = np.unique(ranks.clip(0))
    caught, wronged = frauds.cumsum()[ranks], goods.cumsum()[ranks]
    return {
        "threshold": rounded(thresholds[::-1][ranks]),
        "money": rounded(money[ranks]),
        "recall": rounded(caught / (caught[-1] or np.nan)),
        "precision": rounded(caught / (caught + wronged)),
        "false_rate": rounded(wronged / (wronged[-1] or np.nan)),
    }


def calibration_of(judged: Judged) -> dict[str, Any]:
    """Bands of the score that each hold a like share of the doubt, so are alike in precision."""
    order = np.argsort(judged.scores, kind="stable")
    scores, weights, fraud = judged.scores[order], judged.weights[order], judged.fraud[order]
    doubt = (weights * scores * (1 - scores)).cumsum()
    bands = int(np.clip(doubt[-1] // DOUBT_IN_A_BAND, 4, CALIBRATION_BANDS))
    edges = scores[np.searchsorted(doubt, np.arange(1, bands) / bands * doubt[-1])]
    band = np.searchsorted(np.union1d(edges, HIGH_SCORES), scores)
    is_shown = np.bincount(band) >= FEWEST_IN_A_BAND
    events = np.bincount(band, weights)[is_shown]
    return {
        "predicted": rounded(np.bincount(band, weights * scores)[is_shown] / events),
        "observed": rounded(np.bincount(band, weights * fraud)[is_shown] / events),
    }
