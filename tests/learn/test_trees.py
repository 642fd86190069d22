"""Scores and SHAP values against XGBoost's own."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import xgboost

from tillwatch.learn.booster import trees_of
from tillwatch.learn.trees import Trees


@cache
def boosted(depth, rows=3000):
    random = np.random.default_rng(depth)
    matrix = random.normal(size=(4, rows)).round(1).astype(np.float32)
    fraud = matrix[0] * matrix[1] + np.sin(3 * matrix[2]) + random.normal(size=rows) > 1
    matrix[random.random(matrix.shape) < 0.15] = np.nan
    table = xgboost.DMatrix(matrix.T, fraud)
    settings = {"objective": "binary:logistic", "base_score": 0.5, "max_depth": depth}
    return matrix, table, xgboost.train(settings | {"nthread": 1}, table, 12)


@pytest.mark.parametrize("depth", [1, 2, 5, 6, 11])
def test_scores_and_contributions_equal_xgboosts(depth):
    matrix, table, booster = boosted(depth)
    trees = trees_of(booster)
    margins = booster.predict(table, output_margin=True)
    np.testing.assert_allclose(trees.log_odds(matrix), margins, atol=1e-5)
    expected = booster.predict(table, pred_contribs=True)[:, :-1].T
    np.testing.assert_allclose(trees.contributions(matrix), expected, atol=1e-5)


def test_extreme_numbers_go_the_way_that_their_order_says():
    numbers = np.array([-np.inf, -3e38, -1, -1e-45, -0.0, 0.0, 1e-45, 1, 3e38, np.inf], np.float32)
    stump = trees_of(boosted(1)[2][:1]).reading([0] * 4)
    for threshold in numbers:
        trees = replace(stump, threshold=np.full(3, threshold))
        expected = trees.value[1 + (numbers >= threshold)]
        np.testing.assert_array_equal(trees.log_odds(numbers[None]), expected)
        for right in (False, True):
            trees = replace(trees, missing_right=np.full(3, right))
            missing = np.array([[np.nan, -np.nan]], np.float32)
            assert (trees.log_odds(missing) == trees.value[1 + right]).all()


def test_one_event_alone_gets_the_same_bits_as_in_a_batch():
    matrix, _, booster = boosted(5)
    trees = trees_of(booster)
    assert trees.log_odds(matrix[:, 70:71]) == trees.log_odds(matrix)[70]
    alone, in_batch = trees.contributions(matrix[:, 70:71]), trees.contributions(matrix)
    np.testing.assert_array_equal(alone[:, 0], in_batch[:, 70])


def walked(trees, event):
    total = 0.0
    for node in trees.roots:
        while not trees.is_leaf[node]:
            value = event[trees.feature[node]]
            right = trees.missing_right[node] if np.isnan(value) else value >= trees.threshold[node]
            node = trees.child[node] + right
        total += trees.value[node]
    return total


@pytest.mark.parametrize("events", [0, 1, 32, 33, 511, 513, 1100])
def test_trees_of_mixed_depths_give_what_a_plain_walk_gives_in_any_batch(events):
    matrix = boosted(2)[0][:, :events]
    lone_leaf = trees_of(xgboost.train({"gamma": 1e9, "nthread": 1}, boosted(1)[1], 1))
    trees = Trees.summed([lone_leaf, *(trees_of(boosted(d)[2][:3]) for d in (9, 1, 4, 2, 3))])
    sums = trees.log_odds(matrix)
    np.testing.assert_allclose(sums, [walked(trees, event) for event in matrix.T], atol=1e-12)
    assert sums.tolist() == [trees.log_odds(event[:, None])[0] for event in matrix.T]


def test_trees_that_point_outside_themselves_are_unsound():
    trees = trees_of(boosted(3)[2])
    assert trees.is_sound(features=4)
    assert not trees.is_sound(features=1)
    assert not replace(trees, child=trees.child + 1).is_sound(features=4)
    assert not replace(trees, value=trees.value[:-1]).is_sound(features=4)
