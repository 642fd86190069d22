"""Fraud can be learnt, but no shortcut finds it. Models learn from the past and face the rest."""

import functools

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import average_precision_score
from xgboost import XGBClassifier

from tillwatch.simulate import DOMAINS, simulate

ROWS = 30_000
PAST = 20_000
KEYS = ("entity", "card", "ip", "email", "address")


@functools.cache
def business(domain):
    simulation = simulate(domain, ROWS)
    roles = {name: role for name, role in simulation.roles.items() if "label" not in role}
    return simulation.events.select(list(roles)), roles, simulation.truth["fraud"].to_numpy()


def shape(column):
    text = column.cast(pl.String).str.replace_all(r"\p{L}", "a").str.replace_all(r"\d", "9")
    return text.fill_null("missing")


def appearance(column):
    """What can be read off one cell: its value, and how it is written."""
    if column.dtype != pl.String:
        number = column.to_physical().cast(pl.Float64)
        return [number, number % 1, number % 10]
    parts = (column, shape(column), column.str.head(4), column.str.tail(4))
    marks = [column.str.count_matches(kind) for kind in (".", r"\d", "[A-Z]", "[aeiou]", " ")]
    return [part.rank("dense") for part in parts] + marks


def history(events, roles):
    """Plain point-in-time signals, with no use of labels."""
    named = {role: [name for name in roles if roles[name] == role] for role in roles.values()}
    time = pl.col(named["time"][0]).to_physical()
    signals = [time - pl.col(date).to_physical() for date in named.get("date", [])]
    signals += [time - time.shift(10)]
    for key in (name for name in roles if roles[name] in KEYS):
        past = (time.cum_count(), time - time.shift(), time - time.shift(3))
        signals += [pl.when(pl.col(key).is_not_null()).then(one.over(key)) for one in past]
    pairs = (named.get(role, []) for role in ("name", "country"))
    signals += [pl.col(pair[0]) == pl.col(pair[1]) for pair in pairs if pair]
    return [events.select(signal).to_series() for signal in signals]


def later_precision(signals, fraud):
    """Average precision on later events, of trees that were told the whole truth of the past."""
    table = np.column_stack([signal.cast(pl.Float32).to_numpy() for signal in signals])
    trees = XGBClassifier(n_estimators=40, max_depth=5, n_jobs=1).fit(table[:PAST], fraud[:PAST])
    return average_precision_score(fraud[PAST:], trees.predict_proba(table[PAST:])[:, 1])


def gain(precision, fraud):
    """0 for guessing, 1 for separating the fraud."""
    guess = fraud[PAST:].mean()
    return (precision - guess) / (1 - guess)


@pytest.mark.parametrize("domain", DOMAINS)
def test_no_column_separates_fraud_alone(domain):
    events, _, fraud = business(domain)
    gains = {one.name: gain(later_precision(appearance(one), fraud), fraud) for one in events}
    assert max(gains.values()) < 0.35, gains


def test_a_giveaway_in_an_id_format_would_be_caught():
    events, _, fraud = business("orders")
    devices = events["device_id"].fill_null("none")
    leaky = devices.str.to_uppercase().zip_with(pl.Series(fraud), devices)
    assert gain(later_precision(appearance(leaky), fraud), fraud) > 0.9


@pytest.mark.parametrize("domain", DOMAINS)
def test_no_common_format_belongs_to_fraud(domain):
    events, roles, fraud = business(domain)
    for name in (name for name in roles if roles[name] not in ("number", "amount", "text")):
        # Each value counts once, or one busy address would pass for a format.
        cells = pl.DataFrame({"value": events[name], "shape": shape(events[name]), "fraud": fraud})
        formats = cells.unique("value", keep="first").group_by("shape")
        common = formats.agg(pl.len(), pl.col("fraud").mean()).filter(pl.col("len") >= 50)
        assert (common["fraud"] < 0.7).all(), name


def test_the_order_within_a_second_tells_nothing():
    events, _, fraud = business("clicks")
    place = pl.int_range(pl.len()) - (pl.len() - 1) / 2
    from_middle = events.select(place.over("click_time")).to_series().to_numpy()
    assert abs(np.corrcoef(from_middle, fraud)[0, 1]) < 0.03


@pytest.mark.parametrize("domain", DOMAINS)
def test_a_model_of_everything_finds_much_but_far_from_all(domain):
    events, roles, fraud = business(domain)
    cells = [name for name in roles if roles[name] not in ("id", "time", "date", "outcome")]
    signals = [signal for name in cells for signal in appearance(events[name])]
    assert 0.4 < gain(later_precision(signals + history(events, roles), fraud), fraud) < 0.9
