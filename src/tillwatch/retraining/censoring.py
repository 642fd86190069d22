"""Orders that we turned away have no label. This says what stands in for it, and how firmly.

Left out, they would teach each model that the fraud its predecessor blocks has gone. So each counts
as a share of a fraud and a share of a good order, by its score. That only carries the old belief
forward; the let-through sample is what corrects it. Features never see any of this.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from tillwatch.featurize.source import amounts_of
from tillwatch.featurize.statements import Knowledge
from tillwatch.live.messages import TIMEOUT
from tillwatch.policy.costs import APPROVE, Policy
from tillwatch.retraining.gathering import Gathered
from tillwatch.studies.examples import Examples, Flags
from tillwatch.windows import FRAUD, GOOD, UNKNOWN, Reports
from tillwatch.windows.terms import Floats, Ints, Marks

# With this many mature events let through, they count for as much as the scores do.
HALF_TRUST = 30
MOST_BELIEVED, LEAST_WEIGHT = 50_000, 1e-3


@dataclass(frozen=True)
class Censoring:
    """Each array has a place for each gathered event."""

    truth: Marks  # unknown unless it is mature
    scores: Floats  # as they were served
    seen: Floats  # the weight of its own label
    believed: Floats  # the weight of its score. Negative where its label overrules others' scores
    evidence: Floats  # how often whoever stopped it is right; 0.5 where nobody looked
    is_sampled: Flags
    trust: float

    @classmethod
    def of(cls, gathered: Gathered, policy: Policy, mature_until: int) -> Self:
        source, served, c = gathered.timeline.whole, gathered.served, pl.col
        truth, is_mature = source.truth(mature_until), source.time <= mature_until
        stopped, reviewed, chance, passed = (
            column.to_numpy()
            for column in served.select(
                stopped=(
                    c("outcome").is_in(["declined", "cancelled"])
                    & (c("decision") != "approve")
                    & c("label").is_null()
                ).fill_null(False),
                reviewed=((c("decision") == "review") & (c("source") != TIMEOUT)).fill_null(False),
                chance=c("chance"),
                passed=c("risked").is_not_null(),
            )
        )
        scores = served["score"].fill_null(0).to_numpy()
        # A score says nothing of an order that only a rule stopped, and the rule stays in force.
        by_model = (
            policy.decide(scores, amounts_of(source.events.spec, source.events.table)) != APPROVE
        )
        censored = stopped & by_model & is_mature & (truth == UNKNOWN)
        passed = passed & is_mature
        trust = float(passed.sum() / (passed.sum() + HALF_TRUST))
        more = np.where(passed, trust * (1 / chance - 1), 0)
        evidence = np.where(reviewed & censored, min(policy.review_accuracy, 0.999), 0.5)
        seen = (1 + more) * (truth != UNKNOWN)
        return cls(truth, scores, seen, censored - more, evidence, ~np.isnan(chance), trust)

    def belief(self, scores: Floats) -> Floats:
        """The chance of fraud, given a score and that the order was stopped."""
        fraud = scores * self.evidence
        return fraud / (fraud + (1 - scores) * (1 - self.evidence))

    @property
    def needed(self) -> Ints:
        """The events that training must not leave out."""
        censored = np.flatnonzero(self.believed > 0)
        return np.union1d(
            censored[:: 1 + len(censored) // MOST_BELIEVED], np.flatnonzero(self.seen > 1)
        )

    def weighed(self, examples: Examples) -> Examples:
        """The let-through events stand for their share of the declines, and scores for the rest."""
        events, is_censored = examples.events, self.believed > 0
        known = examples[self.seen[events] > 0]
        parts = [replace(known, weights=known.weights * self.seen[known.events])]
        thinning = is_censored.sum() / max(1, is_censored[events].sum())
        weights = (is_censored * thinning * (1 - self.trust * self.is_sampled))[events]
        belief = self.belief(self.scores)[events]
        for mark, own in ((FRAUD, weights * belief), (GOOD, weights * (1 - belief))):
            part = examples[own > LEAST_WEIGHT]
            said = Knowledge(np.full(len(part), mark, np.uint8), Reports.none())
            parts.append(replace(part, knowledge=said, weights=own[own > LEAST_WEIGHT]))
        mixed = Examples.joined(parts)
        return mixed[np.argsort(mixed.events, kind="stable")]
