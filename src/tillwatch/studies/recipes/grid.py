"""Grid search with the results of scikit-learn's, which does nothing twice.

A fold is cleaned and encoded once for all resamplers, and resampled once for all learners and
settings. An ensemble grows from one size to the next, where `GridSearchCV` starts again.
"""

import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.model_selection import ParameterGrid, RepeatedStratifiedKFold
from sklearn.utils.parallel import Parallel, delayed

from tillwatch.jit import CORES
from tillwatch.learn.advisers import LINKS
from tillwatch.learn.learners import LEARNERS
from tillwatch.learn.lessons import CannotRun, Note
from tillwatch.learn.resamplers import RESAMPLERS
from tillwatch.studies.examples import Flags
from tillwatch.studies.recipes.frame import Frame, sampled
from tillwatch.studies.recipes.steps import Prepared
from tillwatch.studies.splits import rarer
from tillwatch.windows.terms import Floats, Ints, Singles

Settings = dict[str, Any]
Grid = Mapping[str, Sequence[Any]]
Measure = Callable[[Frame, Floats], float]  # of opinions on checked rows; higher is better

FOLDS, SIZE = 5, "n_estimators"
# Grown, these are what they would be if fitted at once. A balanced forest draws other seeds.
GROWING = ("forest", "boosting", "easy-ensemble")
# Below this many rows in all fits together, starting processes takes longer than they would save.
ROWS_WORTH_PROCESSES = 150_000


@dataclass(frozen=True)
class Fold:
    training: Frame
    checked: Frame
    places: Ints  # of the checked rows, among all

    def then(self, steps: Sequence[str]) -> "Fold":
        prepared = Prepared(self.training).then(steps)
        return Fold(prepared.training, prepared.rewrite(self.checked), self.places)


def splitter(fraud: Flags, repeats: int) -> Any:
    count = min(FOLDS, rarer(fraud))
    return RepeatedStratifiedKFold(n_splits=count, n_repeats=repeats, random_state=0)


def folds_of(frame: Frame, steps: Sequence[str], repeats: int = 1) -> list[Fold]:
    parts = splitter(frame.fraud, repeats).split(frame.fraud, frame.fraud)
    return [Fold(frame[own], frame[others], others).then(steps) for own, others in parts]


@contextmanager
def _quietly() -> Iterator[None]:
    """A grid tries settings that do not suit the rows. Their scores say so well enough."""
    with warnings.catch_warnings():
        for kind in (UserWarning, RuntimeWarning):
            warnings.simplefilter("ignore", kind)
        try:
            yield
        except ValueError as refusal:  # how scikit-learn says that it cannot go on
            raise CannotRun(str(refusal).rstrip(".")) from refusal


def resampled(training: Frame, resampler: str) -> tuple[Singles, Flags]:
    with _quietly():
        return RESAMPLERS[resampler].resample(training.values, training.fraud, training.categories)


@dataclass(frozen=True)
class Trained:
    learner: str
    model: Any
    rate: float  # of fraud, in the rows that it was fitted on

    @classmethod
    def on(cls, rows: Singles, fraud: Flags, learner: str, model: Any) -> Self:
        kept = sampled(fraud, LEARNERS[learner].most_rows)
        with _quietly():
            model.fit(rows[kept].astype(np.float64), fraud[kept].astype(np.int8))
        return cls(learner, model, float(fraud[kept].mean()))

    def opinions(self, values: Singles) -> Floats:
        """Roughly log-odds, and above zero just where the model predicts fraud."""
        with _quietly():
            opinions = np.asarray(self._opinions(values.astype(np.float64)))
        if not np.isfinite(opinions).all():
            raise CannotRun("its scores are not numbers, as when no column varies in a fold")
        return opinions

    def _opinions(self, rows: Floats) -> Any:
        model, gives = self.model, LEARNERS[self.learner].gives
        if hasattr(model, "predict_joint_log_proba"):  # whose probabilities round to 0 and 1
            return np.arcsinh(np.diff(model.predict_joint_log_proba(rows))[:, 0])
        if gives != "log-odds" and hasattr(model, "predict_proba"):
            lead = np.diff(model.predict_proba(rows))[:, 0] / 2
        elif gives == "share":
            lead = model.decision_function(rows)
        else:
            return model.decision_function(rows)
        link = LINKS["share"]
        return link(0.5 + lead, self.rate) - link(np.array(0.5), self.rate)


