"""Monitoring on public data, and how soon it finds a fraud rate that has doubled.

python benchmarks/monitoring.py DATA_FOLDER [NAME...]
python benchmarks/monitoring.py --rate [RUNS]

A model is trained on the first half of each data set, and the rest is checked as it grows, in ten
steps. Then one change at a time is made to the rest.
"""

import sys
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

import tillwatch
from tillwatch.ingest import Given
from tillwatch.ingest.times import DAY
from tillwatch.monitor import health
from tillwatch.monitor.findings import Health
from tillwatch.monitor.performance import check_performance
from tillwatch.monitor.traffic import Decided
from tillwatch.studies.baseline import Usual
from tillwatch.studies.rates import Rate, Rates
from tillwatch.windows import FRAUD, GOOD

STEPS = 10


def handbook(data):
    events = pl.read_parquet(data / "payments/handbook.parquet").drop("TRANSACTION_ID")
    events.columns = ["time", "card", "terminal", "amount", "label"]
    # One card in ten, with all its payments.
    events = events.filter(pl.col("card").cast(pl.Int64) % 10 == 0)
    return events, {"card": "entity", "terminal": "entity", "amount": "amount"}, "7d"


def ucsd(data):
    table, monday = pl.read_parquet(data / "payments/ucsd_2009.parquet"), datetime(2009, 1, 5)
    hours = table["hour1"] + 24 * (table["hour1"].diff().fill_null(0) < 0).cum_sum()
    events = table.drop("hour1", "total").with_columns(time=monday + pl.duration(hours=hours))
    roles = {"custAttr1": "entity", "custAttr2": "email", "amount": "amount"}
    return events, roles | {"state1": "category", "zip1": "category"}, "7d"


def stone(data):
    table = pl.read_parquet(data / "payments/stone_2015.parquet")
    events = table.rename({"timestamp": "time", "cbk": "label"})
    return events, {"card": "card", "amount": "amount"}, "3d"


def talkingdata(data):
    table = pl.read_csv(data / "clicks/talkingdata_sample.csv", try_parse_dates=True)
    events = table.drop("attributed_time").rename({"click_time": "time"})
    roles = {"ip": "entity", "is_attributed": "label"}
    return events, roles | dict.fromkeys(("app", "device", "os", "channel"), "category"), "1h"


def alerts(model, events):
    return health.of_files(model, model.open(Given(events), [])).alerts


def watch(name, events, roles, delay):
    events = events.sort("time", maintain_order=True)
    columns = {"time": "time"} | roles | ({"label": "label"} if "label" in events else {})
    spec = tillwatch.Spec(columns=columns, labels=tillwatch.spec.Labels(delay=delay))
    cut = events["time"][len(events) // 2]
    model, later = (
        tillwatch.train(events.filter(pl.col("time") <= cut), spec),
        events.filter(pl.col("time") > cut),
    )
    first = {}
    for step in range(1, STEPS + 1):
        for alert in alerts(model, later[: len(later) * step // STEPS]):
            first.setdefault(alert.kind, [alert.text, 0])[1] += 1
    print(f"{name}, as it is: {len(first)} kinds of alert")
    for text, checks in first.values():
        print(f"  in {checks} of {STEPS} checks: {text}")
    key, last = next(iter(roles)), later["time"].max()
    burst = later[-2000:].with_columns(
        pl.lit(later[key][0], later[key].dtype).alias(key),
        time=pl.lit(last + timedelta(seconds=1), later["time"].dtype),
    )
    changes = {
        f"{key} is empty": later.with_columns(pl.lit(None, later[key].dtype).alias(key)),
        f"2,000 events from one {key}": pl.concat([later, burst]),
    }
    if "amount" in later:
        changes["amounts double"] = later.with_columns(pl.col("amount") * 2)
    for change, changed in changes.items():
        print(f"  {change}: {sorted({alert.kind for alert in alerts(model, changed)})}", flush=True)


def rate(runs, daily=1000, trained=120, delay=30):
    """Simulated, independent labels. Each is reported when it matures. A check every five days."""
    spec = tillwatch.Spec(columns={"time": "time"}, labels=tillwatch.spec.Labels(delay=f"{delay}d"))
    model, random = tillwatch.Model.from_spec(spec), np.random.default_rng(0)
    time = np.arange(365 * daily) * DAY // daily
    for later in (0.002, 0.004):
        days = []
        for _ in range(runs):
            frauds = random.binomial(trained * daily, 0.002)
            known = Rate(frauds / (trained * daily), frauds)
            usual = Usual([], {}, {}, None, Rates(known, None, known, known, 0), -1)
            is_fraud = random.random(len(time)) < later
            for day in range(delay + 5, 366, 5):
                own, found = time[: day * daily], Health(0, "")
                truth = np.where(is_fraud[: len(own)] & (own <= own[-1] - delay * DAY), FRAUD, GOOD)
                none = np.zeros(len(own), bool)
                decided = Decided(own, none, none.view(np.uint8), truth, ~none, none, none, True)
                check_performance(found, model, usual, decided)
                if found.alerts:
                    days.append(day - delay)
                    break
        when = f", after a median of {np.median(days):.0f} days of mature events" if days else ""
        print(
            f"From 0.2% to {later:.1%}: an alert within a year in {len(days)} of {runs} runs{when}"
        )


DATA_SETS = {study.__name__: study for study in (handbook, ucsd, stone, talkingdata)}

if __name__ == "__main__":
    if sys.argv[1] == "--rate":
        rate(int(sys.argv[2]) if sys.argv[2:] else 100)
    else:
        for name in sys.argv[2:] or DATA_SETS:
            watch(name, *DATA_SETS[name](Path(sys.argv[1])))
