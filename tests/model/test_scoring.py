"""Scoring goes on from the model's history, and counts each event once."""

import re
from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import tillwatch
from tillwatch import InputError
from tillwatch.featurize.catalogue import plan_for
from tillwatch.featurize.sentences import sentence
from tillwatch.ingest import Extent
from tillwatch.learn.calibration import probability

LABELS = ["chargeback", "chargeback_at"]


def from_scratch(model, events, **options):
    """The scores that one pass over all events gives, with no history."""
    table = tillwatch.features(events, model.spec, only=model.plan.names, **options)
    return probability(model.scorer.log_odds(table.to_numpy().T))


def test_new_events_score_as_if_they_had_been_in_one_file(shop_model, past_orders, new_orders):
    everything = pl.concat([past_orders, new_orders], how="diagonal")
    scores = shop_model.score(new_orders)
    assert scores.columns == ["id", "score", "decision", "reasons", "rules"]
    assert scores["id"].equals(new_orders["order_id"])
    expected = from_scratch(shop_model, everything)[len(past_orders) :]
    np.testing.assert_array_equal(scores["score"], expected)


@pytest.mark.parametrize("overlap", [1, 700, 5401])
def test_an_overlapping_export_counts_once(shop_model, past_orders, new_orders, overlap):
    again = pl.concat([past_orders.tail(overlap), new_orders], how="diagonal")
    assert_frame_equal(shop_model.score(again)[overlap:], shop_model.score(new_orders))


def test_a_file_without_ids_replaces_history_over_its_span(shop_model, past_orders, new_orders):
    again = pl.concat([past_orders.tail(300), new_orders], how="diagonal").drop("order_id")
    scores = shop_model.score(again)
    assert scores["id"].to_list() == list(range(1, len(again) + 1))
    assert scores["score"][300:].equals(shop_model.score(new_orders)["score"])


def test_newer_labels_are_taken_and_empty_ones_erase_nothing(shop, shop_model, new_orders):
    later = shop.events.tail(2200)
    expected = from_scratch(shop_model, shop.events)[-len(new_orders) :]
    np.testing.assert_array_equal(shop_model.score(later)["score"][-len(new_orders) :], expected)
    blank = later.with_columns(pl.lit(None, shop.events[name].dtype).alias(name) for name in LABELS)
    assert_frame_equal(shop_model.score(blank).tail(len(new_orders)), shop_model.score(new_orders))


def test_a_label_file_reaches_events_that_are_only_in_the_history(
    shop_model, past_orders, new_orders
):
    now = past_orders["created_at"][-1]
    ids = past_orders.filter(pl.col("chargeback") == 0)["order_id"].tail(1500).to_list()
    disputes = pl.DataFrame({"order_id": [*ids, 5]}).with_columns(disputed_at=now)
    scored = shop_model.scored(new_orders, labels=disputes)
    everything = pl.concat([past_orders, new_orders], how="diagonal")
    expected = from_scratch(shop_model, everything, labels=disputes)[len(past_orders) :]
    np.testing.assert_array_equal(scored.table["score"], expected)
    assert not scored.table.equals(shop_model.score(new_orders))
    assert any("1 label matched no event" in note for note in scored.notes)


@settings(max_examples=5)
@given(st.integers(1, 598))
def test_cutting_off_the_future_changes_no_decision(shop_model, new_orders, cut):
    assert_frame_equal(
        shop_model.score(new_orders[:cut]), shop_model.score(new_orders)[:cut], check_exact=True
    )


@settings(max_examples=5)
@given(st.integers(0, 598))
def test_a_label_not_yet_known_changes_no_score(shop_model, new_orders, row):
    known = new_orders["created_at"][row] + timedelta(days=3)
    disputes = pl.DataFrame({"order_id": [new_orders["order_id"][row]], "disputed_at": [known]})
    unaware = new_orders["created_at"] < known
    flipped, plain = shop_model.score(new_orders, labels=disputes), shop_model.score(new_orders)
    assert_frame_equal(flipped.filter(unaware), plain.filter(unaware), check_exact=True)


def test_the_size_of_a_batch_changes_nothing(shop_model, new_orders, monkeypatch):
    expected = shop_model.score(new_orders)
    monkeypatch.setattr("tillwatch.featurize.source.BATCH_ROWS", 37)
    assert_frame_equal(shop_model.score(new_orders), expected, check_exact=True)


def test_answers_come_in_input_order(shop_model, new_orders):
    apart = new_orders.unique("created_at", keep="first", maintain_order=True)
    assert_frame_equal(shop_model.score(apart.reverse()).reverse(), shop_model.score(apart))


