import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tillwatch.learn.methods import Method
from tillwatch.policy.costs import Policy
from tillwatch.report.pages import page
from tillwatch.spec import Spec
from tillwatch.studies import sampling
from tillwatch.studies.bands import banded
from tillwatch.studies.curves import calibration_of, curves_of
from tillwatch.studies.discretion import masked
from tillwatch.studies.figures import Judged
from tillwatch.studies.hindsight import against_incumbent
from tillwatch.studies.train import train

POLICY = Policy(margin=0.25, chargeback_fee=0, review_cost=0, review_share=0, usual_amount=100)


def judged(scores, fraud):
    fraud, ones = np.array(fraud, bool), np.ones(len(fraud))
    return Judged(POLICY, np.array(scores), 100 * ones, fraud, ones, np.arange(len(ones)), fraud)


def test_the_report_is_small_plain_and_names_no_buyer(shop_model, past_orders):
    data = json.dumps(shop_model.report, allow_nan=False, ensure_ascii=False)
    assert len(data) < 50_000
    assert len(shop_model.report["examples"]) >= 4
    shown = (data + page(shop_model.report)).lower()
    personal = shop_model.spec.having("entity", "card", "email", "name", "address", "ip")
    assert len(personal) >= 8
    for column in personal:
        values = past_orders[column].drop_nulls().unique().str.to_lowercase()
        assert not [value for value in values if len(value) > 6 and value in shown]


def test_reasons_are_told_only_values_that_many_buyers_share():
    spec = Spec(columns={"zip": "category", "street": "address"})
    table = pl.DataFrame({"zip": [1000] * 10 + [2000] * 10, "street": ["asdfgh 1"] * 19 + [None]})
    buyers = np.r_[np.arange(10), [10] * 10]
    assert masked(spec, table, buyers, np.array([0, 19])).rows() == [("1000", "…"), ("…", None)]


def test_a_backtest_names_sellers_and_training_names_nobody(replayed, market_model, hostile):
    assert replayed["judged"]["culprits"]["worst"][0]["name"] == hostile
    assert {row["name"] for row in market_model.report["judged"]["culprits"]["worst"]} == {None}


def test_the_training_figures_include_the_rules(market_model):
    judged = market_model.report["judged"]
    dear = next(rule for rule in judged["rules"] if rule["name"].startswith("dear"))
    assert 0 < dear["goods"] <= judged["good_declined"]
    assert judged["saved_by_rules"] == pytest.approx(dear["added"])


def test_a_sample_ranks_no_key_that_it_has_too_little_of(market, reading, monkeypatch):
    monkeypatch.setattr(sampling, "COMMON_ROWS", 500)
    report = train(*reading(market), method=Method("logistic")).report
    assert report["judged"]["culprits"]["worst"] == []
    assert "this test used a sample" in page(report)


def test_a_shop_that_already_stops_all_its_fraud_is_promised_nothing(market, reading):
    events = market.tail(400).with_columns(
        status=pl.when("fraud").then(pl.lit("cancelled")).otherwise("status")
    )
    report = train(*reading(events), method=Method("logistic")).report
    assert report["judged"]["money_saved"]["high"] <= 0
    text = page(json.loads(json.dumps(report, allow_nan=False)))
    assert "Most of the fraud was already stopped" in text
    assert "These figures are optimistic" in text
    assert "It would not have paid" in text


def test_segments_share_out_every_good_event_turned_away(replayed):
    judged = replayed["judged"]
    assert len(judged["segments"]) == 2
    for segmenting in judged["segments"]:
        turned_away = sum(row["turned_away"] for row in segmenting["rows"])
        assert turned_away == pytest.approx(judged["good_turned_away"])


def test_what_was_already_stopped_saves_and_costs_nothing():
    events = judged([0.9, 0.9, 0.9, 0.9, 0.01, 0.01], [1, 1, 0, 0, 1, 0])
    figures = replace(events, went_through=np.array([1, 0, 1, 0, 1, 1], bool)).figures()
    assert figures["money_saved"]["value"] == 75 - 25
    assert (figures["fraud_loss"], figures["good_turned_away"]) == (150, 1)
    assert figures["recall"]["value"] == pytest.approx(2 / 3)


def test_the_incumbent_gets_its_best_threshold_and_never_splits_a_tie():
    ours = judged([0.9, 0.01, 0.9, 0.01, 0.01, 0.01], [1, 0, 1, 0, 0, 0])
    table = pl.DataFrame({"radar": [90, 80, 70, 70, 10, None]})
    theirs = against_incumbent(Spec(incumbent="radar"), table, ours)
    assert (theirs["money_saved"], theirs["good_declined"], theirs["unscored"]) == (100, 2, 1)
    assert theirs["ahead_by"]["value"] == 150 - 100


def test_curves_on_a_worked_example():
    curves = curves_of(judged([0.9, 0.6, 0.3, 0.1], [1, 0, 1, 0]))
    assert curves["threshold"] == [0.9, 0.6, 0.3, 0.1]
    assert curves["money"] == [75, 50, 125, 100]
    assert curves["recall"] == [0.5, 0.5, 1, 1]
    assert curves["false_rate"] == [0, 0.5, 0.5, 1]


def test_calibration_shows_scores_that_are_twice_too_high():
    random = np.random.default_rng(0)
    scores = random.random(50_000)
    found = calibration_of(judged(scores, random.random(50_000) < scores / 2))
    assert found["observed"] == pytest.approx(np.array(found["predicted"]) / 2, abs=0.03)


def test_intervals_cover_the_truth_about_as_often_as_they_say():
    def draw(seed, size):
        random = np.random.default_rng(seed)
        scores = random.beta(0.3, 3, size)
        return judged(scores, random.random(size) < scores).figures()

    truth, covered = draw(0, 300_000), []
    for seed in range(1, 41):
        figures = draw(seed, 1500)
        for name in ("auc", "average_precision", "recall", "economic_efficiency"):
            covered.append(figures[name]["low"] <= truth[name]["value"] <= figures[name]["high"])
    assert 0.88 < np.mean(covered) < 0.995


@given(st.lists(st.floats(width=32), min_size=1, max_size=30), st.sampled_from([0, 1, 86_400]))
def test_bands_follow_the_order_of_the_values(values, seconds):
    values = np.sort(np.array(values))
    names, band = banded(values, np.ones(len(values)), seconds)
    assert [names[at] == "missing" for at in band] == list(~np.isfinite(values))
    assert (np.diff(band[np.isfinite(values)]) >= 0).all()


def test_bands_are_named_as_people_count():
    names, band = banded(np.array([0.0] * 6 + [1, 2, 3, 4, 5, 6, 7, 8, 9]), np.ones(15))
    assert names[:-1] == ["under 1", "1 to 2", "3 to 5", "6 or more"]
    assert np.bincount(band).tolist() == [6, 2, 3, 4]
