"""The kernel against a slow, obvious oracle."""

import math
import statistics
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tillwatch.errors import InputError
from tillwatch.windows import (
    FAILED,
    FRAUD,
    GOOD,
    PAID,
    UNKNOWN,
    VOIDED,
    Chunk,
    Measure,
    Reports,
    Timing,
    Windows,
)

SECOND = 1_000_000
TIMING = Timing(delay=4 * SECOND, memory=9 * SECOND, horizon=15 * SECOND)
KEYS = [("card",), ("card", "shop"), ()]
OVER_WINDOWS = {
    "": [
        "count",
        "fraud_count",
        "good_count",
        "fraud_rate",
        "fraud_lift",
        "failed_count",
        "stopped_count",
    ],
    "amount": ["sum", "mean", "spread", "ratio", "zscore"],
    "shop": ["distinct"],
}
MEASURES = [
    Measure(kind, key, window * SECOND, of)
    for key in KEYS
    for of, kinds in OVER_WINDOWS.items()
    for kind in kinds
    for window in (1, 3, 9)
]
for key in KEYS:
    MEASURES += [Measure(f"seconds_since_{k}", key) for k in ("last", "first", "fraud", "good")]
    MEASURES += [Measure("seconds_of_fraud", key), Measure("last_fraud", key, of="amount")]
SHOP_RATIO = Measure("ratio", ("card", "shop"), 9 * SECOND, "amount")
VIA = Measure("last_fraud", ("card",), via=SHOP_RATIO)


def world(seed, events, cards=4, gaps=(0, 0, 0, 1, 1, 2, 5, 16)):
    """Ties, long gaps, empty keys and values, and reports that contradict each other."""
    random = np.random.default_rng(seed)
    time = np.cumsum(random.choice(gaps, events)) * SECOND
    hashes = np.r_[0, random.integers(-(2**63), 2**63 - 1, cards)]
    chunk = Chunk(
        time,
        {"card": random.choice(hashes, events), "shop": random.choice(hashes[:4], events)},
        {"amount": random.choice([0, 0, 0.1, 0.2, 0.7, -3.3, 1234.56, 9e9, np.nan], events)},
        random.choice([UNKNOWN, GOOD, GOOD, FRAUD], events).astype(np.uint8),
    )
    about = random.integers(0, events, events)
    reports = Reports(
        time[about] + random.integers(0, 16, events) * SECOND,
        about,
        random.choice([GOOD, FRAUD, FRAUD, FAILED, VOIDED], events).astype(np.uint8),
    )
    return chunk, reports


def kernel(measures):
    return Windows({measure: row for row, measure in enumerate(measures)}, TIMING)


def measure(chunk, reports, cuts=(), restart=False, measures=MEASURES):
    out = np.empty((len(measures), len(chunk)), np.float32)
    windows = kernel(measures)
    for start, end in pairwise([0, *sorted(cuts), len(chunk)]):
        windows.report(reports[(reports.event >= start) & (reports.event < end)])
        windows.step(chunk[start:end], out, start)
        if restart:
            saved, windows = windows.snapshot(), kernel(measures)
            windows.restore(saved)
    return out


def knowledge(chunk, reports, now):
    """What is known of each earlier event when event `now` arrives, and which have failed."""
    time, known, failed = chunk.time, [], []
    for event in range(now):
        kinds = []
        for r in np.argsort(reports.time, kind="stable"):
            if reports.event[r] == event and reports.time[r] <= time[now]:
                heard = next(t for t in time[event + 1 :] if t >= reports.time[r])
                if heard - time[event] < TIMING.delay + TIMING.memory:
                    kinds.append(reports.kind[r])
        labels = [kind for kind in kinds if kind in (GOOD, FRAUD)]
        mature = time[event] + TIMING.delay <= time[now]
        label = labels[-1] if labels else chunk.verdicts[event] if mature else UNKNOWN
        stopped = FAILED in kinds or VOIDED in kinds
        known.append(UNKNOWN if stopped and label == GOOD else label)
        failed.append(FAILED if FAILED in kinds else VOIDED if stopped else None)
    return known, failed


