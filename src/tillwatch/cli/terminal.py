"""What commands show while they work. Results go to standard output, and progress does not."""

import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from tillwatch.progress import Progress

if TYPE_CHECKING:
    from tillwatch.ingest import Events, Given, Spool

# Without a terminal, as in a log, a line is written at most this often.
SECONDS_BETWEEN_LINES = 10


@contextmanager
def showing_progress() -> Iterator[Progress]:
    with _tidy_on_termination():
        if sys.stderr.isatty():
            with _bar() as progress:
                yield progress
        else:
            yield _lines()


def read_to_train(
    given: "Given", spec: Path | None, secret: bytes, *, quietly: bool, whole: bool = False
) -> "Events | Spool":
    """Shows what was read and assumed, so that a wrong guess is seen before the long work."""
    from tillwatch.ingest import describe, open_events, read_whole
    from tillwatch.spec import Spec

    found: Events | Spool
    with showing_progress() as progress:
        if whole:
            progress("Reading events", None)
            found = read_whole(given, Spec.given(spec), secret, "train")
        else:
            found = open_events(
                given, Spec.given(spec), secret=secret, purpose="train", progress=progress
            )
        described = describe(found)
    if not quietly:
        print(*described, "", sep="\n", flush=True)
    return found


@contextmanager
def _tidy_on_termination() -> Iterator[None]:
    """So that a scheduler's SIGTERM, like Ctrl-C, removes the drafts on its way out."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


@contextmanager
def _bar() -> Iterator[Progress]:
    from rich import progress
    from rich.console import Console

    columns = ("{task.description}", progress.BarColumn(), progress.TimeRemainingColumn())
    console = Console(stderr=True)
    with progress.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:

        def show(stage: str, done: float | None) -> None:
            if [task.description for task in bar.tasks] != [stage]:
                for task in bar.task_ids:
                    bar.remove_task(task)
                bar.add_task(stage, total=None if done is None else 1)
            bar.update(bar.task_ids[0], completed=done)

        yield show


def _lines() -> Progress:
    from tillwatch.featurize.words import lasting

    last = time.monotonic()
    began: dict[str, float] = {}

    def show(stage: str, done: float | None) -> None:
        nonlocal last
        spent = time.monotonic() - began.setdefault(stage, time.monotonic())
        if time.monotonic() - last >= SECONDS_BETWEEN_LINES:
            last = time.monotonic()
            left = done and f": {done:.0%}, about {lasting(max(1, spent * (1 - done) / done))} left"
            print(stage + (left or ""), file=sys.stderr)

    return show
