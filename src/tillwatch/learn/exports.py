"""Fitted estimators as formulas. Each function also gets the rows that were fitted, and labels."""

from typing import Any

import numpy as np

from tillwatch.learn.formulas import Forest, Kernel, Neighbours, Network, Quadratic, rounded
from tillwatch.learn.trees import Trees
from tillwatch.windows.terms import Floats, Singles


def of_logistic(model: Any, rows: Singles, fraud: np.ndarray) -> Quadratic:
    return Quadratic(model.coef_[0], 0 * model.coef_[0], np.array(model.intercept_[0]))


def of_least_squares(model: Any, rows: Singles, fraud: np.ndarray) -> Quadratic:
    return Quadratic(model.coef_, 0 * model.coef_, np.array(model.intercept_ + 0.5))


def of_naive_bayes(model: Any, rows: Singles, fraud: np.ndarray) -> Quadratic:
    mean, variance = model.theta_.astype(np.float64), model.var_.astype(np.float64)
    level = np.log(model.class_prior_) - (mean**2 / variance + np.log(variance)).sum(axis=1) / 2
    linear, square, shift = (by[1] - by[0] for by in (mean / variance, -0.5 / variance, level))
    return Quadratic(linear, square, np.array(shift))


def of_neighbours(model: Any, rows: Singles, fraud: np.ndarray) -> Neighbours:
    # Shuffled, so that a point's place does not tell which event it was.
    order = np.lexsort(rounded(rows).T)[np.random.default_rng(0).permutation(len(rows))]
    points = np.ascontiguousarray(rounded(rows[order]).T)
    count = min(model.n_neighbors, np.bincount(fraud).min())  # or the rarer class could never win
    return Neighbours(points, fraud[order], np.array(count))


def of_svm(model: Any, rows: Singles, fraud: np.ndarray) -> Kernel:
    # Sorted, so that a point's place does not tell which event it was.
    points, place = np.unique(rounded(model.support_vectors_), axis=0, return_inverse=True)
    weights = np.bincount(place, model.dual_coef_[0]).astype(np.float64)
    gamma = 1 / (rows.shape[1] * rows.var(dtype=float)) if model.gamma == "scale" else model.gamma
    shift = np.array(model.intercept_[0])
    return Kernel(np.ascontiguousarray(points.T), weights, np.array(gamma, float), shift)


def of_network(model: Any, rows: Singles, fraud: np.ndarray) -> Network:
    return Network(model.inner_, model.outer_)


def of_committee(model: Any, rows: Singles, fraud: np.ndarray) -> Forest:
    return Forest(model.trees_)


def of_forest(model: Any, rows: Singles, fraud: np.ndarray) -> Forest:
    """The mean share of fraud in the leaves. A lone tree is a forest of one."""
    trees = [one.tree_ for one in getattr(model, "estimators_", [model])]
    return Forest(Trees.summed([_tree(t, _fraud_share(t) / len(trees)) for t in trees]))


def of_boosting(model: Any, rows: Singles, fraud: np.ndarray) -> Forest:
    stages = [stage.tree_ for stage in model.estimators_[:, 0]]
    trees = Trees.summed([_tree(stage, stage.value[:, 0, 0]) for stage in stages])
    good, bad = model.init_.class_prior_
    return Forest(trees.scaled(model.learning_rate, np.log(bad / good)))


def of_easy_ensemble(model: Any, rows: Singles, fraud: np.ndarray) -> Forest:
    """The mean of its AdaBoost members' margins, each of them between -2 and 2."""
    stumps = []
    for pipeline, features in zip(model.estimators_, model.estimators_features_, strict=True):
        booster = pipeline[-1]
        says = 2 * booster.estimator_weights_ / booster.estimator_weights_.sum()
        for stump, say in zip(booster.estimators_, says, strict=False):  # it may have stopped early
            votes = np.where(stump.tree_.value[:, 0].argmax(axis=1), say, -say)
            stumps.append(_tree(stump.tree_, votes / len(model.estimators_)).reading(features))
    return Forest(Trees.summed(stumps))


def of_bayesian_network(model: Any, rows: Singles, fraud: np.ndarray) -> Forest:
    """Each column's table as a tree that tries its bins in turn."""
    trees: list[Trees] = []
    for column, (edges, table) in enumerate(zip(model.edges_, model.tables_, strict=True)):
        if trees and not table.any():
            continue
        in_bin = np.bincount(np.searchsorted(edges, rows[:, column], "right")).astype(np.float64)
        # Node 2b asks about the edge above bin b, and node 2b + 1 is that bin's leaf.
        nodes = np.arange(2 * len(edges) + 1)
        is_leaf, bins = (nodes % 2 == 1) | (nodes == nodes[-1]), nodes // 2
        trees.append(
            Trees(
                roots=np.zeros(1, np.uint32),
                child=np.where(is_leaf, nodes, nodes + 1).astype(np.uint32),
                feature=np.full(len(nodes), column, np.uint32),
                threshold=np.append(edges, 0)[bins].astype(np.float32),
                missing_right=np.zeros(len(nodes), bool),
                value=np.where(is_leaf, table[bins], 0),
                cover=np.where(is_leaf, in_bin[bins], in_bin[::-1].cumsum()[::-1][bins]),
            )
        )
    return Forest(Trees.summed(trees).scaled(1, model.shift_))


def _fraud_share(tree: Any) -> Floats:
    shares: Floats = tree.value[:, 0, 1] / tree.value[:, 0].sum(axis=1)
    return shares


def _tree(tree: Any, values: Floats) -> Trees:
    """A scikit-learn tree, renumbered level by level, with these values in its leaves."""
    children = np.column_stack([tree.children_left, tree.children_right])
    levels = [np.zeros(1, np.int64)]
    while len(below := children[levels[-1]].ravel()):
        levels.append(below[below >= 0])
    order = np.concatenate(levels)
    is_leaf, limit = tree.children_left[order] < 0, tree.threshold[order]
    # It sends a number left when that is at most the threshold, and we when it is below it.
    threshold = limit.astype(np.float32)
    threshold = np.where(threshold > limit, threshold, np.nextafter(threshold, np.float32(np.inf)))
    child = np.where(is_leaf, np.arange(len(order)), 2 * (~is_leaf).cumsum() - 1)
    return Trees(
        roots=np.zeros(1, np.uint32),
        child=child.astype(np.uint32),
        feature=np.where(is_leaf, 0, tree.feature[order]).astype(np.uint32),
        threshold=threshold,
        missing_right=np.zeros(len(order), bool),
        value=np.where(is_leaf, values[order], 0),
        cover=tree.weighted_n_node_samples[order],
    )
