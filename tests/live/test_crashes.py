"""Nothing acknowledged is lost: kills under load, a full disk, a takeover and a clean stop."""

import itertools
import random
import resource
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import numpy as np
import polars as pl
import pytest

from tillwatch.live import Service
from tillwatch.live.export import exported

KILLS, CLIENTS = 20, 6


class Checkouts:
    """Several clients that send orders as fast as they can, and retry what got no answer."""

    def __init__(self, orders):
        self.orders, self.numbers = orders, itertools.count(10**6)
        self.answers, self.unanswered = {}, []

    def next_order(self):
        try:
            return self.unanswered.pop()
        except IndexError:
            number = next(self.numbers)
            return self.orders[number % len(self.orders)] | {"order_id": number, "created_at": None}

    def send(self, server):
        while True:
            order = self.next_order()
            try:
                reply = server.post("/v1/events", json=order)
            except httpx.TransportError:
                self.unanswered.append(order)
                return
            assert reply.status_code == 200, reply.text
            self.answers[str(order["order_id"])] = reply.json()

    @contextmanager
    def sending(self, server):
        """The block must end the server."""
        before, deadline = len(self.answers), time.monotonic() + 60
        with ThreadPoolExecutor(CLIENTS) as pool:
            clients = [pool.submit(self.send, server) for _ in range(CLIENTS)]
            try:
                while len(self.answers) < before + CLIENTS and time.monotonic() < deadline:
                    time.sleep(0.01)
                yield
            finally:
                server.kill()
        for client in clients:
            client.result()


@pytest.fixture
def check_store(stored_features, batch_features):
    def check_store(folder, db, answers):
        """Every answer is in the log once, with the features that one file gives. Gives the ids."""
        with Service(folder, db) as service:
            served = stored_features(service)
            with service.database.frozen() as connection:
                table = exported(connection, service.reader)
                scores = dict(connection.exec_driver_sql("SELECT id, score FROM events").all())
        assert len(served) == len(table)
        assert {id: scores.get(id) for id in answers} == {
            id: a["score"] for id, a in answers.items()
        }
        table = table.with_columns(pl.col("order_id", "chargeback").cast(pl.Int64))
        # A file knows of a decline at once; requests that were decided together with it cannot.
        alike = [feature.kind != "stopped_count" for feature in service.model.plan.features]
        live, batch = np.array(list(served.values())), batch_features(service.model, table)
        np.testing.assert_array_equal(live[:, alike], batch[:, alike])
        return served.keys()

    return check_store


def test_kills_at_random_moments_lose_nothing(serve, folder, db, orders, check_store):
    checkouts, chance = Checkouts(orders), random.Random(0)
    for _ in range(KILLS):
        server = serve(folder, "--db", db, "--snapshot-every", 100)
        server.wait_for(200)
        with checkouts.sending(server):
            time.sleep(chance.uniform(0, 0.2))
    assert len(checkouts.answers) >= KILLS * CLIENTS
    check_store(folder, db, checkouts.answers)


def test_a_standby_takes_over_when_the_writer_dies(serve, folder, postgres, orders, check_store):
    db, checkouts = postgres.new_database(), Checkouts(orders)
    first, second = serve(folder, "--db", db), serve(folder, "--db", db)
    assert "Standing by" in second.said
    assert second.get("/healthz").status_code == 503
    assert second.post("/v1/events", json=orders[0]).status_code == 503
    assert second.post("/v1/model/reload").status_code == 200
    for server in (first, second):
        server.wait_for(200)
        with checkouts.sending(server):
            time.sleep(0.1)
    check_store(folder, db, checkouts.answers)


@pytest.mark.skipif(sys.platform != "linux", reason="changes the limits of another process")
def test_a_full_disk_answers_503_and_counts_nothing(serve, folder, orders, check_store):
    server, answers = serve(folder), {}

    def send(order):
        reply = server.post("/v1/events", json=order)
        if reply.status_code == 200:
            answers[str(order["order_id"])] = reply.json()
        return reply

    def limit_files(size):
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    assert send(orders[0]).status_code == 200
    limit_files(folder.with_suffix(".db-wal").stat().st_size + 100_000)
    replies = [send(order) for order in orders[1:30]]
    refused = next(reply for reply in replies if reply.status_code != 200)
    assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
    assert "the store" in refused.json()["error"]
    limit_files(resource.RLIM_INFINITY)
    server.wait_for(200)
    assert {send(order).status_code for order in orders[30:60]} == {200}
    server.kill()
    assert check_store(folder, None, answers) == answers.keys()


def test_a_clean_stop_answers_every_request_that_it_took(serve, folder, orders, check_store):
    server, checkouts = serve(folder), Checkouts(orders)
    with checkouts.sending(server):
        server.process.send_signal(signal.SIGTERM)
        assert server.process.wait(30) == 0
    assert check_store(folder, None, checkouts.answers) == checkouts.answers.keys()
    assert "Traceback" not in server.log()
