"""Cells against one kernel, however the events are cut. Parcels move in this process."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.spark.in_process import InProcess
from tillwatch.spark.featuring import gathered
from tillwatch.spark.lanes import Lane, Share, Span
from tillwatch.spark.measuring import Measuring
from tillwatch.spark.sizes import Sizes
from tillwatch.windows import FAILED, FRAUD, GOOD, UNKNOWN, VOIDED, Chunk, Measure, Reports, Timing
from tillwatch.windows import Windows as Kernel

SECOND = 1_000_000
TIMING = Timing(delay=20 * SECOND, memory=4 * SECOND, horizon=40 * SECOND)
KEYS = [("card",), ("card", "shop"), ()]
RATIO = Measure("ratio", ("shop",), 4 * SECOND, "amount")
MEASURES = [RATIO, Measure("last_fraud", ("card",), via=RATIO)]
for key in KEYS:
    MEASURES += [Measure(kind, key, 3 * SECOND) for kind in ("count", "failed_count", "fraud_lift")]
    # Longer than reports count for, which only a rule or `only` asks for.
    MEASURES += [Measure(kind, key, 20 * SECOND) for kind in ("fraud_rate", "good_count")]
    MEASURES += [Measure("zscore", key, 2 * SECOND, "amount")]
    MEASURES += [Measure("distinct", key, 4 * SECOND, "shop")]
    MEASURES += [Measure(f"seconds_since_{k}", key) for k in ("last", "first", "fraud", "good")]
    MEASURES += [Measure("seconds_of_fraud", key), Measure("last_fraud", key, of="amount")]
MEASURES += [Measure(kind, ("shop",), 38 * SECOND) for kind in ("failed_count", "stopped_count")]
ROWS = {measure: row for row, measure in enumerate(MEASURES)}


def world(seed, events, pauses):
    """Ties, pauses, a hot key, empty keys and values, and reports that contradict each other."""
    random = np.random.default_rng(seed)
    time = np.cumsum(random.choice([0] * 40 + [1] * 20 + [3] * 3 + pauses, events)) * SECOND
    hashes = np.r_[0, random.integers(-(2**63), 2**63 - 1, 12)]
    shares = np.r_[2, 8, 3, np.ones(10)]
    chunk = Chunk(
        time,
        {
            "card": random.choice(hashes, events, p=shares / shares.sum()),
            "shop": random.choice(hashes[:4], events),
        },
        {"amount": random.choice([0, 0.1, 0.7, -3.3, 1234.56, 9e9, np.nan], events)},
        random.choice([UNKNOWN, GOOD, GOOD, FRAUD], events).astype(np.uint8),
    )
    about = random.integers(0, events, events // random.choice([1, 8]))
    reports = Reports(
        time[about] + random.integers(-4, 30, len(about)).clip(0) * SECOND,
        about,
        random.choice([GOOD, FRAUD, FRAUD, FAILED, VOIDED], len(about)).astype(np.uint8),
    )
    return Share(0, chunk, Reports.none().merged(reports), np.arange(events, dtype=np.int32))


def taken(kernel, share):
    out = np.empty((len(MEASURES), len(share.chunk)), np.float32)
    kernel.report(replace(share.reports, event=share.reports.event + kernel.events))
    kernel.step(share.chunk, out)
    return out


def in_periods(whole, size):
    time = whole.chunk.time
    cuts = np.unique(np.r_[np.searchsorted(time, time[::size]), len(time)])
    return [
        replace(whole[np.arange(a, b)], period=2 * n, places=np.arange(b - a, dtype=np.int32))
        for n, (a, b) in enumerate(pairwise(cuts))
    ]


def measuring(periods, cell_events, state=None):
    spans = [Span(p.period, len(p.chunk), *p.chunk.time[[0, -1]].tolist()) for p in periods]
    sample = Chunk.joined([period.chunk for period in periods])
    flow, sizes = InProcess(periods), Sizes(2, 1, cell_events)
    return Measuring(ROWS, TIMING, flow, spans, sample, sizes, state and flow.share(state))


def spread(periods, cell_events, state=None):
    parcels = measuring(periods, cell_events, state).values().collect()
    matrices = [
        gathered((p.content for p in parcels if p.address == own.period), len(ROWS), len(own.chunk))
        for own in periods
    ]
    return np.concatenate(matrices, axis=1)


def assert_same(found, expected):
    for measure, row in ROWS.items():
        np.testing.assert_array_equal(found[row], expected[row], str(measure))


worlds = st.builds(world, st.integers(0, 999), st.just(400), st.sampled_from([[], [15, 25, 45]]))
period_events, cell_events = st.sampled_from([5, 23, 150]), st.sampled_from([12, 60, 10_000])


@settings(max_examples=30)
@given(worlds, period_events, cell_events, st.sampled_from([0, 1, 3]))
def test_cells_give_what_one_kernel_gives_from_the_start_or_from_a_saved_state(
    whole, period_events, cell_events, quarters_before
):
    expected, periods = taken(Kernel(ROWS, TIMING), whole), in_periods(whole, period_events)
    before, kernel = len(periods) * quarters_before // 4, Kernel(ROWS, TIMING)
    for period in periods[:before]:
        taken(kernel, period)
    found = spread(periods[before:], cell_events, kernel.snapshot() if before else None)
    assert_same(found, expected[:, kernel.events :])


@settings(max_examples=15)
@given(worlds, cell_events)
def test_a_kernel_that_adopts_what_is_older_than_its_lead_in_goes_on_like_the_whole(
    whole, cell_events
):
    expected, periods = taken(Kernel(ROWS, TIMING), whole), in_periods(whole, 9)
    before, after = periods[:-8], periods[-8:]
    kernel = Kernel(ROWS, TIMING)
    edge = before[-1].chunk.time[-1] - kernel.reach - RATIO.window
    for period in before:
        if period.chunk.time[-1] > edge:
            taken(kernel, period)
    kernel.adopt(*measuring(before, cell_events).carried())
    found = np.concatenate([taken(kernel, period) for period in after], axis=1)
    assert_same(found, expected[:, -found.shape[1] :])


@pytest.mark.parametrize("delay", [0, 3000])
def test_a_key_with_a_fifth_of_the_events_fills_no_cell_even_with_a_long_delay(delay):
    random, events, cell = np.random.default_rng(0), 100_000, 2_000
    ips = np.where(random.random(events) < 0.2, 7, random.integers(1, 2**63 - 1, events))
    chunk = Chunk(np.arange(events) * SECOND // 10, {"ip": ips}, {}, np.ones(events, np.uint8))
    periods = in_periods(Share(0, chunk, Reports.none(), np.arange(events)), 1000)
    measures = Measure("fraud_count", ("ip",), 60 * SECOND), Measure("seconds_since_good", ("ip",))
    lane = Lane(("ip",), measures, Timing(delay * SECOND, 60 * SECOND, 10**12), measures)
    lane = lane.cut(measuring(periods, cell).spans, chunk[::7], cell)
    loads = np.zeros(lane.cells)
    for period in periods:
        for number, share in lane.dealt(period):
            loads[number] += len(share.chunk)
    assert loads.max() < 2.5 * cell
    assert events <= loads.sum() < 1.3 * events
