"""The table of selectors. Each looks at training rows, and says which columns to keep."""

from collections.abc import Callable

import numpy as np
from scipy.stats import ks_2samp
from sklearn.metrics import f1_score, mutual_info_score
from sklearn.model_selection import StratifiedKFold
from sklearn.tree import DecisionTreeClassifier

from tillwatch.studies.examples import Flags
from tillwatch.studies.recipes.forward import forward_by_likelihood, forward_by_squares
from tillwatch.studies.recipes.frame import Frame, sampled
from tillwatch.studies.splits import rarer
from tillwatch.windows.terms import Floats, Ints

MOST_MISSING = 0.2
LEAKING_POWER, POWER_ROWS, POWER_FOLDS = 0.9, 5000, 4
BEST_BY_DISTANCE, BEST_BY_GAIN = 30, 21


def predictive_power(training: Frame) -> Floats:
    """How far a tree of one column takes weighted F1 from that of guessing (0) to perfect (1)."""
    rows = training[sampled(training.fraud, POWER_ROWS)]
    fraud, rate = rows.fraud, float(rows.rare.mean())
    count = min(POWER_FOLDS, rarer(fraud))
    folds = list(StratifiedKFold(count, shuffle=True, random_state=0).split(fraud, fraud))
    # Always saying the common class, or each class as often as it occurs.
    guessing = max(2 * (1 - rate) ** 2 / (2 - rate), rate**2 + (1 - rate) ** 2)
    powers = []
    for column in rows.values.T[:, :, None]:
        said = np.zeros(len(fraud), bool)
        for fitted, checked in folds:
            tree = DecisionTreeClassifier(random_state=0).fit(column[fitted], fraud[fitted])
            said[checked] = tree.predict(column[checked])
        powers.append((f1_score(fraud, said, average="weighted") - guessing) / (1 - guessing))
    return np.maximum(powers, 0)


def distances(training: Frame) -> Floats:
    """Kolmogorov-Smirnov: the widest gap between a column's distributions in the two classes."""
    frauds, goods = training.values[training.fraud], training.values[~training.fraud]
    return np.array(ks_2samp(frauds, goods, method="asymp").statistic, np.float64)


def information_gain(training: Frame) -> Floats:
    """The bits of the label that each column of categories gives away."""
    nats = [mutual_info_score(training.fraud, codes.astype(int)) for codes in training.values.T]
    return np.asarray(np.array(nats) / np.log(2))


def _varying(training: Frame) -> Flags:
    values, missing = training.values, np.isnan(training.values)
    differ = np.fmin.reduce(values, axis=0) < np.fmax.reduce(values, axis=0)
    return np.asarray(differ | (missing.any(axis=0) & ~missing.all(axis=0)))


def _best(scores: Floats, count: int) -> Ints:
    return np.argsort(-scores, kind="stable")[:count]


SELECTORS: dict[str, Callable[[Frame], Ints]] = {
    "constant columns": lambda training: np.flatnonzero(_varying(training)),
    "columns 20% missing": lambda training: np.flatnonzero(
        np.isnan(training.values).mean(axis=0) < MOST_MISSING
    ),
    "leak screen": lambda training: np.flatnonzero(predictive_power(training) < LEAKING_POWER),
    "Kolmogorov-Smirnov top 30": lambda training: _best(distances(training), BEST_BY_DISTANCE),
    "information gain top 21": lambda training: _best(information_gain(training), BEST_BY_GAIN),
    "forward stepwise regression": forward_by_likelihood,
    "forward selection by AIC": lambda training: forward_by_squares(training).chosen("AIC"),
    "forward selection by BIC": lambda training: forward_by_squares(training).chosen("BIC"),
}
