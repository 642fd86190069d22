"""The default learner: a committee of three boosters that err in different ways.

No one setting suits 50 frauds and 50,000, and choosing among settings on a few frauds mostly
chooses noise. So each member gives two opinions, one early and one after all its rounds, and
held-out rows weigh them. A blend of sums of trees is a sum of trees, so SHAP values stay exact.
"""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from tillwatch.jit import CORES
from tillwatch.learn.booster import trees_of
from tillwatch.learn.calibration import Blend
from tillwatch.learn.trees import LARGEST, Floats, Trees
from tillwatch.windows.terms import Matrix

SHARED = {
    "objective": "binary:logistic",
    "subsample": 0.8,
    # A leaf's weight is the frauds expected in it, so these let a few frauds count, but shrunk.
    "min_child_weight": 0.3,
    "reg_lambda": 5,
}
# Of a wider table, a quick first fit chooses this many features.
MOST_FEATURES = 128


@dataclass(frozen=True)
class Member:
    rounds: int
    rate: float
    depth: int
    share_per_tree: float  # of the features
    share_per_split: float  # of the tree's features
    monotone: bool = False


MEMBERS = (
    Member(rounds=150, rate=0.08, depth=3, share_per_tree=0.5, share_per_split=0.4),
    Member(rounds=150, rate=0.08, depth=6, share_per_tree=0.5, share_per_split=0.4, monotone=True),
    Member(rounds=150, rate=0.08, depth=8, share_per_tree=0.3, share_per_split=0.2),
)
EARLY_SHARE = 0.4
# With fewer frauds than this, chance weighs on each round, so members take half steps.
FEW_FRAUDS = 500
SCREEN = Member(rounds=50, rate=0.15, depth=6, share_per_tree=0.5, share_per_split=0.3)
# A narrow table cannot spare features: each split chooses among at least this many.
FEWEST_PER_SPLIT = 3


@dataclass(frozen=True)
class Lesson:
    """What a learner is given. `weights` undo sampling, and are equal within a class."""

    matrix: Matrix
    fraud: np.ndarray
    weights: Floats
    rising: np.ndarray  # the features of which more should never mean less fraud


@dataclass(frozen=True)
class Committee:
    stages: list[Trees]  # each member's early trees, then the rest of them
    base: float

    @property
    def prior(self) -> Floats:
        """The weight of each opinion before any held-out row has spoken."""
        return np.tile([0, 1 / len(MEMBERS)], len(MEMBERS))

    def opinions(self, matrix: Matrix) -> Floats:
        """Log-odds of fraud: two rows for each member, and a column for each event."""
        matrix = np.ascontiguousarray(matrix)
        opinions = np.array([stage.log_odds(matrix) for stage in self.stages])
        opinions[1::2] += opinions[::2]
        return opinions + self.base

    def blended(self, blend: Blend) -> Trees:
        slopes = blend.weights.copy()
        slopes[::2] += slopes[1::2]
        stages = [stage.scaled(slope) for stage, slope in zip(self.stages, slopes, strict=True)]
        return Trees.summed(stages).scaled(1, self.base * blend.weights.sum() + blend.shift)


def fit(lesson: Lesson, steps: int, threads: int, progress: Callable[[float], None]) -> Committee:
    """Each round of a member is taken in `steps` smaller ones."""
    matrix, fraud, weights = lesson.matrix, lesson.fraud, lesson.weights
    varies = np.fmin.reduce(matrix, axis=1) < np.fmax.reduce(matrix, axis=1)
    missing = np.isnan(matrix).sum(axis=1)
    kept = np.flatnonzero(varies | ((missing > 0) & (missing < len(fraud))))
    if not len(kept):
        kept = np.zeros(1, np.int64)
    members = [SCREEN] * (len(kept) > MOST_FEATURES)
    members += [replace(m, rounds=m.rounds * steps, rate=m.rate / steps) for m in MEMBERS]
    rounds, done, parts = sum(member.rounds for member in members), 0, []
    table = _binned(lesson, kept, threads)
    for seed, member in enumerate(members):
        booster = _booster(member, table, lesson.rising[kept], {"seed": seed, "nthread": threads})
        for round_ in range(member.rounds):
            booster.update(table, round_)
            progress((done := done + 1) / rounds)
        if member is SCREEN:
            gain = booster.get_score(importance_type="total_gain")
            best = np.argsort([-gain.get(f"f{n}", 0) for n in range(len(kept))], kind="stable")
            kept = np.sort(kept[best[:MOST_FEATURES]])
            table = _binned(lesson, kept, threads)
        else:
            early = round(member.rounds * EARLY_SHARE)
            parts += [trees_of(stage).reading(kept) for stage in (booster[:early], booster[early:])]
    # The boosters start from the sample's odds. Starting from the true odds undoes the sampling.
    return Committee(parts, float(np.log(weights[fraud].sum() / weights[~fraud].sum())))


def _binned(lesson: Lesson, features: np.ndarray, threads: int) -> Any:
    import xgboost

    rows = np.clip(lesson.matrix[features].T, -LARGEST / 4, LARGEST / 4, order="C")
    return xgboost.QuantileDMatrix(rows, lesson.fraud, nthread=threads)


def _booster(member: Member, table: Any, rising: np.ndarray, settings: dict[str, Any]) -> Any:
    import xgboost

    per_tree = min(1, max(member.share_per_tree, 2 * FEWEST_PER_SPLIT / len(rising)))
    per_split = min(1, max(member.share_per_split, FEWEST_PER_SPLIT / (per_tree * len(rising))))
    settings |= SHARED | {
        "base_score": float(table.get_label().mean()),
        "eta": member.rate,
        "max_depth": member.depth,
        "colsample_bytree": per_tree,
        "colsample_bynode": per_split,
    }
    if member.monotone:
        settings["monotone_constraints"] = f"({','.join(str(int(up)) for up in rising)})"
    return xgboost.Booster(settings, [table])


def fit_each(lessons: Sequence[Lesson], progress: Callable[[float], None]) -> list[Committee]:
    """Fit side by side. A fit to a core is faster than all cores on each, most of all when busy."""
    sizes, shares = np.array([len(lesson.fraud) for lesson in lessons]), np.zeros(len(lessons))
    threads, abandoned = max(1, CORES // len(lessons)), threading.Event()
    steps = 2 if np.bincount(lessons[0].fraud).min() < FEW_FRAUDS else 1

    def note(place: int, share: float) -> None:
        if abandoned.is_set():
            raise CancelledError
        shares[place] = share

    with ThreadPoolExecutor(CORES) as pool:
        fits = [
            pool.submit(fit, one, steps, threads, partial(note, n)) for n, one in enumerate(lessons)
        ]
        try:
            while wait(fits, timeout=0.2).not_done:
                progress(float(np.average(shares, weights=sizes)))
        finally:
            abandoned.set()  # so that Ctrl-C need not wait for the fits
    return [done.result() for done in fits]
