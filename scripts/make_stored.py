"""Writes a small model folder and store of today's formats into tests/stored/, with what they say.

The events are simulated, so the secret in the folder protects nothing.
"""

import json
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
from contextlib import chdir, closing
from pathlib import Path

import msgspec

import tillwatch
from tillwatch.model.folder import FORMAT
from tillwatch.simulate import simulate
from tillwatch.spec import Rule

STORED = Path(__file__).resolve().parent.parent / "tests" / "stored"
COLUMNS = ["order_id", "created_at", "total", "email", "card", "ip", "status"]


def make():
    shop = simulate("orders", 2500, days=365, seed=5)
    past = shop.as_of(shop.events["created_at"][2400])
    model = tillwatch.train(past.select(*COLUMNS, "chargeback", "chargeback_at"))
    model.save("model")
    new = shop.events[len(past) :].select(COLUMNS[:-1])
    new.write_csv("new.csv")
    orders = json.loads(new.write_json())
    with tillwatch.Service("model", snapshot_every=40) as service:
        service.save_rule(Rule("dear", "total > 150", "review"))
        service.add_to_list("block", "ip", [orders[-1]["ip"]])
        for order in orders[:60]:
            service.decide(order)
        service.label(orders[0]["order_id"], "fraud")
        service.outcome(orders[1]["order_id"], "paid", ["ch_1"])
        records = [service.event(order["order_id"]) for order in orders[:60]]
    command = [sys.executable, "-m", "tillwatch"]
    subprocess.run(
        [*command, "users", "add", "model", "ann"], input=b"a long password\n", check=True
    )
    with closing(sqlite3.connect("model.db")) as store:
        (revision,) = store.execute("SELECT version_num FROM alembic_version").fetchone()
        store.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        with closing(sqlite3.connect("copy.db")) as copy:
            store.backup(copy)
    with tillwatch.Service("model", "sqlite:///copy.db") as service:
        answers = [service.decide(order) for order in orders[60:]]
    said = {"scores": model.score("new.csv").to_dicts(), "records": records, "answers": answers}
    Path("said.json").write_bytes(msgspec.json.encode(said | {"orders": orders[60:]}))
    return f"model-{FORMAT}-store-{revision}.tar.xz"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        path = STORED / make()
        with tarfile.open(path, "x:xz") as archive:
            for name in ("model", "model.db", "new.csv", "said.json"):
                archive.add(name)
