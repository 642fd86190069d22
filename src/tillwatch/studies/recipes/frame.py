"""The rows that a recipe works on, in scikit-learn's layout: a row for each example."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tillwatch.studies.examples import Flags
from tillwatch.windows.terms import Floats, Ints, Singles

# A sample keeps the classes' proportions, unless that leaves the rare class under this share of it.
LEAST_RARE_SHARE = 0.1


@dataclass(frozen=True)
class Column:
    name: str
    sources: tuple[str, ...] = ()  # the columns of the file that it is made from
    is_category: bool = False  # its values are codes
    is_size: bool = False  # a price or a quantity, where typing slips make outliers
    freedom: int = 1  # how many numbers were fitted to the labels to encode it


@dataclass(frozen=True)
class Frame:
    columns: tuple[Column, ...]
    values: Singles  # NaN where there is none
    fraud: Flags
    weights: Floats  # how many events each example stands for
    amounts: Floats
    seconds: Floats | None = None  # since the first event of the file
    postings: Ints | None = None  # equal for a listing and its reposts

    def __len__(self) -> int:
        return len(self.fraud)

    def __getitem__(self, rows: NDArray[Any]) -> Self:
        held = vars(self).items()
        return replace(self, **{n: one[rows] for n, one in held if isinstance(one, np.ndarray)})

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def categories(self) -> Flags:
        return np.array([column.is_category for column in self.columns], bool)

    @property
    def rare(self) -> Flags:
        return self.fraud if self.fraud.mean() <= 0.5 else ~self.fraud

    def keeping(self, places: Sequence[int] | Ints) -> Self:
        return self.holding([self.columns[place] for place in places], self.values[:, places])

    def holding(self, columns: Sequence[Column], values: NDArray[Any]) -> Self:
        return replace(self, columns=tuple(columns), values=values.astype(np.float32, copy=False))


def sampled(fraud: Flags, most: int) -> Flags:
    """A seeded sample of at most this many rows."""
    if len(fraud) <= most:
        return np.ones(len(fraud), bool)
    rare, common = sorted((np.flatnonzero(fraud), np.flatnonzero(~fraud)), key=len)
    size = min(len(rare), round(most * max(len(rare) / len(fraud), LEAST_RARE_SHARE)))
    random, chosen = np.random.default_rng(0), np.zeros(len(fraud), bool)
    chosen[random.choice(rare, size, replace=False)] = True
    chosen[random.choice(common, most - size, replace=False)] = True
    return chosen
