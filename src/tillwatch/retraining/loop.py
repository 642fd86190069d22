"""What a server does beside deciding: it follows promotions, and starts checks and retraining."""

import json
import logging
import threading
import time
from collections import Counter
from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from tillwatch.errors import InputError
from tillwatch.live import Service, StoreError
from tillwatch.model.folder import read_manifest
from tillwatch.monitor import health
from tillwatch.monitor.findings import KINDS, Health
from tillwatch.retraining.background import Child, Job
from tillwatch.retraining.registry import SWITCH, Registry
from tillwatch.store import alerts, settings, versions

LOG = logging.getLogger("tillwatch")
SHADOW_EVERY = 12  # checks
RESTS = 10  # times as long as it ran, at least, so that a large store does not keep a core busy


class Routine:
    """A command that is run now and then, never twice at once."""

    def __init__(self, service: Service, command: list[str], seconds: float) -> None:
        self._service, self._command, self._seconds = service, command, seconds
        self.child: Child | None = None
        self.due = time.monotonic() + (seconds or float("inf"))
        self._began = 0.0

    def tick(self, is_wanted: bool) -> None:
        clock = time.monotonic()
        if self.child and (job := self.child.status()).state != "running":
            if job.state == "failed":
                LOG.error("`tillwatch %s` failed: %s", " ".join(self._command), job.message)
            if self.due and self._seconds:
                self.due = clock + max(self._seconds, RESTS * (clock - self._began))
            self.child = None
        if is_wanted and not self.child and clock >= self.due:
            self._began, self.due = clock, float("inf")
            self.child = _start(self._service, *self._command)


class Loop(Collector):
    """Threads may share it. `check_every` is in seconds, and 0 is never."""

    def __init__(self, service: Service, check_every: float = 300.0) -> None:
        self._service, self._registry = service, Registry(service.folder, service.database)
        self._checks = Routine(service, ["monitor"], check_every)
        self._shadow = Routine(service, ["models", "compare"], SHADOW_EVERY * check_every)
        self._retraining: Child | None = None
        self._children, self._switching = threading.Lock(), threading.Lock()
        self._followed: list[str] | None = None
        self._entered = ""
        self._health: Health | None = None
        self._alerts = Counter[str]()

    def tick(self) -> None:
        service = self._service
        with service.database.transaction() as connection:
            self._health = health.saved(connection)
            self._alerts = Counter(alert.kind for alert in alerts.unresolved(connection))
            has_shadow = versions.in_state(connection, versions.SHADOW) is not None
        try:
            self._follow()
        except InputError as error:
            LOG.error("The model was not replaced: %s", error)
        if service.is_ready and self._entered != service.model.version:
            self._entered = service.model.version
            self._registry.listed()
        with self._children:
            self._checks.tick(service.is_ready)
            self._shadow.tick(service.is_ready and has_shadow)

    def close(self) -> None:
        with self._children:
            for child in filter(None, [self._checks.child, self._shadow.child, self._retraining]):
                child.end()

    def check_now(self) -> None:
        self._checks.due = self._shadow.due = 0

    def retrain(self, who: str) -> None:
        """It goes on in another process. `retraining` says how far."""
        with self._children:
            if self._retraining and self._retraining.status().state == "running":
                raise InputError("a retraining is under way already.")
            self._retraining = _start(self._service, "retrain", "--json", f"--who={who}")

    def retraining(self) -> Job | None:
        with self._children:
            job = self._retraining.status() if self._retraining else None
        if job and job.state == "done":
            return job._replace(message=json.loads(job.message)["comparison"]["verdict"])
        return job

    def shadow(self, version: str | None, who: str) -> None:
        self._registry.shadow(version, who)
        self._shadow.due = 0

    def promote(self, version: str, who: str, force: bool = False) -> None:
        self._registry.promote(version, who, force)
        self._follow()

    def roll_back(self, who: str) -> str:
        version = self._registry.roll_back(who)
        self._follow()
        return version

    def collect(self) -> Iterator[GaugeMetricFamily]:
        found = self._health or Health(0, "")

        def gauge(name: str, what: str, label: str, values: dict[str, float]) -> GaugeMetricFamily:
            family = GaugeMetricFamily(f"tillwatch_{name}", what, labels=[label])
            for key, value in values.items():
                family.add_metric([key], value)
            return family

        yield gauge("alerts", "Open incidents", "kind", {k: self._alerts[k] for k in KINDS})
        shifts = {shift.name: shift.size / shift.limit for shift in found.shifts}
        yield gauge("drift_ratio", "A shift over its limit; above 1 is drift", "series", shifts)
        figures = {figure.name: figure.value for figure in found.figures}
        yield gauge("performance_ratio", "Shares from the last check", "figure", figures)
        name, what = "tillwatch_last_check_timestamp_seconds", "When the store was last checked"
        yield GaugeMetricFamily(name, what, found.checked / 1e6)

    def _follow(self) -> None:
        """Each switch is tried once, unless it was the store that failed."""
        with self._switching:
            with self._service.database.transaction() as connection:
                switch = settings.read(connection, SWITCH)
            is_first = self._followed is None
            if (switch or []) == self._followed:
                return
            before, self._followed = self._followed, switch or []
            if not switch or switch[0] == self._service.model.version:
                return
            if is_first and switch[0] != read_manifest(self._service.folder)["version"]:
                return  # `train` has written the folder since.
            try:
                LOG.info("Now serving model %s.", self._service.reload().version)
            except StoreError:
                self._followed = before
                raise


def _start(service: Service, *command: str) -> Child:
    return Child([*command, str(service.folder.absolute())], service.database.url)
