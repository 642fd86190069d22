"""The table of learners: how each is built, what it can bear, and how it becomes plain arrays."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np

from tillwatch.learn import exports
from tillwatch.learn.formulas import Formula
from tillwatch.learn.names import DEFAULT
from tillwatch.windows.terms import Singles

SEEDED = {"random_state": 0}


@dataclass(frozen=True)
class Learner:
    classifier: str  # its class, which is imported only when used
    settings: Mapping[str, Any]
    export: Callable[[Any, Singles, np.ndarray], Formula]
    gives: str  # what the formula's values are: one of `advisers.LINKS`
    most_rows: int = 100_000
    most_features: int = 64
    balances: bool = False  # the classes, by itself

    def estimator(self, **parameters: Any) -> Any:
        """A new scikit-learn classifier, seeded."""
        module, _, name = self.classifier.rpartition(".")
        return getattr(import_module(module), name)(**self.settings).set_params(**parameters)


LEARNERS = {
    DEFAULT: Learner(
        "tillwatch.learn.classifiers.CommitteeClassifier",
        {},
        exports.of_committee,
        gives="log-odds",
        most_features=128,
    ),
    "logistic": Learner(
        "sklearn.linear_model.LogisticRegression",
        {"C": 0.1, "solver": "newton-cholesky"},
        exports.of_logistic,
        gives="log-odds",
    ),
    "linear": Learner(
        "tillwatch.learn.classifiers.LeastSquares", {}, exports.of_least_squares, gives="share"
    ),
    "knn": Learner(
        "sklearn.neighbors.KNeighborsClassifier",
        {"n_neighbors": 25},
        exports.of_neighbours,
        gives="share",
        most_rows=10_000,
        most_features=16,
    ),
    "svm": Learner(
        "sklearn.svm.SVC",
        {},
        exports.of_svm,
        gives="margin",
        most_rows=6_000,
        most_features=24,
    ),
    "naive-bayes": Learner(
        "sklearn.naive_bayes.GaussianNB",
        {"var_smoothing": 0.01},  # or a flag that one class never shows decides alone
        exports.of_naive_bayes,
        gives="overconfident log-odds",
        most_features=24,
    ),
    "tree": Learner(
        "sklearn.tree.DecisionTreeClassifier",
        SEEDED | {"criterion": "entropy", "max_depth": 6, "min_samples_leaf": 10},
        exports.of_forest,
        gives="share",
    ),
    "forest": Learner(
        "sklearn.ensemble.RandomForestClassifier",
        SEEDED | {"criterion": "entropy", "max_depth": 16, "min_samples_leaf": 3},
        exports.of_forest,
        gives="share",
        most_rows=30_000,
    ),
    "ten-trees": Learner(
        "sklearn.ensemble.RandomForestClassifier",
        SEEDED | {"n_estimators": 10, "criterion": "entropy"},
        exports.of_forest,
        gives="share",
    ),
    "boosting": Learner(
        "sklearn.ensemble.GradientBoostingClassifier",
        SEEDED | {"max_features": "sqrt", "min_samples_leaf": 20, "subsample": 0.8},
        exports.of_boosting,
        gives="log-odds",
        most_rows=30_000,
    ),
    "easy-ensemble": Learner(
        "imblearn.ensemble.EasyEnsembleClassifier",
        SEEDED,
        exports.of_easy_ensemble,
        gives="margin",
        most_rows=30_000,
        most_features=32,
        balances=True,
    ),
    "balanced-forest": Learner(
        "imblearn.ensemble.BalancedRandomForestClassifier",
        SEEDED | {"max_depth": 16, "min_samples_leaf": 2},
        exports.of_forest,
        gives="balanced share",
        most_rows=30_000,
        balances=True,
    ),
    "bayesian-network": Learner(
        "tillwatch.learn.bayesian_network.BayesianNetwork",
        {},
        exports.of_bayesian_network,
        gives="log-odds",
        most_features=24,
    ),
    "neural-network": Learner(
        "tillwatch.learn.levenberg_marquardt.LevenbergMarquardtNetwork",
        {},
        exports.of_network,
        gives="share",
        most_rows=15_000,
        most_features=24,
    ),
}
# The members of the stack.
STACKED = ("logistic", "knn", "svm", "naive-bayes", "tree", "forest", "boosting")
