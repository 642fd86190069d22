"""What a trained model scores with, and the table of the kinds that a model folder can hold."""

from typing import ClassVar, Protocol, Self

from tillwatch.learn.advisers import Panel
from tillwatch.learn.trees import Trees
from tillwatch.windows.terms import Arrays, Floats, Matrix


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


SCORERS: dict[str, type[Scorer]] = {Trees.kind: Trees, Panel.kind: Panel}