def oracle(chunk, known, failed, m, now):
    def key(event):
        return tuple(chunk.keys[column][event] for column in m.key)

    def within(span):
        return [e for e in same if chunk.time[e] > chunk.time[now] - span]

    def seconds_since(events):
        return (chunk.time[now] - chunk.time[events[-1]]) / SECOND if events else np.nan

    if 0 in key(now):
        return np.nan
    same = [e for e in range(now + 1) if key(e) == key(now)]
    for earlier, later in pairwise(list(same)):
        if chunk.time[later] - chunk.time[earlier] >= TIMING.horizon:
            same = [e for e in same if e >= later]
    amounts = chunk.values["amount"]
    values = [amounts[e] for e in within(m.window) if not np.isnan(amounts[e])]
    past = [amounts[e] for e in within(m.window)[:-1] if not np.isnan(amounts[e])]
    usual = round(statistics.mean(past), 9) if past else np.nan
    labels = [known[e] for e in within(TIMING.delay + m.window)[:-1]]
    frauds, goods = labels.count(FRAUD), labels.count(GOOD)
    prior = (known.count(FRAUD) + 0.5) / (known.count(FRAUD) + known.count(GOOD) + 1)
    odds = prior / (1 - prior)
    remembered = within(TIMING.delay + TIMING.memory)[:-1]
    bad, fine = ([e for e in remembered if known[e] == mark] for mark in (FRAUD, GOOD))
    run = [e for e in remembered if bad and fine and fine[-1] < e <= bad[-1]]
    return {
        "count": lambda: len(within(m.window)),
        "distinct": lambda: len({chunk.keys["shop"][e] for e in within(m.window)} - {0}),
        "sum": lambda: math.fsum(values),
        "mean": lambda: statistics.mean(values) if values else np.nan,
        "spread": lambda: np.std(values) if values else np.nan,
        "ratio": lambda: amounts[now] / usual if usual > 0 else np.nan,
        "zscore": lambda: (amounts[now] - usual) / (np.std(past or 0) + 0.01 * abs(usual) + 0.01),
        "fraud_count": lambda: frauds,
        "good_count": lambda: goods,
        "fraud_rate": lambda: (frauds + 2 * prior) / ((frauds + goods or np.nan) + 2),
        "fraud_lift": lambda: (frauds + max(1, odds)) / (goods * odds + max(1, odds)),
        "failed_count": lambda: [failed[e] for e in within(m.window)[:-1]].count(FAILED),
        "stopped_count": lambda: [failed[e] for e in within(m.window)[:-1]].count(VOIDED),
        "seconds_since_last": lambda: seconds_since(same[:-1]),
        "seconds_since_first": lambda: seconds_since(same[:1]),
        "seconds_since_fraud": lambda: seconds_since(bad),
        "seconds_since_good": lambda: seconds_since(fine),
        "seconds_of_fraud": lambda: seconds_since(run[:1]),
        "last_fraud": lambda: amounts[bad[-1]] if bad else np.nan,
    }[m.kind]()


@settings(max_examples=25)
@given(st.integers(0, 2**32), st.integers(1, 40))
def test_every_measure_matches_the_oracle(seed, events):
    chunk, reports = world(seed, events)
    found = measure(chunk, reports)
    for now in range(events):
        known, failed = knowledge(chunk, reports, now)
        for row, m in enumerate(MEASURES):
            expected = oracle(chunk, known, failed, m, now)
            assert found[row, now] == pytest.approx(expected, 1e-5, 1e-7, nan_ok=True), (m, now)


@given(st.integers(0, 2**32), st.lists(st.integers(0, 400)), st.booleans(), st.integers(2, 200))
def test_any_chunking_and_any_restart_give_the_same_bits(seed, cuts, restart, cards):
    chunk, reports = world(seed, 400, cards)
    np.testing.assert_array_equal(measure(chunk, reports, cuts, restart), measure(chunk, reports))


