"""Why an event got its score: the features that added most, as sentences."""

import numpy as np
import polars as pl

from tillwatch.featurize.plan import Plan
from tillwatch.featurize.sentences import sentence
from tillwatch.learn.shapley import Explainer
from tillwatch.learn.trees import Trees
from tillwatch.windows.terms import Matrix

MOST_REASONS = 3
# A reason must add at least this share of what the first one adds.
LEAST_SHARE = 0.1
LOWERS = "lowers the risk: "
NOTHING_STANDS_OUT = "nothing stands out: the score is near the usual rate of fraud"
SEPARATOR = "; "


class Reasons:
    """Features that tell one story, such as a count over several windows, make one reason.

    Their SHAP values add up, and the one that adds most speaks for them.
    """

    def __init__(self, plan: Plan, trees: Trees) -> None:
        self.explainer = Explainer(trees)
        self._say = [sentence(plan, feature) for feature in plan.features]
        stories: dict[object, list[int]] = {}
        for row, feature in enumerate(plan.features):
            about_labels = "fraud" in feature.kind or "good" in feature.kind
            topic = "labels" if about_labels else (feature.kind == "distinct", feature.of)
            story = feature.name if feature.kind == "signal" else (feature.key, topic)
            stories.setdefault(story, []).append(row)
        self._order = np.concatenate(list(stories.values()))
        self._starts = np.cumsum([0, *map(len, stories.values())])
        columns = {key.column for key in plan.keys.values()}
        columns.update(*(value.columns for value in plan.values.values()))
        columns.update(*(signal.columns for signal in plan.signals.values()))
        self._columns = sorted(columns)

    def tell(self, matrix: Matrix, table: pl.DataFrame, flagged: np.ndarray) -> list[str]:
        """What raised the score of each flagged event, and what moved that of each other one."""
        added = self.explainer.contributions(matrix)[self._order]
        totals = np.add.reduceat(added, self._starts[:-1], axis=0)
        weights = np.where(flagged, totals, np.abs(totals))
        best = np.argsort(-weights, axis=0, kind="stable")[:MOST_REASONS]
        told = []
        for i, event in enumerate(table.select(self._columns).iter_rows(named=True)):
            sentences: dict[str, None] = {}
            for story in best[:, i].tolist():
                if weights[story, i] <= max(0, LEAST_SHARE * weights[best[0, i], i]):
                    break
                start, end, sign = *self._starts[story : story + 2], np.sign(totals[story, i])
                row = self._order[start + (added[start:end, i] * sign).argmax()]
                said = self._say[row](float(matrix[row, i]), event)
                sentences[said if sign > 0 else LOWERS + said] = None
            told.append(SEPARATOR.join(sentences) or NOTHING_STANDS_OUT)
        return told
