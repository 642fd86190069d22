"""What a trained model scores with, and the table of the kinds that a model folder can hold."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Protocol, Self

from tillwatch.learn.advisers import Panel
from tillwatch.learn.shapley import Explainer
from tillwatch.learn.trees import Floats, Trees
from tillwatch.windows.terms import Arrays, Matrix


class Scorer(Protocol):
    """A matrix has a row for each feature and a column for each event."""

    kind: ClassVar[str]

    def log_odds(self, matrix: Matrix) -> Floats:
        """Calibrated, and the same for an event whatever else the matrix holds."""

    def contributions(self, matrix: Matrix) -> Floats:
        """What each feature adds to each event's log-odds, in the shape of `matrix`."""

    def is_sound(self, features: int) -> bool:
        """Whether arrays that came from a file can safely score this many features."""

    def arrays(self) -> Arrays: ...

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self: ...


@dataclass(frozen=True)
class TreeSum:
    kind: ClassVar[str] = "trees"
    trees: Trees

    def log_odds(self, matrix: Matrix) -> Floats:
        return self.trees.log_odds(matrix)

    def contributions(self, matrix: Matrix) -> Floats:
        return self._explainer.contributions(matrix)

    def is_sound(self, features: int) -> bool:
        return self.trees.is_sound(features)

    def arrays(self) -> Arrays:
        return self.trees.arrays()

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(Trees(**arrays))

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(self.trees)


SCORERS: dict[str, type[Scorer]] = {TreeSum.kind: TreeSum, Panel.kind: Panel}
