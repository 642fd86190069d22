"""Window features beside Polars: speed, extra memory, and growth with the rows.

    python benchmarks/windows.py [ROWS]

Both compute 13 features of simulated clicks. Each run is a process of its own, so that its peak
memory is its own. The memory figures need Linux.
"""

import multiprocessing
import re
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median

import numpy as np
import polars as pl

import tillwatch

SECONDS = (1, 10, 60, 3600)
CLICKS_A_SECOND = 500
REPEATS = 3
NAMES = [f"ip_{what}_{w}s" for w in SECONDS for what in ("count", "sum_cost", "distinct_app")]
NAMES += ["ip_seconds_since_last"]
SPEC = f"""
[columns]
time = "time"
cost = "amount"
ip = "entity"
app = "category"

[[windows]]
by = ["ip"]
over = {[f"{w}s" for w in SECONDS]}
sum = ["cost"]
distinct = ["app"]
"""


def clicks(rows, text_keys):
    random = np.random.default_rng(1)
    ips = pl.Series((200_000 * random.random(rows) ** 3).astype(np.int64) * 7919)
    seconds = np.sort(random.integers(0, rows // CLICKS_A_SECOND, rows)) + 1_750_000_000
    return pl.DataFrame(
        {
            "time": pl.Series(seconds * 1_000_000).cast(pl.Datetime("us", "UTC")),
            "ip": "device-" + ips.cast(pl.String) if text_keys else ips,
            "app": random.zipf(1.5, rows) % 400,
            "cost": random.gamma(2, 0.2, rows).round(2),
        }
    )


def with_tillwatch(events):
    return tillwatch.features(events, tillwatch.Spec.from_toml(SPEC), only=NAMES)


def with_polars(events):
    """Sorted by key, with running totals and binary search. `rolling` is slower, and sees ties."""
    rows, col = len(events), pl.col
    key = (
        col("ip").cast(pl.Categorical).to_physical()
        if events["ip"].dtype == pl.String
        else col("ip")
    )
    sorted_ = (
        events.select("app", "cost", key=key, second=col("time").dt.epoch("s"))
        .with_row_index("source")
        .sort("key", maintain_order=True)
        .with_row_index("row")
        .with_columns(key=col("key").rle_id().cast(pl.Int64), total=col("cost").cum_sum())
        .with_columns(
            clock=col("key") * 2**32 + col("second"), pair=col("key") * 2**16 + col("app")
        )
    )
    twins = sorted_.select("pair", "row").sort("pair", maintain_order=True)
    same = col("pair") == col("pair").shift(-1)
    following = twins.select(pl.when(same).then(col("row").shift(-1)).otherwise(rows)).to_series()
    sorted_ = sorted_.with_columns(twin=sorted_["row"].clone().scatter(twins["row"], following))
    features = []
    for w in SECONDS:
        start = col("clock").search_sorted(col("clock") - w, "right")
        # A row stops counting as distinct at its next twin, or when it leaves the window.
        stops = pl.min_horizontal("twin", col("clock").search_sorted(col("clock") + w, "left"))
        features += [
            col("row") + 1 - start,
            col("total") - (col("total") - col("cost")).gather(start),
            col("row") + 1 - stops.sort().search_sorted(col("row"), "right"),
        ]
    features.append(pl.when(col("key").diff() == 0).then(col("second").diff()))
    table = sorted_.select(**dict(zip(NAMES, features, strict=True)))
    return table[sorted_["row"].clone().scatter(sorted_["source"], sorted_["row"])]


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(compute, rows, text_keys):
    """Median seconds, and the first run's peak memory above what held the events."""
    compute(clicks(10_000, text_keys))
    events, seconds, extra = clicks(rows, text_keys), [], None
    Path("/proc/self/clear_refs").write_text("5")  # forget the peak of making the events
    before = megabytes("VmRSS")
    for _ in range(REPEATS):
        started = time.perf_counter()
        compute(events)
        seconds.append(time.perf_counter() - started)
        extra = extra or megabytes("VmHWM") - before
    return median(seconds), extra


def apart(*arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(measure, *arguments).result()


def main(rows):
    sample = clicks(2_000_000, text_keys=False)
    ours, theirs = with_tillwatch(sample).to_numpy(), with_polars(sample).to_numpy()
    np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-4)
    for size, text_keys in ((rows, False), (rows, True)):
        (seconds, memory), (their_seconds, their_memory) = (
            apart(compute, size, text_keys) for compute in (with_tillwatch, with_polars)
        )
        print(
            f"{size:,} rows, {'text' if text_keys else 'integer'} keys: "
            f"tillwatch {seconds:.2f} s and {memory:,.0f} MB, "
            f"Polars {their_seconds:.2f} s and {their_memory:,.0f} MB: "
            f"{their_seconds / seconds:.1f} times the speed "
            f"in {memory / their_memory:.0%} of the memory"
        )
    small, large = (apart(with_tillwatch, size, False)[0] for size in (rows // 2, rows * 5))
    print(
        f"{rows // 2:,} rows {small:.2f} s, {rows * 5:,} rows {large:.2f} s: "
        f"{large / small:.1f} times"
    )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10_000_000)
