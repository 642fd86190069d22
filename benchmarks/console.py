"""Does any page of the console slow down as the store grows, and do pages slow decisions?

    python benchmarks/console.py [EVENTS]

The small store holds 10,000 simulated orders that the service decided. The large one holds them as
its newest, after copies of them that are each 10 days older, with their reports, reviews and lines
of the audit trail. A copy has buyers of its own, but the same domains, countries and rules, and its
reviews wait too. Two servers take turns, so that both meet the same noise.
"""

import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import httpx
import msgspec
import sqlalchemy as sa

import tillwatch
from tillwatch.console import reviews
from tillwatch.console.following import Follower
from tillwatch.ingest.times import DAY
from tillwatch.live.service import event_request
from tillwatch.policy.lists import listable_keys
from tillwatch.simulate import simulate
from tillwatch.store import cases, keys, users
from tillwatch.store.console_tables import AMOUNTS, COUNTS
from tillwatch.store.database import Database, default_url
from tillwatch.store.tables import SCHEMA

TRAINED, SMALL, SENT, TURNS = 5_000, 10_000, 200, 15
PASSWORD = "for the benchmark alone"
RULE = {"name": "dear", "when": "total > 300", "action": "review"}


def fill(folder):
    """Gives the orders that come next, and an API key."""
    shop = simulate("orders", TRAINED + SMALL + 3 * SENT, days=300, seed=0)
    tillwatch.train(shop.as_of(shop.events["created_at"][TRAINED - 1])).save(folder)
    orders = msgspec.json.decode(shop.events[TRAINED:].write_json())
    with tillwatch.Service(folder) as service:
        service.save_rule(tillwatch.spec.Rule(**RULE, shadow=True))
        for start in range(0, SMALL, 500):
            service.handle([event_request(order) for order in orders[start : start + 500]])
        follower = Follower(service, reviews.Terms(), at_once=2000)
        while follower.step():
            pass
        with service.database.transaction() as connection:
            users.add(connection, "analyst", "analyst", users.hashed(PASSWORD))
            key = keys.add(connection, "shop", "checkout")
            waiting = cases.by_risk(connection, SMALL)
        reviews.judge(service, "analyst", "good", {case.event: 0 for case in waiting[1::2]})
        while service.take_labels() or follower.step():
            pass
    return [order | {"chargeback_at": None} for order in orders[SMALL:]], key


def grow(folder, copies):
    """In SQL, since deciding a million events would take most of the time."""
    buyers = [
        n for n, key in listable_keys(tillwatch.load(folder).spec).items() if key.kind == "actor"
    ]
    last, older = copies - 1, f"({copies - 1} - k) * {10 * DAY}"
    with closing(Database(default_url(folder))) as store, store.transaction() as connection:
        run = connection.exec_driver_sql
        run("PRAGMA secure_delete = OFF"), run("PRAGMA cache_size = -500000")
        reports = run("SELECT count(*) FROM reports").scalar()
        event = {"event": f"event + k * {SMALL}"}
        number, earlier = {"number": f"number + k * {SMALL}"}, {"time": f"time - {older}"}
        named = {"id": f"id || iif(k = {last}, '', '-' || k)"}
        is_buyer = f"key IN ({', '.join(map(repr, buyers))}) AND k < {last}"
        changes = {
            "events": number | earlier | named,
            "details": number,
            "reports": event | named | {"number": f"number + k * {reports}"},
            "cases": event | {"risk": f"risk / (1 + (k < {last}) * 1000)"},
            "counted": event,
            "audit": earlier,
            "links": event | {"hash": f"iif({is_buyer}, random(), hash)"},
            "totals": {"start": f"start - {older}"},
        }
        run("CREATE TEMP TABLE copies (k)")
        connection.execute(
            sa.text("INSERT INTO copies VALUES (:k)"), [{"k": k} for k in range(copies)]
        )
        for name, changed in changes.items():
            columns = SCHEMA.tables[name].c.keys()
            cells = ", ".join(changed.get(column, column) for column in columns)
            run(f"CREATE TEMP TABLE first AS SELECT * FROM {name}"), run(f"DELETE FROM {name}")
            order = "ORDER BY 1, 2, 3" if name in ("links", "totals") else ""
            sums = ", ".join(f"{one} = {one} + excluded.{one}" for one in (*COUNTS, *AMOUNTS))
            merged = f"ON CONFLICT DO UPDATE SET {sums}" if name == "totals" else ""
            copied = f"SELECT {cells} FROM copies CROSS JOIN first {order}"
            run(f"INSERT INTO {name} ({', '.join(columns)}) {copied} {merged}")
            run("DROP TABLE first")
        run(f"UPDATE cursors SET events = events * {copies}, reports = reports * {copies}")
        # The windows start anew at the end of the log, from its last events alone.
        run("DELETE FROM settings WHERE name IN ('epoch', 'snapshot')")


