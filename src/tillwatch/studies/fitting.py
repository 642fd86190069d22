"""Fit a method, and calibrate it and its policy on examples that the fits never saw."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tillwatch.featurize.plan import Plan
from tillwatch.learn.calibration import Blend
from tillwatch.learn.lessons import CannotRun, Lesson
from tillwatch.learn.methods import COMMITTEE, Course, Fit, Method
from tillwatch.learn.scorers import Scorer
from tillwatch.learn.trees import Floats
from tillwatch.policy.costs import Policy
from tillwatch.progress import Progress, silent
from tillwatch.studies.examples import Examples, Flags
from tillwatch.studies.splits import Split, folds_of, split
from tillwatch.windows.terms import Ints, Matrix

# From held-out opinions, their labels and their weights.
Calibration = Callable[[Floats, Flags, Floats], Blend]


@dataclass(frozen=True)
class Trial:
    """How a method does on the judged examples, having learnt nothing from them."""

    scores: Floats  # of all examples: out of fold on the fitted ones, and NaN outside both parts
    policy: Policy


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

    def courses(self, method: Method) -> list[Course]:
        """One without each fold, and then perhaps one of all the fitted examples.

        The default is judged by the mean of its fits without a fold. That would flatter a lone
        tree, so other methods are judged by one more fit.
        """
        return self._of_folds if method == COMMITTEE else [*self._of_folds, self._of_all]

    def opinions(self, fits: Sequence[Fit]) -> Floats:
        """Of each fold, from the fit that left it out, and of the judged examples."""
        judged, judges = self.parts.judged, fits[len(self.folds) :] or fits
        later = np.mean([fit.opinions(self.matrix[:, judged]) for fit in judges], axis=0)
        opinions = np.full((len(later), len(judged)), np.nan)
        opinions[:, judged] = later
        for fit, fold in zip(fits, self.folds, strict=False):
            opinions[:, fold] = fit.opinions(self.matrix[:, fold])
        return opinions

    def of(self, method: Method, progress: Progress = silent) -> Trial:
        fits = method.fit_each(self.courses(method), lambda done: progress(method.title, done))
        return self.calibrated_by(fits[0].calibration, self.opinions(fits))

    def scores(self, method: Method) -> Floats:
        return self.of(method).scores

    def calibrated_by(self, calibration: Calibration, opinions: Floats) -> Trial:
        rows = self.parts.fitted & np.isfinite(opinions).all(axis=0)
        blend, policy = _calibrate(self.examples, calibration, opinions, self.parts.fraud, rows)
        return Trial(blend.scores(opinions), policy)

    @cached_property
    def _of_folds(self) -> list[Course]:
        return [self._course(self.parts.fitted & ~fold) for fold in self.folds]

    @cached_property
    def _of_all(self) -> Course:
        return self._course(self.parts.fitted)

    def _course(self, rows: Flags) -> Course:
        return _course(self.examples, self.matrix, self.parts.fraud, rows)


def calibrated(examples: Examples, method: Method, progress: Progress = silent) -> Calibrated:
    """Try the method on a later period, then fit it on every example."""
    trials, everything = Trials(examples, split(examples)), np.ones(len(examples), bool)
    parts, matrix = trials.parts, examples.features(~everything)
    whole = _course(examples, matrix, examples.fraud, everything)
    try:
        final, *fits = method.fit_each(
            [whole, *trials.courses(method)], lambda done: progress("Fitting", done)
        )
    except CannotRun as why:
        raise CannotRun(
            f"{method.title} cannot learn from these events: {why}. Choose another method."
        ) from why

    progress("Judging", None)
    opinions = trials.opinions(fits)
    trial = trials.calibrated_by(final.calibration, opinions)
    # The final fit knows the later fraud rate, so must not be corrected for it a second time.
    opinions[:, parts.judged] += final.base - np.mean([fit.base for fit in fits])
    held_out = parts.fitted | parts.judged
    blend, policy = _calibrate(examples, final.calibration, opinions, examples.fraud, held_out)
    scorer, used = final.scorer(blend)
    plan = examples.plan.only(examples.plan.names[feature] for feature in used)
    adapted = method.adapted(whole.lesson)
    return Calibrated(plan, used, scorer, policy, matrix[used], adapted, parts, trial)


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
