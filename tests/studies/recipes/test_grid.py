import runpy
from pathlib import Path

import numpy as np
import pytest

from tillwatch.learn.learners import LEARNERS
from tillwatch.learn.resamplers import Resampler
from tillwatch.studies.recipes import grid, listings
from tillwatch.studies.recipes.grid import Trained, folds_of, search
from tillwatch.studies.recipes.measures import recall
from tillwatch.studies.recipes.steps import Prepared


def test_the_search_finds_what_grid_search_cv_does_over_pipelines(noisy):
    benchmark = runpy.run_path(str(Path(__file__).parents[3] / "benchmarks" / "grid.py"))
    sizes = {"n_estimators": (5, 2)}
    grids = {
        "none": {"forest": sizes | {"min_samples_leaf": (1, 5)}, "balanced-forest": sizes},
        "oversample": {"boosting": sizes | {"learning_rate": (0.5,)}, "svm": {"C": (1, 10)}},
        "smote": {"knn": {"n_neighbors": (4, 9)}},
        "smote-enn": {"logistic": {"C": (0.01, 1)}},
        "smote-tomek": {"naive-bayes": {}},
    }
    found = benchmark["ours"](noisy, grids, repeats=1)
    assert found == benchmark["plain"](noisy, grids, repeats=1, cores=1)
    assert len({score for scores, _ in found.values() for score in scores}) > 10


def test_a_fold_is_resampled_once_for_all_learners_and_settings(noisy, monkeypatch):
    calls, resample = [], Resampler.resample
    monkeypatch.setattr(Resampler, "resample", lambda *all_: calls.append(1) or resample(*all_))
    grids = {"tree": {"max_depth": (1, 2)}, "logistic": {"C": (0.1, 1)}}
    search(folds_of(noisy, listings.STEPS, repeats=2), "oversample", grids, recall)
    assert len(calls) == 10


def test_processes_find_what_one_does(noisy, monkeypatch):
    def out_of_fold():
        found = search(folds_of(noisy, listings.STEPS), "none", {"tree": {}}, recall)
        return found["tree"].out_of_fold.tolist()

    alone = out_of_fold()
    monkeypatch.setattr(grid, "ROWS_WORTH_PROCESSES", 0)
    monkeypatch.setattr(grid, "CORES", 2)
    assert out_of_fold() == alone


def test_a_setting_that_cannot_run_loses_and_a_learner_with_no_other_gives_its_reason(noisy):
    folds = folds_of(noisy, listings.STEPS)
    some = search(folds, "none", {"knn": {"n_neighbors": (999, 3)}}, recall)
    assert some["knn"].settings == {"n_neighbors": 3}
    assert "n_neighbors" in search(folds, "none", {"knn": {"n_neighbors": (999,)}}, recall)["knn"]


@pytest.mark.parametrize("learner", [name for name in LEARNERS if name != "default"])
def test_an_opinion_is_above_zero_just_where_the_model_predicts_fraud(noisy, learner):
    rows, model = Prepared(noisy).then(listings.STEPS), LEARNERS[learner].estimator()
    if "n_estimators" in model.get_params():
        model.set_params(n_estimators=2 if learner == "easy-ensemble" else 20)
    trained = Trained.on(rows.training.values, rows.training.fraud, learner, model)
    values = rows.rewrite(noisy).values
    assert np.array_equal(trained.opinions(values) > 0, model.predict(values.astype(float)) == 1)
