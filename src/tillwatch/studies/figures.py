"""How well scores and decisions did, in detection and in money, and how sure that is."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tillwatch.learn.trees import Floats
from tillwatch.policy.costs import APPROVE, DECLINE, REVIEW, Actions, Policy
from tillwatch.studies.examples import Flags
from tillwatch.windows.terms import Ints

RESAMPLES = 200


def economic_efficiency(stopped: Floats, fraud: Flags, amounts: Floats, margin: float) -> float:
    """Equation 7 of Caldeira, Brandão and Pereira: 0 for approving all, 1 for stopping only fraud.

    `stopped` is the chance that each event is turned away. There are no fees in it.
    """
    worth = np.where(fraud, -(1 - margin), margin) * amounts
    # What is approved counts alike on both sides of each difference, and drops out.
    return _share(-(worth * stopped).sum(), -worth[fraud].sum())


@dataclass(frozen=True)
class Judged:
    """Held-out events, each standing for `weights` events."""

    policy: Policy
    scores: Floats
    amounts: Floats
    fraud: Flags
    weights: Floats
    buyers: Ints  # numbered from 0: the card or customer, whose events are not independent
    is_first_fraud: Flags  # of its buyer

    @cached_property
    def actions(self) -> Actions:
        return self.policy.decide(self.scores, self.amounts)

    @cached_property
    def stopped(self) -> Floats:
        right = self.policy.review_accuracy
        on_review = np.where(self.fraud, right, 1 - right)
        return np.where(self.actions == REVIEW, on_review, self.actions == DECLINE)

    @cached_property
    def _ranks(self) -> Ints:
        """0 for the highest score. Equal scores share a rank."""
        return np.unique(-self.scores, return_inverse=True)[1]

    def headline(self, weights: Floats) -> dict[str, float]:
        policy, fraud, flagged = self.policy, self.fraud, self.actions != APPROVE
        loss, gain = policy.stakes(self.amounts)
        saved = np.where(fraud, loss, -gain) * self.stopped
        saved -= policy.review_cost * (self.actions == REVIEW)
        frauds = np.bincount(self._ranks, weights * fraud)
        goods = np.bincount(self._ranks, weights * ~fraud)
        precision = frauds.cumsum() / np.maximum((frauds + goods).cumsum(), 1e-300)
        first = self.is_first_fraud
        return {
            "money_saved": float((weights * saved).sum()),
            "economic_efficiency": self.efficiency(self.stopped, weights),
            "average_precision": _share((precision * frauds).sum(), frauds.sum()),
            "auc": _share(
                (goods * (frauds.cumsum() - frauds / 2)).sum(), frauds.sum() * goods.sum()
            ),
            "precision": _share(weights[flagged & fraud].sum(), weights[flagged].sum()),
            "recall": _share(weights[flagged & fraud].sum(), weights[fraud].sum()),
            "recall_on_first_fraud": _share(weights[flagged & first].sum(), weights[first].sum()),
        }

    def efficiency(self, stopped: Floats, weights: Floats) -> float:
        amounts = self.policy.worth(self.amounts) * weights
        return economic_efficiency(stopped, self.fraud, amounts, self.policy.margin)

    def figures(self) -> dict[str, Any]:
        """Headline figures have 95% intervals, from resampling whole buyers."""
        random, buyers = np.random.default_rng(0), self.buyers.max() + 1
        draws = [
            self.headline(self.weights * random.poisson(1, buyers)[self.buyers])
            for _ in range(RESAMPLES)
        ]
        weights, fraud = self.weights, self.fraud
        loss, gain = self.policy.stakes(self.amounts)
        return {
            "events": round(weights.sum()),
            "frauds": round(weights[fraud].sum()),
            "expected_frauds": float((weights * self.scores).sum()),
            "reviewed": round(weights[self.actions == REVIEW].sum()),
            "declined": round(weights[self.actions == DECLINE].sum()),
            "good_declined": round(weights[(self.actions == DECLINE) & ~fraud].sum()),
            "fraud_loss": float((weights * loss)[fraud].sum()),
            "approve_all": {"money_saved": 0.0, "economic_efficiency": 0.0},
            "decline_all": {
                "money_saved": float((weights * np.where(fraud, loss, -gain)).sum()),
                "economic_efficiency": self.efficiency(np.ones(len(fraud)), weights),
            },
            **{
                name: _estimate(value, np.array([draw[name] for draw in draws]))
                for name, value in self.headline(weights).items()
            },
        }


def _estimate(value: float, draws: Floats) -> dict[str, float] | None:
    if np.isnan(value):
        return None
    low, high = np.nanpercentile(draws, [2.5, 97.5])
    return {"value": value, "low": float(low), "high": float(high)}


def _share(part: float, whole: float) -> float:
    return float(part / whole) if whole else np.nan
