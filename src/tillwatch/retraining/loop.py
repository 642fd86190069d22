"""What a server does beside deciding: it follows promotions, and starts checks and retraining."""

import json
import logging
import threading
import time
from collections.abc import Callable

from tillwatch.errors import InputError
from tillwatch.live import Service, StoreError
from tillwatch.model.folder import read_manifest
from tillwatch.retraining.background import Child, Job
from tillwatch.retraining.registry import SWITCH, Registry
from tillwatch.store import settings, versions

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

    def tick(self, is_wanted: Callable[[], bool]) -> None:
        clock = time.monotonic()
        if self.child and (job := self.child.status()).state != "running":
            if job.state == "failed":
                LOG.error("`tillwatch %s` failed: %s", " ".join(self._command), job.message)
            if self.due and self._seconds:
                self.due = clock + max(self._seconds, RESTS * (clock - self._began))
            self.child = None
        if not self.child and clock >= self.due and is_wanted():
            self._began, self.due = clock, float("inf")
            self.child = _start(self._service, *self._command)


class Loop:
    """Threads may share it. `check_every` is in seconds, and 0 is never."""

    def __init__(self, service: Service, check_every: float = 300.0) -> None:
        self._service, self._registry = service, Registry(service.folder, service.database)
        self._checks = Routine(service, ["monitor"], check_every)
        self._shadow = Routine(service, ["models", "compare"], SHADOW_EVERY * check_every)
        self._retraining: Child | None = None
        self._children, self._switching = threading.Lock(), threading.Lock()
        self._followed: list[str] | None = None
        self._entered = ""

    def tick(self) -> None:
        service = self._service
        try:
            self._follow()
        except StoreError:
            raise  # It is tried again, so it must not be logged each time.
        except InputError as error:
            LOG.error("The model was not replaced: %s", error)
        if service.is_ready and self._entered != service.model.version:
            self._entered = service.model.version
            self._registry.listed()
        with self._children:
            self._checks.tick(lambda: service.is_ready)
            self._shadow.tick(lambda: service.is_ready and self._has_shadow())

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

    def promote(self, version: str, who: str) -> None:
        self._registry.promote(version, who)
        self._follow()

    def roll_back(self, who: str) -> str:
        version = self._registry.roll_back(who)
        self._follow()
        return version

    def _has_shadow(self) -> bool:
        with self._service.database.transaction() as connection:
            return versions.in_state(connection, versions.SHADOW) is not None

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
