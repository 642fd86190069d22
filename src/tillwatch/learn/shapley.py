"""Exact SHAP values of a sum of trees, by Gauss-Legendre quadrature.

On the way to a leaf, each feature has a share z of the training rows that came this way, and p = 1
if the event comes this way too, else 0. The leaf gives feature i its value times (p_i - z_i) times
the integral from 0 to 1 of the product, over the other features, of z (1 - t) + p t. That is a
polynomial of degree below the tree's depth, so half as many points integrate it exactly. One sweep
down the tree builds the products, and one sweep up shares them out.
"""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from tillwatch.jit import in_parts, in_place, inline, jit
from tillwatch.windows.terms import Floats, Ints, Marks, Matrix, Rows, Singles

if TYPE_CHECKING:
    from tillwatch.learn.trees import Trees

Index = np.uint64  # unsigned, so that Numba need not allow for counting from the end

# At an edge, the event follows it, leaves here, or has left at an earlier split on that feature.
FOLLOWS, LEAVES, HAS_LEFT = 0, 1, 2
# A split: its node, its left child and the last edge on its feature, all counted from their root,
# then its feature, and whether a missing value goes right.
NODE, LEFT, EARLIER, FEATURE, MISSING_RIGHT = range(5)
POINTS = 4  # in one sweep; trees deeper than twice this take more sweeps
COST_IN_ROWS = 64


class Explainer:
    def __init__(self, trees: "Trees") -> None:
        earlier, share, before = _edges(trees.child, trees.feature, trees.cover)
        self._tables = _tables(trees, share[:, None], before[:, None])
        nodes = np.flatnonzero(~trees.is_leaf)
        root, left = (
            trees.roots[np.searchsorted(trees.roots, nodes, "right") - 1],
            trees.child[nodes],
        )
        # The root's case is always FOLLOWS, so it stands in where there is no earlier edge.
        places = [nodes - root, left - root, np.maximum(earlier[left] - root, 0)]
        splits = np.c_[*places, trees.feature[nodes], trees.missing_right[nodes]].astype(np.uint32)
        bounds = np.append(trees.roots, len(trees.child)).astype(np.int64)
        self._widest = int(np.diff(bounds).max())
        self._walk = (bounds, np.searchsorted(nodes, bounds), splits, trees.threshold[nodes])

    def contributions(self, matrix: Matrix) -> Floats:
        """What each feature adds to each event's log-odds, in the shape of `matrix`."""
        events = np.ascontiguousarray(matrix.T)
        out = np.zeros(events.shape)
        in_parts(partial(self._fill, events, out), len(events), COST_IN_ROWS)
        return out.T

    def _fill(self, events: Matrix, out: Floats, start: int, end: int) -> None:
        products = np.empty((self._widest, POINTS), np.float32)
        cases = np.zeros(self._widest, np.uint8)
        for table in self._tables:
            _share_out(*self._walk, table, events[start:end], products, cases, out[start:end])


def _tables(trees: "Trees", z: Floats, z_before: Floats) -> Singles:
    """By sweep, edge and case: the factor of the product at each point, then the credits."""
    sweeps = max(1, -(-trees.depth // (2 * POINTS)))
    points, weights = np.polynomial.legendre.leggauss(sweeps * POINTS)
    t, weights = (points + 1) / 2, weights / 2
    on, off, was = z * (1 - t) + t, z * (1 - t), z_before * (1 - t) + t
    credited, value = (1 - z_before) / was, np.where(trees.is_leaf, trees.value, 1)[:, None]
    factors = np.array([on / was, off / was, z / z_before + 0 * t]) * value
    credits = np.array([(1 - z) / on - credited, -1 / (1 - t) - credited, 0 * on]) * weights
    both = np.array([factors, credits], np.float32).reshape(2, 3, len(z), sweeps, POINTS)
    return np.ascontiguousarray(both.transpose(3, 2, 1, 0, 4)).reshape(sweeps, -1)


@jit
def _edges(child: Rows, feature: Rows, cover: Floats) -> tuple[Ints, Floats, Floats]:
    """Of the edge into each node: the last edge on its feature, and z after and before it."""
    nodes = len(child)
    parent, earlier = np.full(nodes, -1), np.full(nodes, -1)
    share, before = np.ones(nodes), np.ones(nodes)
    for node in range(nodes):
        if child[node] == node:
            continue
        edge = node
        while parent[edge] >= 0 and feature[parent[edge]] != feature[node]:
            edge = parent[edge]
        for below in range(child[node], child[node] + 2):
            parent[below] = node
            if parent[edge] >= 0:
                earlier[below], before[below] = edge, share[edge]
            share[below] = before[below] * cover[below] / cover[node]
    return earlier, share, before


@inline
def _entry(root: int, node: Index, cases: Marks) -> Index:
    """Where the table holds the factors of the edge into this node."""
    return ((Index(root) + node) * Index(3) + Index(cases[node])) * Index(2 * POINTS)


@in_place
def _share_out(
    roots: Ints,
    first_splits: Ints,
    splits: Rows,
    thresholds: Singles,
    table: Singles,
    events: Matrix,
    products: Singles,
    cases: Marks,
    out: Floats,
) -> None:
    for tree in range(len(roots) - 1):
        root, first, last = roots[tree], first_splits[tree], first_splits[tree + 1]
        for event in range(len(events)):
            for q in range(POINTS):
                products[0, q] = 1
            for split in range(first, last):
                at = Index(split)
                node, number = splits[at, NODE], events[event, splits[at, FEATURE]]
                is_missing = np.isnan(number) & (splits[at, MISSING_RIGHT] != 0)
                goes_right = (number >= thresholds[at]) | is_missing
                has_left = cases[splits[at, EARLIER]] != FOLLOWS
                for side in range(2):
                    child = Index(splits[at, LEFT] + side)
                    cases[child] = HAS_LEFT if has_left else LEAVES * (goes_right ^ side)
                    factors = _entry(root, child, cases)
                    for q in range(POINTS):
                        products[child, q] = products[node, q] * table[factors + Index(q)]
            for split in range(last - 1, first - 1, -1):
                at = Index(split)
                node, left = splits[at, NODE], Index(splits[at, LEFT])
                right, credit = left + Index(1), np.float32(0)
                on_left, on_right = _entry(root, left, cases), _entry(root, right, cases)
                for q in range(POINTS):
                    of_left, of_right = products[left, q], products[right, q]
                    place = Index(POINTS + q)
                    credit += of_left * table[on_left + place] + of_right * table[on_right + place]
                    products[node, q] = of_left + of_right
                out[event, splits[at, FEATURE]] += credit
