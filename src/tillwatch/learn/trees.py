"""A sum of decision trees as plain arrays, and the loop that scores with it."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tillwatch.errors import InputError
from tillwatch.jit import ROWS_WORTH_A_THREAD, in_parts, inline, jit
from tillwatch.windows.terms import Arrays, Ints, Matrix, Rows

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
LARGEST = np.finfo(np.float32).max
MAGNITUDE, INFINITY, LOW_HALF = 2**31 - 1, 0x7F800000, 2**32 - 1  # in the bits of a float
COST_IN_ROWS = 8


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
    def _depths(self) -> Ints:
        levels, nodes = np.zeros(len(self.child), np.int64), self.roots
        while len(parents := nodes[~self.is_leaf[nodes]]):
            nodes = np.concatenate([self.child[parents], self.child[parents] + 1])
            levels[nodes] = levels[parents[0]] + 1
        return np.maximum.reduceat(levels, self.roots)

    @property
    def depth(self) -> int:
        return int(self._depths.max())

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
        bits, events = np.ascontiguousarray(matrix, np.float32).view(np.int32), matrix.shape[1]
        out = np.empty(events)
        if events < ROWS_WORTH_A_THREAD // COST_IN_ROWS:
            _sum_leaves(*self._packed, bits, out, 0, events)
        else:
            in_parts(partial(_sum_leaves, *self._packed, bits, out), events, COST_IN_ROWS)
        return out

    @cached_property
    def _packed(self) -> tuple[Rows, Ints, Ints, int, Floats]:
        """The roots, deepest tree first; how many trees take each step; and a word for each node.

        From its top, a word has the threshold's rank, where to read the doubled event, and how far
        off the left child is. A leaf has a rank that nothing reaches, and is its own child.
        """
        order = np.argsort(-self._depths, kind="stable")
        stepping = (self._depths > np.arange(self.depth)[:, None]).sum(axis=1, dtype=np.int64)
        ranks = np.where(self.is_leaf, 2**31 - 1, _rank(self.threshold.view(np.int32).astype(int)))
        places = np.where(self.is_leaf, 0, 2 * self.feature.astype(np.int64) + self.missing_right)
        distances = self.child - np.arange(len(self.child))
        shift = int(distances.max()).bit_length()
        if int(places.max()) << shift >= 2**32:
            raise InputError("the trees are too large to score. Train smaller ones.")
        return (
            self.roots[order],
            stepping,
            ranks << 32 | places << shift | distances,
            shift,
            self.value,
        )


def _rank(bits: Any) -> Any:
    """From the bits of floats, whole numbers in the same order."""
    sign = bits >> 31
    return ((bits & MAGNITUDE) ^ sign) - sign


_rank_inside = inline(_rank)


@jit
def _sum_leaves(
    roots: Rows,
    stepping: Ints,
    words: Ints,
    shift: int,
    value: Floats,
    bits: NDArray[np.int32],
    out: Floats,
    start: int,
    end: int,
) -> None:
    """All trees take each step together, with no branch, so the processor overlaps them."""
    # Each feature twice: with a missing value as the lowest number, and as the highest.
    doubled, nodes = np.zeros(2 * len(bits) + 1, np.int64), np.empty_like(roots)
    distance = (1 << shift) - 1
    for event in range(start, end):
        for feature in range(len(bits)):
            own = np.int64(bits[feature, event])
            is_missing, word = own & MAGNITUDE > INFINITY, _rank_inside(own) << 32 | LOW_HALF
            doubled[2 * feature] = -(2**63) if is_missing else word
            doubled[2 * feature + 1] = (INFINITY + 1) << 32 if is_missing else word
        for tree in range(len(roots)):
            nodes[tree] = roots[tree]
        for trees in stepping:
            for tree in range(trees):
                word = words[nodes[tree]]
                goes_right = doubled[np.uint64((word & LOW_HALF) >> shift)] >= word
                nodes[tree] += np.uint32(word & distance) + np.uint32(goes_right)
        even = odd = 0.0  # two sums, so that neither waits for the other
        for node in nodes:
            even, odd = odd, even + value[node]
        out[event] = even + odd
