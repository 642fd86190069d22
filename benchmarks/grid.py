"""The listings recipe's grid search beside `GridSearchCV` over imbalanced-learn pipelines.

    python benchmarks/grid.py [LISTINGS]

Both search the same grids, in the same folds of simulated listings, on all cores, and neither
refits. The pipelines call the very functions that the recipe does. Every candidate's mean recall
must be the same in both.
"""

import sys
import time
from functools import partial

import numpy as np
from imblearn import FunctionSampler
from imblearn.pipeline import Pipeline
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import FunctionTransformer

from tillwatch.featurize.timeline import Timeline
from tillwatch.ingest import read_events
from tillwatch.jit import CORES
from tillwatch.learn.learners import LEARNERS
from tillwatch.progress import silent
from tillwatch.simulate import simulate
from tillwatch.studies.recipes import listings
from tillwatch.studies.recipes.cleaners import CLEANERS
from tillwatch.studies.recipes.grid import folds_of, resampled, search, splitter
from tillwatch.studies.recipes.measures import recall
from tillwatch.studies.recipes.steps import Prepared
from tillwatch.studies.recipes.study import Study


class Rewriter(TransformerMixin, BaseEstimator):
    def __init__(self, step):
        self.step = step

    def fit(self, frame, labels):
        self.prepared_ = Prepared(frame).then([self.step])
        return self

    def fit_transform(self, frame, labels):
        return self.fit(frame, labels).prepared_.training

    def transform(self, frame):
        return self.prepared_.rewrite(frame)


def clean(step, frame, labels):
    left = Prepared(frame).then([step]).training
    return left, left.fraud.astype(int)


def resample(resampler, frame, labels):
    rows, fraud = resampled(frame, resampler)
    return frame.holding(frame.columns, rows), fraud.astype(int)


def pipeline(frame, resampler, learner):
    """Its input is row numbers."""

    def stage(step):
        sampler = FunctionSampler(func=partial(clean, step), validate=False)
        return sampler if step in CLEANERS else Rewriter(step)

    return Pipeline(
        [
            ("rows", FunctionTransformer(frame.__getitem__)),
            *((step, stage(step)) for step in listings.STEPS),
            ("resampler", FunctionSampler(func=partial(resample, resampler), validate=False)),
            ("values", FunctionTransformer(lambda rows: rows.values.astype(np.float64))),
            ("learner", LEARNERS[learner].estimator()),
        ]
    )


def plain(frame, grids, repeats, cores):
    """Each candidate's mean recall, and the best settings, by resampler and learner."""
    found = {}
    for resampler, own in grids.items():
        for learner, grid in own.items():
            searched = GridSearchCV(
                pipeline(frame, resampler, learner),
                {f"learner__{name}": values for name, values in grid.items()},
                scoring="recall",
                cv=splitter(frame.fraud, repeats),
                n_jobs=cores,
                refit=False,
                error_score="raise",
            ).fit(np.arange(len(frame)), frame.fraud.astype(int))
            best = {n.removeprefix("learner__"): v for n, v in searched.best_params_.items()}
            found[resampler, learner] = searched.cv_results_["mean_test_score"].tolist(), best
    return found


def ours(frame, grids, repeats):
    folds = folds_of(frame, listings.STEPS, repeats)
    return {
        (resampler, learner): (tuned.scores.tolist(), tuned.settings)
        for resampler, own in grids.items()
        for learner, tuned in search(folds, resampler, own, recall).items()
    }


if __name__ == "__main__":
    size = int(sys.argv[1]) if sys.argv[1:] else 1000
    events = read_events(simulate("listings", 2 * size).events, secret=bytes(16), purpose="train")
    frame = listings.inputs(Study(Timeline(events, bytes(16)), silent, None))[0]
    frame = frame[np.arange(min(size, len(frame)))]
    plain(frame, {"smote": {"tree": {"max_depth": [1]}}}, 1, CORES)  # starts the processes
    seconds, results = {}, {}
    for name, run in (("tillwatch", ours), ("GridSearchCV", partial(plain, cores=CORES))):
        started = time.perf_counter()
        results[name] = run(frame, listings.GRIDS, listings.REPEATS)
        seconds[name] = time.perf_counter() - started
        print(f"{name:13} {seconds[name]:6.1f} s", flush=True)
    mine, theirs = results.values()
    candidates = sum(len(scores) for scores, _ in mine.values())
    differing = [method for method in mine if mine[method] != theirs[method]]
    print(
        f"{seconds['GridSearchCV'] / seconds['tillwatch']:.1f} times as fast: {candidates} "
        f"candidates, {len(frame):,} simulated listings, {CORES} cores"
    )
    sys.exit(f"The results differ for {differing}" if differing else print("The results are equal"))