@dataclass(frozen=True)
class Tuned:
    scores: Floats  # the mean over the folds, for each candidate; NaN if it failed in one
    settings: Settings  # of the best
    out_of_fold: Floats  # its opinion of each row, from the first repeat
    seconds: float

    @property
    def score(self) -> float:
        return float(np.nanmax(self.scores))


@dataclass(frozen=True)
class Tried:
    """One learner in one fold: each candidate's opinions, or why there are none."""

    opinions: list[Floats | str]
    seconds: float


def search(
    folds: Sequence[Fold],
    resampler: str,
    grids: Mapping[str, Grid],
    measure: Measure,
    note: Note = lambda done: None,
) -> dict[str, Tuned | str]:
    """For each learner, its best settings or the reason why it cannot run."""
    candidates = sum(len(ParameterGrid(grid)) for grid in grids.values())
    is_large = candidates * sum(len(fold.training) for fold in folds) >= ROWS_WORTH_PROCESSES
    parallel = Parallel(CORES if is_large else 1, return_as="generator", max_nbytes=None)
    tried: list[dict[str, Tried]] = []
    for found in parallel(delayed(_try_all)(fold, resampler, grids) for fold in folds):
        tried.append(found)
        note(len(tried) / len(folds))
    return {
        learner: _best(folds, [found[learner] for found in tried], grid, measure)
        for learner, grid in grids.items()
    }


def _try_all(fold: Fold, resampler: str, grids: Mapping[str, Grid]) -> dict[str, Tried]:
    try:
        rows, fraud = resampled(fold.training, resampler)
    except CannotRun as reason:
        return {n: Tried([str(reason)] * len(ParameterGrid(grid)), 0) for n, grid in grids.items()}
    found = {}
    for learner, grid in grids.items():
        started, opinions = time.perf_counter(), dict[int, Floats | str]()
        for place, model in _candidates(learner, grid):
            try:
                trained = Trained.on(rows, fraud, learner, model)
                opinions[place] = trained.opinions(fold.checked.values)
            except CannotRun as reason:
                opinions[place] = str(reason)
        in_order = [opinions[place] for place in sorted(opinions)]
        found[learner] = Tried(in_order, time.perf_counter() - started)
    return found


def _candidates(learner: str, grid: Grid) -> Iterator[tuple[int, Any]]:
    """Each with its place in the grid. Those that differ only in size are one model, growing."""
    every, grows = list(ParameterGrid(grid)), learner in GROWING and SIZE in grid
    for shared in ParameterGrid({name: grid[name] for name in grid if name != SIZE or not grows}):
        model = LEARNERS[learner].estimator(**shared)
        for size in sorted(grid[SIZE]) if grows else ():
            grown = model.set_params(**{SIZE: size}, warm_start=True)
            yield every.index(shared | {SIZE: size}), grown
        if not grows:
            yield every.index(shared), model


def _best(folds: Sequence[Fold], tried: list[Tried], grid: Grid, measure: Measure) -> Tuned | str:
    by_fold = [
        [np.nan if isinstance(own, str) else measure(fold.checked, own) for own in one.opinions]
        for fold, one in zip(folds, tried, strict=True)
    ]
    scores = np.ascontiguousarray(np.transpose(by_fold)).mean(axis=1)
    if np.isnan(scores).all():
        return next(own for one in tried for own in one.opinions if isinstance(own, str))
    best = int(np.nanargmax(scores))
    out_of_fold = np.empty(max(fold.places.max() for fold in folds) + 1)
    for fold, one in reversed([*zip(folds, tried, strict=True)]):
        out_of_fold[fold.places] = one.opinions[best]
    settings = ParameterGrid(grid)[best]
    return Tuned(scores, settings, out_of_fold, sum(one.seconds for one in tried))
