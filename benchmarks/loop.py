"""The loop on a simulated shop: alerts, retraining on a new fraud, and on its own decisions.

python benchmarks/loop.py [--rows N] [--seeds N...] [--only quiet new rounds sampled naive latency]
"""

import argparse
import json
import tempfile
import time
from contextlib import closing
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl

import tillwatch
from tillwatch.live import Service
from tillwatch.live.let_through import LetThrough
from tillwatch.live.service import event_request
from tillwatch.monitor import health
from tillwatch.retraining.censoring import Censoring
from tillwatch.retraining.challenger import retrain
from tillwatch.retraining.loop import Loop
from tillwatch.retraining.registry import Registry
from tillwatch.simulate import simulate
from tillwatch.studies.figures import economic_efficiency

LABELS = ("chargeback", "chargeback_at")
BATCH = 500


class Shop:
    """A service on simulated orders. Only the orders that it lets through are ever disputed."""

    def __init__(self, simulation, folder, day, history=True, let_through=None):
        self.simulation, self.folder, self.day = simulation, folder, day
        self.past = simulation.as_of(self.moment(day))
        self.first = tillwatch.train(self.past)
        self.first.save(folder)
        self.service = Service(folder, let_through=let_through)
        self.service.start()
        if history:
            self.service.import_events(self.past)
        self.declined = set()

    def moment(self, day):
        return self.simulation.start + timedelta(days=day)

    def between(self, column, start, end):
        period = pl.col(column).is_between(self.moment(start), self.moment(end), "right")
        return self.simulation.events.filter(period)

    def run_to(self, end):
        for day in range(self.day, end, 2):
            days = day, min(day + 2, end)
            orders = json.loads(self.between("created_at", *days).drop(LABELS).write_json())
            for at in range(0, len(orders), BATCH):
                answers = self.service.handle([event_request(o) for o in orders[at : at + BATCH]])
                self.declined |= {one.id for one in answers if one.decision == "decline"}
            disputed = self.between("chargeback_at", *days).select("order_id", "chargeback_at")
            self.service.handle(
                [
                    lambda reader, id=id, when=when: reader.label(id, "fraud", when.isoformat())
                    for id, when in disputed.rows()
                    if str(id) not in self.declined
                ]
            )
        self.day = end

    def alerts(self):
        return health.of_store(self.service.model, self.service.database).alerts

    def retrain(self, force=False):
        found = retrain(self.folder, self.service.database)
        if force or found.comparison["is_better"]:
            Registry(self.folder, self.service.database).promote(found.version, "benchmark", force)
            self.service.reload()
        return found.comparison

    def judged(self, model, start, end):
        """Efficiency and recall of a model's declines and reviews, by what really happened."""
        events = self.simulation.as_of(self.moment(end))
        events = events.with_columns(
            # A model must do without the disputes that its predecessors prevented.
            pl.when(~pl.col("order_id").cast(pl.String).is_in(self.declined)).then(pl.col(name))
            for name in LABELS
        ).with_columns(
            status=pl.when(
                pl.col("order_id").cast(pl.String).is_in(self.declined), pl.col("status") == "paid"
            )
            .then(pl.lit("declined"))
            .otherwise("status")
        )
        decisions = model.score(events, reasons=False)["decision"]
        whole = self.simulation.events[: len(events)]
        own = ((whole["created_at"] > self.moment(start)) & (whole["status"] == "paid")).to_numpy()
        fraud = self.simulation.truth["fraud"][: len(events)].to_numpy()[own]
        decisions, right = decisions.to_numpy()[own], model.policy.review_accuracy
        stopped = np.where(
            decisions == "review", np.where(fraud, right, 1 - right), decisions == "decline"
        )
        amounts = whole["total"].to_numpy()[own]
        efficiency = economic_efficiency(stopped, fraud, amounts, model.policy.margin)
        return efficiency, float(stopped[fraud].mean())


def quiet(folder, rows, seed):
    """Half a year with no change, checked every five days."""
    shop = Shop(simulate("orders", rows, days=360, seed=seed, drift=False), folder, 180, False)
    found = {}
    with shop.service:
        for day in range(185, 361, 5):
            shop.run_to(day)
            found |= {(one.kind, one.subject): (day, one.text) for one in shop.alerts()}
    return {"checks": 36, "incidents": len(found), "texts": list(found.values())}


