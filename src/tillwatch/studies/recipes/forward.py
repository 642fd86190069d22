"""Forward selection: add the column that helps a regression most, one at a time."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from tillwatch.studies.recipes.frame import Frame
from tillwatch.windows.terms import Floats, Ints

# A column of which the chosen ones leave less than this share unexplained adds nothing.
COLLINEAR = 1e-8
# Keeps the weights finite where a column splits the classes, and is otherwise no penalty.
NEARLY_FREE = 100.0


@dataclass(frozen=True)
class Path:
    order: Ints
    criteria: dict[str, Floats]  # of the first column, the first two, and so on

    def size(self, criterion: str) -> int:
        values = self.criteria[criterion]
        best = np.argmax if criterion == "Adjusted R²" else np.argmin
        return int(best(values)) + 1 if len(values) else 0

    def chosen(self, criterion: str) -> Ints:
        return self.order[: self.size(criterion)]


def forward_by_squares(training: Frame) -> Path:
    """Least squares on 0/1 labels. AIC and BIC are counted from those of the mean alone."""
    design, target = _design(training), training.fraud - training.fraud.mean()
    rows, gram, slopes = len(target), design.T @ design, design.T @ target
    chosen, errors = [0], [float(target @ target)]
    while len(chosen) < rows - 1 and (gains := _gains(gram, slopes, chosen)).any():
        chosen.append(int(gains.argmax()))
        errors.append(max(errors[-1] - gains.max(), errors[0] * COLLINEAR))
    left, sizes = np.array(errors[1:]) / errors[0], np.arange(1, len(chosen))
    criteria = {
        "AIC": rows * np.log(left) + 2 * sizes,
        "BIC": rows * np.log(left) + np.log(rows) * sizes,
        "Adjusted R²": 1 - left * (rows - 1) / (rows - sizes - 1),
        "Cp": left / left[-1:] * (rows - len(chosen)) - rows + 2 * (sizes + 1),
    }
    return Path(np.array(chosen[1:], np.int64) - 1, criteria)


def forward_by_likelihood(training: Frame) -> Ints:
    """Logistic regression. The score test names each step's candidate, and AIC admits it."""
    design, fraud = _design(training), training.fraud
    prices = 2.0 * np.array([0, *(column.freedom for column in training.columns)])
    chosen, log_odds = [0], np.full(len(fraud), np.log(fraud.sum() / (~fraud).sum()))
    while True:
        chance = expit(log_odds)
        gram = design.T @ (design * (chance * (1 - chance))[:, None])
        gains = _gains(gram, design.T @ (fraud - chance), chosen)
        if not gains.any():
            break
        best = int(np.where(gains > 0, gains - prices, -np.inf).argmax())
        rows = design[:, [*chosen[1:], best]]
        model = LogisticRegression(C=NEARLY_FREE, solver="newton-cholesky").fit(rows, fraud)
        wider = model.decision_function(rows)
        # The first is admitted on any terms, since the learners need a column.
        if len(chosen) > 1 and _deviance(log_odds, fraud) - _deviance(wider, fraud) <= prices[best]:
            break
        chosen, log_odds = [*chosen, best], wider
    return np.array(chosen[1:], np.int64) - 1


def _design(training: Frame) -> Floats:
    """A column of ones, then the others standardised."""
    centred = training.values - training.values.mean(axis=0, dtype=np.float64)
    spread = centred.std(axis=0)
    return np.column_stack([np.ones(len(training)), centred / np.where(spread > 0, spread, np.inf)])


def _gains(gram: Floats, slopes: Floats, chosen: list[int]) -> Floats:
    """How much each column would lower a quadratic loss, beyond what the chosen ones do."""
    shared = np.linalg.lstsq(gram[np.ix_(chosen, chosen)], gram[chosen])[0]
    own = gram.diagonal() - (gram[chosen] * shared).sum(axis=0)
    adds = own > COLLINEAR * gram.diagonal()
    adds[chosen] = False
    return np.where(adds, (slopes - slopes[chosen] @ shared) ** 2 / np.where(adds, own, 1), 0)


def _deviance(log_odds: Floats, fraud: np.ndarray) -> float:
    return float(2 * (np.logaddexp(0, log_odds) - fraud * log_odds).sum())
