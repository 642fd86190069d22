"""A sum of decision trees as plain arrays, and the loop that scores with it."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tillwatch.jit import ROWS_WORTH_A_THREAD, in_parts, in_place, inline, jit
from tillwatch.windows.terms import Arrays, Ints, Matrix, Rows

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
LARGEST = np.finfo(np.float32).max
MAGNITUDE, INFINITY = 2**31 - 1, 0x7F800000  # in the bits of a float
# Of a node: where to read the ranked event, the threshold's rank, and the left child.
PLACE, RANK, CHILD = range(3)
UNREACHED = 2**32 - 1
TEAM, BLOCK = 8, 256  # trees and events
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
            _sum_leaves(*self._walk, bits, out, 0, events)
        else:
            in_parts(partial(_sum_leaves, *self._walk, bits, out), events, COST_IN_ROWS)
        return out

    @cached_property
    def _walk(self) -> tuple[Rows, Ints, Rows, Floats]:
        """The roots in teams of like depth, each team's depth, the nodes, and their values.

        A leaf has a rank that nothing reaches. One more leaf, worth nothing, fills the last team.
        """
        order, blank = np.argsort(-self._depths, kind="stable"), len(self.child)
        teams = np.append(self.roots[order], [blank] * (-len(order) % TEAM)).reshape(-1, TEAM)
        nodes = np.empty((3, blank + 1), np.uint32)
        nodes[PLACE, :-1] = np.where(self.is_leaf, 0, 2 * self.feature + self.missing_right)
        ranks = _rank(self.threshold.view(np.int32).astype(np.int64))
        nodes[RANK, :-1], nodes[CHILD, :-1] = np.where(self.is_leaf, UNREACHED, ranks), self.child
        nodes[:, -1] = 0, UNREACHED, blank
        return teams.astype(np.uint32), self._depths[order[::TEAM]], nodes, np.append(self.value, 0)


def _rank(bits: Any) -> Any:
    """From the bits of floats, whole numbers above 0 in the same order."""
    sign = bits >> 31
    return ((bits & MAGNITUDE) ^ sign) - sign + 2**31


_rank_inside = inline(_rank)


@inline
def _rank_events(bits: NDArray[np.int32], start: int, ranks: Rows) -> None:
    """Each feature twice: with a missing value as the lowest number, and as the highest."""
    for feature in range(len(bits)):
        for event in range(len(ranks)):
            own = np.int64(bits[feature, np.uint64(start + event)])
            is_missing, rank = own & MAGNITUDE > INFINITY, _rank_inside(own)
            ranks[event, 2 * feature] = 0 if is_missing else rank
            ranks[event, 2 * feature + 1] = UNREACHED - 1 if is_missing else rank


@inline
def _down(nodes: Rows, event: Rows, node: np.uint32) -> np.uint32:
    goes_right = event[nodes[PLACE, node]] >= nodes[RANK, node]
    return np.uint32(nodes[CHILD, node] + np.uint32(goes_right))


@in_place
def _add_team(team: Rows, depth: int, nodes: Rows, value: Floats, ranks: Rows, out: Floats) -> None:
    """Eight trees step together, in registers and with no branch, so their steps overlap."""
    for i in range(len(ranks)):
        event = ranks[i]
        a, b, c, d, e, f, g, h = team
        for _ in range(depth):
            a, b = _down(nodes, event, a), _down(nodes, event, b)
            c, d = _down(nodes, event, c), _down(nodes, event, d)
            e, f = _down(nodes, event, e), _down(nodes, event, f)
            g, h = _down(nodes, event, g), _down(nodes, event, h)
        half = (value[a] + value[b]) + (value[c] + value[d])
        out[i] += half + ((value[e] + value[f]) + (value[g] + value[h]))


@jit
def _sum_leaves(
    teams: Rows,
    depths: Ints,
    nodes: Rows,
    value: Floats,
    bits: NDArray[np.int32],
    out: Floats,
    start: int,
    end: int,
) -> None:
    """A team takes a block of events in turn, so that its nodes stay in the nearest cache."""
    room = np.zeros((min(BLOCK, end - start), 2 * len(bits) + 1), np.uint32)
    out[start:end] = 0
    for first in range(start, end, BLOCK):
        ranks = room[: min(BLOCK, end - first)]
        _rank_events(bits, first, ranks)
        for team in range(len(teams)):
            _add_team(teams[team], depths[team], nodes, value, ranks, out[first:])
