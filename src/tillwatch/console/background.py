"""The work that goes on beside decisions, each kind on a thread of its own."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from tillwatch.console import reviews
from tillwatch.console.following import Follower
from tillwatch.console.site import Console
from tillwatch.errors import InputError
from tillwatch.live.service import log_fault
from tillwatch.webhooks import outbox

LOG = logging.getLogger("tillwatch")
SECONDS_IDLE, SECONDS_TO_FINISH = 1.0, 3
BUSY = 100  # events a second
SECONDS_WATCHED = 900  # after a user last opened a page
PAUSE_WATCHED, PAUSE_UNWATCHED = 0.5, 2.0  # seconds, once following has reached the log's end
# The most of the time that following takes: when it is quiet, and in a rush.
SHARE_QUIET, SHARE_WATCHED, SHARE_UNWATCHED = 0.5, 0.1, 0.03
Round = Callable[[], float]  # gives the seconds until the next


@contextmanager
def running(console: Console, upkeep: Round) -> Iterator[None]:
    rounds: dict[str, Round] = {"following": Following(console), "loop": partial(_tick, console)}
    rounds["upkeep"] = upkeep
    for name in filter(outbox.address, outbox.ADDRESSES):  # A slow receiver holds up no other.
        rounds[name] = partial(_deliver, console, name)
    if console.simulate:
        rounds["demo"] = console.simulate
    stop = threading.Event()
    threads = [
        threading.Thread(target=_repeat, args=(one, stop), name=f"tillwatch-{name}", daemon=True)
        for name, one in rounds.items()
    ]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join(SECONDS_TO_FINISH)
        console.loop.close()
        console.workers.shutdown(wait=False, cancel_futures=True)


class Following:
    """In a rush that no analyst watches, only the queue is kept up."""

    def __init__(self, console: Console) -> None:
        self._console, self._follower = console, Follower(console.service, console.terms)
        self._last, self._is_busy = time.monotonic(), False

    def __call__(self) -> float:
        service, follower, started = self._console.service, self._follower, time.monotonic()
        if not service.is_ready:
            return SECONDS_IDLE
        logged, is_watched = follower.logged, started - self._console.visited < SECONDS_WATCHED
        has_more = follower.step(queue_only=self._is_busy and not is_watched)
        has_more |= reviews.close_overdue(service) > 0
        self._is_busy = follower.logged - logged > BUSY * (started - self._last)
        self._last, spent = started, time.monotonic() - started
        if not has_more:
            return PAUSE_WATCHED if is_watched else PAUSE_UNWATCHED
        share = (SHARE_WATCHED if is_watched else SHARE_UNWATCHED) if self._is_busy else SHARE_QUIET
        return min(spent * (1 / share - 1), 10 * SECONDS_IDLE)


def _tick(console: Console) -> float:
    console.loop.tick()
    return SECONDS_IDLE


def _deliver(console: Console, destination: str) -> float:
    return 0 if outbox.deliver(console.service.database, [destination]) else SECONDS_IDLE


def _repeat(one: Round, stop: threading.Event) -> None:
    """A trouble is logged once, and tried again until it passes."""
    trouble, rest = "", 0.0
    while not stop.wait(rest):
        try:
            trouble, rest = "", one()
        except Exception as error:
            if repr(error) != trouble and isinstance(error, InputError):
                LOG.error("%s", error)
            elif repr(error) != trouble:
                log_fault(error)
            trouble, rest = repr(error), SECONDS_IDLE
