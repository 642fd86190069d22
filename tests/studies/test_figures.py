import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from tillwatch.policy.costs import Policy
from tillwatch.studies.figures import Judged

NO_REVIEW = Policy(margin=0.1, chargeback_fee=15, review_cost=0, review_share=0, usual_amount=1)


def judged(scores, amounts, fraud, weights=None, buyers=None):
    fraud = np.array(fraud, bool)
    return Judged(
        NO_REVIEW,
        np.array(scores),
        np.array(amounts, float),
        fraud,
        np.ones(len(fraud)) if weights is None else weights,
        np.arange(len(fraud)) if buyers is None else buyers,
        fraud,
    ).figures()


def test_economic_efficiency_on_a_worked_example():
    # Approving all: 0.1 x 700 - 0.9 x 300 = -200. With no fraud: 70. Ours: 50 - 90 = -40.
    figures = judged([0.9, 0.9, 0.01, 0.01], [200, 200, 100, 500], [1, 0, 1, 0])
    assert figures["economic_efficiency"]["value"] == pytest.approx(160 / 270)
    assert figures["decline_all"]["economic_efficiency"] == pytest.approx(200 / 270)
    assert figures["money_saved"]["value"] == pytest.approx(180 + 15 - 20)


def test_ranking_figures_equal_scikit_learns_with_ties_and_weights():
    random = np.random.default_rng(0)
    scores = random.random(500).round(1)
    fraud = random.random(500) < scores
    weights = np.where(fraud, 1, 7.5)
    figures = judged(scores, np.ones(500), fraud, weights)
    for name, theirs in {
        "auc": roc_auc_score,
        "average_precision": average_precision_score,
    }.items():
        assert figures[name]["value"] == pytest.approx(theirs(fraud, scores, sample_weight=weights))


def test_bursts_widen_the_interval():
    scores, fraud = np.repeat([0.99, 0.001] * 10, 30), np.repeat([1, 1, 0, 0] * 5, 30)

    def width(buyers):
        recall = judged(scores, np.full(600, 100), fraud, buyers=buyers)["recall"]
        return recall["high"] - recall["low"]

    assert width(np.arange(600) // 30) > 3 * width(np.arange(600))
