"""The periods of a backtest, each with the model that could have been fitted at its start."""

from dataclasses import dataclass

import numpy as np

from tillwatch.errors import InputError
from tillwatch.featurize.words import counted, lasting, moment
from tillwatch.learn.calibration import probability
from tillwatch.learn.methods import Method
from tillwatch.learn.scorers import Scorer
from tillwatch.policy.costs import Policy
from tillwatch.progress import Progress
from tillwatch.spec import microseconds
from tillwatch.studies.examples import Examples
from tillwatch.studies.fitting import calibrated
from tillwatch.studies.sampling import FEWEST_OF_A_CLASS
from tillwatch.studies.splits import rarer
from tillwatch.windows import FRAUD, GOOD
from tillwatch.windows.terms import Floats, Ints, Matrix

LENGTHS = ("1m", "5m", "15m", "1h", "3h", "12h", "1d", "3d", "7d", "14d", "30d", "90d", "365d")
FEWEST_PERIODS, MOST_PERIODS = 4, 120
# The first model learns from at least this share of the mature events.
FIRST_SHARE = 0.2


@dataclass(frozen=True)
class Period:
    start: int
    end: int  # the first moment after it
    trained_on: int
    trained_on_frauds: int
    used: Ints  # the scorer's features, as rows of the examples' matrix
    scorer: Scorer
    policy: Policy

    def scores(self, matrix: Matrix) -> Floats:
        """`matrix` has the features that the scorer reads."""
        return probability(self.scorer.log_odds(matrix))

    def within(self, time: Ints) -> slice:
        return slice(*np.searchsorted(time, [self.start, self.end]))


def schedule(examples: Examples, every: str | None) -> tuple[str, list[int]]:
    """The length of a period, and the edges of all. They end with the last mature event."""
    start, end = _earliest_start(examples), examples.origin.census.mature_until + 1
    fitting = [one for one in LENGTHS if FEWEST_PERIODS * microseconds(one) <= end - start]
    every = every or [LENGTHS[0], *fitting][-1]
    length = microseconds(every)
    unit = max([1, *(u for u in map(microseconds, ("1m", "1h", "1d")) if u <= length)])
    if (whole := -(-start // unit) * unit) < end:
        start = whole
    # A last stump of less than half a period joins the one before it.
    count = max(1, round((end - start) / length))
    if count > MOST_PERIODS:
        raise InputError(
            f"retraining every {every} would take {count:,} fits, and the most is {MOST_PERIODS}. "
            "Choose a longer period, or leave it out."
        )
    edges = np.r_[start + length * np.arange(count), end]
    has_events = np.diff(np.searchsorted(examples.time, edges)) > 0
    return every, [*edges[:-1][has_events].tolist(), end]


def fitted(examples: Examples, start: int, end: int, method: Method, progress: Progress) -> Period:
    known = examples.as_known_by(start)
    if rarer(known.fraud) < FEWEST_OF_A_CLASS:
        raise InputError(f"too few labels stood by {moment(start)}. Export a longer period.")
    found = calibrated(known, method, progress)
    counts = round(known.weights.sum()), round(known.weights[known.fraud].sum())
    return Period(start, end, *counts, found.used, found.scorer, found.policy)


def _earliest_start(examples: Examples) -> int:
    """When enough events were mature, and enough of their labels had come."""
    assert examples.plan.timing
    time, delay, total = examples.time, examples.plan.timing.delay, examples.weights.cumsum()
    first = int(time[np.searchsorted(total, FIRST_SHARE * total[-1])]) + delay + 1
    if first > time[-1]:
        more = (first - time[-1] + delay) / (1 - FIRST_SHARE)
        raise InputError(
            "the history is too short to replay: a backtest waits for labels twice, "
            f"{lasting(delay / 1e6)} each time. Export at least {lasting(more / 1e6)} more, or "
            "set a shorter [labels] delay in a spec."
        )
    for start in np.linspace(first, time[-1], 50, endpoint=False).astype(np.int64).tolist():
        mature = time + delay <= start
        truth = examples.knowledge.truth(start)[mature]
        if min(np.count_nonzero(truth == mark) for mark in (FRAUD, GOOD)) >= FEWEST_OF_A_CLASS:
            return int(start)
    raise InputError(
        f"the labels come too late to replay: the first model needs {FEWEST_OF_A_CLASS} frauds and "
        f"{counted(FEWEST_OF_A_CLASS, 'good event')} to have been known, with mature events still "
        "to come. Export a longer period."
    )
