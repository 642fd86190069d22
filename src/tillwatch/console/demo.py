"""A simulated business with a trained model, months of decisions, and events that go on coming."""

import logging
import os
import secrets
import shutil
from contextlib import closing
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from tillwatch.console import reviews
from tillwatch.console.events import Reading
from tillwatch.console.following import Follower
from tillwatch.console.site import Console
from tillwatch.ingest import read_events
from tillwatch.live import Service, StoreError
from tillwatch.live.service import Request, event_request
from tillwatch.model.secret import Secret
from tillwatch.progress import Progress
from tillwatch.retraining.loop import Loop
from tillwatch.simulate import simulate
from tillwatch.store import cases, log, users
from tillwatch.store.database import Database, default_url
from tillwatch.studies.train import train
from tillwatch.webhooks import outbox

LOG = logging.getLogger("tillwatch")
USER, FORMER_ANALYST = "demo", "simulated analyst"
ROWS = 40_000
# Long enough for labels to mature, and with a kind of fraud that the first model has not met.
PERIODS: dict[str, dict[str, Any]] = {
    "orders": {"days": 360, "new_fraud": 170, "drift": False},
    "listings": {"days": 360},
}
TRAINED, SERVED = 0.4, 0.85  # the shares of the events at which each stretch ends
AT_ONCE, LEFT_TO_REVIEW = 250, 20
SECONDS_BETWEEN_EVENTS, SECONDS_BETWEEN_CHECKS = 1.0, 120


class Demo:
    def __init__(self, business: str, rows: int | None, folder: Path, progress: Progress) -> None:
        for variable in outbox.ADDRESSES.values():  # Nothing simulated may reach a real shop.
            os.environ.pop(variable, None)
        _clear(folder)
        progress("Simulating", None)
        self._world = world = simulate(business, rows or ROWS, **PERIODS.get(business, {}))
        self._column = named = {role: column for column, role in world.roles.items()}
        history = world.as_of(world.events[named["time"]][round(len(world.events) * TRAINED)])
        secret = Secret.new()
        found = read_events(history, secret=secret.key, purpose="train")
        train(found, secret, None, progress).save(folder / "model")

        self._service = service = Service(folder / "model")
        self._next = len(history)
        reported = world.events.drop_nulls(named["label_time"]).sort(named["label_time"])
        self._reports = reported.filter(pl.col(named["label_time"]) > history[named["time"]].max())
        self.console = Console(service, Loop(service, SECONDS_BETWEEN_CHECKS), simulate=self._go_on)
        self.password = secrets.token_urlsafe(12)
        progress("Storing its history", None)
        service.import_events(history)
        with service.database.transaction() as connection:
            users.add(connection, USER, "analyst", users.hashed(self.password))
        self._live_through(round(len(world.events) * SERVED), progress)
        self.console.loop.check_now()

    def _live_through(self, end: int, progress: Progress) -> None:
        follower = Follower(self._service, self.console.terms, at_once=10 * AT_ONCE)
        first = self._next
        while self._next < end:
            progress("Deciding its past", (self._next - first) / (end - first))
            self._send(min(AT_ONCE, end - self._next))
            while follower.step():
                pass
            self._judge_the_oldest()

    def _go_on(self) -> float:
        if self._next < len(self._world.events):
            self._send(1)
            return SECONDS_BETWEEN_EVENTS
        LOG.info("The simulated traffic has ended. The console stays open.")
        return 365 * 86400

    def _send(self, count: int) -> None:
        """The next events, and the labels that arrive by then on those that were not stopped."""
        named, service = self._column, self._service
        events = self._world.events[self._next : self._next + count]
        due = self._reports.filter(pl.col(named["label_time"]) <= events[named["time"]][-1])
        sent = _as_sent(events.drop(named["label"], named["label_time"]))
        for result in service.handle([event_request(event) for event in sent]):
            if isinstance(result, StoreError):
                raise result
        self._next, self._reports = self._next + count, self._reports[len(due) :]
        with service.database.transaction() as connection:
            rows = log.events_by_id(connection, due[named["id"]].cast(pl.String).to_list())
            known = Reading(service.model).of_rows(connection, list(rows.values()))
        stopped = {event.id for event in known if event.is_stopped or event.is_fraud}
        labels = _as_sent(
            due.select(id=named["id"], label=named["label"], time=named["label_time"])
        )
        service.handle([_label(one) for one in labels if str(one["id"]) not in stopped])

    def _judge_the_oldest(self) -> None:
        with self._service.database.transaction() as connection:
            waiting = cases.by_risk(connection, LEFT_TO_REVIEW + AT_ONCE)
        oldest = sorted(case.event for case in waiting)[:-LEFT_TO_REVIEW]
        is_fraud = self._world.truth["fraud"]
        for verdict in reviews.ACTIONS:
            own = {n: 0 for n in oldest if is_fraud[n] == (verdict == "fraud")}
            reviews.judge(self._service, FORMER_ANALYST, verdict, own)


def _clear(folder: Path) -> None:
    """An earlier demo's store, unless that demo still runs."""
    if folder.exists():
        with closing(Database(default_url(folder / "model"))) as store, store.writer():
            pass
        shutil.rmtree(folder)


def _as_sent(table: pl.DataFrame) -> list[dict[str, Any]]:
    return msgspec.json.decode(table.write_json(), type=list[dict[str, Any]])


def _label(sent: dict[str, Any]) -> Request:
    return lambda reader: reader.label(sent["id"], sent["label"], sent["time"])
