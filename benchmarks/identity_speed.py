"""How fast the identity detectors are, beside PyPI's gibberish-detector.

    python benchmarks/identity_speed.py DATA

DATA holds addresses/{open,evaluation}.parquet. The orders for the signals are simulated.
"""

import argparse
import statistics
import string
import time
from pathlib import Path

import polars as pl
from faker import Faker
from gibberish_detector.detector import Detector
from gibberish_detector.trainer import train_on_content

from tillwatch.featurize.identity_signals import identity_signals
from tillwatch.identity import gibberish

ROLES = {role: role for role in ("name", "email", "address", "phone", "country", "text")}


def microseconds(work, items=1, runs=5):
    """The median of several runs, after one that loads and compiles."""
    times = []
    for _ in range(runs + 1):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times[1:]) / items * 1e6


def compare_with_peer(data):
    known = pl.read_parquet(data / "addresses/open.parquet")["text"].sample(20_000, seed=0)
    peer = Detector(train_on_content("\n".join(known), string.ascii_letters), threshold=4.0)
    texts = pl.read_parquet(data / "addresses/evaluation.parquet")["text"].to_list()
    theirs = microseconds(lambda: [peer.is_gibberish(text) for text in texts], len(texts))
    print(f"gibberish-detector: {theirs:.2f} µs an address")
    # Batches this small stay on the calling thread.
    batches = [texts[start : start + 2000] for start in range(0, len(texts), 2000)]
    for label, work in (
        ("all cores", lambda: gibberish(texts)),
        ("one core", lambda: [gibberish(batch) for batch in batches]),
    ):
        ours = microseconds(work, len(texts))
        print(f"tillwatch.gibberish, {label}: {ours:.2f} µs, {theirs / ours:.1f} times as fast")


def time_signals(rows=20_000):
    Faker.seed(0)
    fake = Faker()
    makers = (
        fake.name,
        fake.free_email,
        fake.street_address,
        fake.phone_number,
        lambda: "US",
        fake.sentence,
    )
    orders = pl.DataFrame(
        {role: [make() for _ in range(rows)] for role, make in zip(ROLES, makers, strict=True)}
    )
    one = orders.head(1)
    print("\n| Signal | µs a row, in a batch | µs for one event |\n| --- | ---: | ---: |")
    for signal in identity_signals(ROLES):
        live = microseconds(lambda signal=signal: signal.compute(one), runs=500)
        # One run only: a second would find every phone number in the cache.
        started = time.perf_counter()
        signal.compute(orders)
        print(
            f"| {signal.name} | {(time.perf_counter() - started) / rows * 1e6:.1f} | {live:.0f} |"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Time the identity detectors.")
    parser.add_argument("data", type=Path, help="the folder of public data")
    compare_with_peer(parser.parse_args().data)
    time_signals()
