"""A Bayesian network over binned columns and the label, in which a node has at most one parent.

Hill climbing starts from naive Bayes, where the label is every column's parent. It adds, deletes
or reverses the arc that most raises the Bayesian score, until none does. With one parent each,
only the label's parent and children bear on it, so its log-odds is a sum of one table a column.
"""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, Self

import numpy as np
from scipy.special import gammaln

from tillwatch.learn.margins import ByLogOdds
from tillwatch.windows.terms import Floats, Ints, Singles

NO_PARENT = -1
Move = dict[int, int]  # the new parent of each node that changes


class BayesianNetwork(ByLogOdds):
    """`alpha` is the prior count in each cell. The label is the last node of `parents_`."""

    def __init__(self, bins: int = 10, alpha: float = 0.5) -> None:
        self.bins, self.alpha = bins, alpha

    def fit(self, rows: Any, labels: Any) -> Self:
        self.classes_, target = np.unique(labels, return_inverse=True)
        self.edges_ = [_edges(column, target, self.bins) for column in _columns(rows)]
        nodes = [*self._binned(rows), target]
        label, sizes = len(nodes) - 1, [int(node.max()) + 1 for node in nodes]

        def counts(node: int, parent: int) -> Floats:
            """A row for each value of the parent, with the prior counts in it."""
            given, values = (0, 1) if parent == NO_PARENT else (nodes[parent], sizes[parent])
            seen = np.bincount(given * sizes[node] + nodes[node], minlength=values * sizes[node])
            return seen.reshape(values, -1).astype(np.float64) + float(self.alpha)

        @cache
        def score(node: int, parent: int) -> float:
            """The log of the chance of the node's values given its parent's, tables unknown."""
            cells = counts(node, parent)
            of_rows = gammaln(self.alpha * sizes[node]) - gammaln(cells.sum(axis=1))
            return float(of_rows.sum() + (gammaln(cells) - gammaln(self.alpha)).sum())

        self.parents_ = _climb([label] * label + [NO_PARENT], score)
        self.shift_, self.tables_ = 0.0, [np.zeros(size) for size in sizes[:-1]]
        for node, parent in enumerate(self.parents_):
            cells = counts(node, parent)
            chances = np.log(cells / cells.sum(axis=1, keepdims=True))
            if parent == label:
                self.tables_[node] = chances[1] - chances[0]
            elif node == label and parent != NO_PARENT:
                self.tables_[parent] = chances[:, 1] - chances[:, 0]
            elif node == label:
                self.shift_ = float(chances[0, 1] - chances[0, 0])
        return self

    def decision_function(self, rows: Any) -> Floats:
        terms = [table[bins] for table, bins in zip(self.tables_, self._binned(rows), strict=True)]
        log_odds: Floats = np.sum(terms, axis=0) + self.shift_
        return log_odds

    def _binned(self, rows: Any) -> list[Ints]:
        pairs = zip(self.edges_, _columns(rows), strict=True)
        return [np.searchsorted(edges, column, "right") for edges, column in pairs]


def _columns(rows: Any) -> Singles:
    return np.asarray(rows, np.float32).T


def _edges(column: Singles, target: Ints, bins: int) -> Singles:
    """Where each bin but the first begins. The classes weigh alike, or one bin holds all fraud."""
    edges = np.unique(column)
    if len(edges) > bins:
        weights = 1 / np.bincount(target)[target]
        edges = np.quantile(column, np.arange(bins) / bins, weights=weights, method="inverted_cdf")
        # A value that most rows share gets a bin to itself.
        edges, repeats = np.unique(edges, return_counts=True)
        after = [column[column > edge].min(initial=np.inf) for edge in edges[repeats > 1]]
        edges = np.union1d(edges, [edge for edge in after if edge < np.inf])
    return edges[1:].astype(np.float32)


def _climb(parents: list[int], score: Callable[[int, int], float]) -> list[int]:
    def gain(move: Move) -> float:
        return sum(score(node, new) - score(node, parents[node]) for node, new in move.items())

    while gain(best := max(_moves(parents), key=gain, default={})) > 1e-9:
        parents = [best.get(node, parent) for node, parent in enumerate(parents)]
    return parents


def _moves(parents: list[int]) -> Iterator[Move]:
    """Every change of one arc that leaves no node with two parents, and makes no cycle."""

    def root(node: int) -> int:
        while parents[node] != NO_PARENT:
            node = parents[node]
        return node

    roots = [root(node) for node in range(len(parents))]
    for node, parent in enumerate(parents):
        if parent == NO_PARENT:
            yield from ({node: other} for other, top in enumerate(roots) if top != node)
        else:
            yield {node: NO_PARENT}
            if parents[parent] == NO_PARENT:
                yield {node: NO_PARENT, parent: node}
