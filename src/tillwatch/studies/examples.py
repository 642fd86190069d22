"""The rows to learn from: a weighted sample of the mature, labelled events, with their features."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tillwatch.errors import InputError
from tillwatch.featurize.builder import Builder
from tillwatch.featurize.groups import Groups, fill_out_of_fold
from tillwatch.featurize.plan import Plan
from tillwatch.featurize.source import Source
from tillwatch.featurize.words import counted, lasting
from tillwatch.learn.trees import Floats
from tillwatch.progress import Progress
from tillwatch.windows import FRAUD, GOOD, UNKNOWN, Chunk
from tillwatch.windows.terms import Ints, Marks, Matrix

Flags = NDArray[np.bool_]

FEWEST_OF_A_CLASS = 10
# Every row of the rare class is kept. More of the common class than this teaches little.
COMMON_ROWS, COMMON_PER_RARE = 100_000, 4


@dataclass(frozen=True)
class Examples:
    plan: Plan
    source: Source
    truth: Marks  # of every event; unknown until mature
    events: Ints  # the sample, in order
    weights: Floats  # how many events each stands for
    matrix: Matrix  # for a plain table, still without the statistics of its groups

    @classmethod
    def of(cls, plan: Plan, source: Source, progress: Progress) -> Self:
        truth = source.knowledge.truth()
        reported = int(np.count_nonzero(truth == FRAUD))
        if plan.timing:
            truth[source.time > source.time[-1] - plan.timing.delay] = UNKNOWN
        _check_classes(plan, source, truth, reported)
        events, weights = _sample(truth)
        builder = Builder(plan)
        builder.windows.report(source.knowledge.reports)
        matrix = np.empty((len(plan.features), len(events)), np.float32)
        for batch in source.batches(plan, end=int(events[-1]) + 1):
            progress("Building features", batch.at / (events[-1] + 1))
            start, end = np.searchsorted(events, [batch.at, batch.at + len(batch.chunk)])
            wanted = events[start:end] - batch.at
            matrix[:, start:end] = builder.step(batch.chunk, batch.table[wanted], wanted)
        return cls(plan, source, truth, events, weights, matrix)

    @cached_property
    def fraud(self) -> Flags:
        return np.equal(self.truth[self.events], FRAUD)

    @cached_property
    def time(self) -> Ints:
        return self.source.time[self.events]

    @cached_property
    def amounts(self) -> Floats:
        return self.source.amounts(self.events)

    def fraud_known_by(self, time: int | None) -> Flags:
        return np.equal(self.source.knowledge.truth(time)[self.events], FRAUD)

    def rows(self, plan: Plan) -> Chunk:
        """All rows of a plain table, with their labels."""
        return replace(self.source.chunk(plan), verdicts=self.truth)

    def features(self, held_out: Flags) -> Matrix:
        """The matrix, with nothing in it learnt from the held-out examples."""
        if self.plan.timing:
            return self.matrix
        rows, matrix = self.rows(self.plan), self.matrix.copy()
        seen = np.setdiff1d(np.arange(len(rows)), self.events[held_out], assume_unique=True)
        inside, outside = matrix[:, ~held_out], matrix[:, held_out]
        fill_out_of_fold(
            self.plan, rows[seen], np.searchsorted(seen, self.events[~held_out]), inside
        )
        Groups.learn(self.plan, rows[seen]).fill(rows[self.events[held_out]], outside)
        matrix[:, ~held_out], matrix[:, held_out] = inside, outside
        return matrix


def _sample(truth: Marks) -> tuple[Ints, Floats]:
    rare, common = sorted((np.flatnonzero(truth == mark) for mark in (FRAUD, GOOD)), key=len)
    size = min(len(common), max(COMMON_ROWS, COMMON_PER_RARE * len(rare)))
    events = np.sort(np.r_[rare, np.random.default_rng(0).choice(common, size, replace=False)])
    return events, np.where(truth[events] == truth[common[0]], len(common) / size, 1.0)


def _check_classes(plan: Plan, source: Source, truth: Marks, reported: int) -> None:
    frauds, goods = (int(np.count_nonzero(truth == mark)) for mark in (FRAUD, GOOD))
    if min(frauds, goods) >= FEWEST_OF_A_CLASS:
        return
    labels, span = plan.spec.labels, int(source.time[-1] - source.time[0])
    needs = f"and training needs at least {FEWEST_OF_A_CLASS}"
    if plan.timing and span < plan.timing.delay:
        raise InputError(
            f"no event is mature: the events span {lasting(span / 1e6)}, and the delay is "
            f"{labels.delay}. Export a longer period, or set a shorter [labels] delay in a spec."
        )
    if frauds < FEWEST_OF_A_CLASS <= reported:
        raise InputError(
            f"only {frauds} of the {reported:,} frauds are older than the delay of {labels.delay}, "
            f"{needs}. Export a longer period, or set a shorter [labels] delay in a spec."
        )
    if frauds < FEWEST_OF_A_CLASS:
        raise InputError(
            f"the events hold {counted(reported, 'fraud') if reported else 'no fraud'}, {needs}. "
            "Export a longer period, add disputes with --labels, or list the values that mean "
            "fraud under [labels] fraud in a spec."
        )
    raise InputError(
        f"{counted(goods, 'mature event')} {'is' if goods == 1 else 'are'} known to be good, "
        f"{needs}. Export all events, not only the frauds. If an event with no label is good, "
        'set [labels] unreported = "good" in a spec.'
    )
