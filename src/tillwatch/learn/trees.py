"""A sum of decision trees as plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tillwatch.learn.descent import Descent
from tillwatch.learn.shapley import Explainer
from tillwatch.windows.terms import Arrays, Floats, Ints, Matrix, Rows, Singles

LARGEST = np.finfo(np.float32).max


@dataclass(frozen=True)
class Trees:
    """One entry for each node. A tree's nodes lie together, parents before children.

    An event goes to `child` when its feature is below `threshold`, and else to `child + 1`.
    A leaf is its own child. The sum of the leaves reached is the log-odds of fraud.
    """

    kind: ClassVar[str] = "trees"
    roots: Rows
    child: Rows
    feature: Rows
    threshold: Singles
    missing_right: NDArray[np.bool_]
    value: Floats
    cover: Floats  # the weight of the training rows that passed

    def arrays(self) -> Arrays:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(**arrays)

    @cached_property
    def is_leaf(self) -> NDArray[np.bool_]:
        return np.equal(self.child, np.arange(len(self.child)))

    @cached_property
    def depths(self) -> Ints:
        levels, nodes = np.zeros(len(self.child), np.int64), self.roots
        while len(parents := nodes[~self.is_leaf[nodes]]):
            nodes = np.concatenate([self.child[parents], self.child[parents] + 1])
            levels[nodes] = levels[parents[0]] + 1
        return np.maximum.reduceat(levels, self.roots)

    @property
    def depth(self) -> int:
        return int(self.depths.max())

    @property
    def used(self) -> Rows:
        return np.unique(self.feature[~self.is_leaf])

    def is_sound(self, features: int) -> bool:
        """Whether the compiled loops, which check no index, can walk these arrays safely."""
        nodes = np.arange(len(self.child))
        others = (self.feature, self.threshold, self.missing_right, self.value, self.cover)
        if any(array.shape != nodes.shape for array in others) or self.roots[:1].tolist() != [0]:
            return False
        inner = nodes[~self.is_leaf]
        children = np.concatenate([self.child[inner], self.child[inner] + 1])
        tree_of = partial(np.searchsorted, self.roots, side="right")
        return bool(
            np.array_equal(np.sort(np.concatenate([self.roots, children])), nodes)
            and (np.diff(self.roots.astype(np.int64)) > 0).all()
            and (self.child[inner] > inner).all()
            and np.array_equal(tree_of(children), tree_of(np.tile(inner, 2)))
            and (self.feature[inner] < features).all()
        )

    @classmethod
    def summed(cls, parts: Sequence["Trees"]) -> Self:
        offsets = np.cumsum([0] + [len(part.child) for part in parts[:-1]], dtype=np.uint32)
        moved = [
            replace(part, roots=part.roots + offset, child=part.child + offset).arrays()
            for part, offset in zip(parts, offsets, strict=True)
        ]
        return cls(**{name: np.concatenate([part[name] for part in moved]) for name in moved[0]})

    def scaled(self, slope: float, shift: float = 0) -> "Trees":
        """Trees that give `slope` times the sum, plus `shift`."""
        value = self.value * slope
        value[: self.roots[1] if len(self.roots) > 1 else None] += shift
        return replace(self, value=value)

    def reading(self, features: ArrayLike) -> "Trees":
        """The same trees for a matrix whose feature f is now at `features[f]`."""
        moved = np.asarray(features, np.uint32)[np.where(self.is_leaf, 0, self.feature)]
        return replace(self, feature=np.where(self.is_leaf, 0, moved).astype(np.uint32))

    def log_odds(self, matrix: Matrix) -> Floats:
        return self._descent.sums(matrix)

    def contributions(self, matrix: Matrix) -> Floats:
        return self._explainer.contributions(matrix)

    @cached_property
    def _descent(self) -> Descent:
        return Descent(self)

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(self)
