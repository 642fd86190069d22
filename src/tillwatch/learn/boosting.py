"""The default learner: the average of three boosters that err in different ways.

No one setting suits 50 frauds and 50,000, and choosing among settings on a few frauds mostly
chooses noise. An average of sums of trees is still a sum of trees, so SHAP values stay exact.
"""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from tillwatch.jit import CORES
from tillwatch.learn.booster import trees_of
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


def fit(lesson: Lesson, threads: int, progress: Callable[[float], None]) -> Trees:
    """Trees that give the log-odds of fraud."""
    matrix, fraud, weights = lesson.matrix, lesson.fraud, lesson.weights
    varies = np.fmin.reduce(matrix, axis=1) < np.fmax.reduce(matrix, axis=1)
    missing = np.isnan(matrix).sum(axis=1)
    kept = np.flatnonzero(varies | ((missing > 0) & (missing < len(fraud))))
    if not len(kept):
        kept = np.zeros(1, np.int64)
    members = [SCREEN] * (len(kept) > MOST_FEATURES) + list(MEMBERS)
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
            parts.append(trees_of(booster))
    # The boosters start from the sample's odds. Starting from the true odds undoes the sampling.
    base = np.log(weights[fraud].sum() / weights[~fraud].sum())
    return Trees.summed(parts).scaled(1 / len(parts), base).reading(kept)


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


def fit_each(lessons: Sequence[Lesson], progress: Callable[[float], None]) -> list[Trees]:
    """Fit side by side. A fit to a core is faster than all cores on each, most of all when busy."""
    sizes, shares = np.array([len(lesson.fraud) for lesson in lessons]), np.zeros(len(lessons))
    threads, abandoned = max(1, CORES // len(lessons)), threading.Event()

    def note(place: int, share: float) -> None:
        if abandoned.is_set():
            raise CancelledError
        shares[place] = share

    with ThreadPoolExecutor(CORES) as pool:
        fits = [pool.submit(fit, one, threads, partial(note, n)) for n, one in enumerate(lessons)]
        try:
            while wait(fits, timeout=0.2).not_done:
                progress(float(np.average(shares, weights=sizes)))
        finally:
            abandoned.set()  # so that Ctrl-C need not wait for the fits
    return [done.result() for done in fits]
