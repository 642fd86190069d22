"""Scores and SHAP values against XGBoost's own."""

from dataclasses import replace

import numpy as np
import pytest
import xgboost

from tillwatch.learn.booster import trees_of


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


def test_trees_that_point_outside_themselves_are_unsound():
    trees = trees_of(boosted(3)[2])
    assert trees.is_sound(features=4)
    assert not trees.is_sound(features=1)
    assert not replace(trees, child=trees.child + 1).is_sound(features=4)
    assert not replace(trees, value=trees.value[:-1]).is_sound(features=4)
