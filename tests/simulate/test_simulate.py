"""The contract that every domain keeps."""

from datetime import timedelta, timezone

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from tillwatch.errors import InputError
from tillwatch.simulate import DOMAINS, simulate

every_domain = pytest.mark.parametrize("domain", DOMAINS)


def columns(simulation, *roles):
    return [name for role in roles for name in simulation.roles if simulation.roles[name] == role]


@every_domain
@settings(derandomize=True, database=None, deadline=None, max_examples=12)
@given(
    rows=st.integers(200, 1500),
    days=st.none() | st.floats(0.001, 1000),
    seed=st.integers(0, 2**32),
    drift=st.booleans(),
)
def test_any_request_gives_an_export_that_could_have_happened(domain, rows, days, seed, drift):
    simulation = simulate(domain, rows, days=days, seed=seed, drift=drift)
    events = simulation.events
    ids, time, label, known = events[columns(simulation, "id", "time", "label", "label_time")]

    assert events.height == simulation.truth.height == ids.n_unique() == rows
    assert events.columns == list(simulation.roles)
    assert time.is_sorted()
    assert time.is_between(simulation.start, simulation.end).all(ignore_nulls=False)
    assert (label == known.is_not_null()).all(ignore_nulls=False)
    assert ((time < known) & (known <= simulation.end)).all()
    for date in columns(simulation, "date"):
        assert (events[date] <= time).all()


@every_domain
def test_the_seed_alone_decides_the_events(domain):
    first, again, other = (simulate(domain, 2000, seed=seed) for seed in (1, 1, 2))
    assert_frame_equal(first.events, again.events, check_exact=True)
    assert_frame_equal(first.truth, again.truth)
    assert not first.events.equals(other.events)


@every_domain
@pytest.mark.parametrize("seed", range(3))
def test_two_thousand_rows_hold_labels_to_learn_from_and_fraud_to_find(domain, seed):
    simulation = simulate(domain, 2000, seed=seed)
    assert simulation.events[columns(simulation, "label")[0]].sum() >= 25
    assert all(third["fraud"].any() for third in simulation.truth.iter_slices(667))


@every_domain
def test_an_earlier_export_knows_nothing_of_what_came_later(domain):
    simulation = simulate(domain, 5000)
    time, label, known = columns(simulation, "time", "label", "label_time")
    moment = simulation.start + (simulation.end - simulation.start) / 2
    then = simulation.as_of(moment)
    now = simulation.events.filter(pl.col(time) <= moment)

    assert_frame_equal(then.drop(label, known), now.drop(label, known))
    assert 0 < then[label].sum() == (now[known] <= moment).sum() < now[label].sum()
    pending = then.filter(now[known] > moment)
    assert pending.select(label, known).unique().rows() == [(0, None)]
    assert_frame_equal(simulation.as_of(simulation.end), simulation.events)


def test_a_moment_is_in_utc_unless_it_has_a_zone():
    simulation = simulate("clicks", 2000)
    moment = simulation.start + timedelta(minutes=5)
    for same in (moment.replace(tzinfo=None), moment.astimezone(timezone(timedelta(hours=9)))):
        assert_frame_equal(simulation.as_of(same), simulation.as_of(moment))


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"domain": "loans"}, "orders, clicks, listings"),
        ({"domain": "orders", "rows": 0}, "0 rows"),
        ({"domain": "clicks", "rows": 10**10}, "10,000,000,000 rows"),
        ({"domain": "orders", "days": 0}, "0 days"),
        ({"domain": "orders", "days": float("nan")}, "nan days"),
        ({"domain": "orders", "seed": -1}, "seed is -1"),
    ],
)
def test_an_impossible_request_names_its_cause(request_, message):
    with pytest.raises(InputError, match=message):
        simulate(**request_)
