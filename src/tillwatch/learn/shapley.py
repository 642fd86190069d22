"""Exact SHAP values of a sum of trees, by Gauss-Legendre quadrature.

On the way to a leaf, each feature has a share z of the training rows that came this way, and p = 1
if the event comes this way too, else 0. The leaf gives feature i its value times (p_i - z_i) times
the integral from 0 to 1 of the product, over the other features, of z (1 - t) + p t. That is a
polynomial of degree below the tree's depth, so half as many points integrate it exactly. One sweep
down the tree builds the products, and one sweep up shares them out.
"""

from functools import partial

import numpy as np

from tillwatch.jit import in_parts, jit
from tillwatch.learn.trees import Floats, Trees
from tillwatch.windows.terms import Ints, Matrix, Rows

# At an edge, the event follows it, leaves here, or has left at an earlier split on that feature.
FOLLOWS, LEAVES, HAS_LEFT = 0, 1, 2
EVENTS_AT_ONCE = 64
COST_IN_ROWS = 32


class Explainer:
    def __init__(self, trees: Trees) -> None:
        self._trees = trees
        parent, self._earlier, share, before = _edges(trees.child, trees.feature, trees.cover)
        self._parent = parent
        points, weights = np.polynomial.legendre.leggauss(max(1, (trees.depth + 1) // 2))
        t, weights = (points + 1) / 2, weights / 2
        z, z_before = share[:, None], before[:, None]
        on, off, was = z * (1 - t) + t, z * (1 - t), z_before * (1 - t) + t
        self._factors = np.stack([on / was, off / was, z / z_before + 0 * t], axis=-1)
        credited = (1 - z_before) / was
        credits = [(1 - z) / on - credited, -1 / (1 - t) - credited]
        self._credits = np.stack([credit * weights for credit in credits], axis=-1)

    def contributions(self, matrix: Matrix) -> Floats:
        """What each feature adds to each event's log-odds, in the shape of `matrix`."""
        trees, out = self._trees, np.zeros(matrix.shape)
        work = partial(
            _share_out,
            np.append(trees.roots, len(trees.child)).astype(np.int64),
            trees.child,
            self._parent,
            self._earlier,
            trees.feature,
            trees.threshold,
            trees.missing_right,
            trees.value,
            self._factors,
            self._credits,
            np.ascontiguousarray(matrix),
            out,
        )
        in_parts(work, matrix.shape[1], COST_IN_ROWS)
        return out


@jit
def _edges(child: Rows, feature: Rows, cover: Floats) -> tuple[Ints, Ints, Floats, Floats]:
    """Of the edge into each node: its parent, the last edge on its feature, z after, z before."""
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
    return parent, earlier, share, before


@jit
def _share_out(
    bounds: Ints,
    child: Rows,
    parent: Ints,
    earlier: Ints,
    feature: Rows,
    threshold: Matrix,
    missing_right: np.ndarray,
    value: Floats,
    factors: Floats,
    credits: Floats,
    matrix: Matrix,
    out: Floats,
    start: int,
    end: int,
) -> None:
    points, widest = factors.shape[1], np.diff(bounds).max()
    for first in range(start, end, EVENTS_AT_ONCE):
        events, at = np.uint64(min(EVENTS_AT_ONCE, end - first)), np.uint64(first)
        products = np.empty((widest, points, np.int64(events)))
        cases = np.zeros((widest, np.int64(events)), np.int64)
        for tree in range(len(bounds) - 1):
            root = bounds[tree]
            products[0] = 1.0
            for node in range(root + 1, bounds[tree + 1]):
                up = parent[node]
                here, above = np.uint64(node - root), np.uint64(up - root)
                # The root's case is always FOLLOWS, which stands in for no earlier split.
                last = np.uint64(max(earlier[node] - root, 0))
                f, edge, is_right = feature[up], threshold[up], node != child[up]
                missing = missing_right[up]
                for i in range(events):
                    number = matrix[f, at + i]
                    right = (number >= edge) | (np.isnan(number) & missing)
                    case = FOLLOWS if right == is_right else LEAVES
                    cases[here, i] = case if cases[last, i] == FOLLOWS else HAS_LEFT
                scale = value[node] if child[node] == node else 1.0
                for q in range(points):
                    follows, leaves = factors[node, q, FOLLOWS], factors[node, q, LEAVES]
                    has_left = factors[node, q, HAS_LEFT]
                    for i in range(events):
                        case = cases[here, i]
                        factor = (
                            follows if case == FOLLOWS else leaves if case == LEAVES else has_left
                        )
                        products[here, q, i] = products[above, q, i] * factor * scale
            for node in range(bounds[tree + 1] - 1, root, -1):
                here, f = np.uint64(node - root), feature[parent[node]]
                below = np.uint64(child[node] - root)
                for q in range(points):
                    if child[node] != node:
                        for i in range(events):
                            right_side = products[below + np.uint64(1), q, i]
                            products[here, q, i] = products[below, q, i] + right_side
                    follows, leaves = credits[node, q, FOLLOWS], credits[node, q, LEAVES]
                    for i in range(events):
                        case = cases[here, i]
                        credit = follows if case == FOLLOWS else leaves if case == LEAVES else 0.0
                        out[f, at + i] += products[here, q, i] * credit
