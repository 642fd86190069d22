"""Approve, review or decline: whichever is expected to cost least for this amount."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tillwatch.ingest.defaults import REVIEW_ACCURACY
from tillwatch.spec import Economics
from tillwatch.windows.terms import Floats

Actions = NDArray[np.uint8]

DECISIONS = ("approve", "review", "decline")
APPROVE, REVIEW, DECLINE = range(3)


@dataclass(frozen=True)
class Policy:
    margin: float
    chargeback_fee: float
    review_cost: float
    review_share: float
    usual_amount: float  # stands in for an amount that is missing or not above zero
    review_accuracy: float = REVIEW_ACCURACY
    # Capacity as a price: what a review must save, beyond its cost, to be worth a place in the
    # queue. Unlike a top-k, it lets each event be decided alone.
    review_price: float = 0.0

    @classmethod
    def of(cls, economics: Economics, amounts: Floats) -> Self:
        """`economics` is resolved, and `amounts` are those of the training events."""
        paid = amounts[amounts > 0]
        return cls(
            margin=economics.margin or 0,
            chargeback_fee=economics.chargeback_fee or 0,
            review_cost=economics.review_cost or 0,
            review_share=economics.review_share or 0,
            review_accuracy=economics.review_accuracy or REVIEW_ACCURACY,
            usual_amount=float(np.median(paid)) if len(paid) else economics.value or 1,
        )

    def worth(self, amounts: Floats) -> Floats:
        return np.where(amounts > 0, amounts, self.usual_amount)

    def stakes(self, amounts: Floats) -> tuple[Floats, Floats]:
        """What approving each event loses if it is fraud, and earns if it is good."""
        amounts = self.worth(amounts)
        return amounts * (1 - self.margin) + self.chargeback_fee, amounts * self.margin

    def costs(self, scores: Floats, amounts: Floats) -> Floats:
        """The expected cost of each action (a row each), beside knowing the truth for free."""
        loss, gain = self.stakes(amounts)
        approve, decline = scores * loss, (1 - scores) * gain
        review = self.review_cost + (1 - self.review_accuracy) * (approve + decline)
        return np.stack([approve, review, decline])

    def decide(self, scores: Floats, amounts: Floats) -> Actions:
        costs = self.costs(scores, amounts)
        actions = np.where(costs[DECLINE] < costs[APPROVE], DECLINE, APPROVE).astype(np.uint8)
        if self.review_share:
            actions[_saved_by_review(costs) > self.review_price] = REVIEW
        return actions

    def within_capacity(self, scores: Floats, amounts: Floats, weights: Floats) -> "Policy":
        """The policy with the lowest price at which these held-out events fit the queue."""
        saved = _saved_by_review(self.costs(scores, amounts))
        order = np.argsort(-saved)
        fitting = np.searchsorted(
            weights[order].cumsum(), self.review_share * weights.sum(), "right"
        )
        price = saved[order[fitting]] if fitting < len(order) else 0
        return replace(self, review_price=max(0.0, float(price)))


def _saved_by_review(costs: Floats) -> Floats:
    saved: Floats = np.minimum(costs[APPROVE], costs[DECLINE]) - costs[REVIEW]
    return saved