@contextmanager
def served(folder):
    command = [sys.executable, "-m", "tillwatch", "serve", folder, "--port=0", "--check-every=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = next(line for line in server.stdout if "console is at" in line).split()[-1]
            options = {"follow_redirects": True, "trust_env": False, "timeout": 300}
            with httpx.Client(base_url=url, **options) as web:
                send(web, "/login", web.get("/login"), name="analyst", password=PASSWORD)
                yield web
        finally:
            server.terminate()


def send(web, path, page, **fields):
    return web.post(path, data=fields | {"csrf": re.search(r'csrf" value="(\w+)', page.text)[1]})


def pages(web):
    """Each as a function that fetches it."""
    queue = web.get("/queue")
    events = {n: web.get(f"/events/{n}").text for n in re.findall(r"events/(\d+)", queue.text)[:20]}
    ring = max(events, key=lambda number: events[number].count("<circle"))
    email = re.search(r'(/keys/email/-?\d+)"><bdi>([^<]*)', events[ring])
    paths = {
        "Queue": "/queue",
        "Event with a ring": f"/events/{ring}",
        "Newest events": "/events",
        "A buyer's key": email[1],
        "A country": re.search(r"/keys/billing_country/-?\d+", events[ring])[0],
        "Rules": "/rules",
        "A rule's matches": "/rule?name=dear",
        "Lists": "/lists",
        "Overview, 30 days": "/overview",
        "Overview, 90 days": "/overview?days=90",
        "Models": "/models",
        "Audit trail": "/audit",
    }
    return {name: lambda path=path: web.get(path) for name, path in paths.items()} | {
        "Search": lambda: send(web, "/search", queue, q=email[2]),
        "Backtest on 10,000": lambda: send(
            web, "/rule", queue, **RULE, do="backtest", events=SMALL
        ),
    }


def milliseconds(call):
    started = time.perf_counter()
    call().raise_for_status()
    return 1e3 * (time.perf_counter() - started)


def decisions(web, key, orders, beside=None):
    """One at a time, 50 a second at most, while another client fetches a page without a pause."""
    stop = threading.Event()

    def browse():
        while beside and not stop.is_set():
            beside()

    (browsing := threading.Thread(target=browse)).start()
    url, taken = web.base_url.join("/v1/events"), []
    with httpx.Client(headers={"Authorization": f"Bearer {key}"}, trust_env=False) as shop:
        for order in orders:
            taken.append(milliseconds(lambda order=order: shop.post(url, json=order)))
            time.sleep(0.02)
    stop.set(), browsing.join()
    median, slow = statistics.median(taken), statistics.quantiles(taken, n=20)[-1]
    return f"median {median:.1f} ms, p95 {slow:.1f} ms"


def main(events=1_000_000):
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        small, large = Path(name) / "small" / "model", Path(name) / "large" / "model"
        orders, key = fill(small)
        shutil.copytree(small.parent, large.parent)
        grow(large, copies := max(events // SMALL, 1))
        webs = [stack.enter_context(served(folder)) for folder in (small, large)]
        few, many = map(pages, webs)
        print(f"{'Median ms':<22}{SMALL:>12,}{copies * SMALL:>12,}{'Ratio':>8}")
        for page in few:
            turns = range(3 if "Backtest" in page else TURNS)
            taken = [(milliseconds(few[page]), milliseconds(many[page])) for _ in turns]
            one, other = map(statistics.median, zip(*taken, strict=True))
            print(f"{page:<22}{one:>12.1f}{other:>12.1f}{other / one:>8.2f}")
        besides = {"no page": None} | {
            p: many[p] for p in ("Event with a ring", "Backtest on 10,000")
        }
        for part, (page, beside) in enumerate(besides.items()):
            own = orders[part * SENT : (part + 1) * SENT]
            print(f"A decision beside {page.lower()}: {decisions(webs[1], key, own, beside)}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
