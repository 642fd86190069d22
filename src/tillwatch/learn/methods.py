"""A method is a learner and a resampler. Fitting one gives opinions, and in the end a scorer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Protocol, Self

import numpy as np

from tillwatch.errors import InputError
from tillwatch.learn import boosting
from tillwatch.learn.advisers import Adviser, Panel
from tillwatch.learn.calibration import Blend
from tillwatch.learn.learners import LEARNERS, STACKED
from tillwatch.learn.lessons import CannotRun, Lesson, Note, side_by_side
from tillwatch.learn.names import DEFAULT, LEARNER_TITLES, NONE, RESAMPLER_TITLES, STACK
from tillwatch.learn.preparation import Preparation
from tillwatch.learn.resamplers import RESAMPLERS
from tillwatch.spec.names import suggestion
from tillwatch.windows.terms import Floats, Ints, Matrix


class Fit(Protocol):
    def opinions(self, matrix: Matrix) -> Floats:
        """One row or more, with a column for each event."""

    def calibration(self, opinions: Floats, fraud: np.ndarray, weights: Floats) -> Blend:
        """From the opinions of fits like this one, on rows that they never saw."""


@dataclass(frozen=True)
class Method:
    learner: str = DEFAULT
    resampler: str = NONE

    def __post_init__(self) -> None:
        for what, titles in (("learner", LEARNER_TITLES), ("resampler", RESAMPLER_TITLES)):
            if (name := str(getattr(self, what))) not in titles:
                raise InputError(f'there is no {what} "{name}". {suggestion(name, titles)}')

    @classmethod
    def of(cls, report: Mapping[str, Any]) -> Self:
        """The method that trained a model. One that is not trained yet gets the default."""
        named = report.get("method")
        return cls(named["learner"], named["resampler"]) if named else cls()

    @property
    def title(self) -> str:
        with_ = "" if self.resampler == NONE else f" with {RESAMPLER_TITLES[self.resampler]}"
        return LEARNER_TITLES[self.learner] + with_

    @property
    def members(self) -> list["Method"]:
        names = STACKED if self.learner == STACK else [self.learner]
        return [Method(name, self.resampler) for name in names]

    @property
    def most_rows(self) -> int:
        learner, resampler = LEARNERS[self.learner], RESAMPLERS[self.resampler]
        return min(learner.most_rows // resampler.growth, resampler.most_rows)

    def adapted(self, features: int, rows: int) -> list[str]:
        """What the method must leave out of so large a table, in sentences."""
        if self == COMMITTEE:
            return []
        said = []
        for member in self.members:
            most = LEARNERS[member.learner].most_features
            cuts = [f"a sample of {member.most_rows:,} of the {rows:,} examples"]
            cuts = cuts * (rows > member.most_rows)
            cuts += [f"the best {most} of the {features:,} features"] * (features > most)
            if cuts:
                who = "Learnt" if member == self else f"{LEARNER_TITLES[member.learner]} learnt"
                said.append(f"{who} from {' and '.join(cuts)}.")
        return said

    def fit_each(self, courses: Sequence["Course"], progress: Note) -> list[Fit]:
        if self == COMMITTEE:
            return [*boosting.fit_each([course.lesson for course in courses], progress)]
        return [*self.advice(courses, progress)]

    def advice(self, courses: Sequence["Course"], progress: Note) -> list["Advice"]:
        def fit(course: Course, note: Note) -> Advice:
            advisers: list[Adviser] = []
            for member in self.members:
                note(len(advisers) / len(self.members))
                advisers.append(course.adviser(member))
            return Advice(advisers)

        return side_by_side([partial(fit, course) for course in courses], progress)


COMMITTEE = Method()


@dataclass(frozen=True)
class Course:
    """A lesson and what was learnt from it, so that a stack need not fit its members again."""

    lesson: Lesson
    _advisers: dict[Method, Adviser] = field(default_factory=dict)

    def adviser(self, method: Method) -> Adviser:
        if method not in self._advisers:
            self._advisers[method] = self._fit(method)
        return self._advisers[method]

    @cached_property
    def _ranking(self) -> Ints:
        return boosting.ranked_features(self.lesson)

    def _fit(self, method: Method) -> Adviser:
        lesson, learner = self.lesson, LEARNERS[method.learner]
        features = np.arange(len(lesson.matrix))
        if len(features) > learner.most_features:
            features = np.sort(self._ranking[: learner.most_features])
        sample = lesson.sample(method.most_rows)
        matrix, fraud = lesson.matrix[np.ix_(features, sample)], lesson.fraud[sample]
        preparation = Preparation.fit(matrix)
        rows = preparation.rows(matrix)
        typical = np.quantile(rows, 0.5, axis=0, method="lower")
        try:
            rows, fraud = RESAMPLERS[method.resampler].resample(rows, fraud, preparation.categories)
            model = learner.estimator().fit(rows.astype(np.float64), fraud.astype(np.int8))
        except ValueError as refusal:  # how scikit-learn says that the rows do not suit it
            raise CannotRun(str(refusal).rstrip(".")) from refusal
        formula = learner.export(model, rows, fraud)
        adviser = Adviser(preparation, formula, typical, learner.gives, float(fraud.mean()))
        return adviser.reading(features)


@dataclass(frozen=True)
class Advice:
    """With several advisers this is a stack, and its calibration is the model above them."""

    advisers: list[Adviser]

    def opinions(self, matrix: Matrix) -> Floats:
        return np.array([adviser.opinion(matrix) for adviser in self.advisers])

    def calibration(self, opinions: Floats, fraud: np.ndarray, weights: Floats) -> Blend:
        return Blend.of_strangers(opinions, fraud, weights)


def panel_of(fits: Sequence[Advice], blend: Blend) -> tuple[Panel, Ints]:
    """The scorer of their blended mean, and the features that its matrix must hold."""
    advisers = [adviser for fit in fits for adviser in fit.advisers]
    used = np.unique(np.concatenate([adviser.preparation.source for adviser in advisers]))
    places = np.searchsorted(used, np.arange(used[-1] + 1))
    weights = np.tile(blend.weights, len(fits)) / len(fits)
    return Panel([adviser.reading(places) for adviser in advisers], weights, blend.shift), used
