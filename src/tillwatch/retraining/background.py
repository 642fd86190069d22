"""A tillwatch command in a process of its own, which gives way to the service."""

import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from typing import IO, NamedTuple

from tillwatch.store.clock import now

LOWEST_PRIORITY, SECONDS_TO_END = 19, 5


class Job(NamedTuple):
    state: str  # running, done or failed
    started: int
    message: str


class Child:
    def __init__(self, arguments: list[str], store: str) -> None:
        self.started = now()
        self._ended: Job | None = None
        self._output, self._errors = (tempfile.TemporaryFile() for _ in range(2))  # noqa: SIM115
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "tillwatch", *arguments],
            env=os.environ | {"TILLWATCH_DB": store},  # A command line would show its password.
            stdin=subprocess.DEVNULL,
            stdout=self._output,
            stderr=self._errors,
        )
        if hasattr(os, "setpriority"):
            with suppress(ProcessLookupError):
                os.setpriority(os.PRIO_PROCESS, self._process.pid, LOWEST_PRIORITY)

    def status(self) -> Job:
        """Each of these commands prints its result last, so one that prints nothing has failed."""
        if self._ended is None and (code := self._process.poll()) is not None:
            output, errors = (_taken(file) for file in (self._output, self._errors))
            said = [line for line in errors.splitlines() if line.startswith("tillwatch: ")]
            # Any other line may quote a customer.
            why = said[-1].removeprefix("tillwatch: ") if said else f"it ended with code {code}."
            is_done = code in (0, 1) and output
            self._ended = (
                Job("done", self.started, output) if is_done else Job("failed", self.started, why)
            )
        return self._ended or Job("running", self.started, "")

    def end(self) -> None:
        self._process.terminate()
        try:
            self._process.wait(SECONDS_TO_END)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self.status()


def _taken(file: IO[bytes]) -> str:
    with file:
        file.seek(0)
        return file.read().decode(errors="replace").strip()
