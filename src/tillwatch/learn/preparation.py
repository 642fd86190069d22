"""From features with gaps and long tails to the finite, comparable columns that learners need."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tillwatch.learn.lessons import CannotRun
from tillwatch.learn.trees import LARGEST
from tillwatch.windows.terms import Floats, Ints, Matrix, Singles

# In standard deviations. One absurd amount must not outvote every other feature.
FARTHEST = 7.0


@dataclass(frozen=True)
class Preparation:
    """One entry for each column: a feature's value, or else a 0/1 mark that it is missing.

    A value becomes (asinh((value - median) / spread) - mean) / deviation, which is linear near the
    median and logarithmic far from it. A missing value counts as the median.
    """

    source: Ints  # the feature
    is_mark: NDArray[np.bool_]
    categories: NDArray[np.bool_]  # the columns with only two values
    median: Floats
    spread: Floats
    mean: Floats
    deviation: Floats

    @classmethod
    def fit(cls, matrix: Matrix) -> Self:
        columns, gaps = [], set()
        for feature, values in enumerate(matrix):
            missing = np.isnan(values)
            known = np.clip(values[~missing], -LARGEST, LARGEST).astype(np.float64)
            if len(known) and known.min() < known.max():
                median = np.quantile(known, 0.5, method="lower")
                spread = np.median(np.abs(known[known != median] - median))
                eased = np.zeros(len(values))
                eased[~missing] = np.arcsinh((known - median) / spread)
                is_flag = bool(np.isin(known, [known.min(), known.max()]).all())
                columns.append((feature, False, is_flag, median, spread, eased.mean(), eased.std()))
            # Features of one key go missing together, and one mark speaks for them all.
            if 0 < len(known) < len(values) and (gap := np.packbits(missing).tobytes()) not in gaps:
                gaps.add(gap)
                columns.append((feature, True, True, 0.0, 1.0, 0.0, 1.0))
        if not columns:
            raise CannotRun("no feature varies among the examples")
        return cls(*map(np.array, zip(*columns, strict=True)))

    def rows(self, matrix: Matrix) -> Singles:
        """A row for each event."""
        values = np.ascontiguousarray(matrix[self.source].T, np.float64)
        missing = np.isnan(values)
        eased = np.arcsinh(np.where(missing, 0, values - self.median) / self.spread)
        scaled = np.clip((eased - self.mean) / self.deviation, -FARTHEST, FARTHEST)
        return np.where(self.is_mark, missing, scaled).astype(np.float32)

    def is_sound(self, features: int) -> bool:
        return bool(
            {array.shape for array in vars(self).values()} == {(self.source.size,)}
            and self.source.dtype == np.int64
            and ((self.source >= 0) & (self.source < features)).all()
            and (self.spread > 0).all()
            and (self.deviation > 0).all()
        )
