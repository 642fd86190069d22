"""The one path from a batch of events to decisions, for every command."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from tillwatch.featurize.builder import Builder
from tillwatch.featurize.source import amounts_of
from tillwatch.learn.calibration import probability
from tillwatch.learn.scorers import Scorer
from tillwatch.model.additions import BothBuilders
from tillwatch.model.reasons import SEPARATOR, Reasons
from tillwatch.policy.costs import APPROVE, Actions, Policy
from tillwatch.policy.rules import Rules
from tillwatch.windows import Chunk
from tillwatch.windows.terms import Floats, Ints, Matrix

UNTRAINED = "no rule or list decided, and no model is trained yet"


@dataclass(frozen=True)
class Decisions:
    scores: Floats
    actions: Actions
    explained: Ints  # the events that have reasons
    reasons: list[str]
    rules: dict[int, list[str]]  # what each event matched, if anything, in order of precedence
    features: Matrix


@dataclass(frozen=True)
class Engine:
    """Its state is the builder's windows, which every step moves on."""

    builder: Builder | BothBuilders
    scorer: Scorer | None
    policy: Policy
    reasons: Reasons | None  # None before training
    rules: Rules
    gives_reasons: bool = True

    @cached_property
    def columns(self) -> frozenset[str]:
        """Those that a step reads."""
        plan = self.builder.plan
        return frozenset({*plan.columns, *plan.spec.having("amount"), *self.rules.columns})

    def step(self, chunk: Chunk, table: pl.DataFrame, *, explain: bool = False) -> Decisions:
        """Take in the chunk, and decide its events."""
        return self.decide(chunk, table, None, self.builder.step(chunk, table), explain)

    def decide(
        self, chunk: Chunk, table: pl.DataFrame, wanted: Ints | None, matrix: Matrix, explain: bool
    ) -> Decisions:
        """Decide the chunk's `wanted` events, or all, which `table` and `matrix` hold."""
        scores, actions, rows, told = self._by_the_model(matrix, table, explain)
        ruling = self.rules.apply(chunk, wanted, table, matrix, scores, actions)
        if ruling.reasons and self.gives_reasons:
            said = dict(zip(rows.tolist(), told, strict=True))
            for event, reason in ruling.reasons.items():
                both = self.reasons and event in said
                said[event] = reason + SEPARATOR + said[event] if both else reason
            rows = np.array(sorted(said))
            told = [said[event] for event in rows.tolist()]
        return Decisions(scores, ruling.actions, rows, told, ruling.matches, matrix)

    def _by_the_model(
        self, matrix: Matrix, table: pl.DataFrame, explain: bool
    ) -> tuple[Floats, Actions, Ints, list[str]]:
        if self.scorer is None or self.reasons is None:
            events = matrix.shape[1]
            rows = np.arange(events * (explain and self.gives_reasons))
            return (
                np.zeros(events),
                np.full(events, APPROVE, np.uint8),
                rows,
                [UNTRAINED] * len(rows),
            )
        scores = probability(self.scorer.log_odds(matrix))
        actions = self.policy.decide(scores, amounts_of(self.builder.plan.spec, table))
        flagged = actions != APPROVE
        rows = np.flatnonzero((flagged | explain) & self.gives_reasons)
        told = self.reasons.tell(matrix[:, rows], table, flagged[rows], rows) if len(rows) else []
        return scores, actions, rows, told
