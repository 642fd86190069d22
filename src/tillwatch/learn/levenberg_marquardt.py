"""A network of tanh units with a linear output, fitted to 0/1 labels by Levenberg-Marquardt.

SciPy's `least_squares(method="lm")` factorises the whole Jacobian, which has a row for each
event. Summing the normal equations over blocks of rows is far quicker, and can stop early.
"""

from collections.abc import Iterator
from itertools import islice
from typing import Any, Self

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from tillwatch.learn.margins import ByMargin
from tillwatch.windows.terms import Floats

FIRST_DAMPING, DAMPING_FACTOR, MOST_DAMPING = 1.0, 10.0, 1e10
# One row in this many is kept back, and fitting stops after this many steps that do not help them.
CHECKED_EVERY, PATIENCE = 6, 6
BLOCK = 2048


class LevenbergMarquardtNetwork(ByMargin):
    """Minimises the squared error plus `decay` times the squared weights."""

    def __init__(self, hidden: int = 10, decay: float = 1.0, most_steps: int = 40) -> None:
        self.hidden, self.decay, self.most_steps = hidden, decay, most_steps

    def fit(self, rows: Any, labels: Any) -> Self:
        self.classes_, target = np.unique(labels, return_inverse=True)
        inputs, random = _with_ones(rows), np.random.default_rng(0)
        order = random.permutation(len(target))
        checked = np.zeros(len(target), bool)
        checked[order[np.argsort(target[order], kind="stable")][1::CHECKED_EVERY]] = True
        inner = random.normal(0, inputs.shape[1] ** -0.5, self.hidden * inputs.shape[1])
        best = np.r_[inner, np.zeros(self.hidden), target.mean()]
        least, waited = np.inf, 0
        steps = descend(best, inputs[~checked], target[~checked], self.decay)
        for weights in islice(steps, self.most_steps):
            error = np.square(outputs(weights, inputs[checked]) - target[checked]).sum()
            best, least, waited = (
                (weights, error, 0) if error < least else (best, least, waited + 1)
            )
            if waited == PATIENCE:
                break
        self.weights_ = best
        self.inner_, self.outer_ = _layers(best, inputs.shape[1])
        return self

    def decision_function(self, rows: Any) -> Floats:
        return outputs(self.weights_, _with_ones(rows)) - 0.5


def outputs(weights: Floats, inputs: Floats) -> Floats:
    """The last column of `inputs` is all ones."""
    inner, outer = _layers(weights, inputs.shape[1])
    values: Floats = np.tanh(inputs @ inner.T) @ outer[:-1] + outer[-1]
    return values


def descend(weights: Floats, inputs: Floats, target: Any, decay: float) -> Iterator[Floats]:
    """The weights after each step, until no step lowers the loss."""

    def loss(point: Floats) -> float:
        return float(np.square(outputs(point, inputs) - target).sum() + decay * point @ point)

    damping, current, identity = FIRST_DAMPING, loss(weights), np.eye(len(weights))
    while True:
        curvature, slope = decay * identity, decay * weights
        for start in range(0, len(inputs), BLOCK):
            block = inputs[start : start + BLOCK]
            jacobian = _jacobian(weights, block)
            curvature += jacobian.T @ jacobian
            slope += jacobian.T @ (outputs(weights, block) - target[start : start + BLOCK])
        while True:
            try:
                tried = weights - cho_solve(cho_factor(curvature + damping * identity), slope)
            except LinAlgError:  # singular to within rounding, which more damping mends
                tried = weights
            if (reached := loss(tried)) < current:
                break
            if (damping := damping * DAMPING_FACTOR) > MOST_DAMPING:
                return
        weights, current, damping = tried, reached, damping / DAMPING_FACTOR
        yield weights


def _jacobian(weights: Floats, inputs: Floats) -> Floats:
    inner, outer = _layers(weights, inputs.shape[1])
    units = np.tanh(inputs @ inner.T)
    by_inner = ((1 - units**2) * outer[:-1])[:, :, None] * inputs[:, None, :]
    return np.hstack([by_inner.reshape(len(inputs), -1), _with_ones(units)])


def _layers(weights: Floats, inputs: int) -> tuple[Floats, Floats]:
    """Each unit's weights, and the output's. In both, the bias comes last."""
    hidden = (len(weights) - 1) // (inputs + 1)
    return weights[: hidden * inputs].reshape(hidden, inputs), weights[hidden * inputs :]


def _with_ones(rows: Any) -> Floats:
    return np.column_stack([np.asarray(rows, np.float64), np.ones(len(rows))])
