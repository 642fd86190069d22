"""A model's features and scores for events, going on from its history, with no rules or reasons."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from tillwatch.featurize.source import Source, slices
from tillwatch.featurize.timeline import Timeline
from tillwatch.learn.calibration import probability
from tillwatch.model import Model
from tillwatch.model.engine import Engine
from tillwatch.model.scoring import stretches_of
from tillwatch.windows.terms import Floats, Ints, Matrix


@dataclass(frozen=True)
class Rescored:
    part: Source
    events: Ints  # their numbers in the part
    matrix: Matrix
    scores: Floats


def rescored(model: Model, timeline: Timeline, notes: list[str]) -> Iterator[Rescored]:
    """Every event once, in order of time."""
    engines: dict[bool, Engine] = {}
    for part, stretches in stretches_of(model, timeline, notes):
        for stretch in stretches:
            if (is_cold := stretch.state is None) not in engines:
                engines[is_cold] = model.engine(stretch.state)
            builder, reports = engines[is_cold].builder, stretch.reports
            builder.windows.report(replace(reports, event=reports.event + builder.windows.events))
            for rows in slices(len(stretch.chunk), model.plan):
                wanted = np.flatnonzero(stretch.scored[rows] >= 0)
                own = stretch.scored[rows][wanted]
                matrix = builder.step(stretch.chunk[rows], part.table(own), wanted)
                if not len(own):
                    continue
                odds = model.scorer.log_odds(matrix) if model.scorer else None
                scores = np.zeros(len(own)) if odds is None else probability(odds)
                yield Rescored(part, own, matrix, scores)
