"""Shapley values of any function, estimated by walking from a typical row to the event's.

A walk changes one column at a time, and credits each with what its change did. So the credits add
up to the whole difference exactly. Every event takes the same seeded orders, each one forwards and
backwards, which is exact for a function whose columns interact only in pairs.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from tillwatch.windows.terms import Floats, Ints, Singles

ORDERS = 6
NUMBERS_AT_ONCE = 2**21


def sampled_shapley(
    function: Callable[[Singles], Floats], typical: Singles, rows: Singles
) -> Floats:
    """What each column adds to `function(row) - function(typical)`, in the shape of `rows`."""
    turns = _turns(rows.shape[1])
    walks, columns = turns.shape
    changed = turns[:, None, :] < np.arange(columns + 1)[:, None]  # by walk, step and column
    out, at_once = np.zeros(rows.shape), max(1, NUMBERS_AT_ONCE // changed.size)
    for start in range(0, len(rows), at_once):
        visited = np.where(changed, rows[start : start + at_once, None, None, :], typical)
        values = function(visited.reshape(-1, columns)).reshape(-1, walks, columns + 1)
        for walk, turn in enumerate(turns):
            out[start : start + at_once] += np.diff(values[:, walk])[:, turn]
    out /= walks
    return out


@cache
def _turns(columns: int) -> Ints:
    """For each walk, the step at which each column changes."""
    random = np.random.default_rng(0)
    forwards = np.array([random.permutation(columns) for _ in range(ORDERS)])
    return np.vstack([forwards, columns - 1 - forwards])
