"""The publications' measures, over examples that each stand for several events."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.metrics import roc_auc_score

from tillwatch.studies.examples import Flags
from tillwatch.studies.recipes.frame import Frame
from tillwatch.windows.terms import Floats


def recall(rows: Frame, opinions: Floats) -> float:
    return float((opinions[rows.fraud] > 0).mean())


def classification(rows: Frame, opinions: Floats) -> dict[str, float]:
    """An opinion above zero flags its event. Precision is NaN where none is flagged."""
    flagged, weights = opinions > 0, rows.weights
    caught, frauds, alarms = (
        weights[of].sum() for of in (flagged & rows.fraud, rows.fraud, flagged)
    )
    return {
        "Accuracy": weights[flagged == rows.fraud].sum() / weights.sum(),
        "Precision": caught / alarms if alarms else np.nan,
        "Recall": caught / frauds,
        "F1": 2 * caught / (frauds + alarms),
        "AUC": float(roc_auc_score(rows.fraud, opinions, sample_weight=weights)),
    }


@dataclass(frozen=True)
class Ranking:
    """What stopping every event above a cut-off does, from stopping none to stopping all.

    Events with equal scores are stopped together, since nothing could put them in order.
    """

    cut_offs: Floats
    rank: Floats  # the share of events that is stopped
    precision: Floats
    recall: Floats
    efficiency: Floats  # equation 7 of Caldeira, Brandão and Pereira

    @classmethod
    def of(cls, rows: Frame, scores: Floats, margin: float) -> Self:
        levels, places = np.unique(-scores, return_inverse=True)

        def down_to_each(wanted: Flags, values: Floats) -> Floats:
            return np.append(0, np.bincount(places, wanted * values).cumsum())

        money = rows.weights * rows.amounts
        frauds, goods = (down_to_each(of, rows.weights) for of in (rows.fraud, ~rows.fraud))
        spared = down_to_each(rows.fraud, money * (1 - margin))
        forgone = down_to_each(~rows.fraud, money * margin)
        stopped = frauds + goods
        return cls(
            np.r_[np.inf, -(levels[1:] + levels[:-1]) / 2, -np.inf],
            stopped / stopped[-1],
            np.append(np.nan, frauds[1:] / stopped[1:]),
            frauds / frauds[-1],
            (spared - forgone) / spared[-1],
        )

    @property
    def best(self) -> int:
        return int(self.efficiency.argmax())

    def figures(self, place: int) -> tuple[float, float, float, float]:
        """A cell of the publication's Table II."""
        return self.precision[place], self.recall[place], self.rank[place], self.efficiency[place]


def table_two(
    training: Frame, out_of_fold: Floats, test: Frame, scores: Floats, margin: float
) -> tuple[Ranking, int]:
    """The test's ranking, and the place in it of the cut-off that the training rows chose."""
    earlier = Ranking.of(training, out_of_fold, margin)
    stopped = scores[scores > earlier.cut_offs[earlier.best]]
    return Ranking.of(test, scores, margin), len(np.unique(stopped))
