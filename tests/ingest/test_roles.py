"""Roles, leaks and the settings that training assumes."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

ROWS = 600
RANDOM = np.random.default_rng(0)
FRAUD = np.arange(ROWS) % 12 == 5
TIMES = pl.Series([datetime(2026, 1, 1) + timedelta(hours=8 * n, seconds=n) for n in range(ROWS)])
BASE = pl.DataFrame(
    {"id": range(ROWS), "time": TIMES, "amount": RANDOM.lognormal(3, 1, ROWS), "is_fraud": FRAUD}
)


def drawn(pattern, kinds):
    return [pattern.format(n) for n in RANDOM.integers(0, kinds, ROWS)]


def among(*values):
    return [values[n] for n in RANDOM.integers(0, len(values), ROWS)]


COLUMNS = {
    "customerId": (RANDOM.integers(0, 300, ROWS), "entity"),
    "Kundennummer": (RANDOM.integers(0, 300, ROWS), "entity"),
    "Nome do Cliente": (drawn("Ana Lima {}", 300), "name"),
    "app_version": (among("1.2.20", "2.10.11", "3.1"), "category"),
    "Terminal No": (drawn("T{}", 200), "entity"),
    "device": (among(1, 1, 1, 1, 2, 3), "category"),
    "device_fingerprint": (drawn("f{:x}", 400), "entity"),
    "ip": (RANDOM.integers(0, 9_000, ROWS), "entity"),
    "remote": (drawn("10.0.0.{}", 200), "ip"),
    "contact": (drawn("a{}@example.org", 300), "email"),
    "E-Mail": (drawn("hash{}", 300), "entity"),
    "card_token": (drawn("tok_{}", 300), "card"),
    "card_bin": (RANDOM.integers(400_000, 400_050, ROWS), "category"),
    "card_last4": (drawn("{:04}", 9_999), "ignore"),
    "card_brand": (among("visa", "amex"), "category"),
    "Billing Name": (drawn("Ann Lee {}", 300), "name"),
    "product_name": (drawn("Lamp {}", 20), "category"),
    "shipping_address": (drawn("{} High St", 300), "address"),
    "phone_number": (drawn("+4915112345{:03}", 300), "phone"),
    "ip_country": (among("US", "DE"), "country"),
    "zip": (RANDOM.integers(10_000, 10_090, ROWS), "category"),
    "channel": (RANDOM.integers(0, 300, ROWS), "category"),
    "title": (drawn("new lamp {}", 900), "text"),
    "qty": (among(1, 2, 3), "quantity"),
    "currency": (among("usd", "USD"), "currency"),
    "status": (among("paid", "failed"), "outcome"),
    "charge_id": ([f"ch_{n}" for n in range(ROWS)], "reference"),
    "account_created": (TIMES.dt.offset_by("-40d"), "date"),
    "account_age_days": (RANDOM.integers(0, 900, ROWS), "number"),
    "number_of_cards": (RANDOM.integers(0, 9, ROWS), "number"),
    "is_gift": (among("Yes", "No"), "number"),
    "prior_chargebacks": (RANDOM.integers(0, 3, ROWS), "number"),
    "V14": (RANDOM.normal(size=ROWS), "number"),
    "Unnamed: 0": (range(ROWS), "ignore"),
    "nonce": ([f"x{n * 7919:x}" for n in range(ROWS)], "ignore"),
    "nothing": ([None] * ROWS, "ignore"),
    "refund_amount": (RANDOM.random(ROWS), "ignore"),
    "installed": (among(0, 1), "ignore"),
    "batch_id": ([f"n{n}" if n % 2 else "" for n in range(ROWS)], "ignore"),
    "Notes": (among("call back", "ok"), "ignore"),
    "handed_over": (TIMES.dt.offset_by("2d"), "ignore"),
}
LEAKS = {
    "copy": FRAUD * 3.5 + 1,
    "queue": np.where(FRAUD, "red", among("green", "blue")),
    "verdict_score": FRAUD + RANDOM.random(ROWS) / 2,
    "trust": np.linspace(0, 0.5, ROWS) - FRAUD,
    "ticket": pl.Series(RANDOM.random(ROWS)).set(pl.Series(~FRAUD), None),
    "rating": pl.Series(RANDOM.random(ROWS)).set(pl.Series(FRAUD), None),
    "dispute_reason": among("a", "b"),
}


def beside(name, values):
    return BASE.with_columns(pl.Series(name, values))


@pytest.mark.parametrize("name", COLUMNS)
def test_roles_come_from_names_and_values_alike_in_csv_and_frames(read, save, name):
    values, role = COLUMNS[name]
    table = beside(name, values)
    for source in (table, save(table)):
        assert list(read(source).spec.columns.values()) == ["id", "time", "amount", "label", role]


@pytest.mark.parametrize("name", LEAKS)
def test_a_column_that_gives_the_label_away_is_left_out_and_named(read, name):
    events = read(beside(name, LEAKS[name]), purpose="train")
    assert events.spec.columns[name] == "ignore"
    assert name not in events.table
    assert any(f'"{name}"' in note for note in events.notes)


def test_a_leak_is_found_when_only_frauds_are_listed(read):
    table = beside("queue", LEAKS["queue"])
    events = read(table.drop("is_fraud"), labels=table.filter("is_fraud").select("id"))
    assert events.spec.columns["queue"] == "ignore"


def test_an_explicit_role_overrides_the_screen(read):
    assert "copy" in read(beside("copy", LEAKS["copy"]), '[columns]\ncopy = "number"').table


def test_a_strong_but_fair_column_stays(read):
    signal = (FRAUD | (np.arange(ROWS) % 100 == 0)).astype(int)
    assert read(beside("outbid", signal)).spec.columns["outbid"] == "number"


def test_first_and_last_names_make_one(read):
    table = BASE[:2].with_columns(FirstName=pl.lit("Ann"), LastName=pl.Series(["Lee", None]))
    events = read(table)
    assert events.table["name"].to_list() == ["Ann Lee", "Ann"]
    assert read(table, events.spec, "score").table.equals(events.table)


def test_a_cancellation_date_stops_the_order(read):
    table = BASE[:2].with_columns(cancelled_at=pl.Series([None, "2026-02-01 10:00"]))
    assert read(table).table["cancelled_at"].to_list() == [None, "cancelled"]


def test_the_spec_names_outcomes_that_are_not_known(read):
    table = BASE[:3].with_columns(status=pl.Series(["Completed", "wc-failed", "binned"]))
    assert any('"binned"' in note for note in read(table).notes)
    events = read(table, '[outcomes]\nbinned = "cancelled"')
    assert events.table["status"].to_list() == ["paid", "failed", "cancelled"]


def test_orders_get_the_usual_settings(read):
    spec = read(BASE, purpose="train").spec
    assert (spec.domain, spec.time_zone, spec.labels.delay) == ("orders", "UTC", "30d")
    assert tuple(vars(spec.economics).values()) == (0.25, 15, 3, 0.02, 0.9, 1)


def test_a_short_history_shortens_the_delay_unless_it_is_explicit(read):
    short = read(BASE[:61])
    assert short.spec.labels.delay == "4d"
    assert any("usual delay of 30d, so 4d is assumed" in note for note in short.notes)
    assert read(BASE[:61], '[labels]\ndelay = "90d"').spec.labels.delay == "90d"
    assert read(BASE[:1]).spec.labels.delay == "30d"


def test_clicks_that_never_install_are_the_fraud(read):
    clicks = BASE.select(click_time="time", ip="id", is_attributed=pl.col("is_fraud").cast(pl.Int8))
    spec = read(clicks, purpose="train").spec
    assert (spec.domain, spec.labels.fraud, spec.labels.delay) == ("clicks", (0,), "1d")
    assert spec.economics.margin == pytest.approx(11 / 12, abs=1e-6)
    assert (spec.economics.review_share, spec.economics.chargeback_fee) == (0, 0)


def test_fees_are_in_the_shops_currency(read):
    economics = read(BASE.with_columns(currency=pl.lit("jpy"))).spec.economics
    assert (economics.chargeback_fee, economics.review_cost) == (2_100, 420)
