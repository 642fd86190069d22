"""What every learner and every resampler must do, so that any winner can be served."""

import json
import subprocess
import sys
from datetime import datetime
from itertools import cycle

import numpy as np
import polars as pl
import pytest

import tillwatch
from tillwatch import InputError
from tillwatch.learn.advisers import Panel
from tillwatch.learn.formulas import STEPS
from tillwatch.learn.learners import LEARNERS
from tillwatch.learn.lessons import CannotRun, Lesson
from tillwatch.learn.methods import Course, Method
from tillwatch.learn.names import LEARNER_TITLES, RESAMPLER_TITLES
from tillwatch.learn.resamplers import RESAMPLERS
from tillwatch.live import Service

# Every learner and every resampler. The slow learners get the resampler that leaves fewest rows.
SLOW = ["default", "forest", "stack", "balanced-forest", "easy-ensemble"]
PAIRS = [(name, "downsample") for name in SLOW]
PAIRS += zip([name for name in LEARNER_TITLES if name not in SLOW], cycle(RESAMPLER_TITLES))


def orders(rows, first_day=0):
    """With a long tail, a gap, a flag and a column that means nothing."""
    random = np.random.default_rng(first_day)
    risk, is_new = random.normal(size=rows), random.random(rows) < 0.3
    chance = 1 / (1 + np.exp(3.6 - 2.5 * risk - is_new))
    days = pl.Series(np.sort(random.uniform(first_day, first_day + 100, rows)))
    return pl.DataFrame(
        {
            "risk": np.exp(risk),
            "is_new": is_new,
            "noise": np.where(random.random(rows) < 0.2, None, random.random(rows)).tolist(),
            "fraud": random.random(rows) < chance,
        }
    ).with_columns(time=datetime(2026, 1, 1) + pl.duration(seconds=(days * 86400).cast(int)))


def lesson_of(matrix, fraud, weights=None):
    weights = np.ones(len(fraud)) if weights is None else weights
    return Lesson(np.asarray(matrix, np.float32), fraud, weights, np.zeros(len(matrix), bool))


def advice_of(method, lesson):
    return method.fit_each([Course(lesson)], lambda done: None)[0]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return tmp_path_factory.mktemp("models")


@pytest.fixture(scope="module", params=PAIRS, ids="+".join)
def trained(request, folders):
    learner, resampler = request.param
    model = tillwatch.train(orders(700), learner=learner, resampler=resampler)
    model.save(folders / learner)
    return Method(learner, resampler), model, tillwatch.load(folders / learner)


def odd_events(model):
    """Ordinary values, gaps, and numbers far beyond any that were trained on."""
    random = np.random.default_rng(0)
    matrix = random.lognormal(0, 1, (len(model.plan.features), 40)).astype(np.float32)
    odd = random.choice([np.nan, np.inf, -np.inf, 1e38, -1e38, 0], matrix.shape)
    return np.where(random.random(matrix.shape) < 0.2, odd, matrix).astype(np.float32)


def test_the_tables_and_their_names_agree():
    assert {*LEARNERS, "stack"} == set(LEARNER_TITLES)
    assert set(RESAMPLERS) == set(RESAMPLER_TITLES) == {resampler for _, resampler in PAIRS}


def test_a_loaded_model_gives_the_same_scores_and_reasons(trained):
    method, model, loaded = trained
    new = orders(60, first_day=100).drop("fraud")
    assert loaded.score(new, explain=True).equals(model.score(new, explain=True))
    assert (loaded.version, Method.of(loaded.report)) == (model.version, method)


def test_the_service_answers_as_score_does(trained, folders, tmp_path):
    method, model, _ = trained
    new = orders(25, first_day=100).drop("fraud")
    with Service(folders / method.learner, f"sqlite:///{tmp_path}/store.db") as service:
        answers = [service.decide(event) for event in json.loads(new.write_json())]
    batch = model.score(new)
    assert [answer.score for answer in answers] == batch["score"].to_list()
    assert ["; ".join(answer.reasons) or None for answer in answers] == batch["reasons"].to_list()


