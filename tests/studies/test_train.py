"""Training: calibrated, honest about time, and clear when it cannot go on."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import tillwatch
from tillwatch import InputError, Spec
from tillwatch.identity import GibberishModel


def risky(rows, rate, seed=0, days=200):
    """Events whose true chance of fraud is known, and that chance."""
    random = np.random.default_rng(seed)
    risk = random.normal(size=rows)
    chance = 1 / (1 + np.exp(-np.log(rate / (1 - rate)) - 1.5 * risk))
    start = datetime(2026, 1, 1) + timedelta(days=days * seed)
    seconds = pl.Series(np.sort(random.integers(0, days * 86400, rows)))
    events = pl.DataFrame({"risk": risk, "noise": random.random(rows)}).with_columns(
        time=start + pl.duration(seconds=seconds), fraud=random.random(rows) < chance
    )
    return events, chance


@pytest.mark.parametrize("rate", [0.01, 0.99])
def test_scores_stay_calibrated_after_down_sampling(rate, monkeypatch):
    monkeypatch.setattr("tillwatch.studies.sampling.COMMON_ROWS", 4000)
    model = tillwatch.train(risky(40_000, rate)[0])
    events, chance = risky(10_000, rate, seed=1)
    scores = model.score(events.drop("fraud"))["score"].to_numpy()
    if rate > 0.5:
        scores, chance = 1 - scores, 1 - chance
    assert scores.mean() == pytest.approx(chance.mean(), rel=0.2)
    for band in (scores < 0.01, (scores > 0.01) & (scores < 0.1), scores > 0.1):
        assert scores[band].mean() == pytest.approx(chance[band].mean(), rel=0.25, abs=0.003)


def test_fifty_frauds_are_enough_to_learn_from():
    events, _ = risky(2500, 0.01)
    assert 40 < events["fraud"].sum() < 80
    new, chance = risky(3000, 0.01, seed=1)
    scores = tillwatch.train(events).score(new.drop("fraud"))["score"].to_numpy()
    assert scores[chance > 0.1].mean() > 5 * scores[chance < 0.01].mean()


def test_labels_that_nothing_predicts_are_reported_as_such():
    events, _ = risky(4000, 0.05)
    device = np.random.default_rng(0).integers(0, 1500, 4000)
    events = events.drop("risk").with_columns(device_id=device)
    for table in (events, events.drop("time")):
        auc = tillwatch.train(table).report["judged"]["auc"]
        assert auc["low"] < 0.5 < auc["high"]


def test_it_is_judged_on_a_later_period_and_beats_doing_nothing(shop_model):
    judged = shop_model.report["judged"]
    assert judged["optimistic"] is None
    assert judged["period"][0] > "2025-08"
    assert judged["resampled_by"] == "card"
    assert judged["economic_efficiency"]["low"] > 0 > judged["decline_all"]["economic_efficiency"]
    assert judged["reviewed"] <= 0.03 * judged["events"]
    assert judged["recall_on_first_fraud"]["value"] > 0


def test_a_short_history_trains_and_says_how_much_more_to_export():
    spec = Spec.from_toml('[labels]\ndelay = "30d"')
    report = tillwatch.train(risky(3000, 0.05, days=50)[0], spec).report
    assert "Export at least 42 days more" in report["judged"]["optimistic"]
    assert report["trained_on"] == pytest.approx(1200, rel=0.1)


def test_immature_labels_are_not_trained_on():
    events, spec = risky(2000, 0.05)[0], Spec.from_toml('[labels]\ndelay = "30d"')
    young = pl.col("time") > pl.col("time").max() - timedelta(days=30)
    flipped = events.with_columns(fraud=pl.col("fraud") ^ young)
    spec = Spec.from_toml(spec.to_toml() + "[economics]\nmargin = 0.2")
    assert tillwatch.train(flipped, spec).version == tillwatch.train(events, spec).version


def test_a_plain_table_learns_what_is_usual_from_unlabelled_rows_too(tmp_path):
    random = np.random.default_rng(0)
    product, fraud = random.integers(0, 150, 6000), random.random(6000) < 0.1
    price = random.lognormal(3, 2, 150)[product] * np.where(fraud, 3, random.normal(1, 0.1, 6000))
    table = pl.DataFrame({"product": [f"p{n}" for n in product], "amount": price, "fraud": fraud})
    inspected = table[:5000].with_columns(fraud=pl.when(pl.int_range(5000) < 500).then("fraud"))
    tillwatch.train(inspected).save(tmp_path / "model")
    scores = tillwatch.load(tmp_path / "model").score(table[5000:].drop("fraud"))
    assert ((scores["decision"] == "decline").to_numpy() == fraud[5000:]).mean() > 0.97
    assert scores["reasons"].str.contains("the usual for product").any()


def with_frauds(count):
    return risky(500, 0.05)[0].with_columns(fraud=pl.int_range(500) < count)


@pytest.mark.parametrize(
    ("events", "spec", "message"),
    [
        (with_frauds(0), "", "no (event as )?fraud"),
        (with_frauds(3), "", "hold 3 frauds, and training needs at least 10. Export a longer"),
        (with_frauds(500), "", "known to be good|every|all"),
        (with_frauds(50), '[labels]\ndelay = "300d"', "no event is mature.*shorter"),
        (with_frauds(450).with_columns(~pl.col("fraud")), "", "only 0 of the 50 frauds are older"),
        (with_frauds(50).select("fraud"), "", "no column"),
    ],
)
def test_too_little_to_learn_from_names_the_cause_and_the_fix(events, spec, message):
    with pytest.raises(InputError, match=message):
        tillwatch.train(events, Spec.from_toml(spec))


def test_a_delay_of_nothing_still_hides_an_events_own_label():
    events = risky(2000, 0.1)[0].drop("risk").with_columns(device_id=pl.int_range(2000) // 2)
    judged = tillwatch.train(events, Spec.from_toml('[labels]\ndelay = "0s"')).report["judged"]
    assert judged["auc"]["low"] < 0.5 < judged["auc"]["high"]


def test_a_retrained_mashing_detector_goes_with_the_model(tmp_path):
    own = GibberishModel.shipped().retrained(["1 Sdkfjhsdf Road", "2 Sdkfjhsdf Lane"])
    events = risky(1500, 0.1)[0].drop("risk")
    street = pl.when("fraud").then(pl.lit("qwkejhqwkje")).otherwise(pl.lit("Mill"))
    events = events.with_columns(address=pl.format("{} {} Road", pl.int_range(1500), street))
    spec = Spec(columns={"address": "address"})
    new = events.tail(1).with_columns(address=pl.lit("7 Sdkfjhsdf Road")).drop("fraud")
    tillwatch.train(events, spec, gibberish=own).save(tmp_path / "model")
    assert tillwatch.load(tmp_path / "model").score(new)["decision"][0] == "approve"
    assert 'keyboard mashing: "Sdkfjhsdf"' in tillwatch.train(events, spec).score(new)["reasons"][0]
