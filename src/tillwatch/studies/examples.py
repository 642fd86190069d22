"""The rows to learn from: a weighted sample of the mature, labelled events, with their features."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tillwatch.featurize.builder import Builder
from tillwatch.featurize.groups import Groups, fill_out_of_fold
from tillwatch.featurize.plan import Plan
from tillwatch.featurize.source import Source, amounts_of
from tillwatch.featurize.statements import Knowledge
from tillwatch.featurize.timeline import Timeline
from tillwatch.ingest import describe
from tillwatch.jit import one_ahead
from tillwatch.progress import Progress, silent
from tillwatch.studies.sampling import Census, Sample, recent_sample
from tillwatch.windows import FRAUD, UNKNOWN, Chunk
from tillwatch.windows.terms import Floats, Ints, Matrix

Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Origin:
    """What the examples were drawn from."""

    census: Census
    secret: bytes = field(repr=False)
    assumed: list[str]
    left_out: dict[str, str]
    plain: Source | None = None  # all rows of a plain table, which its groups are learnt from
    recent: tuple[pl.DataFrame, Matrix] | None = None  # the rows and features of `recent_sample`


@dataclass(frozen=True)
class Examples:
    plan: Plan
    origin: Origin
    events: Ints  # their numbers in the timeline, in order
    table: pl.DataFrame
    knowledge: Knowledge  # about the examples, numbered from 0
    weights: Floats  # how many events each stands for
    matrix: Matrix  # for a plain table, still without the statistics of its groups

    @classmethod
    def of(
        cls, plan: Plan, timeline: Timeline, progress: Progress = silent, also: Ints | None = None
    ) -> Self:
        """The mature events among `also` are taken whatever their labels, each for itself."""
        census = Census.of(plan, timeline, progress)
        plain = None if plan.timing else timeline.whole
        events = timeline.events
        origin = Origin(census, timeline.secret, describe(events), events.left_out, plain)
        sample, builder, latest = Sample(census), Builder(plan), recent_sample(census.events)
        parts, tables, matrices = [], [], []
        for part in timeline.parts():
            chosen, weights = sample.next(part.truth(census.mature_until))
            if also is not None:
                forced = _within(also - part.first, part.mature(census.mature_until))
                chosen, place = np.unique(np.r_[forced, chosen], return_index=True)
                weights = np.r_[np.ones(len(forced)), weights][place]
            recent = _within(latest - part.first, len(part))
            wanted = np.union1d(chosen, recent)
            matrix = _features_of(wanted, part, builder, progress, census.events)
            own = matrix.take(np.searchsorted(wanted, chosen), axis=1)
            table, known = part.table(chosen), part.knowledge.about(chosen)
            parts.append(cls(plan, origin, part.first + chosen, table, known, weights, own))
            tables.append(part.table(recent))
            matrices.append(matrix.take(np.searchsorted(wanted, recent), axis=1))
        origin = replace(origin, recent=(pl.concat(tables), np.concatenate(matrices, axis=1)))
        return replace(cls.joined(parts), origin=origin)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Examples of stretches of time that follow each other."""
        if len(parts) == 1:
            return parts[0]
        return replace(
            parts[0],
            events=np.concatenate([part.events for part in parts]),
            table=pl.concat([part.table for part in parts]).rechunk(),
            knowledge=Knowledge.joined([part.knowledge for part in parts]),
            weights=np.concatenate([part.weights for part in parts]),
            matrix=np.concatenate([part.matrix for part in parts], axis=1),
        )

    def __len__(self) -> int:
        return len(self.events)

    def __getitem__(self, wanted: Flags | Ints) -> Self:
        rows = np.arange(len(self))[wanted]
        return replace(
            self,
            events=self.events[rows],
            table=self.table[rows],
            knowledge=self.knowledge.about(rows),
            weights=self.weights[rows],
            matrix=self.matrix.take(rows, axis=1),
        )

    def as_known_by(self, time: int) -> Self:
        """Those that were mature at a time, with the labels that were known by then."""
        assert self.plan.timing
        then = replace(self, knowledge=self.knowledge.by(time))
        is_mature = self.time + self.plan.timing.delay <= time
        return then[is_mature & (then.knowledge.truth() != UNKNOWN)]

    @cached_property
    def fraud(self) -> Flags:
        return self.fraud_known_by(None)

    @cached_property
    def time(self) -> Ints:
        column = self.plan.spec.column("time")
        return self.table[column].to_physical().to_numpy() if column else np.zeros(len(self), int)

    @cached_property
    def amounts(self) -> Floats:
        return amounts_of(self.plan.spec, self.table)

    def fraud_known_by(self, time: int | None) -> Flags:
        return np.equal(self.knowledge.truth(time), FRAUD)

    def rows(self, plan: Plan) -> Chunk:
        """All rows of a plain table, with their labels."""
        source = self.origin.plain
        assert source is not None
        return replace(source.chunk(plan), verdicts=source.knowledge.truth())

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


def _within(numbers: Ints, end: int) -> Ints:
    return numbers[(numbers >= 0) & (numbers < end)]


def _features_of(
    wanted: Ints, part: Source, builder: Builder, progress: Progress, events: int
) -> Matrix:
    """Every event of the part goes through the windows, and the wanted ones are kept."""
    builder.windows.report(part.reports)
    matrix = np.empty((len(builder.plan.features), len(wanted)), np.float32)
    for batch in one_ahead(part.batches(builder.plan)):
        progress("Building features", (part.first + batch.at) / events)
        start, end = np.searchsorted(wanted, [batch.at, batch.at + len(batch.chunk)])
        own = wanted[start:end] - batch.at
        matrix[:, start:end] = builder.step(batch.chunk, batch.table[own], own)
    return matrix
