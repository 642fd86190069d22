import itertools
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import numpy as np
import polars as pl
import pytest

from tillwatch.featurize.builder import Builder
from tillwatch.featurize.source import Source
from tillwatch.ingest import read_events
from tillwatch.live import Service
from tillwatch.store import log

KEY = "a-key-for-the-tests-alone"
SECRETS = {"TILLWATCH_STRIPE_SECRET": "whsec_test", "TILLWATCH_SHOPIFY_SECRET": "shopify-test"}
NUMBERS = itertools.count()


class Postgres:
    """A real server, in a temporary folder and on loopback."""

    def __init__(self, programs, folder):
        self.programs, self.data = programs, folder / "data"
        self.user = "nobody" if os.geteuid() == 0 else None  # initdb refuses root
        if self.user:
            shutil.chown(folder, self.user)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.run("initdb", "--auth=trust", "--username=shop", "--encoding=UTF8", "--no-sync")
        settings = f"-p {self.port} -h 127.0.0.1 -k {folder}"
        self.run("pg_ctl", "start", "--wait", "-l", folder / "log", "-o", settings)

    def run(self, program, *arguments):
        command = [self.programs / program, "-D", self.data, *arguments]
        subprocess.run(
            command, user=self.user, cwd="/", check=True, capture_output=True, timeout=60
        )

    def execute(self, statement):
        import psycopg

        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(statement)

    def url(self, name):
        return f"postgresql://shop@127.0.0.1:{self.port}/{name}"

    def new_database(self):
        name = f"store{next(NUMBERS)}"
        self.execute(f"CREATE DATABASE {name}")
        return self.url(name)


@pytest.fixture(scope="session")
def postgres():
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")]
    if not any(found):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is not installed")
    with tempfile.TemporaryDirectory() as folder:
        server = Postgres(Path(next(filter(None, found))).resolve().parent, Path(folder))
        yield server
        server.run("pg_ctl", "stop", "--mode=immediate")


@pytest.fixture(params=["sqlite", "postgresql"])
def db(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/store.db"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def folder(shop_model, tmp_path):
    shop_model.save(tmp_path / "model")
    return tmp_path / "model"


@pytest.fixture
def service(folder):
    with Service(folder) as service:
        yield service


@pytest.fixture(scope="session")
def orders(new_orders):
    """As a checkout would send them."""
    return json.loads(new_orders.write_json())


@pytest.fixture(scope="session")
def stored_features():
    def stored_features(service):
        """Of each decided event of the log, by its id."""
        with service.database.transaction() as connection:
            rows = log.events_from(connection, 0, 10**9)
        assert [row.number for row in rows] == list(range(len(rows)))
        return {row.id: np.frombuffer(row.features, np.float32) for row in rows if row.decision}

    return stored_features


@pytest.fixture(scope="session")
def batch_features(past_orders):
    def batch_features(model, events):
        """What one file with the model's training events and then these gives for these."""
        whole = pl.concat([past_orders, events], how="diagonal_relaxed")
        key = model.secret.key
        source = Source(read_events(whole, model.spec, secret=key, purpose="score"), key)
        builder = Builder(model.plan)
        builder.windows.report(source.knowledge.reports)
        matrix = builder.step(source.chunk(model.plan), source.table(slice(len(source))))
        return matrix.T[source.numbers[len(past_orders) :]]

    return batch_features


class Server(httpx.Client):
    """`tillwatch serve` in a process of its own, and a client of it."""

    def __init__(self, *arguments, key=KEY, **process):
        command = [sys.executable, "-m", "tillwatch", "serve", *map(str, arguments), "--port", "0"]
        self.errors = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self.process = subprocess.Popen(
            command,
            env=os.environ | SECRETS | {"TILLWATCH_API_KEY": key},
            stdout=subprocess.PIPE,
            stderr=self.errors,
            text=True,
            **process,
        )
        self.said = ""
        while not (address := re.search(r"https?://[\d.:]+\d", self.said)):
            self.said += (line := self.process.stdout.readline())
            assert line, self.log()
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        super().__init__(
            base_url=address[0], headers=headers, timeout=60, trust_env=False, verify=False
        )

    def log(self):
        return os.pread(self.errors.fileno(), 1 << 20, 0).decode()

    def wait_for(self, status, path="/healthz", **options):
        deadline = time.monotonic() + 60
        while self.get(path, **options).status_code != status:
            assert time.monotonic() < deadline, self.log()
            time.sleep(0.02)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def end(self):
        self.kill()
        self.process.stdout.close()
        self.errors.close()
        self.close()


@contextmanager
def servers():
    with ExitStack() as stack:

        def start(*arguments, **options):
            server = Server(*arguments, **options)
            stack.callback(server.end)
            return server

        yield start


@pytest.fixture
def serve():
    with servers() as start:
        yield start


@pytest.fixture(scope="module")
def server(shop_model, tmp_path_factory):
    """One for the tests of a file, which therefore use ids of their own."""
    folder = tmp_path_factory.mktemp("served") / "model"
    shop_model.save(folder)
    with servers() as start:
        server = start(folder)
        server.folder = folder
        yield server
