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
# Past this many events a second, following the log takes at most this share of the time.
BUSY, SHARE_WHEN_BUSY, SHARE_WHEN_QUIET = 100, 0.03, 0.5
Round = Callable[[], float]  # gives the seconds until the next


@contextmanager
def running(console: Console) -> Iterator[None]:
    rounds: dict[str, Round] = {"following": _Following(console), "loop": partial(_tick, console)}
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


class _Following:
    def __init__(self, console: Console) -> None:
        self._service, self._follower = console.service, Follower(console.service, console.terms)
        self._last = time.monotonic()

    def __call__(self) -> float:
        if not self._service.is_ready:
            return SECONDS_IDLE
        started, logged = time.monotonic(), self._follower.logged
        has_more = self._follower.step() | (reviews.close_overdue(self._service) > 0)
        is_busy = self._follower.logged - logged > BUSY * (started - self._last)
        self._last, spent = started, time.monotonic() - started
        rest = spent * (1 / (SHARE_WHEN_BUSY if is_busy else SHARE_WHEN_QUIET) - 1)
        return min(rest, 10 * SECONDS_IDLE) if has_more else SECONDS_IDLE / 2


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
