"""Fit a method, and calibrate it and its policy on examples that the fits never saw."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from tillwatch.featurize.plan import Plan
from tillwatch.learn import boosting
from tillwatch.learn.calibration import Blend
from tillwatch.learn.lessons import CannotRun, Lesson, Note
from tillwatch.learn.methods import COMMITTEE, Course, Fit, Method, panel_of
from tillwatch.learn.scorers import Scorer
from tillwatch.policy.costs import Policy
from tillwatch.progress import Progress, silent
from tillwatch.studies.examples import Examples, Flags
from tillwatch.studies.splits import Split, folds_of, split
from tillwatch.windows.terms import Floats, Ints, Matrix

# From held-out opinions, their labels and their weights.
Calibration = Callable[[Floats, Flags, Floats], Blend]


@dataclass(frozen=True)
class Trial:
    """How a method does on the judged examples, having learnt nothing from them."""

    scores: Floats  # of all examples: out of fold on the fitted ones, and NaN outside both parts
    policy: Policy


# Then the scorer with the features that it reads, and its policy.
Outcome = tuple[Trial, tuple[Scorer, Ints], Policy]


@dataclass(frozen=True)
class Calibrated:
    plan: Plan  # with only the features that the scorer reads
    used: Ints  # their rows in the examples' matrix
    scorer: Scorer
    policy: Policy
    matrix: Matrix  # of the examples, in those features
    adapted: list[str]
    parts: Split
    trial: Trial


@dataclass(frozen=True)
class Trials:
    """The folds of one split, on which any number of methods can be tried."""

    examples: Examples
    parts: Split

    @cached_property
    def folds(self) -> list[Flags]:
        return folds_of(self.examples, self.parts)

    @cached_property
    def matrix(self) -> Matrix:
        return self.examples.features(self.parts.judged)

    @cached_property
    def courses(self) -> list[Course]:
        """One without each fold."""
        fitted, fraud = self.parts.fitted, self.parts.fraud
        return [_course(self.examples, self.matrix, fraud, fitted & ~fold) for fold in self.folds]

    def opinions(self, fits: Sequence[Fit]) -> Floats:
        """Of each fold, from the fit that left it out. Of the judged examples, from all."""
        judged = self.parts.judged
        later = np.mean([fit.opinions(self.matrix[:, judged]) for fit in fits], axis=0)
        opinions = np.full((len(later), len(judged)), np.nan)
        opinions[:, judged] = later
        for fit, fold in zip(fits, self.folds, strict=True):
            opinions[:, fold] = fit.opinions(self.matrix[:, fold])
        return opinions

    def of(self, method: Method, progress: Progress = silent) -> Trial:
        fits = method.fit_each(self.courses, lambda done: progress(method.title, done))
        return self.calibrated_by(fits[0].calibration, self.opinions(fits))

    def calibrated_by(self, calibration: Calibration, opinions: Floats) -> Trial:
        rows = self.parts.fitted & np.isfinite(opinions).all(axis=0)
        blend, policy = _calibrate(self.examples, calibration, opinions, self.parts.fraud, rows)
        return Trial(blend.scores(opinions), policy)


def calibrated(examples: Examples, method: Method, progress: Progress = silent) -> Calibrated:
    """Try the method on a later period, then fit it on every example."""
    everything = np.ones(len(examples), bool)
    trials = Trials(examples, split(examples))
    whole = Trials(examples, Split(everything, ~everything, examples.fraud))
    fit = _refitted if method == COMMITTEE else partial(_averaged, method)
    trial, (scorer, used), policy = fit(trials, whole, lambda done: progress("Fitting", done))
    progress("Judging", None)
    plan = examples.plan.only(examples.plan.names[feature] for feature in used)
    adapted = method.adapted(*whole.matrix.shape)
    return Calibrated(plan, used, scorer, policy, whole.matrix[used], adapted, trials.parts, trial)


def _refitted(trials: Trials, whole: Trials, note: Note) -> Outcome:
    """One more committee on all examples, which borrows the calibration of the trials."""
    examples, parts = trials.examples, trials.parts
    courses = [_course(examples, whole.matrix, examples.fraud, whole.parts.fitted), *trials.courses]
    final, *fits = boosting.fit_each([course.lesson for course in courses], note)
    opinions = trials.opinions(fits)
    trial = trials.calibrated_by(final.calibration, opinions)
    # The final committee knows the later fraud rate, so must not be corrected for it a second time.
    opinions[:, parts.judged] += final.base - np.mean([fit.base for fit in fits])
    held_out = parts.fitted | parts.judged
    blend, policy = _calibrate(examples, final.calibration, opinions, examples.fraud, held_out)
    return trial, final.scorer(blend), policy


def _averaged(method: Method, trials: Trials, whole: Trials, note: Note) -> Outcome:
    """The mean of fits without each fold of all examples, calibrated on what they left out.

    A refit could not borrow a calibration: with more rows, an SVM's scale may change greatly.
    """
    examples, count = trials.examples, len(trials.folds)
    try:
        fits = method.advice([*trials.courses, *whole.courses], note)
    except CannotRun as why:
        raise CannotRun(
            f"{method.title} cannot learn from these events: {why}. Choose another method."
        ) from why
    trial = trials.calibrated_by(Blend.of_strangers, trials.opinions(fits[:count]))
    opinions, everything = whole.opinions(fits[count:]), whole.parts.fitted
    blend, policy = _calibrate(examples, Blend.of_strangers, opinions, examples.fraud, everything)
    return trial, panel_of(fits[count:], blend), policy


def _course(examples: Examples, matrix: Matrix, fraud: Flags, rows: Flags) -> Course:
    rising = np.array([feature.kind.startswith("fraud_") for feature in examples.plan.features])
    chosen = matrix if rows.all() else matrix[:, rows]
    return Course(Lesson(chosen, fraud[rows], examples.weights[rows], rising))


def _calibrate(
    examples: Examples, calibration: Calibration, opinions: Floats, fraud: Flags, rows: Flags
) -> tuple[Blend, Policy]:
    """The blend that makes scores probabilities, and the policy that fits the review queue."""
    weights, amounts = examples.weights[rows], examples.amounts[rows]
    blend = calibration(opinions[:, rows], fraud[rows], weights)
    policy = Policy.of(examples.plan.spec.economics, amounts)
    return blend, policy.within_capacity(blend.scores(opinions[:, rows]), amounts, weights)
