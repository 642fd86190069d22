import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tillwatch.policy.costs import DECISIONS, REVIEW, Policy


def policy(**settings):
    usual = {"margin": 0.25, "chargeback_fee": 15, "review_cost": 3, "review_share": 0.02}
    return Policy(**usual | settings, usual_amount=50)


@pytest.mark.parametrize(
    ("score", "amount", "decision"),
    [
        (0.01, 100, "approve"),  # risks 0.90, less than a review costs
        (0.2, 100, "review"),  # 18 to approve, 20 to decline, 6.80 to review
        (0.95, 100, "decline"),
        (0.2, 8, "decline"),  # the fee outweighs the margin, and a review costs more than either
        (0.01, 0, "approve"),  # a free order is still a customer
        (0.01, np.nan, "approve"),
    ],
)
def test_the_cheapest_action_is_taken(score, amount, decision):
    assert DECISIONS[policy().decide(np.array([score]), np.array([amount]))[0]] == decision


def test_without_fee_or_reviews_it_declines_above_the_margin():
    simple = policy(chargeback_fee=0, review_share=0, review_cost=0)
    assert simple.decide(np.array([0.24, 0.26]), np.array([1e4, 1e4])).tolist() == [0, 2]


@given(st.integers(0, 2**32), st.floats(0.001, 0.2))
def test_the_review_price_fills_the_queue_and_no_more(seed, share):
    random = np.random.default_rng(seed)
    scores, amounts = random.random(2000), random.lognormal(5, 1, 2000)
    weights = random.choice([1.0, 5.0], 2000)
    fitted = policy(review_share=share).within_capacity(scores, amounts, weights)
    reviewed = weights[fitted.decide(scores, amounts) == REVIEW].sum()
    assert share * weights.sum() - 5 <= reviewed <= share * weights.sum()