def new(folder, rows, seed):
    """Trained on day 150. The new fraud begins on day 160, and retraining is on day 320."""
    simulation = simulate("orders", rows, days=400, seed=seed, drift=False, new_fraud=160)
    shop, alerted = Shop(simulation, folder, 150), None
    with shop.service:
        for day in range(155, 321, 5):
            shop.run_to(day)
            if not alerted and "fraud_rate" in {one.kind for one in shop.alerts()}:
                alerted = day - 160
        comparison = shop.retrain()
        stale, fresh = (shop.judged(m, 320, 400)[0] for m in (shop.first, shop.service.model))
        shop.simulation = _without(simulation, "triangulation")
        unharmed = shop.judged(shop.first, 320, 400)[0]
    return {
        "days to the alert": alerted,
        "promoted": comparison["is_better"],
        "efficiency without the new fraud": unharmed,
        "with it": stale,
        "retrained": fresh,
    }


def rounds(folder, rows, seed, let_through=None):
    """Five models in a row, each from the store alone, which holds only what the last let by."""
    simulation = simulate("orders", rows, days=600, seed=seed, drift=False)
    shop = Shop(simulation, folder, 180, history=False, let_through=let_through)
    found = []
    # Every challenger goes live, so no trial is needed.
    with shop.service, mock.patch("tillwatch.retraining.challenger.FEWEST_FRAUDS", 10**9):
        for day in range(300, 541, 60):
            shop.run_to(day)
            shop.retrain(force=True)
            found.append([shop.judged(m, day, day + 60) for m in (shop.first, shop.service.model)])
    first, own = np.moveaxis(found, 1, 0).round(2)
    return {
        "efficiency in each round": own[:, 0].tolist(),
        "the first model's": first[:, 0].tolist(),
        "recall": own[:, 1].tolist(),
        "the first model's recall": first[:, 1].tolist(),
    }


def sampled(folder, rows, seed):
    return rounds(folder, rows, seed, LetThrough(0.1, 1000))


def naive(folder, rows, seed):
    """The same rounds, with declined orders simply left out."""

    def labelled(censoring, examples):
        return examples[censoring.seen[examples.events] > 0]

    with mock.patch.object(Censoring, "weighed", labelled):
        return rounds(folder, rows, seed)


def latency(folder, rows, seed):
    """Lone decisions, at 100 a second: first undisturbed, then while a challenger is trained."""
    shop = Shop(simulate("orders", rows, days=360, seed=seed, drift=False), folder, 150)
    with shop.service, closing(Loop(shop.service, 0)) as loop:
        shop.run_to(300)
        orders = json.loads(shop.between("created_at", 300, 360).drop(LABELS).write_json())
        found = {}
        for name, part in (("alone", orders[:1000]), ("retraining", orders[1000:2000])):
            if name == "retraining":
                loop.retrain("benchmark")
            seconds = []
            for order in part:
                started = time.perf_counter()
                shop.service.decide(order)
                seconds.append(time.perf_counter() - started)
                time.sleep(0.01)
            median, tail = np.percentile(seconds, [50, 99]) * 1000
            found |= {f"{name}: median ms": median, f"{name}: 99th percentile ms": tail}
        return found | {"retraining at the end": loop.retraining().state}


def _without(simulation, scenario):
    kept = simulation.truth["scenario"] != scenario
    events, truth = simulation.events.filter(kept), simulation.truth.filter(kept)
    return replace(simulation, events=events, truth=truth)


def main():
    studies = {study.__name__: study for study in (quiet, new, rounds, sampled, naive, latency)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=30_000)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--only", choices=studies, nargs="+", default=["quiet", "new"])
    given = parser.parse_args()
    for name in given.only:
        for seed in given.seeds:
            with tempfile.TemporaryDirectory() as folder:
                found = studies[name](Path(folder) / "model", given.rows, seed)
            shown = (
                f"{k} {v:.2f}" if isinstance(v, float) else f"{k} {v}" for k, v in found.items()
            )
            print(f"{name}, seed {seed} (simulated):", "; ".join(shown), flush=True)


if __name__ == "__main__":
    main()