def test_one_id_on_two_different_events_is_an_error(shop_model, past_orders):
    edited = past_orders.tail(1).with_columns(pl.col("total") + 1)
    with pytest.raises(
        InputError, match=f'id "{edited["order_id"][0]}" names another event.*"total"'
    ):
        shop_model.score(edited)


def test_gaps_and_rows_that_were_trained_on_are_reported(shop_model, past_orders, new_orders):
    def notes(events):
        return " ".join(shop_model.scored(events).notes)

    assert not re.search("gap|trained|cold", notes(new_orders))
    late = new_orders.with_columns(pl.col("created_at") + timedelta(days=20))
    assert "gap of 20 days" in notes(late)
    assert "was trained on" in notes(past_orders.tail(1500))
    assert "cold start" in notes(past_orders.head(10))


def test_unseen_categories_and_empty_cells_score_normally(shop_model, new_orders):
    kept = ["order_id", "created_at"]
    empty = new_orders.head(3).with_columns(pl.when(False).then(pl.exclude(kept)).name.keep())
    unseen = new_orders.tail(3).with_columns(product=pl.lit("never sold before"))
    scores = shop_model.score(pl.concat([empty, unseen]), explain=True)
    assert scores["score"].is_between(0, 1, closed="none").all()
    assert scores["reasons"].null_count() == 0


def test_reviews_and_declines_have_reasons_and_others_on_request(shop_model, new_orders):
    scores, explained = shop_model.score(new_orders), shop_model.score(new_orders, explain=True)
    flagged = scores["decision"] != "approve"
    assert set(scores["decision"]) == {"approve", "review", "decline"}
    assert scores["reasons"].is_not_null().equals(flagged)
    assert_frame_equal(explained.filter(flagged), scores.filter(flagged))
    assert explained["reasons"].str.contains("lowers the risk").any()
    assert not explained["reasons"].str.contains(r"\bnan\b|\binf\b|None|@").any()


def test_a_reason_gives_the_value_that_was_seen():
    random = np.random.default_rng(0)
    fraud = np.repeat(random.random(600) < 0.05, 7)
    events = pl.DataFrame(
        {
            "time": pl.Series(np.arange(4200) * 300 + 1_700_000_000) * 1_000_000,
            "device_id": np.where(fraud, np.arange(4200) // 7, random.integers(0, 90, 4200) + 999),
            "fraud": fraud & (np.arange(4200) % 7 == 6),
        }
    ).with_columns(
        pl.col("time").cast(pl.Datetime("us")),
        card=pl.format(
            "c{}", pl.when(fraud).then(pl.int_range(4200) + 9999).otherwise("device_id")
        ),
    )
    attack = events.filter(fraud).tail(7).drop("fraud")
    attack = attack.with_columns(
        pl.col("time") + timedelta(days=15), card=pl.col("card") + "x", device_id=-1
    )
    last = tillwatch.train(events).score(attack).row(-1, named=True)
    assert last["decision"] != "approve"
    assert re.search(r"7 (different cards|orders) from this device in the last", last["reasons"])


def test_every_feature_has_a_sentence_with_and_without_a_value(shop_model, past_orders):
    event = past_orders.drop_nulls(["card", "device_id", "customer_id"]).row(-1, named=True)
    extent = Extent.of(past_orders["created_at"].dt.epoch("us").to_numpy())
    for plan in (plan_for(shop_model.spec, extent), plan_for(untimed(shop_model.spec), extent)):
        for feature in plan.features:
            said = {sentence(plan, feature)(value, event) for value in (1.0, np.nan)}
            assert len(said) == 2, feature


def untimed(spec):
    return replace(spec, columns={name: r for name, r in spec.columns.items() if r != "time"})


def test_a_stray_old_row_without_ids_says_what_it_replaces(shop_model, past_orders, new_orders):
    stray = pl.concat([past_orders[-500:-499], new_orders[:10]], how="diagonal").drop("order_id")
    assert any("500 events give way to 11" in note for note in shop_model.scored(stray).notes)


def test_reasons_do_not_repeat_or_read_backwards(shop_model, new_orders):
    for reasons in shop_model.score(new_orders, explain=True)["reasons"]:
        assert (
            len(re.findall("total is [\\d,.]+(;|$)|total from .*? (averages|adds)", reasons)) <= 1
        )
        assert not re.search(r"(^|; )(?!lowers)[^;]* has 0\.\d+ times the usual odds", reasons)


def test_labels_to_score_with_may_be_in_a_column_of_another_name(shop, shop_model):
    later = shop.events.tail(2200).drop("chargeback_at")
    renamed = shop_model.score(later.rename({"chargeback": "caught"}), label="caught")
    assert_frame_equal(renamed, shop_model.score(later))
    assert not renamed.equals(shop_model.score(later.drop("chargeback")))
