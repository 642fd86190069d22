"""A model's features and scores for events, going on from its history, with no rules or reasons."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tillwatch.featurize.source import Source
from tillwatch.featurize.timeline import Timeline
from tillwatch.learn.calibration import probability
from tillwatch.model import Model
from tillwatch.model.engine import Engine
from tillwatch.model.scoring import featured, stretches_of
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
            for batch in featured(engines[is_cold], part, stretch):
                if not len(batch.events):
                    continue
                odds = model.scorer.log_odds(batch.matrix) if model.scorer else None
                scores = np.zeros(len(batch.events)) if odds is None else probability(odds)
                yield Rescored(part, batch.events, batch.matrix, scores)
