"""Time reading and typing a clean CSV, with nothing known of it, beside plain Polars.

python benchmarks/reading.py [ROWS]
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import numpy as np
import polars as pl

from tillwatch.ingest import read_events

ROUNDS = 5


def tables(rows: int) -> dict[str, pl.DataFrame]:
    """Made-up orders, which are mostly text, and clicks, which are all numbers."""
    random = np.random.default_rng(0)
    seconds = pl.Series(np.sort(random.integers(0, 90 * 86_400, rows)) + 1_700_000_000)
    times = pl.from_epoch(seconds).dt.strftime("%Y-%m-%d %H:%M:%S")
    who = pl.lit(pl.Series(random.integers(0, rows // 5 + 1, rows)))
    rare = (random.random(rows) < 0.01).astype(np.int8)
    orders = pl.select(
        order_id=pl.int_range(rows),
        created_at=times,
        total=random.lognormal(3.5, 1, rows).round(2),
        customer_id=pl.format("cus_{}", who),
        email=pl.format("buyer{}@example.org", who),
        ip=pl.format("10.{}.{}.{}", who // 65_536 % 256, who // 256 % 256, who % 256),
        address=pl.format("{} High Street", who % 9_000),
        country=pl.Series(["US", "DE", "BR", "IN"]).gather(random.integers(0, 4, rows)),
        chargeback=rare,
    )
    codes = {name: random.integers(0, 500, rows) for name in ("app", "os", "channel")}
    return {
        "orders": orders,
        "clicks": pl.select(ip=who, **codes, click_time=times, installed=rare),
    }


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def compare(path: Path) -> tuple[float, float]:
    """Median seconds of each, taking turns."""
    rounds = [
        (
            seconds(lambda: read_events(path, secret=bytes(16), purpose="train")),
            seconds(lambda: pl.read_csv(path, try_parse_dates=True)),
        )
        for _ in range(ROUNDS)
    ]
    ours, plain = zip(*rounds, strict=True)
    return median(ours), median(plain)


def main(rows: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        paths = []
        for name, table in tables(rows).items():
            paths.append(Path(folder) / f"{name}.csv")
            table.write_csv(paths[-1])
        for path in paths:
            ours, plain = compare(path)
            print(
                f"{rows:,} {path.stem}: tillwatch {ours:.2f} s, polars.read_csv {plain:.2f} s, "
                f"{ours / plain:.2f} times as long"
            )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 5_000_000)
