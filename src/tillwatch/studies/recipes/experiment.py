"""What every recipe does with its choices: prepare, tune in folds, fit, and give opinions."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from tillwatch.learn.learners import LEARNERS
from tillwatch.learn.lessons import CannotRun, Note
from tillwatch.studies.examples import Flags
from tillwatch.studies.recipes.frame import Frame
from tillwatch.studies.recipes.grid import (
    Fold,
    Grid,
    Measure,
    Trained,
    Tuned,
    folds_of,
    resampled,
    search,
)
from tillwatch.studies.recipes.steps import Prepared
from tillwatch.windows.terms import Floats


@dataclass(frozen=True)
class Outcome:
    tuned: Tuned
    trained: Trained
    opinions: Floats  # of all examples: out of fold where tuned on, and NaN where not scored
    seconds: float

    @property
    def settings(self) -> str:
        return ", ".join(f"{name}={value}" for name, value in sorted(self.tuned.settings.items()))


@dataclass(frozen=True)
class Experiment:
    frame: Frame
    tuning: Flags
    scored: Flags
    prepared: Prepared
    folds: list[Fold]

    @classmethod
    def of(
        cls,
        frame: Frame,
        steps: Sequence[str],
        training: Flags,
        scored: Flags,
        tuning: Flags | None = None,  # a part of the training rows, if not all
        repeats: int = 1,
    ) -> Self:
        tuning = training if tuning is None else tuning
        prepared = Prepared(frame[training]).then(steps)
        return cls(frame, tuning, scored, prepared, folds_of(frame[tuning], steps, repeats))

    def then(self, steps: Sequence[str]) -> Self:
        folds = [fold.then(steps) for fold in self.folds]
        return replace(self, prepared=self.prepared.then(steps), folds=folds)

    @cached_property
    def _scored(self) -> Frame:
        return self.prepared.rewrite(self.frame[self.scored])

    def run(
        self, resampler: str, grids: Mapping[str, Grid], measure: Measure, note: Note
    ) -> tuple[dict[str, Outcome], dict[str, str]]:
        """The learners that ran, and the reasons why the others could not."""
        try:
            rows, fraud = resampled(self.prepared.training, resampler)
        except CannotRun as reason:
            return {}, dict.fromkeys(grids, str(reason))
        outcomes, reasons = {}, {}
        for learner, tuned in search(self.folds, resampler, grids, measure, note).items():
            if isinstance(tuned, str):
                reasons[learner] = tuned
                continue
            started, opinions = time.perf_counter(), np.full(len(self.frame), np.nan)
            try:
                model = LEARNERS[learner].estimator(**tuned.settings)
                trained = Trained.on(rows, fraud, learner, model)
                opinions[self.scored] = trained.opinions(self._scored.values)
            except CannotRun as reason:
                reasons[learner] = str(reason)
                continue
            opinions[self.tuning] = tuned.out_of_fold
            seconds = tuned.seconds + time.perf_counter() - started
            outcomes[learner] = Outcome(tuned, trained, opinions, seconds)
        return outcomes, reasons