def test_it_finds_fraud_is_calibrated_and_names_the_cause(trained):
    new = orders(1500, first_day=100)
    scored = trained[2].score(new.drop("fraud"))
    scores, fraud = scored["score"].to_numpy(), new["fraud"].to_numpy()
    assert scores[fraud].mean() > 3 * scores[~fraud].mean()
    assert scores.mean() == pytest.approx(fraud.mean(), rel=0.3)
    reasons = scored.filter(decision="decline")["reasons"]
    assert reasons.str.starts_with("risk is").mean() > 0.6


def test_contributions_add_up_to_the_score(trained):
    scorer, matrix = trained[2].scorer, odd_events(trained[2])
    rest = scorer.log_odds(matrix) - scorer.contributions(matrix).sum(axis=0)
    assert np.isfinite(rest).all()
    assert np.ptp(rest) < 1e-3


def test_an_event_gets_the_same_answer_alone_as_in_a_batch(trained):
    scorer, matrix = trained[2].scorer, odd_events(trained[2])
    for answer in (scorer.log_odds, scorer.contributions):
        alone = [answer(matrix[:, [event]]) for event in range(matrix.shape[1])]
        assert np.array_equal(np.concatenate(alone, axis=-1), answer(matrix))


def test_arrays_that_do_not_fit_together_are_refused(trained):
    arrays, features = trained[2].scorer.arrays(), len(trained[2].plan.features)
    assert Panel.from_arrays(arrays).is_sound(features)
    assert not Panel.from_arrays(arrays).is_sound(features - 1)
    for name, array in arrays.items():
        if name.startswith("0.") and array.ndim and not name.endswith("roots"):
            assert not Panel.from_arrays(arrays | {name: array[..., 1:]}).is_sound(features), name
        if array.dtype.kind == "f":
            assert not Panel.from_arrays(arrays | {name: array * np.nan}).is_sound(features), name


