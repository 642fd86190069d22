"""The loop that takes events down all the trees, and sums the leaves that they reach.

No step has a branch. Near a root there are few splits, so a block of events
tries each of them in vector registers. Further down, each event steps through eight trees at once.
"""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tillwatch.jit import in_parts, in_place, inline, jit
from tillwatch.windows.terms import Floats, Ints, Matrix, Rows

if TYPE_CHECKING:
    from tillwatch.learn.trees import Trees

Bits = NDArray[np.int32]
MAGNITUDE, INFINITY = 2**31 - 1, 0x7F800000  # in the bits of a float
# Of a node: where a block holds its feature, its threshold's rank, and its left child.
PLACE, RANK, CHILD = range(3)
UNREACHED = 2**32 - 1  # the rank of a leaf
TEAM, TOP_LEVELS = 8, 3
FEW, BLOCK = 32, 512  # events
STRIDE = BLOCK + 16  # so that a block's features do not all compete for one place in the cache
COST_IN_ROWS = 4


class Descent:
    """Trees of like depth form a team. One more leaf, worth nothing, fills the last."""

    def __init__(self, trees: "Trees") -> None:
        order, blank = np.argsort(-trees.depths, kind="stable"), len(trees.child)
        is_leaf, ranks = trees.is_leaf, _rank(trees.threshold.view(np.int32).astype(np.int64))
        nodes = np.empty((3, blank + 1), np.uint32)
        nodes[PLACE, :-1] = np.where(is_leaf, 0, 2 * trees.feature + trees.missing_right) * STRIDE
        nodes[RANK, :-1], nodes[CHILD, :-1] = np.where(is_leaf, UNREACHED, ranks), trees.child
        nodes[:, -1] = 0, UNREACHED, blank
        levels = [np.r_[trees.roots[order], [blank] * (-len(order) % TEAM)].astype("u4")[:, None]]
        while len(levels) < TOP_LEVELS:
            left = nodes[CHILD, levels[-1]]
            levels.append(np.hstack([left, left + (left != levels[-1])]))
        tops = np.hstack(levels).reshape(-1, TEAM, 2**TOP_LEVELS - 1)
        self._arrays = tops, trees.depths[order[::TEAM]], nodes, np.append(trees.value, 0)

    def sums(self, matrix: Matrix) -> Floats:
        bits, events = np.ascontiguousarray(matrix, np.float32).view(np.int32), matrix.shape[1]
        out = np.zeros(events)
        if events < BLOCK:
            _sum_leaves(*self._arrays, bits, out, 0, events)
        else:
            in_parts(partial(_sum_leaves, *self._arrays, bits, out), events, COST_IN_ROWS)
        return out


def _rank(bits: Any) -> Any:
    """From the bits of floats, whole numbers above 0 in the same order."""
    sign = bits >> 31
    return ((bits & MAGNITUDE) ^ sign) - sign + 2**31


_rank_inside = inline(_rank)


@in_place
def _rank_block(bits: Bits, first: int, events: int, block: Rows) -> None:
    """Each feature twice: with a missing value as the lowest number, and as the highest."""
    for feature in range(len(bits)):
        given, low = bits[feature, first:], block[2 * feature * STRIDE :]
        for i in range(events):
            own = np.int64(given[i])
            is_missing, rank = own & MAGNITUDE > INFINITY, _rank_inside(own)
            low[i] = 0 if is_missing else rank
            low[STRIDE + i] = UNREACHED - 1 if is_missing else rank


@inline
def _below(child: np.uint32, rank: np.uint32, threshold: np.uint32) -> np.uint64:
    return np.uint64(child) + np.uint64(rank >= threshold)


@inline
def _down(nodes: Rows, event: Rows, node: np.uint64) -> np.uint64:
    return _below(nodes[CHILD, node], event[nodes[PLACE, node]], nodes[RANK, node])


@in_place
def _sweep(splits: Rows, nodes: Rows, block: Rows, reached: Rows, events: int) -> None:
    """Move the events from the first of the splits past the rest, which come parents first."""
    for i in range(events):
        reached[i] = splits[0]
    for node in splits:
        ranks, threshold, child = block[nodes[PLACE, node] :], nodes[RANK, node], nodes[CHILD, node]
        for i in range(events):
            now, moved = reached[i], np.uint32(_below(child, ranks[i], threshold))
            reached[i] = moved if now == node else now


@in_place
def _walk(starts: Rows, steps: int, nodes: Rows, value: Floats, block: Rows, out: Floats) -> None:
    """A team's nodes stay in registers, so that the processor overlaps their steps."""
    for i in range(len(out)):
        event, at = block[i:], np.uint64
        a, b, c, d = at(starts[0, i]), at(starts[1, i]), at(starts[2, i]), at(starts[3, i])
        e, f, g, h = at(starts[4, i]), at(starts[5, i]), at(starts[6, i]), at(starts[7, i])
        for _ in range(steps):
            a, b = _down(nodes, event, a), _down(nodes, event, b)
            c, d = _down(nodes, event, c), _down(nodes, event, d)
            e, f = _down(nodes, event, e), _down(nodes, event, f)
            g, h = _down(nodes, event, g), _down(nodes, event, h)
        half = (value[a] + value[b]) + (value[c] + value[d])
        out[i] += half + ((value[e] + value[f]) + (value[g] + value[h]))


@in_place
def _add_teams(
    tops: Rows, depths: Ints, nodes: Rows, value: Floats, block: Rows, starts: Rows, out: Floats
) -> None:
    for team in range(len(tops)):
        for tree in range(TEAM):
            if len(out) > FEW:
                _sweep(tops[team, tree], nodes, block, starts[tree], len(out))
            else:
                for i in range(len(out)):
                    starts[tree, i] = tops[team, tree, 0]
        _walk(starts, depths[team] - TOP_LEVELS * (len(out) > FEW), nodes, value, block, out)


@jit
def _sum_leaves(
    tops: Rows,
    depths: Ints,
    nodes: Rows,
    value: Floats,
    bits: Bits,
    out: Floats,
    start: int,
    end: int,
) -> None:
    block = np.empty((2 * len(bits) + 1) * STRIDE, np.uint32)
    starts = np.empty((TEAM, STRIDE), np.uint32)
    block[:STRIDE] = 0  # which leaves read, even with no feature
    for first in range(start, end, BLOCK):
        events = min(BLOCK, end - first)
        _rank_block(bits, first, events, block)
        _add_teams(tops, depths, nodes, value, block, starts, out[first : first + events])
