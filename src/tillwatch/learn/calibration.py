"""Weights for a committee's opinions, fitted on rows that it never saw, to give a probability."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tillwatch.windows.terms import Floats

# The prior's precision for each weight and for the shift. An even average of boosters is nearly
# right already, so a few frauds move it only a little, and thousands as far as they like.
FIRM = 100.0, 4.0
# Of other learners little is known. Their weights are for a standard deviation of their opinions.
LOOSE = 1.0, 0.01


def probability(log_odds: Floats) -> Floats:
    scores: Floats = 1 / (1 + np.exp(-np.clip(log_odds, -30, 30)))
    return scores


@dataclass(frozen=True)
class Blend:
    """Platt scaling with a slope for each opinion. An opinion is a row of log-odds."""

    weights: Floats
    shift: float

    @classmethod
    def fit(
        cls,
        opinions: Floats,
        prior: Floats,
        fraud: np.ndarray,
        rows: Floats,
        trust: tuple[float, float] = FIRM,
    ) -> Self:
        """Start from the `prior` weights. `rows` is how many events each column stands for."""
        from scipy.optimize import minimize

        # Turning about the doubtful rows keeps a change of slope from also being one of level.
        usual = prior @ opinions
        pivot = np.average(usual, weights=rows * probability(usual) * probability(-usual))
        design = np.vstack([opinions - pivot, np.ones(len(fraud))])
        start = np.append(prior, 0)
        precision = np.append(np.full(len(prior), trust[0]), trust[1])

        def loss(point: Floats) -> tuple[float, Floats]:
            log_odds, moved = np.einsum("o,or->r", point, design) + pivot, point - start
            value = (rows * (np.logaddexp(0, log_odds) - fraud * log_odds)).sum()
            slope = np.einsum("or,r->o", design, rows * (probability(log_odds) - fraud))
            return value + precision @ moved**2 / 2, slope + precision * moved

        # Every weight stays positive, and the whole keeps some slope, so the ranking survives.
        bounds = [(least, None) for least in prior / 20] + [(None, None)]
        *weights, shift = minimize(loss, start, jac=True, bounds=bounds, method="L-BFGS-B").x
        return cls(np.array(weights), float(shift + pivot * (1 - sum(weights))))

    @classmethod
    def of_strangers(cls, opinions: Floats, fraud: np.ndarray, rows: Floats) -> Self:
        """For opinions that rise with the risk, on any scale."""
        mean, deviation = opinions.mean(axis=1), opinions.std(axis=1)
        deviation[deviation < 1e-9] = 1
        standard = (opinions - mean[:, None]) / deviation[:, None]
        base = np.log(rows[fraud].sum() / rows[~fraud].sum())
        even = np.full(len(opinions), 1 / len(opinions))
        found = cls.fit(standard + base, even, fraud, rows, LOOSE)
        weights = found.weights / deviation
        return cls(weights, float(found.shift + base * found.weights.sum() - weights @ mean))

    def scores(self, opinions: Floats) -> Floats:
        return probability(self.weights @ opinions + self.shift)
