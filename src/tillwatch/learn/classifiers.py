"""Linear regression and the default committee, as scikit-learn classifiers."""

from typing import Any, Self

import numpy as np
from sklearn.linear_model import Ridge

from tillwatch.learn.boosting import fit_each
from tillwatch.learn.calibration import Blend
from tillwatch.learn.lessons import Lesson
from tillwatch.learn.margins import ByLogOdds, ByMargin
from tillwatch.windows.terms import Floats


class LeastSquares(ByMargin):
    """Linear regression on 0/1 labels, with just enough penalty to tame near-copies of a column."""

    def fit(self, rows: Any, labels: Any) -> Self:
        self.classes_, target = np.unique(labels, return_inverse=True)
        line = Ridge(alpha=1.0).fit(np.asarray(rows, np.float64), target - 0.5)
        self.coef_, self.intercept_ = line.coef_, line.intercept_
        return self

    def decision_function(self, rows: Any) -> Floats:
        margins: Floats = np.asarray(rows, np.float64) @ self.coef_ + self.intercept_
        return margins


class CommitteeClassifier(ByLogOdds):
    """The plain average of the committee's boosters."""

    def fit(self, rows: Any, labels: Any) -> Self:
        self.classes_, target = np.unique(labels, return_inverse=True)
        matrix = _matrix(rows)
        lesson = Lesson(matrix, target == 1, np.ones(len(target)), np.zeros(len(matrix), bool))
        [committee] = fit_each([lesson], lambda done: None)
        self.trees_ = committee.blended(Blend(committee.prior, 0))
        return self

    def decision_function(self, rows: Any) -> Floats:
        return self.trees_.log_odds(_matrix(rows))


def _matrix(rows: Any) -> Any:
    return np.ascontiguousarray(np.transpose(rows), np.float32)
