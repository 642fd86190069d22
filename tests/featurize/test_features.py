"""`tillwatch.features`, and the rules of time that it keeps."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import tillwatch
from tillwatch import InputError, Spec

START = datetime(2026, 3, 2, tzinfo=UTC)
SPEC = Spec.from_toml("""
[columns]
time = "time"
total = "amount"
card = "card"
device = "entity"
product = "category"
fraud = "label"

[labels]
delay = "2d"
fraud = [1]
unreported = "good"

[[windows]]
by = ["device"]
over = ["10s", "90m"]
sum = ["total"]
distinct = ["card"]
""")


def orders(seed, rows=120):
    random = np.random.default_rng(seed)
    seconds = random.choice([0, 0, 1, 9, 3600, 86400], rows).cumsum()
    return pl.DataFrame(
        {
            "time": [START + timedelta(seconds=int(second)) for second in seconds],
            "total": random.choice([0, 0, 0.1, 0.2, 19.99], rows),
            "card": random.choice(["411111******1111", "411111******2222", "f00d", ""], rows),
            "device": random.choice(["a", "b", "c", ""], rows),
            "product": random.choice(["hat", "bag"], rows),
            "fraud": (random.random(rows) < 0.2).astype(int),
        }
    )


def at_days(days, **columns):
    return pl.DataFrame({"time": [START + timedelta(days=day) for day in days], **columns})


def spec_of(labels="", **roles):
    lines = ["[columns]", 'time = "time"', *(f'{name} = "{role}"' for name, role in roles.items())]
    return Spec.from_toml("\n".join([*lines, "[labels]", labels]))


def column(events, spec, name, **options):
    return tillwatch.features(events, spec, only=[name], **options)[name].to_list()


@settings(max_examples=15)
@given(st.integers(0, 2**32), st.integers(1, 119))
def test_cutting_off_the_future_changes_no_earlier_feature(seed, cut):
    events = orders(seed)
    whole, early = tillwatch.features(events, SPEC), tillwatch.features(events[:cut], SPEC)
    shared = [name for name in early.columns if name in whole and "trend" not in name]
    assert len(shared) > 40
    assert_frame_equal(early[shared], whole[shared][:cut], check_exact=True)


@settings(max_examples=15)
@given(st.integers(0, 2**32), st.integers(0, 119))
def test_flipping_a_label_changes_nothing_before_it_is_known(seed, row):
    events = orders(seed)
    flipped = events.with_columns(events["fraud"].clone().scatter(row, 1 - events["fraud"][row]))
    unaware = events["time"] < events["time"][row] + timedelta(days=2)
    before, after = tillwatch.features(events, SPEC), tillwatch.features(flipped, SPEC)
    assert_frame_equal(before.filter(unaware), after.filter(unaware), check_exact=True)
    assert unaware.all() or not before.equals(after)


@settings(max_examples=15)
@given(st.integers(0, 2**32))
def test_reversed_input_gives_the_same_rows_reversed(seed):
    events = orders(seed).unique("time", keep="first", maintain_order=True)
    backwards = tillwatch.features(events.reverse(), SPEC)
    assert_frame_equal(backwards.reverse(), tillwatch.features(events, SPEC), check_exact=True)


def test_orders_in_the_same_second_see_only_the_rows_above_them():
    events = at_days([1, 0, 0, 0], device=["a"] * 4)
    assert column(events, spec_of(device="entity"), "device_count_1d") == [1, 1, 2, 3]


def test_an_empty_key_links_to_nothing():
    events = at_days([0, 0, 0, 0], device=[None, "", "a", " A "])
    assert column(events, spec_of(device="entity"), "device_count_1h") == [None, None, 1, 2]


def test_a_number_and_its_digits_are_one_key():
    files = [at_days([0], device=[123]), at_days([1, 2], device=["123", "0123"])]
    assert column(files, spec_of(device="entity"), "device_count_7d") == [1, 2, 1]


def test_a_late_dispute_counts_as_good_from_the_delay_until_it_is_known():
    events = at_days([0, 29, 31, 61], card=["c"] * 4, id=["a", "b", "c", "d"])
    disputes = pl.DataFrame({"id": ["a"], "disputed_at": [START + timedelta(days=60)]})
    spec = spec_of('delay = "30d"', card="card", id="id")
    assert column(events, spec, "card_good_count_90d", labels=disputes) == [0, 0, 1, 2]
    assert column(events, spec, "card_fraud_count_90d", labels=disputes) == [0, 0, 0, 1]


def test_stopped_orders_never_turn_good():
    status = ["paid", "failed", "declined", "refunded", "cancelled", "paid"]
    events = at_days([0, 0, 0, 0, 0, 5], card=["c"] * 6, status=status, fraud=[0, 0, None, 0, 1, 0])
    spec = spec_of(
        'delay = "2d"\nunreported = "good"', card="card", status="outcome", fraud="label"
    )
    names = ["card_good_count_7d", "card_fraud_count_7d", "card_failed_count_7d"]
    assert tillwatch.features(events, spec, only=names).row(-1) == (1, 1, 1)
    assert column(events, spec, "card_failed_count_1h")[:3] == [0, 0, 1]


def test_roles_imply_the_groups_inside_keys():
    events = at_days(
        [0, 0, 0],
        card=["411111******1111", "411111******2222", "522222******2222"],
        email=["a@x.org", "b@X.org", "a@y.org"],
        ip=["192.0.2.1", "192.0.2.200", "192.0.21.1"],
        ip6=["2001:db8:1::1", "2001:DB8:1:ff::2", "2001:db8:2::1"],
    )
    spec = spec_of(card="card", email="email", ip="ip", ip6="ip")
    for group in ("card_bin", "email_domain", "ip_network", "ip6_network"):
        assert column(events, spec, f"{group}_count_1h") == [1, 2, 1]


def test_a_unit_price_is_set_against_its_products():
    totals, quantities = [10, 22, 9, 500, 100], [1, 2, 1, 1, 1]
    events = at_days(range(5), total=totals, units=quantities, product=[*"aaaba"])
    spec = spec_of(total="amount", units="quantity", product="category")
    scores = column(events, spec, "product_zscore_log_unit_price_7d")
    assert scores[3] is None
    assert scores[4] > 10 > abs(scores[2])


def test_ages_and_the_local_time_of_day():
    events = at_days([0], joined=[START - timedelta(hours=36)])
    spec = Spec.from_toml('time_zone = "Asia/Tokyo"\n[columns]\ntime = "time"\njoined = "date"')
    assert tillwatch.features(events, spec, ["joined_age_days", "hour_of_day"]).row(0) == (1.5, 9)


@pytest.mark.parametrize(("gap", "has", "lacks"), [(0.002, "1s", "7d"), (3600, "30d", "1s")])
def test_windows_follow_the_pace(gap, has, lacks):
    rows = np.arange(3000)
    time = pl.Series(rows * gap * 1e6 + 1.7e15).cast(pl.Int64).cast(pl.Datetime("us"))
    names = tillwatch.features(pl.DataFrame({"time": time, "ip": rows % 9}), spec_of(ip="entity"))
    assert f"ip_count_{has}" in names
    assert f"ip_count_{lacks}" not in names


def test_only_gives_just_those_features_with_the_same_values():
    events, names = orders(0), ["device_distinct_card_90m", "card_seconds_since_fraud", "total"]
    everything = tillwatch.features(events, SPEC)
    assert_frame_equal(tillwatch.features(events, SPEC, only=names), everything[names])


def test_a_misspelt_feature_or_window_column_gets_a_suggestion():
    with pytest.raises(InputError, match='Did you mean "device_count_10s"'):
        tillwatch.features(orders(0), SPEC, only=["device_cuont_10s"])
    leaky = Spec.from_toml(SPEC.to_toml().replace('sum = ["total"]', 'sum = ["fraud"]'))
    with pytest.raises(InputError, match='"fraud" as a number: its role is "label"'):
        tillwatch.features(orders(0), leaky)


def test_a_plain_tables_row_never_sees_its_own_label():
    table = orders(0, rows=300).drop("time")
    spec = Spec.from_toml('[columns]\nfraud = "label"\ndevice = "entity"\nproduct = "category"')
    flipped = table.with_columns(table["fraud"].clone().scatter(7, 1 - table["fraud"][7]))
    before, after = tillwatch.features(table, spec), tillwatch.features(flipped, spec)
    assert before.row(7) == after.row(7)
    assert not before.equals(after)


def test_the_order_of_columns_changes_nothing():
    events = orders(0).with_columns(customer=pl.col("product") + pl.col("device"))
    assert_frame_equal(tillwatch.features(events[:, ::-1]), tillwatch.features(events))


def test_an_order_that_no_dispute_could_name_never_turns_good():
    numbers = [f"#{1000 + n}" for n in range(5)]
    shop = at_days([0, 0, 0, 0, 9], order_id=numbers, customer=["c"] * 5, total=[9.5] * 5)
    charges = at_days([0, 0, 9], charge_id=["ch_a", "ch_b", "ch_e"], amount=[9.5] * 3)
    charges = charges.with_columns(order_id=pl.Series(numbers).gather([0, 1, 4]))
    files = {"joins": charges, "labels": pl.DataFrame({"charge_id": ["ch_a"]})}
    spec = spec_of('delay = "2d"', customer="entity")
    names = ["customer_good_count_30d", "customer_fraud_count_30d"]
    assert tillwatch.features(shop, spec, names, **files).row(-1) == (1, 1)