def test_scoring_needs_no_learning_library(tmp_path):
    tillwatch.train(orders(400), learner="svm").save(tmp_path / "model")
    orders(20, first_day=100).drop("fraud").write_parquet(tmp_path / "new.parquet")
    script = (
        "import sys, tillwatch; tillwatch.load('model').score('new.parquet', explain=True);"
        "print(*{'sklearn', 'imblearn', 'xgboost'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path).strip() == b""


@pytest.mark.parametrize("name", LEARNERS)
def test_the_saved_formula_is_what_the_estimator_computes(name):
    # On the grid that remembered rows are rounded to.
    random, learner = np.random.default_rng(0), LEARNERS[name]
    rows, new = (np.rint(random.normal(size=(2, 300, 5)) * STEPS) / STEPS).astype(np.float32)
    fraud = rows[:, 0] * rows[:, 1] + rows[:, 2] + random.normal(0, 0.5, 300) > 1
    model = learner.estimator().fit(rows.astype(float), fraud.astype(int))
    values, new = learner.export(model, rows, fraud).values(new), new.astype(float)
    if name == "naive-bayes":
        expected = np.diff(model.predict_joint_log_proba(new))[:, 0]
    elif hasattr(model, "decision_function"):
        expected = model.decision_function(new) + 0.5 * (learner.gives == "share")
    else:
        expected = model.predict_proba(new)[:, 1]
    is_clear = np.ones(len(new), bool)
    if name == "knn":  # which of two equally near rows counts is arbitrary there
        is_clear = np.diff(model.kneighbors(new, model.n_neighbors + 1)[0])[:, -1] > 1e-9
    assert is_clear.mean() > 0.9
    assert values[is_clear] == pytest.approx(expected[is_clear], abs=1e-6)


@pytest.mark.parametrize("name", list(RESAMPLERS)[1:])
@pytest.mark.parametrize("flags", [0, 2, 4], ids=["numbers", "mixed", "categories"])
def test_a_resampler_evens_out_three_frauds_and_keeps_categories_whole(name, flags):
    random, fraud, categories = np.random.default_rng(0), np.arange(90) < 3, np.arange(4) < flags
    rows = random.normal(size=(90, 4)) + 2 * fraud[:, None]
    rows = np.where(categories, rows > 1, rows).astype(np.float32)
    rows, fraud = RESAMPLERS[name].resample(rows, fraud, categories)
    assert fraud.mean() == pytest.approx(0.5, abs=0.1)
    assert np.isin(rows[:, categories], [0, 1]).all()


@pytest.mark.parametrize("learner", ["knn", "svm"])
def test_remembered_rows_keep_neither_their_figures_nor_their_order(learner):
    amounts = np.linspace(10, 20, 2000)
    [adviser] = advice_of(Method(learner), lesson_of([amounts], np.arange(2000) % 3 == 0)).advisers
    [points] = adviser.formula.points
    assert len(np.unique(points)) < 60
    # Merged with their equals, or else shuffled.
    assert len(points) < 60 or abs(np.corrcoef(points, amounts)[0, 1]) < 0.1


def test_full_trees_of_noise_are_deep_and_their_contributions_still_add_up():
    random = np.random.default_rng(0)
    lesson = lesson_of(random.normal(size=(4, 3000)), random.random(3000) < 0.2)
    [adviser], matrix = advice_of(Method("ten-trees"), lesson).advisers, lesson.matrix[:, :30]
    assert adviser.formula.trees.depth > 24
    assert np.ptp(adviser.opinion(matrix) - adviser.contributions(matrix).sum(axis=0)) < 1e-3


def test_a_method_that_cannot_run_says_why():
    noise = np.random.default_rng(0).random((2, 50))
    with pytest.raises(CannotRun, match="SMOTE needs two"):
        advice_of(Method("logistic", "smote"), lesson_of(noise, np.arange(50) < 1))
    with pytest.raises(CannotRun, match="no feature varies"):
        advice_of(Method("svm"), lesson_of(0 * noise, np.arange(50) < 9))


def test_neighbours_make_do_with_fewer_rows_than_they_count():
    lesson = lesson_of([np.arange(50) + 100 * (np.arange(50) < 3)], np.arange(50) < 3)
    [opinions] = advice_of(Method("knn", "downsample"), lesson).opinions(lesson.matrix)
    assert opinions[:3].min() > opinions[3:].max()


def test_a_slow_learner_takes_a_sample_and_says_so():
    random, fraud = np.random.default_rng(0), np.arange(30_000) % 500 == 0
    lesson = lesson_of(random.normal(size=(20, 30_000)), fraud)
    lesson.matrix[17] += 3 * fraud
    [adviser] = advice_of(Method("knn"), lesson).advisers
    assert adviser.formula.points.shape == (16, 10_000)
    assert adviser.formula.fraud.sum() == fraud.sum()
    assert 17 in adviser.preparation.source
    [said] = Method("knn").adapted(*lesson.matrix.shape)
    assert "10,000 of the 30,000 examples and the best 16 of the 20 features" in said


@pytest.mark.parametrize("learner", ["default", "logistic"])
def test_a_row_that_stands_for_many_counts_as_many(learner):
    flag, fraud = np.arange(1000) % 5 == 0, np.arange(1000) // 5 % 4 == 0
    lesson = lesson_of([flag], fraud, np.where(flag & fraud, 6.0, 1))
    fit = advice_of(Method(learner), lesson)
    without, with_flag = fit.opinions(np.array([[0, 1]], np.float32))[-1]
    assert with_flag - without == pytest.approx(np.log(6), rel=0.15)


def test_a_misspelt_name_is_met_with_the_nearest():
    with pytest.raises(InputError, match=r'no learner "forrest"\. Did you mean "forest"'):
        tillwatch.train(orders(100), learner="forrest")
