"""How well scores and decisions did, in detection and in money, and how sure that is."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from tillwatch.policy.costs import APPROVE, DECLINE, REVIEW, Actions, Policy
from tillwatch.studies.examples import Flags
from tillwatch.windows.terms import Floats, Ints

Estimate = dict[str, float] | None

# Buyers are dealt into groups, and scores into steps, so that resampling costs the same for any
# number of events. Only the intervals see the steps: the figures themselves are exact.
RESAMPLES, MOST_GROUPS, STEPS_OF_A_CLASS = 400, 500, 150
NEARLY_ALL = 0.9


def economic_efficiency(stopped: Floats, fraud: Flags, amounts: Floats, margin: float) -> float:
    """Equation 7 of Caldeira, Brandão and Pereira: 0 for approving all, 1 for stopping only fraud.

    `stopped` is the chance that each event is turned away. There are no fees in it.
    """
    won, at_stake = _efficiency_terms(stopped, fraud, amounts, margin)
    return float(_share(won.sum(), at_stake.sum()))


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
    # Those that today's controls let through. Stopping any other again earns and costs nothing.
    went_through: Flags | None = None
    decided: Actions | None = None  # where more than this one policy had a say

    def __getitem__(self, rows: slice) -> "Judged":
        held = {one.name: getattr(self, one.name) for one in fields(self)}
        own: dict[str, Any] = {n: v[rows] for n, v in held.items() if isinstance(v, np.ndarray)}
        own["buyers"] = np.unique(own["buyers"], return_inverse=True)[1]
        return replace(self, **own)

    @cached_property
    def actions(self) -> Actions:
        if self.decided is None:
            return self.policy.decide(self.scores, self.amounts)
        return self.decided

    @cached_property
    def ours(self) -> Flags:
        return np.ones(len(self.fraud), bool) if self.went_through is None else self.went_through

    @cached_property
    def stopped(self) -> Floats:
        """The chance that each event is turned away by us."""
        return self._stopped_by(self.actions)

    @cached_property
    def worth_stopping(self) -> Floats:
        """What turning each event away saves. For a good one it is negative."""
        loss, gain = self.policy.stakes(self.amounts)
        return np.where(self.fraud, loss, -gain) * self.ours

    @cached_property
    def saved(self) -> Floats:
        return self.saved_by(self.actions)

    def saved_by(self, actions: Actions) -> Floats:
        reviews = self.policy.review_cost * ((actions == REVIEW) & self.ours)
        return np.asarray(self.worth_stopping * self._stopped_by(actions) - reviews)

    def sum(self, values: Floats | Flags) -> float:
        return float((self.weights * values).sum())

    def total(self, values: Floats | Flags) -> Estimate:
        """The sum, with a 95% interval from resampling whole buyers."""
        return _estimate(self.sum(values), self._resampled(values))

    def ratio(self, part: Floats | Flags, whole: Floats | Flags) -> Estimate:
        draws = _share(self._resampled(part), self._resampled(whole))
        return _estimate(_share(self.sum(part), self.sum(whole)), draws)

    @cached_property
    def ranks(self) -> Ints:
        """0 for the highest score. Equal scores share a rank."""
        return np.unique(-self.scores, return_inverse=True)[1]

    def by_rank(self, values: Floats | Flags) -> Floats:
        return np.bincount(self.ranks, self.weights * values).astype(np.float64)

    def ranking(self) -> dict[str, Estimate]:
        """Average precision and AUC."""
        frauds, goods = self.by_rank(self.fraud), self.by_rank(~self.fraud)
        steps = np.searchsorted(landmarks(frauds, goods, STEPS_OF_A_CLASS), self.ranks)
        shape = (self._draws.shape[1], steps.max() + 1)
        cells = np.ravel_multi_index((self._groups, steps), shape)
        tables = [
            np.bincount(cells, self.weights * own, shape[0] * shape[1]).reshape(shape)
            for own in (self.fraud, ~self.fraud)
        ]
        exact = _ranking(frauds, goods)
        stepped = _ranking(*(table.sum(axis=0) for table in tables))
        drawn = _ranking(*(self._draws @ table for table in tables))
        return {
            name: _estimate(value, np.clip(drawn[name] + value - stepped[name], 0, 1))
            for name, value in exact.items()
        }

    def figures(self) -> dict[str, Any]:
        fraud, ours, first, stopped = self.fraud, self.ours, self.is_first_fraud, self.stopped
        flagged, passes = self.actions != APPROVE, ours * (1 - stopped)
        reviewed, declined = (ours & (self.actions == action) for action in (REVIEW, DECLINE))
        amounts, margin = self.policy.worth(self.amounts) * ours, self.policy.margin
        decline_all = economic_efficiency(np.ones(len(ours)), fraud, amounts * self.weights, margin)
        return {
            "events": round(self.weights.sum()),
            "frauds": round(self.sum(fraud)),
            "expected_frauds": self.sum(self.scores),
            "already_stopped": round(self.sum(fraud & ~ours)),
            "reviewed": round(self.sum(reviewed)),
            "declined": round(self.sum(declined)),
            "good_declined": round(self.sum(declined & ~fraud)),
            "good_turned_away": self.sum(stopped * ~fraud),
            "fraud_loss": self.sum(self.worth_stopping * fraud),
            "fraud_prevented": self.sum(self.worth_stopping * stopped * fraud),
            "sales_lost": -self.sum(self.worth_stopping * stopped * ~fraud),
            "review_costs": self.policy.review_cost * self.sum(reviewed),
            "approve_all": {"money_saved": 0.0, "economic_efficiency": 0.0},
            "decline_all": {
                "money_saved": self.sum(self.worth_stopping),
                "economic_efficiency": None if np.isnan(decline_all) else decline_all,
            },
            "money_saved": self.total(self.saved),
            "economic_efficiency": self.ratio(*_efficiency_terms(stopped, fraud, amounts, margin)),
            **self.ranking(),
            "precision": self.ratio(flagged & fraud, flagged),
            "recall": self.ratio(flagged & fraud, fraud),
            "recall_on_first_fraud": self.ratio(flagged & first, first),
            "fraud_rate_before": self.ratio(ours & fraud, ours),
            "fraud_rate_after": self.ratio(passes * fraud, passes),
        }

    def _stopped_by(self, actions: Actions) -> Floats:
        right = self.policy.review_accuracy
        on_review = np.where(self.fraud, right, 1 - right)
        return np.where(actions == REVIEW, on_review, actions == DECLINE) * self.ours

    @cached_property
    def _groups(self) -> Ints:
        dealt = np.random.default_rng(0).permutation(self.buyers.max() + 1) % MOST_GROUPS
        return np.asarray(dealt[self.buyers])

    @cached_property
    def _draws(self) -> Floats:
        return _draws_of(int(self._groups.max()) + 1)

    def _resampled(self, values: Floats | Flags) -> Floats:
        return self._draws @ np.bincount(self._groups, self.weights * values)


@lru_cache(maxsize=4)
def _draws_of(groups: int) -> Floats:
    """How often each resample takes each group. Methods and periods mostly ask for the same."""
    chances = np.full(groups, 1 / groups)
    return np.random.default_rng(1).multinomial(groups, chances, RESAMPLES).astype(np.float64)


def is_nearly_all_fraud(figures: Mapping[str, Any]) -> bool:
    """Then any ranking has an average precision near 1, so that figure says nothing."""
    return bool(figures["frauds"] > NEARLY_ALL * figures["events"])


def landmarks(frauds: Floats, goods: Floats, steps: int) -> Ints:
    """The ranks that cut each class into even steps, and the last one."""
    cuts = [
        np.searchsorted(own.cumsum(), np.arange(1, steps + 1) / steps * own.sum() * (1 - 1e-9))
        for own in (frauds, goods)
    ]
    # With the rank before each cut, a lone fraud shares its step with no good event above it.
    ranks = np.r_[*cuts, cuts[0] - 1, len(frauds) - 1]
    return np.unique(ranks.clip(0, len(frauds) - 1))


def _ranking(frauds: Floats, goods: Floats) -> dict[str, Any]:
    """The last axis runs from the highest score to the lowest."""
    caught, every_fraud = frauds.cumsum(axis=-1), frauds.sum(axis=-1)
    precision = caught / np.maximum((frauds + goods).cumsum(axis=-1), 1e-300)
    pairs_in_order = (goods * (caught - frauds / 2)).sum(axis=-1)
    return {
        "average_precision": _share((precision * frauds).sum(axis=-1), every_fraud),
        "auc": _share(pairs_in_order, every_fraud * goods.sum(axis=-1)),
    }


def _efficiency_terms(
    stopped: Floats, fraud: Flags, amounts: Floats, margin: float
) -> tuple[Floats, Floats]:
    # What is approved counts alike on both sides of each difference, and drops out.
    worth = np.where(fraud, 1 - margin, -margin) * amounts
    return worth * stopped, worth * fraud


def _estimate(value: float, draws: Floats) -> Estimate:
    if np.isnan(value):
        return None
    low, high = np.nanpercentile(draws, [2.5, 97.5])
    return {"value": float(value), "low": float(min(low, value)), "high": float(max(high, value))}


def _share(part: Any, whole: Any) -> Any:
    return part / np.where(whole != 0, whole, np.nan)
