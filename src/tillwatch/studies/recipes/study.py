"""One run of a recipe: the examples, the default to beat, and what has been found so far."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tillwatch.featurize.keys import keys_of
from tillwatch.featurize.plan import Feature, Plan
from tillwatch.featurize.timeline import Timeline
from tillwatch.featurize.words import unique_names
from tillwatch.learn.lessons import CannotRun, Note
from tillwatch.learn.methods import COMMITTEE, Method
from tillwatch.learn.trees import LARGEST
from tillwatch.progress import Progress
from tillwatch.studies.comparison import Contest
from tillwatch.studies.examples import Examples
from tillwatch.studies.fitting import Trials
from tillwatch.studies.recipes.exhibits import Exhibits
from tillwatch.studies.recipes.frame import Column, Frame
from tillwatch.studies.splits import Split
from tillwatch.studies.train import plan_of
from tillwatch.windows.terms import SECOND, Floats, Matrix

Columns = dict[Column, NDArray[Any]]  # the values of each, for every example


class Study:
    def __init__(self, timeline: Timeline, progress: Progress, budget: float | None) -> None:
        self.timeline, self.progress, self.budget = timeline, progress, budget
        self.examples = Examples.of(plan_of(timeline.spec, timeline.extent), timeline, progress)
        self.spec, self._started = self.examples.plan.spec, time.monotonic()
        self.contest = Contest(self.examples)
        self.contest.enter(COMMITTEE, progress)
        self.parts, self.default = self.contest.trials.parts, self.contest.entries[0].trial
        self.exhibits = Exhibits()
        self.exports: dict[str, Any] = {}

    @property
    def lateness(self) -> str | None:
        """The reason to begin nothing more, once there is one."""
        is_late = self.budget and time.monotonic() - self._started > self.budget
        return f"the budget of {self.budget:g} seconds ran out" if is_late else None

    def stage(self, name: str) -> Note:
        self.progress(name, 0)
        return lambda done: self.progress(name, done)

    def default_scores(self, parts: Split) -> Floats:
        """Probabilities from the default, fitted on another split."""
        return Trials(self.examples, parts).of(COMMITTEE, self.progress).scores

    def enter(self, method: Method, opinions: Floats, seconds: float, name: str = "") -> None:
        said = ["Its features and settings are the recipe's. `train` uses tillwatch's own."]
        self.contest.add(
            name or method.title, opinions, seconds, method.learner, method.resampler, said
        )

    def features(self, wanted: Callable[[Feature], bool]) -> Columns:
        """Some of the default's own."""
        return columns_of(self.examples.plan, self.contest.trials.matrix, wanted)

    def categories(self, *roles: str) -> Columns:
        """The columns with these roles, as codes."""
        names, keys, found = unique_names(self.spec.columns), keys_of(self.spec), {}
        for column in self.spec.having(*roles):
            codes = keys[names[column]].derive(self.examples.table[column]).rank("dense")
            found[Column(names[column], (column,), is_category=True)] = codes.cast(pl.Float32)
        return {column: codes.to_numpy() for column, codes in found.items()}

    def frame(self, columns: Mapping[Column, NDArray[Any]]) -> Frame:
        """Its fitted examples have the labels that were known when the judged ones began."""
        examples, parts, is_timed = self.examples, self.parts, self.timeline.is_timed
        if not any(len(np.unique(own[parts.fitted])) > 1 for own in columns.values()):
            raise CannotRun("no column of the kinds that it uses varies in the training rows")
        values = np.column_stack([one.astype(np.float32) for one in columns.values()])
        return Frame(
            tuple(columns),
            np.clip(values, -(LARGEST**0.5), LARGEST**0.5),  # so that squares stay finite
            np.where(parts.fitted, parts.fraud, examples.fraud),
            examples.weights,
            self.default.policy.worth(examples.amounts),
            (examples.time - self.timeline.extent.first) / SECOND if is_timed else None,
        )


def columns_of(plan: Plan, matrix: Matrix, wanted: Callable[[Feature], bool]) -> Columns:
    names = unique_names(plan.spec.columns)
    sizes = {names[column] for column in plan.spec.having("amount", "quantity")}

    def sources(feature: Feature) -> Sequence[str]:
        if feature.kind == "signal":
            return plan.signals[feature.name].columns
        return [plan.keys[name].column for name in feature.key]

    return {
        Column(feature.name, tuple(sources(feature)), is_size=feature.name in sizes): values
        for feature, values in zip(plan.features, matrix, strict=True)
        if wanted(feature)
    }
