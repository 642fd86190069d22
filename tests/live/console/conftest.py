import asyncio
import itertools
import json
import re
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest
from argon2 import PasswordHasher

from tillwatch.api.desk import Desk
from tillwatch.api.endpoint import Caller, Site
from tillwatch.api.metrics import Metrics
from tillwatch.api.routes import application
from tillwatch.console.following import Follower
from tillwatch.console.reviews import Terms
from tillwatch.console.site import Console
from tillwatch.live import Service
from tillwatch.live.service import event_request
from tillwatch.retraining.loop import Loop
from tillwatch.spec import Rule
from tillwatch.store import keys, log, users

PASSWORD = "a long enough password"
QUICK_HASH = PasswordHasher(1, 8, 1).hash(PASSWORD)
SECRET = "whsec_" + "c2VjcmV0" * 5
KEYS = ("customer_id", "email", "card", "shipping_address", "ip", "device_id")


class InProcess(httpx.ASGITransport, httpx.BaseTransport):
    def handle_request(self, request):
        async def call():
            reply = await self.handle_async_request(request)
            return httpx.Response(
                reply.status_code, headers=reply.headers, content=await reply.aread()
            )

        return asyncio.run(call())


class Analyst(httpx.Client):
    """A browser without the browser."""

    def __init__(self, app, origin="http://127.0.0.1", follow_redirects=True, **options):
        way = InProcess(app, **options)
        super().__init__(
            base_url=f"{origin}/console", transport=way, follow_redirects=follow_redirects
        )

    def log_in(self, name, password=PASSWORD, **fields):
        return self.send_form("/login", "/login", name=name, password=password, **fields)

    def send_form(self, path, shown_on="/account", **fields):
        csrf = re.search(r'name="csrf" value="(\w+)"', self.get(shown_on).text)[1]
        return self.post(path, data=fields | {"csrf": csrf})

    def judge(self, number, verdict, version=0, **fields):
        return self.send_form(
            f"/events/{number}/verdict", verdict=verdict, version=version, **fields
        )

    def queue(self):
        table = re.search(r'id="queue".*?</table>', self.get("/queue").text, re.S)
        return re.findall(r'/events/\d+">([^<]*)', table[0]) if table else []


class Shop:
    """A service with its console, in this process. Nothing follows the log until `settle`."""

    def __init__(self, service, usual, stack):
        self.service, self._usual = service, usual
        self.console = Console(service, Loop(service, 0))
        stack.callback(self.console.workers.shutdown)
        metrics, self._numbers = Metrics(service), itertools.count(1)
        roles = {keys.digest(r.encode()): Caller(f"key ({r})", r) for r in ("checkout", "analyst")}
        self.app = application(
            Site(service, metrics, Desk(service, metrics), roles, roles), self.console
        )
        self.api = httpx.Client(base_url="http://127.0.0.1", transport=InProcess(self.app))
        self.api.headers["Authorization"] = "Bearer analyst"
        # The tests choose each decision with the discount code.
        for code, action in (("R", "review"), ("D", "decline"), ("A", "approve")):
            service.save_rule(Rule(f"code {code}", f"discount_code = '{code}'", action))

    def browser(self, **options):
        return Analyst(self.app, **options)

    def user(self, name="ann", role="analyst"):
        with self.service.database.transaction() as connection:
            users.add(connection, name, role, QUICK_HASH)
        browser = self.browser()
        assert "/queue" in browser.log_in(name).url.path
        return browser

    def order(self, id, code="R", **fields):
        """An order with keys of its own, unless they are given. Gives its number in the log."""
        n = next(self._numbers)
        own = {key: f"{key}-{n}" for key in KEYS} | {
            "email": f"b{n}@example.com",
            "ip": f"10.0.{n}.1",
        }
        plain = {"order_id": id, "discount_code": code, "total": 40, "status": None}
        answer = self.service.decide(self._usual | own | plain | fields)
        assert answer.decision[0].upper() == code or self.service.shadow
        with self.service.database.transaction() as connection:
            return log.ends(connection)[0] - 1

    def send(self, events):
        return self.service.handle([event_request(event) for event in events])

    def settle(self, at_once=200, **terms):
        follower = Follower(self.service, Terms(**terms), at_once)
        while self.service.take_labels() or follower.step():
            pass

    def record(self, id):
        return self.api.get(f"/v1/events/{id}").json()


@pytest.fixture
def open_shop(folder, orders):
    with ExitStack() as stack:
        yield lambda db=None, folder=folder, **options: Shop(
            stack.enter_context(Service(folder, db, **options)), orders[0], stack
        )


@pytest.fixture
def own(open_shop):
    return open_shop()


@pytest.fixture
def either(open_shop, db):
    """On each kind of store."""
    return open_shop(db)


@pytest.fixture
def receiver(monkeypatch):
    """A shop's webhook on loopback. It answers with `statuses` in turn, and then with 200."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            server.calls.append((dict(self.headers), body))
            self.send_response(server.statuses.pop(0) if server.statuses else 200)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.calls, server.statuses, server.secret = [], [], SECRET
        server.reviews = lambda: [json.loads(body)["data"] for _, body in server.calls]
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("TILLWATCH_VERDICT_URL", f"http://127.0.0.1:{server.server_port}/hook")
        monkeypatch.setenv("TILLWATCH_WEBHOOK_SECRET", SECRET)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
        server.shutdown()
