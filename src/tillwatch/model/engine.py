"""The one path from a batch of events to decisions, for every command."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tillwatch.featurize.builder import Builder
from tillwatch.learn.calibration import probability
from tillwatch.learn.trees import Floats, Trees
from tillwatch.model.reasons import Reasons
from tillwatch.policy.costs import APPROVE, Actions, Policy
from tillwatch.windows import Chunk
from tillwatch.windows.terms import Ints


@dataclass(frozen=True)
class Decisions:
    scores: Floats
    actions: Actions
    explained: Ints  # the events that have reasons
    reasons: list[str]


@dataclass(frozen=True)
class Engine:
    """Its state is the builder's windows, which every step moves on."""

    builder: Builder
    trees: Trees
    policy: Policy
    reasons: Reasons

    def step(
        self, chunk: Chunk, table: pl.DataFrame, wanted: Ints | None = None, explain: bool = False
    ) -> Decisions:
        """Take in the chunk, and decide its `wanted` events, which `table` holds."""
        matrix = self.builder.step(chunk, table, wanted)
        scores = probability(self.trees.log_odds(matrix))
        column = self.builder.plan.spec.column("amount")
        amounts = table[column].to_numpy() if column else np.full(len(table), np.nan)
        actions = self.policy.decide(scores, amounts)
        flagged = actions != APPROVE
        rows = np.flatnonzero(flagged | explain)
        told = self.reasons.tell(matrix[:, rows], table[rows], flagged[rows]) if len(rows) else []
        return Decisions(scores, actions, rows, told)
