"""A sum of decision trees as plain arrays, and the loop that scores with it."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tillwatch.jit import in_parts, jit
from tillwatch.windows.terms import Arrays, Matrix, Rows

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
LARGEST = np.finfo(np.float32).max


@dataclass(frozen=True)
class Trees:
    """One entry for each node. A tree's nodes lie together, parents before children.

    An event goes to `child` when its feature is below `threshold`, and else to `child + 1`.
    A leaf is its own child. The sum of the leaves reached is the log-odds of fraud.
    """

    roots: Rows
    child: Rows
    feature: Rows
    threshold: Singles
    missing_right: NDArray[np.bool_]
    value: Floats
    cover: Floats  # the weight of the training rows that passed

    def arrays(self) -> Arrays:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def is_leaf(self) -> NDArray[np.bool_]:
        return np.equal(self.child, np.arange(len(self.child)))

    @cached_property
    def depth(self) -> int:
        depth, nodes = 0, self.roots
        while len(nodes := self.child[nodes[~self.is_leaf[nodes]]]):
            depth, nodes = depth + 1, np.concatenate([nodes, nodes + 1])
        return depth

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

    @cached_property
    def _steps(self) -> tuple[Rows, Singles]:
        """Where each node reads the doubled event, and a threshold that no leaf lets pass."""
        place = np.where(self.is_leaf, 0, 2 * self.feature + self.missing_right)
        threshold = np.where(self.is_leaf, np.float32(np.nan), self.threshold)
        return place.astype(np.uint32), threshold

    def log_odds(self, matrix: Matrix) -> Floats:
        out = np.empty(matrix.shape[1])
        arrays = (self.roots, self.child, *self._steps, self.value, self.depth)
        in_parts(partial(_sum_leaves, *arrays, np.ascontiguousarray(matrix), out), len(out))
        return out


@jit
def _sum_leaves(
    roots: Rows,
    child: Rows,
    place: Rows,
    threshold: Singles,
    value: Floats,
    depth: int,
    matrix: Matrix,
    out: Floats,
    start: int,
    end: int,
) -> None:
    """All trees take each step together, with no branch, so the processor overlaps them."""
    # Each feature twice: with a missing value as the lowest number, and as the highest.
    doubled, nodes = np.zeros(2 * len(matrix) + 1, np.float32), np.empty_like(roots)
    for event in range(start, end):
        for feature in range(len(matrix)):
            number = matrix[feature, event]
            doubled[2 * feature] = -np.inf if np.isnan(number) else number
            doubled[2 * feature + 1] = np.inf if np.isnan(number) else number
        for tree in range(len(roots)):
            nodes[tree] = roots[tree]
        for _ in range(depth):
            for tree in range(len(nodes)):
                node = nodes[tree]
                nodes[tree] = child[node] + np.uint32(doubled[place[node]] >= threshold[node])
        total = 0.0
        for node in nodes:
            total += value[node]
        out[event] = total