def test_threads_give_the_same_bits_as_one_event_at_a_time():
    chunk, reports = world(0, 5000, cards=300, gaps=(0,) * 20 + (1,))
    np.testing.assert_array_equal(measure(chunk, reports), measure(chunk, reports, range(5000)))


@given(st.integers(0, 2**32), st.sets(st.integers(0, len(MEASURES) - 1), min_size=1, max_size=4))
def test_a_measure_does_not_depend_on_which_others_are_wanted(seed, rows):
    chunk, reports = world(seed, 200)
    alone = measure(chunk, reports, [50, 120], measures=[MEASURES[row] for row in rows])
    np.testing.assert_array_equal(alone, measure(chunk, reports)[list(rows)])


def events_at(seconds, amounts=None, cards=None):
    size = len(seconds)
    return Chunk(
        np.array(seconds) * SECOND,
        {"card": np.array(cards if cards is not None else [7] * size)},
        {"amount": np.array(amounts or [1.0] * size)},
        np.full(size, GOOD, np.uint8),
    )


def test_zeros_after_fractions_sum_to_exactly_zero():
    chunk = events_at([0, 0, 0, 2, 4], [0.1, 0.2, 1e9 + 0.7, 0.0, 0.0])
    wanted = [Measure(kind, ("card",), 3 * SECOND, "amount") for kind in ("sum", "spread")]
    assert measure(chunk, Reports.none(), measures=wanted)[:, -1].tolist() == [0, 0]


def test_a_late_event_takes_effect_at_the_clock():
    wanted = [Measure("count", ("card",), SECOND), Measure("seconds_since_last", ("card",))]
    found = measure(events_at([0, 10, 3]), Reports.none(), [2], measures=wanted)
    assert found[:, -1].tolist() == [2, 0]


def test_state_stays_small_while_keys_come_and_go():
    events = 50_000
    chunk = events_at(range(events), cards=np.random.default_rng(0).integers(1, 2**62, events))
    wanted = [Measure("distinct", ("card",), 9 * SECOND, "card")]
    windows, out = kernel(wanted), np.empty((1, 100), np.float32)
    for start in range(0, events, 100):
        windows.step(chunk[start : start + 100], out)
    assert sum(array.size for array in windows.snapshot().values()) < 2000


@pytest.mark.parametrize("name", ["log:key0.slot", "log:known", "keys0:seen", "pairs0:latest"])
def test_a_state_that_would_lead_the_loops_astray_is_refused(name):
    windows, (chunk, _) = kernel(MEASURES), world(0, 50, gaps=(0, 1))
    windows.step(chunk, np.empty((len(MEASURES), 50), np.float32))
    saved = windows.snapshot()
    saved[name] = saved[name][:, :2] if name == "keys0:seen" else saved[name] + 200
    with pytest.raises(InputError, match="does not fit"):
        kernel(MEASURES).restore(saved)


@given(st.integers(0, 2**32), st.lists(st.integers(0, 200)))
def test_a_measure_of_the_last_fraud_is_as_if_it_had_been_a_value(seed, cuts):
    chunk, reports = world(seed, 200)
    ratios, found = measure(chunk, reports, cuts, restart=True, measures=[SHOP_RATIO, VIA])
    chunk.values["ratio"] = ratios.astype(np.float64)
    [expected] = measure(chunk, reports, measures=[Measure("last_fraud", ("card",), of="ratio")])
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(
    ("stop", "paid_at", "goods"),
    [(FAILED, 1, [0, 0, 1, 1]), (FAILED, 6, [0, 0, 0, 1]), (VOIDED, 1, [0, 0, 0, 0])],
)
def test_a_failed_payment_that_is_paid_later_turns_good(stop, paid_at, goods):
    chunk = events_at([0, 3, 5, 6])
    reports = Reports(np.array([0, paid_at * SECOND]), np.array([0, 0]), np.uint8([stop, PAID]))
    counted = [Measure("good_count", ("card",), 9 * SECOND)]
    assert measure(chunk, reports, [2], restart=True, measures=counted)[0].tolist() == goods
