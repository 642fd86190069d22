"""Labels in a column or in other files."""

from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

c = pl.col


def standing(events):
    return dict(events.labels.drop_nulls("row").select("row", "fraud").rows())


@pytest.fixture
def unlabelled(orders):
    return orders.drop("chargeback").with_columns(order_id=pl.int_range(1, 61))


@pytest.mark.parametrize(
    "content",
    [
        "order_id\n4\n14\n",
        "4\n14\n",
        "id,Order Number\n1,4\n2,14\n",
        "id;order_id;reason\n1;4;Fraudulent\n2;14;Unauthorised\n3;20;product_not_received\n",
        "order,verdict\n4,fraud\n14,FRAUD\n20,pending\n",
    ],
)
def test_a_label_file_in_any_shape(read, save, unlabelled, content):
    events = read(unlabelled, labels=save(content, "labels.csv"), purpose="train")
    assert standing(events) == {3: True, 13: True}
    assert events.spec.labels.unreported == "good"
    assert standing(read(unlabelled, events.spec, "score", labels="labels.csv")) == standing(events)


def test_labels_match_despite_case_and_the_number_sign(read):
    events = pl.DataFrame({"order_id": ["#1001", "#A7", "#1003"]})
    assert standing(read(events, labels=pl.DataFrame({"order": ["1001", "#a7"]}))) == {
        0: True,
        1: True,
    }


def test_labels_that_match_nothing_are_reported_or_kept_for_the_history(read, refusal, unlabelled):
    labels = pl.DataFrame({"order_id": [4, 99]})
    events = read(unlabelled, labels=labels, purpose="train")
    assert any('1 matched no event: "99"' in note for note in events.notes)
    assert "none of the labels" in refusal(unlabelled, labels=labels[1], purpose="train")
    late = read(unlabelled, events.spec, "score", labels=labels[1].with_columns(id=1))
    assert late.labels.rows() == [(None, "99", None, True)]


def test_label_times_set_the_delay_and_the_order(read, unlabelled):
    reports = unlabelled[:10].select(
        "order_id", is_fraud=1, reported_at=c.created_at + timedelta(days=12)
    )
    undone = reports[0].with_columns(is_fraud=0, reported_at=datetime(2026, 3, 1, 12))
    events = read(unlabelled, labels=pl.concat([undone, reports]), purpose="train")
    assert (events.spec.labels.delay, events.spec.labels.unreported) == ("12d", "good")
    assert events.labels.row(-1) == (0, "1", datetime(2026, 3, 1, 12, tzinfo=UTC), False)


def test_a_bare_date_is_known_when_that_day_ends(read, unlabelled):
    labels = pl.DataFrame({"order_id": [1], "dispute_date": ["2026-01-20"]})
    assert read(unlabelled, labels=labels).labels["time"][0] == datetime(2026, 1, 21, tzinfo=UTC)


def test_label_times_that_copy_event_times_are_ignored(read, orders):
    events = read(orders.with_columns(label_time="created_at"), purpose="train")
    assert events.labels["time"].count() == 0
    assert any("only copy" in note for note in events.notes)


def test_real_label_times_survive_among_copied_ones(read, orders):
    table = orders.filter(c.chargeback == 0).vstack(orders[3]).sort("created_at")
    events = read(table.with_columns(label_time=c.created_at + pl.duration(days=9 * c.chargeback)))
    assert events.labels.drop_nulls("time")["row"].to_list() == [3]


def test_a_time_named_after_the_label_is_its_time(read, orders):
    table = orders.rename({"chargeback": "confirmed_fraud"}).with_columns(confirmed_at="created_at")
    assert read(table).spec.column("label_time") == "confirmed_at"


def test_a_column_of_chargeback_dates_is_a_label(read, orders):
    dated = orders.with_columns(
        pl.when(c.chargeback == 1).then(c.created_at + timedelta(days=9)).alias("chargeback")
    )
    for label in (None, "chargeback"):
        events = read(dated, label=label, purpose="train")
        assert (events.labels["row"].to_list(), events.spec.labels.delay) == (
            [3, 13, 23, 33, 43, 53],
            "9d",
        )


@pytest.mark.parametrize(
    ("kept", "unreported"),
    [
        (pl.lit(True), "good"),
        (c.chargeback == 1, "good"),
        (pl.int_range(60) < 55, "good"),
        (pl.int_range(60) > 9, "unknown"),
    ],
)
def test_silence_is_good_unless_mature_rows_were_left_unjudged(read, orders, kept, unreported):
    events = read(orders.with_columns(pl.when(kept).then("chargeback")), purpose="train")
    assert events.spec.labels.unreported == unreported


def test_values_of_unknown_meaning_stop_until_the_spec_sorts_them(read, refusal):
    table = pl.DataFrame({"label": ["A", "B", "C"], "total": 5})
    assert 'cannot tell whether "A", "B", "C" means fraud' in refusal(table)
    events = read(table, '[labels]\nfraud = ["b"]\nunknown = ["C"]')
    assert standing(events) == {0: False, 1: True}


def test_a_mistyped_label_is_not_taken_for_good(read, refusal):
    spec = read(pl.DataFrame({"label": ["yes", "no"], "total": 5})).spec
    assert '"yse"' in refusal(pl.DataFrame({"label": ["yse"], "total": 5}), spec, "score")


def test_a_list_of_numbers_in_the_spec_leaves_words_their_meaning(read, unlabelled):
    labels = pl.DataFrame({"order_id": [1, 2], "label": ["fraud", "legit"]})
    assert standing(read(unlabelled, "[labels]\nfraud = [1]", labels=labels)) == {0: True, 1: False}


def test_a_fraud_file_keeps_its_meaning_beside_installs(read, unlabelled):
    labels = pl.DataFrame({"order_id": [1], "is_fraud": [1]})
    events = read(unlabelled.with_columns(installed=pl.int_range(60) < 2), labels=labels)
    assert [standing(events)[row] for row in range(3)] == [True, False, True]


def test_training_without_labels_offers_the_likely_columns(read, refusal, orders):
    table = orders.rename({"chargeback": "status"})
    assert '--label (these hold only yes and no: "status")' in refusal(table, purpose="train")
    assert sum(standing(read(table, label="Status", purpose="train")).values()) == 6
