"""Why an event got its score: the features that added most, as sentences."""

import numpy as np
import polars as pl

from tillwatch.featurize.plan import Feature, Plan
from tillwatch.featurize.sentences import sentence
from tillwatch.learn.scorers import Scorer
from tillwatch.windows.terms import Ints, Matrix

MOST_REASONS = 3
# A reason must add at least this share of what the first one adds.
LEAST_SHARE = 0.1
LOWERS = "lowers the risk: "
NOTHING_STANDS_OUT = "nothing stands out: the score is near the usual rate of fraud"
SEPARATOR = "; "
# Above this value a feature reads as a warning, and otherwise as a comfort.
NEUTRAL = {"fraud_lift": 1.0, "fraud_count": 0.0, "failed_count": 0.0}


class Reasons:
    """Features that tell one story, such as a count over several windows, make one reason.

    Their SHAP values add up, and the one that adds most speaks for them.
    """

    def __init__(self, plan: Plan, scorer: Scorer) -> None:
        self._scorer = scorer
        self._say = [sentence(plan, feature) for feature in plan.features]
        stories: dict[object, list[int]] = {}
        for row, feature in enumerate(plan.features):
            stories.setdefault(story_of(plan, feature), []).append(row)
        self._neutral = [NEUTRAL.get(feature.kind) for feature in plan.features]
        self._order = np.concatenate(list(stories.values()))
        self._starts = np.cumsum([0, *map(len, stories.values())])

    def tell(
        self, matrix: Matrix, table: pl.DataFrame, flagged: np.ndarray, rows: Ints
    ) -> list[str]:
        """What raised the score of each flagged event, and what moved that of each other one.

        The events are the table's `rows`.
        """
        added = self._scorer.contributions(matrix)[self._order]
        totals = np.add.reduceat(added, self._starts[:-1], axis=0)
        weights = np.where(flagged, totals, np.abs(totals))
        best = np.argsort(-weights, axis=0, kind="stable")[: 2 * MOST_REASONS]
        told = []
        for i, place in enumerate(rows.tolist()):
            event, sentences = table.row(place, named=True), dict[str, None]()
            least = LEAST_SHARE * weights[best[0, i], i]
            for story in best[:, i].tolist():
                if (
                    weights[story, i] <= (least if sentences else 0)
                    or len(sentences) == MOST_REASONS
                ):
                    break
                start, end, sign = *self._starts[story : story + 2], np.sign(totals[story, i])
                row = self._order[start + (added[start:end, i] * sign).argmax()]
                value, neutral = float(matrix[row, i]), self._neutral[row]
                if neutral is not None and (value > neutral) != (sign > 0):
                    continue  # true of the scorer, but it would read as the opposite
                said = self._say[row](value, event)
                sentences[said if sign > 0 else LOWERS + said] = None
            told.append(SEPARATOR.join(sentences) or NOTHING_STANDS_OUT)
        return told


def story_of(plan: Plan, feature: Feature) -> object:
    """What a feature is about. A buyer's keys mostly agree, so their money is one story."""
    if feature.kind in ("sum", "mean"):
        return feature.of
    if feature.kind == "signal":
        return feature.name
    if "fraud" in feature.kind or "good" in feature.kind:
        return feature.key, "labels"
    if feature.of and feature.kind != "distinct":
        return plan.values[feature.of].columns, "against the usual"
    return feature.key, feature.of
