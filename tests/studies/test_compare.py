"""Comparing methods: on train's splits, ranked by money, and honest about noise."""

import json
import shlex

import numpy as np
import polars as pl
import pytest

from tillwatch.learn.learners import LEARNERS, Learner
from tillwatch.learn.names import LEARNER_TITLES, RESAMPLER_TITLES
from tillwatch.studies.comparison import paired_gaps


@pytest.fixture
def events(tmp_path):
    """Fraud is where two numbers agree in sign, which no straight line can tell."""
    random = np.random.default_rng(0)
    first, second = random.normal(size=(2, 900))
    fraud = (first * second > 0.8) ^ (random.random(900) < 0.01)
    time = pl.datetime(2026, 1, 1) + pl.duration(hours=pl.int_range(900) * 5)
    table = pl.DataFrame({"first": first, "second": second, "is bad": fraud})
    table.with_columns(time=time).write_csv(tmp_path / "my events.csv")
    return ["my events.csv", "--label", "is bad"]


@pytest.fixture
def compare(command, events):
    def compare(*options):
        code, out, errors = command("compare", *events, *options, "--json")
        assert code == 0, errors
        return json.loads(out)

    return compare


def test_the_winner_is_trained_by_the_command_and_does_as_the_leaderboard_said(compare, command):
    found = compare("--learner", "linear", "--learner", "svm", "--resampler", "oversample")
    leader, second, last = found["leaderboard"]
    assert leader["money_saved"]["value"] >= second["money_saved"]["value"]
    assert (last["learner"], last["within_noise"]) == ("linear", False)
    assert last["against_default"]["high"] < 0 < last["behind_leader"]["low"]
    assert second["within_noise"]
    assert f"{second['name']} is within noise" in found["verdict"][0]

    code, out, _ = command(*shlex.split(found["command"])[1:], "--json")
    report = json.loads(out)
    assert (code, report["method"]["title"]) == (0, leader["name"])
    assert report["judged"]["period"] == found["judged"]["period"]
    assert report["judged"]["money_saved"] == leader["money_saved"]


def test_it_tries_every_learner_then_resamplers_and_carries_on_past_a_refusal(compare, monkeypatch):
    for name in set(LEARNERS) - {"default", "knn", "logistic"}:  # the quickest learner stands in
        monkeypatch.setitem(LEARNERS, name, LEARNERS["linear"])
    tree = Learner("sklearn.naive_bayes.MultinomialNB", {}, LEARNERS["linear"].export, "share")
    monkeypatch.setitem(LEARNERS, "tree", tree)
    monkeypatch.setattr("tillwatch.studies.compare.RESAMPLED", 1)
    monkeypatch.setitem(LEARNERS, "default", LEARNERS["knn"])  # only when it is resampled
    found = compare("--budget", "inf")
    rows = found["leaderboard"]
    assert {row["learner"] for row in rows} == set(LEARNER_TITLES) - {"tree", "stack"}
    assert {row["resampler"] for row in rows} == set(RESAMPLER_TITLES)
    assert {row["learner"] for row in rows if row["resampler"] != "none"} <= {"default", "knn"}
    assert [row["name"] for row in found["skipped"]] == ["Decision tree", "Stacked generalization"]
    assert "Negative values" in found["skipped"][0]["reason"]


def test_what_the_budget_leaves_out_is_named_and_the_report_is_written(command, events, tmp_path):
    code, out, _ = command("compare", *events, "--budget", "0.001")
    assert code == 0
    assert "the budget of 0.001 seconds ran out: Logistic regression; Random forest;" in out
    assert "Only the default ran" in out
    assert "tillwatch train 'my events.csv' --label 'is bad' --out model" in out
    assert "Logistic regression" in (tmp_path / "comparison.html").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--learner xgb", 'no learner "xgb". Choose from "default", "logistic"'),
        ("--resampler SMOTE_ENN", 'Did you mean "smote-enn"?'),
        ("--recipe click", 'Did you mean "clicks"?'),
        ("--recipe clicks --learner svm", "a recipe has its own learners"),
        ("--budget 0", "above 0"),
        ("--budget nan", "above 0"),
        ("--out report.pdf", "must end in"),
        ("--lists lists.toml", "Add --recipe clicks"),
    ],
)
def test_a_mistake_is_named_before_any_file_is_read(command, tmp_path, options, message):
    (tmp_path / "empty.csv").touch()
    code, _, errors = command("compare", "empty.csv", *options.split())
    assert (code, message in errors) == (2, True), errors


def test_luck_among_many_equal_methods_is_seldom_called_a_lead():
    random = np.random.default_rng(0)
    contests = [paired_gaps(random.normal(size=(20, 100))) for _ in range(40)]
    assert np.mean([any(gap["low"] > 0 for gap in gaps) for gaps in contests]) < 0.1


def test_a_small_steady_lead_is_beyond_noise_and_one_lucky_buyer_is_not():
    steady, lucky, same = paired_gaps(np.array([[1.0] * 50, [5000] + [0] * 49, [0] * 50]))
    assert steady["low"] > 0 > lucky["low"]
    assert same == {"value": 0, "low": 0, "high": 0}


def test_a_lead_smaller_than_one_rare_event_is_noise():
    [gap] = paired_gaps(np.full((1, 500), 0.002), stake=1)
    assert gap["low"] < 0 < gap["value"]
