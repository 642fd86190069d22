"""Which examples to fit on and which to judge on: the past and the future, a delay apart."""

from dataclasses import dataclass

import numpy as np

from tillwatch.featurize.words import lasting
from tillwatch.studies.examples import Examples, Flags
from tillwatch.windows.terms import Ints

JUDGED_SHARE = 0.25
# The least that the fitted part may hold: a share of the examples, and rows of each class.
LEAST_FITTED_SHARE, FEWEST_FITTED, FEWEST_JUDGED = 0.2, 6, 3
# With this many, two folds are enough to calibrate on.
MANY_FRAUDS = 2000


@dataclass(frozen=True)
class Split:
    fitted: Flags
    judged: Flags
    fraud: Flags  # the labels as the fit may know them
    optimistic: str | None = None  # why the figures flatter, and what would mend that


def split(examples: Examples) -> Split:
    fraud, time, timing = examples.fraud, examples.time, examples.plan.timing
    at_random = stratified_folds(fraud, round(1 / JUDGED_SHARE)) == 0
    if timing is None:
        return Split(~at_random, at_random, fraud)
    total = examples.weights.cumsum()
    start = int(time[np.searchsorted(total, (1 - JUDGED_SHARE) * total[-1])])
    later = time >= start
    honest = Split(~later & (time + timing.delay <= start), later, examples.fraud_known_by(start))
    if _suffices(honest, fraud):
        return honest

    span = int(time[-1] - time[0])
    more = timing.delay / (1 - JUDGED_SHARE - LEAST_FITTED_SHARE) - span
    if more > 0:
        why = "the history is too short to leave a delay between fitting and judging"
    else:
        why, more = "too few frauds or good events fall in the earlier or the later period", span
    advice = f"{why}. Export at least {lasting(max(more * 1.2, timing.delay / 4) / 1e6)} more."
    touching = Split(~later, later, fraud, advice)
    return touching if _suffices(touching, fraud) else Split(~at_random, at_random, fraud, advice)


def folds_of(examples: Examples, parts: Split) -> list[Flags]:
    """Parts of the fitted examples, each to be scored by a model of the others."""
    fraud = parts.fraud[parts.fitted]
    count = 2 if rarer(fraud) >= MANY_FRAUDS else 3
    folds = np.full(len(parts.fitted), -1)
    folds[parts.fitted] = (period_folds if examples.plan.timing else stratified_folds)(fraud, count)
    return [folds == fold for fold in range(count)]


def _suffices(split: Split, truth: Flags) -> bool:
    return bool(
        split.fitted.mean() >= LEAST_FITTED_SHARE
        and rarer(split.fraud[split.fitted]) >= FEWEST_FITTED
        and rarer(truth[split.judged]) >= FEWEST_JUDGED
    )


def rarer(fraud: Flags) -> int:
    """How many rows the rarer class has."""
    return int(np.bincount(fraud, minlength=2).min())


def stratified_folds(fraud: Flags, folds: int) -> Ints:
    order = np.random.default_rng(0).permutation(len(fraud))
    order = order[np.argsort(fraud[order], kind="stable")]
    return np.argsort(order) % folds


def period_folds(fraud: Flags, folds: int) -> Ints:
    """Stretches of time with equal shares of the rare class, so that a burst stays in one fold."""
    rare = fraud if fraud.mean() < 0.5 else ~fraud
    periods: Ints = np.maximum(rare.cumsum() - 1, 0) * folds // rare.sum()
    has_both = all(rarer(fraud[periods != fold]) for fold in range(folds))
    return periods if has_both else stratified_folds(fraud, folds)
