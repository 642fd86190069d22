"""The table of cleaners. Each says which training rows to keep, and never sees any others."""

from collections.abc import Callable

import numpy as np

from tillwatch.learn.lessons import CannotRun
from tillwatch.studies.examples import Flags
from tillwatch.studies.recipes.frame import Frame, sampled
from tillwatch.studies.splits import rarer

SIGMAS, WARM_UP_SECONDS, MOST_ROWS = 3, 60, 10_000
# The clicks study kept 1% of a class that was 400 times the other.
COMMON_PER_RARE = 4


def _first_postings(training: Frame) -> Flags:
    if training.postings is None:
        raise CannotRun("reposts are told by their seller and their text, and one is not there")
    first = np.zeros(len(training), bool)
    first[np.unique(training.postings, return_index=True)[1]] = True
    return first


def _complete(training: Frame) -> Flags:
    return np.asarray(~np.isnan(training.values).any(axis=1))


def _within_three_sigma(training: Frame) -> Flags:
    places = [place for place, column in enumerate(training.columns) if column.is_size]
    if not places:
        raise CannotRun("there is no price and no quantity")
    sizes = np.ma.masked_invalid(training.values[:, places].astype(np.float64))
    is_far = np.abs(sizes - sizes.mean(axis=0)) > SIGMAS * sizes.std(axis=0)
    return np.asarray(~is_far.filled(False).any(axis=1))


def _warmed_up(training: Frame) -> Flags:
    if training.seconds is None:
        raise CannotRun("there is no time column")
    return training.seconds >= WARM_UP_SECONDS


def _down_sampled(training: Frame) -> Flags:
    from imblearn.under_sampling import RandomUnderSampler

    rare = rarer(training.fraud)
    if len(training) - rare <= COMMON_PER_RARE * rare:
        raise CannotRun(f"the classes are within {COMMON_PER_RARE} to 1 already")
    sampler = RandomUnderSampler(sampling_strategy=1 / COMMON_PER_RARE, random_state=0)
    kept, _ = sampler.fit_resample(np.arange(len(training))[:, None], training.fraud)
    return np.isin(np.arange(len(training)), kept)


CLEANERS: dict[str, Callable[[Frame], Flags]] = {
    "reposts": _first_postings,
    "rows with a missing value": _complete,
    "3-sigma cut": _within_three_sigma,
    "warm-up minute": _warmed_up,
    "down-sampling": _down_sampled,
    "sample": lambda training: sampled(training.fraud, MOST_ROWS),
}
