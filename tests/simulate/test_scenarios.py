"""Each business behaves as its description says."""

import ipaddress

import polars as pl
import pytest

from tillwatch.simulate import simulate


def with_truth(domain, rows, **options):
    simulation = simulate(domain, rows, **options)
    return simulation.events.hstack(simulation.truth)


@pytest.fixture(scope="module")
def orders():
    return with_truth("orders", 40_000)


def test_only_paid_fraud_is_charged_back_late_and_not_always(orders):
    disputed = orders.filter(chargeback=1)
    assert disputed.select("fraud", "status").unique().rows() == [(True, "paid")]
    wait = (disputed["chargeback_at"] - disputed["created_at"]).dt.total_days()
    assert wait.quantile(0.1) < 10 < wait.median() < 25 < wait.quantile(0.95)
    old_fraud = orders.head(20_000).filter(fraud=True, status="paid")
    assert 0.6 < old_fraud["chargeback"].mean() < 0.9
    assert "friendly_fraud" in disputed["scenario"]


@pytest.mark.parametrize(
    ("scenario", "key", "accounts"),
    [
        ("family", "card", 3),
        ("family", "shipping_address", 3),
        ("office", "ip", 15),
        ("mobile_carrier", "ip", 100),
        ("discount_abuse", "device_id", 5),
    ],
)
def test_accounts_share_keys(orders, scenario, key, accounts):
    known = orders.filter(scenario=scenario).drop_nulls([key, "customer_id"])
    assert known.group_by(key).agg(n=pl.col("customer_id").n_unique())["n"].max() >= accounts


def test_taken_accounts_have_an_honest_past(orders):
    seen_before = pl.col("created_at") > pl.col("created_at").min().over("customer_id")
    taken = orders.with_columns(known=seen_before).filter(scenario="account_takeover")
    assert taken["known"].mean() > 0.95


def test_a_flash_sale_is_as_busy_as_card_testing(orders):
    hours = orders.group_by("scenario", pl.col("created_at").dt.truncate("1h")).len()
    busiest = dict(hours.group_by("scenario").agg(pl.col("len").max()).rows())
    assert busiest["flash_sale"] > busiest["card_testing"] > 3 * busiest["regular"]


def test_customers_sleep_and_shop_on_sundays(orders):
    time = orders.filter(scenario="regular")["created_at"].dt
    assert (time.hour() == 20).sum() > 4 * (time.hour() == 3).sum()
    assert (time.weekday() == 7).sum() > 1.2 * (time.weekday() == 5).sum()


def test_guests_leave_keys_empty_and_other_values_are_well_formed(orders):
    assert 0.1 < orders["customer_id"].is_null().mean() < 0.3
    assert orders["customer_id"].is_null().equals(orders["account_created"].is_null())
    assert orders["card"].str.contains(r"^\d{6}\*{6}\d{4}$").all(ignore_nulls=False)
    assert orders["email"].str.contains(r"^[a-z0-9._]+@[a-z.]+$").all(ignore_nulls=False)
    assert all(ipaddress.ip_address(ip).is_global for ip in orders["ip"].head(2000))


@pytest.mark.parametrize("drift", [True, False])
def test_tactics_shift_only_with_drift(drift):
    fences = with_truth("listings", 100_000, drift=drift).filter(fraud=True)
    ships = fences["delivery"] != "pickup"
    third = len(ships) // 3
    assert (ships.tail(third).mean() - ships.head(third).mean() > 0.06) == drift


def test_without_drift_the_last_weeks_look_like_the_first():
    orders = with_truth("orders", 40_000, drift=False).filter(scenario="regular")
    new = (orders["created_at"] - orders["account_created"]).dt.total_days() < 1
    assert new.head(4000).mean() == pytest.approx(new.tail(4000).mean(), abs=0.04)


def test_clicks_come_many_a_second_and_seldom_install():
    clicks = with_truth("clicks", 50_000)
    assert clicks.height / clicks["click_time"].n_unique() > 5
    rate = dict(clicks.group_by("fraud").agg(pl.col("installed").mean()).rows())
    assert 0 < 10 * rate[True] < rate[False] < 0.15


def test_moderators_close_most_fences_after_their_last_listing():
    listings = with_truth("listings", 20_000)
    sellers = listings.group_by("seller_id").agg(
        pl.col("fraud", "listed_at", "confirmed_at").max(), times=pl.col("confirmed_at").n_unique()
    )
    closed = sellers.drop_nulls("confirmed_at")
    assert (closed["fraud"] & (closed["confirmed_at"] > closed["listed_at"])).all()
    assert sellers["times"].max() == 1
    assert 0.5 < closed.height / sellers["fraud"].sum() < 0.9
    assert listings.select("seller_id", "title", "description", "price").is_duplicated().any()
