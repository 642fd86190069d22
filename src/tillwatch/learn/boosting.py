"""The default learner: a committee of three boosters that err in different ways.

No one setting suits 50 frauds and 50,000, and choosing among settings on a few frauds mostly
chooses noise. So each member gives two opinions, one early and one after all its rounds, and
held-out rows weigh them. A blend of sums of trees is a sum of trees, so SHAP values stay exact.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from tillwatch.jit import CORES
from tillwatch.learn.booster import trees_of
from tillwatch.learn.calibration import Blend
from tillwatch.learn.lessons import Lesson, Note, side_by_side, thinned
from tillwatch.learn.scorers import Scorer
from tillwatch.learn.trees import LARGEST, Trees
from tillwatch.windows.terms import Floats, Ints, Matrix, Singles

BINS = 128
# Fraud is mostly at a feature's ends, so bins narrow towards them, and fewer do as well.
QUANTILES = (1 - np.cos(np.linspace(0, np.pi, BINS))) / 2
SHARED = {
    "max_bin": BINS,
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
ROWS_TO_RANK_BY = 20_000
# A narrow table cannot spare features: each split chooses among at least this many.
FEWEST_PER_SPLIT = 3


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

    def calibration(self, opinions: Floats, fraud: np.ndarray, weights: Floats) -> Blend:
        return Blend.fit(opinions, self.prior, fraud, weights)

    def scorer(self, blend: Blend) -> tuple[Scorer, Ints]:
        trees = self.blended(blend)
        used = trees.used.astype(np.int64) if len(trees.used) else np.zeros(1, np.int64)
        return trees.reading(np.searchsorted(used, np.arange(used[-1] + 1))), used

    def blended(self, blend: Blend) -> Trees:
        slopes = blend.weights.copy()
        slopes[::2] += slopes[1::2]
        stages = [stage.scaled(slope) for stage, slope in zip(self.stages, slopes, strict=True)]
        return Trees.summed(stages).scaled(1, self.base * blend.weights.sum() + blend.shift)


def fit(lesson: Lesson, steps: int, threads: int, progress: Note) -> Committee:
    """Each round of a member is taken in `steps` smaller ones."""
    matrix, fraud, weights = lesson.matrix, lesson.fraud, lesson.weights
    varies = np.fmin.reduce(matrix, axis=1) < np.fmax.reduce(matrix, axis=1)
    missing = np.isnan(matrix).sum(axis=1)
    kept = np.flatnonzero(varies | ((missing > 0) & (missing < len(fraud))))
    if not len(kept):
        kept = np.zeros(1, np.int64)
    if len(kept) > MOST_FEATURES:
        ranked = ranked_features(lesson)
        kept = np.sort(ranked[np.isin(ranked, kept)][:MOST_FEATURES])
    members = [replace(m, rounds=m.rounds * steps, rate=m.rate / steps) for m in MEMBERS]
    rounds, done, parts = sum(member.rounds for member in members), 0, []
    table = _binned(lesson, kept, threads)
    for seed, member in enumerate(members):
        booster = _booster(member, table, lesson.rising[kept], {"seed": seed, "nthread": threads})
        for round_ in range(member.rounds):
            booster.update(table, round_)
            progress((done := done + 1) / rounds)
        early = round(member.rounds * EARLY_SHARE)
        parts += [trees_of(stage).reading(kept) for stage in (booster[:early], booster[early:])]
    # The boosters start from the sample's odds. Starting from the true odds undoes the sampling.
    return Committee(parts, float(np.log(weights[fraud].sum() / weights[~fraud].sum())))


def _binned(lesson: Lesson, features: np.ndarray, threads: int) -> Any:
    import xgboost

    columns = np.clip(lesson.matrix[features], -LARGEST / 4, LARGEST / 4)
    # Sorting finds the edges several times as fast as XGBoost's sketch.
    binned = partial(xgboost.QuantileDMatrix, max_bin=BINS, nthread=threads)
    edges = binned(np.column_stack([_edges(column) for column in columns]))
    weights = emphasis if ((emphasis := lesson.emphasis) != 1).any() else None
    return binned(np.ascontiguousarray(columns.T), lesson.fraud, weight=weights, ref=edges)


def _edges(column: Singles) -> Singles:
    """Where each bin begins: at every value if they are few, and else at quantiles."""
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    if len(values) > BINS:
        # A common value, such as zero, takes one bin of its own and leaves the others to the rest.
        upto = np.minimum(counts, 3 * counts.sum() / BINS).cumsum()
        at = upto.searchsorted(QUANTILES * upto[-1])
        values = values[np.union1d(at, np.minimum(at[1:][at[1:] == at[:-1]] + 1, at[-1]))]
    return np.resize(values, BINS)


def _booster(member: Member, table: Any, rising: np.ndarray, settings: dict[str, Any]) -> Any:
    import xgboost

    per_tree = min(1, max(member.share_per_tree, 2 * FEWEST_PER_SPLIT / len(rising)))
    per_split = min(1, max(member.share_per_split, FEWEST_PER_SPLIT / (per_tree * len(rising))))
    weights = table.get_weight()
    settings |= SHARED | {
        "base_score": float(
            np.average(table.get_label(), weights=weights if len(weights) else None)
        ),
        "eta": member.rate,
        "max_depth": member.depth,
        "colsample_bytree": per_tree,
        "colsample_bynode": per_split,
    }
    if member.monotone:
        settings["monotone_constraints"] = f"({','.join(str(int(up)) for up in rising)})"
    return xgboost.Booster(settings, [table])


def fit_each(lessons: Sequence[Lesson], progress: Note) -> list[Committee]:
    threads = max(1, CORES // len(lessons))
    steps = 2 if np.bincount(lessons[0].fraud).min() < FEW_FRAUDS else 1
    return side_by_side([partial(fit, lesson, steps, threads) for lesson in lessons], progress)


def ranked_features(lesson: Lesson) -> Ints:
    """All features, the most telling first, by a quick fit on a sample."""
    rows = thinned(lesson.fraud, ROWS_TO_RANK_BY)
    sample = Lesson(lesson.matrix[:, rows], lesson.fraud[rows], lesson.weights[rows], lesson.rising)
    table = _binned(sample, np.arange(len(lesson.matrix)), 1)
    booster = _booster(SCREEN, table, lesson.rising, {"seed": 0, "nthread": 1})
    for round_ in range(SCREEN.rounds):
        booster.update(table, round_)
    gain = booster.get_score(importance_type="total_gain")
    return np.argsort([-gain.get(f"f{n}", 0) for n in range(len(lesson.matrix))], kind="stable")
