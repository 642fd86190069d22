"""What scikit-learn asks of a classifier, from its `decision_function`."""

from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin

from tillwatch.windows.terms import Floats


class ByMargin(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    def predict(self, rows: Any) -> Any:
        return self.classes_[(self.decision_function(rows) > 0).astype(int)]


class ByLogOdds(ByMargin):
    def predict_proba(self, rows: Any) -> Floats:
        chance = expit(self.decision_function(rows))
        return np.column_stack([1 - chance, chance])
