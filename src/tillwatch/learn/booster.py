"""XGBoost's trees, taken out of its documented JSON model into plain arrays."""

import json
from typing import TYPE_CHECKING, Any

import numpy as np

from tillwatch.learn.trees import Trees

if TYPE_CHECKING:
    import xgboost


def trees_of(booster: "xgboost.Booster") -> Trees:
    """The trees alone, without the booster's starting margin."""
    model = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]
    return Trees.summed([_tree(tree) for tree in model["trees"]])


def _tree(tree: dict[str, Any]) -> Trees:
    left, right = tree["left_children"], tree["right_children"]
    order, child = [0], []
    for place, node in enumerate(order):  # breadth first: the list grows as it is read
        child.append(place if left[node] < 0 else len(order))
        if left[node] >= 0:
            order += [left[node], right[node]]

    def column(name: str, dtype: type) -> np.ndarray:
        return np.array(tree[name], dtype)[order]

    # XGBoost keeps a leaf's value where a split keeps its threshold.
    threshold, is_leaf = column("split_conditions", np.float32), column("left_children", int) < 0
    cover = np.maximum(column("sum_hessian", np.float64), 1e-12)
    for node in np.flatnonzero(~is_leaf)[::-1]:  # so that the shares at each split add up to one
        cover[node] = cover[child[node]] + cover[child[node] + 1]
    return Trees(
        roots=np.zeros(1, np.uint32),
        child=np.array(child, np.uint32),
        feature=column("split_indices", np.uint32),
        threshold=threshold,
        missing_right=~column("default_left", bool),
        value=np.where(is_leaf, threshold, 0).astype(np.float64),
        cover=cover,
    )
