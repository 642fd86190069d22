"""A fitted learner with its preparation, which gives an opinion of events and explains it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from tillwatch.learn.formulas import FORMULAS, Formula
from tillwatch.learn.preparation import Preparation
from tillwatch.windows.terms import Arrays, Floats, Matrix, Singles

# A share of 0 or 1, or beyond, is not certainty. It counts as this much of the rarer class's share.
FLOOR = 0.1
# Naive Bayes counts the same evidence many times over, so beyond this its log-odds are eased.
TRUSTED = 4.0
SMALLEST_CHANGE = 1e-6


def _of_share(share: Floats, rate: float) -> Floats:
    """The logit well inside (0, 1), but finite and rising everywhere."""
    floor = 2 * FLOOR * min(rate, 1 - rate)
    return _of_log_odds(np.arcsinh(share / floor) - np.arcsinh((1 - share) / floor), rate)


def _of_log_odds(log_odds: Floats, rate: float) -> Floats:
    evidence: Floats = log_odds - np.log(rate / (1 - rate))
    return evidence


# From a formula's values to an opinion, which is roughly log-odds. The `rate` of fraud in the
# fitted rows is taken out, so that fits on differently balanced samples can share a calibration.
LINKS: dict[str, Callable[[Floats, float], Floats]] = {
    "log-odds": _of_log_odds,
    "overconfident log-odds": lambda odds, rate: np.arcsinh(_of_log_odds(odds, rate) / TRUSTED),
    "share": _of_share,
    "balanced share": lambda share, rate: _of_share(share, 0.5),
    "margin": lambda margin, rate: margin,
}


@dataclass(frozen=True)
class Adviser:
    preparation: Preparation
    formula: Formula
    typical: Singles  # each column's median, which explanations start from
    link: str
    rate: float

    def opinion(self, matrix: Matrix) -> Floats:
        return self._linked(self.formula.values(self.preparation.rows(matrix)))

    def contributions(self, matrix: Matrix) -> Floats:
        """The formula's Shapley values, stretched as the link stretches their sum."""
        rows = self.preparation.rows(matrix)
        added = np.ascontiguousarray(self.formula.contributions(rows, self.typical))
        values, change = self.formula.values(rows), added.sum(axis=1)
        change[np.abs(change) < SMALLEST_CHANGE] = SMALLEST_CHANGE
        stretch = (self._linked(values) - self._linked(values - change)) / change
        out = np.zeros(matrix.shape)
        np.add.at(out, self.preparation.source, added.T * stretch)
        return out

    def is_sound(self, features: int) -> bool:
        columns = len(self.preparation.source)
        numbers = [array for array in self.arrays().values() if array.dtype.kind == "f"]
        return (
            self.preparation.is_sound(features)
            and self.formula.is_sound(columns)
            and self.typical.shape == (columns,)
            and self.link in LINKS
            and 0 < self.rate < 1
            and all(np.isfinite(array).all() for array in numbers)
        )

    def arrays(self) -> Arrays:
        own = {"kind": self.formula.kind, "link": self.link, "rate": self.rate}
        return (
            {name: np.array(value) for name, value in own.items()}
            | {"typical": self.typical}
            | _named("preparation", vars(self.preparation))
            | _named("formula", self.formula.arrays())
        )

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(
            Preparation(**_under("preparation", arrays)),
            FORMULAS[str(arrays["kind"])].from_arrays(_under("formula", arrays)),
            arrays["typical"],
            str(arrays["link"]),
            float(arrays["rate"]),
        )

    def reading(self, features: np.ndarray) -> "Adviser":
        """The same adviser for a matrix whose feature f is now at `features[f]`."""
        source = features[self.preparation.source].astype(np.int64)
        return replace(self, preparation=replace(self.preparation, source=source))

    def _linked(self, values: Floats) -> Floats:
        return LINKS[self.link](values, self.rate)


@dataclass(frozen=True)
class Panel:
    """The scorer of every method but the default: a weighted sum of opinions."""

    kind: ClassVar[str] = "panel"
    advisers: list[Adviser]
    weights: Floats
    shift: float

    def log_odds(self, matrix: Matrix) -> Floats:
        terms = (weight * one.opinion(matrix) for weight, one in self._weighed())
        return sum(terms, np.full(matrix.shape[1], self.shift))

    def contributions(self, matrix: Matrix) -> Floats:
        terms = (weight * one.contributions(matrix) for weight, one in self._weighed())
        return sum(terms, np.zeros(matrix.shape))

    def is_sound(self, features: int) -> bool:
        finite = bool(np.isfinite(self.weights).all() and np.isfinite(self.shift))
        return finite and all(adviser.is_sound(features) for adviser in self.advisers)

    def arrays(self) -> Arrays:
        arrays = {"weights": self.weights, "shift": np.array(self.shift)}
        for place, adviser in enumerate(self.advisers):
            arrays |= _named(str(place), adviser.arrays())
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        weights = arrays["weights"]
        advisers = [Adviser.from_arrays(_under(str(n), arrays)) for n in range(len(weights))]
        return cls(advisers, weights, float(arrays["shift"]))

    def _weighed(self) -> list[tuple[float, Adviser]]:
        return list(zip(self.weights.tolist(), self.advisers, strict=True))


def _named(part: str, arrays: Arrays) -> Arrays:
    return {f"{part}.{name}": array for name, array in arrays.items()}


def _under(part: str, arrays: Arrays) -> Arrays:
    start = f"{part}."
    return {name[len(start) :]: one for name, one in arrays.items() if name.startswith(start)}
