"""Platt scaling: a slope and a shift on the log-odds, fitted on rows that the trees never saw."""

import numpy as np

from tillwatch.learn.trees import Floats

# Boosting on log loss is nearly calibrated already, so a few frauds should move it only a little.
# These are the prior's precisions for the slope, around 1, and for the shift, around 0.
PRIOR = np.diag([25.0, 4.0])


def probability(log_odds: Floats) -> Floats:
    return np.reciprocal(1 + np.exp(-np.clip(log_odds, -30, 30)))


def platt(log_odds: Floats, fraud: np.ndarray, weights: Floats) -> tuple[float, float]:
    """The slope and shift, by Newton's method. `weights` undo any sampling."""
    # Turning about the doubtful rows keeps a change of slope from also being a change of level.
    doubt = weights * probability(log_odds) * probability(-log_odds)
    pivot = float(np.average(log_odds, weights=doubt))
    design, change = np.c_[log_odds - pivot, np.ones(len(log_odds))], np.zeros(2)
    for _ in range(100):
        scores = probability(log_odds + design @ change)
        gradient = design.T @ (weights * (scores - fraud)) + PRIOR @ change
        curvature = (design.T * (weights * scores * (1 - scores))) @ design + PRIOR
        step = np.linalg.solve(curvature, gradient)
        change -= step / max(1, 4 * np.abs(step).max())
        if np.abs(step).max() < 1e-9:
            break
    # A slope near zero or below would flatten or reverse the ranking.
    slope = max(1 + float(change[0]), 0.1)
    return slope, float(change[1]) - (slope - 1) * pivot
