"""Files that would read without complaint, and mean something else."""

from datetime import datetime, timedelta

import polars as pl
import pytest


def test_the_card_schemes_fraud_codes_are_fraud(read, save, orders):
    ids = orders["order_id"]
    disputes = f"order_id,reason\n{ids[0]},10.4\n{ids[1]},13.1\n{ids[2]},4837\n"
    events = read(orders.drop("chargeback"), labels=save(disputes, "disputes.csv"))
    assert events.labels.filter("fraud")["row"].to_list() == [0, 2]


def test_an_unnamed_yes_or_no_in_a_list_of_frauds_is_not_taken_for_the_verdict(
    refusal, save, orders
):
    ids = orders["order_id"]
    rows = f"order_id,reported_at,responded\n{ids[0]},2026-03-01,yes\n{ids[1]},2026-03-02,no\n"
    message = refusal(orders.drop("chargeback"), labels=save(rows, "disputes.csv"))
    assert '"responded"' in message
    assert "--label" in message


def test_currencies_are_known_by_their_codes_under_any_header(refusal, orders):
    assert "cannot be added up" in refusal(orders.with_columns(通貨=pl.Series(["EUR", "jpy"] * 30)))


def test_a_model_of_one_currency_does_not_score_several(read, refusal, orders):
    mixed = orders.with_columns(currency=pl.Series(["USD", "JPY"] * 30))
    assert "trained on one currency" in refusal(mixed, read(orders).spec, "score")


def test_card_numbers_are_not_written_out_as_ids(read, refusal, orders):
    cards = pl.Series(["4111111111111111", "4242424242424242", "5555555555554444"])
    message = refusal(orders.head(3).with_columns(order_id=cards), read(orders).spec, "score")
    assert "card numbers" in message
    assert "4111111111111111" not in message


@pytest.mark.parametrize(("first_fraud", "unknown"), [(1000, 1000), (100, 0)])
def test_events_before_a_late_list_of_frauds_stay_unknown(read, first_fraud, unknown):
    times = [datetime(2026, 1, 1) + timedelta(hours=n) for n in range(2000)]
    events = pl.DataFrame({"order_id": [f"A{n}" for n in range(2000)], "time": times, "total": 9.5})
    frauds = events[first_fraud::20].select("order_id")
    assert read(events, purpose="train", labels=frauds).unreachable == tuple(range(unknown))


@pytest.mark.parametrize(
    ("header", "cell", "role"),
    [
        ("Montant TTC", "12.5", "amount"),
        ("N° commande", "7", "id"),
        ("Adresse de livraison", " rue Haute", "address"),
        ("Lieferadresse", " Hohe Str.", "address"),
        ("Kundenname", " Ann Lee", "name"),
        ("Имя", " Ann Lee", "name"),
        ("manual_review_result", "x", "ignore"),
        ("Erstattet", ".5", "ignore"),
    ],
)
def test_headers_in_other_words(read, orders, header, cell, role):
    cells = pl.Series(header, [f"{n * 7 % 60}{cell}" for n in range(60)])
    assert read(orders.select("created_at", cells)).spec.columns[header] == role


def test_a_lone_column_is_no_table_of_labels(refusal, orders):
    assert "Series" in refusal(orders, labels=orders["chargeback"])
