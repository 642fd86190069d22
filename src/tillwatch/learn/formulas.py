"""What fitted learners come down to: functions of prepared rows, held as plain arrays.

None multiplies matrices, because BLAS rounds an event differently in batches of different sizes.
"""

from dataclasses import dataclass, fields
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from tillwatch.jit import in_parts, inline, jit
from tillwatch.learn.trees import Trees
from tillwatch.learn.walks import sampled_shapley
from tillwatch.windows.terms import Arrays, Floats, Singles

Points = NDArray[np.int8]
# Rows that a learner must remember are rounded to this many steps in a standard deviation. They
# are then no customer's exact figures, and distances are whole numbers, free of rounding errors.
STEPS = 16
COST_IN_ROWS = 64


@dataclass(frozen=True)
class Formula:
    kind: ClassVar[str]

    def values(self, rows: Singles) -> Floats:
        raise NotImplementedError

    def is_sound(self, columns: int) -> bool:
        raise NotImplementedError

    def contributions(self, rows: Singles, typical: Singles) -> Floats:
        """They add up to each row's value, less a constant."""
        return sampled_shapley(self.values, typical, rows)

    def arrays(self) -> Arrays:
        return {field.name: np.asarray(getattr(self, field.name)) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(**arrays)


@dataclass(frozen=True)
class Quadratic(Formula):
    """The regressions and Gaussian naive Bayes. Each column has its own term, so SHAP is exact."""

    kind: ClassVar[str] = "quadratic"
    linear: Floats
    square: Floats
    shift: Floats

    def values(self, rows: Singles) -> Floats:
        values: Floats = self._terms(rows).sum(axis=1) + self.shift
        return values

    def contributions(self, rows: Singles, typical: Singles) -> Floats:
        return self._terms(rows) - self._terms(typical)

    def is_sound(self, columns: int) -> bool:
        return _shapes(self) == [(columns,), (columns,), ()]

    def _terms(self, rows: Singles) -> Floats:
        return (self.square * rows + self.linear) * rows


@dataclass(frozen=True)
class Forest(Formula):
    kind: ClassVar[str] = "forest"
    trees: Trees

    def values(self, rows: Singles) -> Floats:
        return self.trees.log_odds(rows.T)

    def contributions(self, rows: Singles, typical: Singles) -> Floats:
        return self.trees.contributions(rows.T).T

    def is_sound(self, columns: int) -> bool:
        return self.trees.is_sound(columns)

    def arrays(self) -> Arrays:
        return self.trees.arrays()

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(Trees.from_arrays(arrays))


@dataclass(frozen=True)
class Network(Formula):
    """A row of `inner` for each tanh unit, and `outer` for the output. Each ends with its bias."""

    kind: ClassVar[str] = "network"
    inner: Floats
    outer: Floats

    def values(self, rows: Singles) -> Floats:
        return _each(_through_units, rows, self.inner, self.outer)

    def is_sound(self, columns: int) -> bool:
        units = self.outer.size - 1
        return _shapes(self) == [(units, columns + 1), (units + 1,)]


@dataclass(frozen=True)
class Neighbours(Formula):
    """The share of fraud among the `count` nearest points, and any as near as the last of them."""

    kind: ClassVar[str] = "neighbours"
    points: Points  # a row for each column
    fraud: NDArray[np.bool_]
    count: NDArray[np.int64]

    def values(self, rows: Singles) -> Floats:
        return _each(_vote, rounded(rows), self.points, self.fraud, int(self.count))

    def is_sound(self, columns: int) -> bool:
        points = self.fraud.size
        return _shapes(self) == [(columns, points), (points,), ()] and 0 < int(self.count) <= points


@dataclass(frozen=True)
class Kernel(Formula):
    """A support vector machine: a weighted sum of Gaussian bumps."""

    kind: ClassVar[str] = "kernel"
    points: Points  # a row for each column
    weights: Floats
    gamma: Floats
    shift: Floats

    def values(self, rows: Singles) -> Floats:
        gamma = float(self.gamma) / STEPS**2
        return _each(_sum_bumps, rounded(rows), self.points, self.weights, gamma) + self.shift

    def is_sound(self, columns: int) -> bool:
        points = self.weights.size
        return _shapes(self) == [(columns, points), (points,), (), ()] and float(self.gamma) > 0


FORMULAS: dict[str, type[Formula]] = {
    formula.kind: formula for formula in (Quadratic, Forest, Network, Neighbours, Kernel)
}


def rounded(rows: Any) -> Points:
    points: Points = np.clip(np.rint(rows * STEPS), -127, 127).astype(np.int8)
    return points


def _shapes(formula: Formula) -> list[tuple[int, ...]]:
    return [array.shape for array in formula.arrays().values()]


def _each(loop: Any, rows: Any, *arrays: Any) -> Floats:
    out = np.empty(len(rows))
    in_parts(partial(loop, *arrays, np.ascontiguousarray(rows), out), len(rows), COST_IN_ROWS)
    return out


@jit
def _through_units(
    inner: Floats, outer: Floats, rows: Singles, out: Floats, start: int, end: int
) -> None:
    for row in range(start, end):
        out[row] = outer[-1]
        for unit in range(len(inner)):
            total = inner[unit, -1]
            for column in range(rows.shape[1]):
                total += inner[unit, column] * rows[row, column]
            out[row] += outer[unit] * np.tanh(total)


@inline
def _measure(points: Points, rows: Points, row: int, start: int, distances: Any) -> None:
    """Bring the squared distances from the row before to this one. A walk changes one column."""
    for column in range(len(points)):
        now, before = np.int32(rows[row, column]), np.int32(rows[max(row - 1, start), column])
        line = points[column]
        if row == start:
            for point in range(len(line)):
                distances[point] += (line[point] - now) ** 2
        elif now != before:
            level, slope = np.int32(now * now - before * before), np.int32(2 * (before - now))
            for point in range(len(line)):
                distances[point] += level + slope * np.int32(line[point])


@jit
def _vote(
    points: Points, fraud: Any, count: int, rows: Points, out: Floats, start: int, end: int
) -> None:
    distances, nearest = np.zeros(len(fraud), np.int32), np.empty(count, np.int32)
    for row in range(start, end):
        _measure(points, rows, row, start, distances)
        nearest[:] = reach = np.int32(2**31 - 1)
        for distance in distances:
            if distance < reach:
                place = count - 1
                while place and nearest[place - 1] > distance:
                    nearest[place] = nearest[place - 1]
                    place -= 1
                nearest[place] = distance
                reach = nearest[-1]
        near = frauds = 0
        for point in range(len(fraud)):
            near += distances[point] <= reach
            frauds += (distances[point] <= reach) & (fraud[point] != 0)
        out[row] = frauds / near


@jit
def _sum_bumps(
    points: Points, weights: Floats, gamma: float, rows: Points, out: Floats, start: int, end: int
) -> None:
    distances = np.zeros(len(weights), np.int32)
    for row in range(start, end):
        _measure(points, rows, row, start, distances)
        total = 0.0
        for point in range(len(weights)):
            total += weights[point] * np.exp(-gamma * distances[point])
        out[row] = total
