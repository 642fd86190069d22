"""The peers in service.py: an empty FastAPI route, and the usual stack behind the same route.

The usual stack validates the order, looks its id up, updates one Redis counter for each that the
model's features need (in one round trip), computes the same signals of the text, scores with
XGBoost on as many trees as deep, explains 3% of the orders, and commits the order and its
answer to SQLite, synced. Where it differs, it does less: its windows are fixed buckets and not
sliding, its distinct counts are estimates, and it has no rules and hashes nothing.
"""

import json
import os
import sqlite3
import time

import numpy as np
import polars as pl
from fastapi import FastAPI
from pydantic import create_model

import tillwatch
from tillwatch.spec import microseconds

EXPLAINED = 0.03
LABEL_KINDS = ("fraud", "good", "failed", "stopped")


def order_type(spec):
    kinds = {"amount": float, "quantity": float, "number": float}
    fields = {name: (kinds.get(role, str) | None, None) for name, role in spec.columns.items()}
    return create_model("Order", **fields)


def empty():
    app, order = FastAPI(), order_type(tillwatch.load("model").spec)

    @app.post("/v1/events")
    async def decide(sent: order) -> dict[str, str]:
        return {"id": sent.order_id, "decision": "approve"}

    return app


def counter_of(plan, feature):
    """The Redis command behind a feature, with its key, its bucket in seconds and its value."""
    columns = tuple(plan.keys[name].column for name in feature.key)
    seconds = microseconds(feature.window or "0s") // 10**6
    if any(word in feature.kind for word in LABEL_KINDS):
        return "labels", columns, 0, None
    if feature.kind == "distinct":
        return "distinct", columns, seconds, plan.keys[feature.of].column
    if feature.of:
        return "sum", columns, seconds, plan.values[feature.of].columns[0]
    return ("count" if seconds else "last"), columns, seconds, None


def booster_like(model):
    """Trees of the same number, depth and size as the model's."""
    import xgboost

    random = np.random.default_rng(0)
    rows = random.lognormal(size=(4000, len(model.plan.features))).astype(np.float32)
    table = xgboost.DMatrix(rows, random.random(len(rows)) < 0.2)
    leaves = (len(model.scorer.child) // len(model.scorer.roots) + 1) // 2
    settings = {"objective": "binary:logistic", "max_depth": model.scorer.depth, "nthread": 1}
    settings |= {"max_leaves": leaves, "eta": 0.02}
    return xgboost.train(settings, table, len(model.scorer.roots))


def usual():
    import redis
    import xgboost

    model = tillwatch.load("model")
    plan, app, order_model = model.plan, FastAPI(), order_type(model.spec)
    counters = [counter_of(plan, f) for f in plan.features if f.kind != "signal"]
    needed = list(dict.fromkeys(counters))
    places = [needed.index(counter) for counter in counters]
    times = model.spec.having("time", "date")
    on_text = [signal for signal in plan.signals.values() if not set(signal.columns) & set(times)]
    padding = [0.0] * (len(plan.signals) - len(on_text))
    schema = {column: pl.String for signal in on_text for column in signal.columns}
    schema |= dict.fromkeys(model.spec.having("amount", "quantity", "number"), pl.Float64)
    booster, random = booster_like(model), np.random.default_rng(0)
    counts = redis.Redis("127.0.0.1", int(os.environ["REDIS_PORT"]))
    store = sqlite3.connect("peer.db", check_same_thread=False)
    store.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
        "CREATE TABLE events (id TEXT PRIMARY KEY, fields TEXT, answer TEXT)"
    )

    def count(order):
        now, trip = int(time.time()), counts.pipeline(transaction=False)
        for kind, columns, seconds, of in needed:
            bucket = now // seconds if seconds else 0
            name = (
                f"{kind}:{columns}:{[order[column] for column in columns]}:{seconds}:{bucket}:{of}"
            )
            if kind == "count":
                trip.incr(name)
            elif kind == "sum":
                trip.incrbyfloat(name, order[of] or 0)
            elif kind == "distinct":
                trip.pfadd(name, str(order[of]))
            elif kind == "last":
                trip.set(name, now, get=True)
            else:
                trip.get(name)
        return [float(value or 0) for value in trip.execute()]

    @app.post("/v1/events")
    async def decide(sent: order_model) -> dict:
        order = sent.model_dump()
        earlier = store.execute(
            "SELECT answer FROM events WHERE id = ?", [sent.order_id]
        ).fetchone()
        if earlier:
            return json.loads(earlier[0])
        found, table = count(order), pl.DataFrame([order], schema)
        signals = [signal.compute(table)[0] for signal in on_text]
        row = np.array([[found[place] for place in places] + signals + padding], np.float32)
        answer = {"id": sent.order_id, "score": float(booster.inplace_predict(row)[0])}
        if random.random() < EXPLAINED:
            added = booster.predict(xgboost.DMatrix(row, nthread=1), pred_contribs=True)[0, :-1]
            answer["reasons"] = [plan.names[place] for place in np.argsort(-added)[:3]]
        with store:
            values = [sent.order_id, json.dumps(order), json.dumps(answer)]
            store.execute("INSERT INTO events VALUES (?, ?, ?)", values)
        return answer

    return app
