"""What one running console keeps in memory. None of it matters after a restart."""

import math
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from tillwatch.console.events import Reading
from tillwatch.console.reviews import Terms
from tillwatch.errors import InputError
from tillwatch.live import Service
from tillwatch.retraining.loop import Loop

WORKERS = 4
SECONDS_LOOKING = 180
SECONDS_THROTTLED = 900
# Failed logins, by what they have in common. Guessing from one address cannot lock a user out.
MOST_FAILURES = {"both": 5, "name": 25, "address": 50}


class ThrottledError(InputError):
    pass


class Throttle:
    def __init__(self) -> None:
        self._failures: dict[tuple[str, ...], deque[float]] = {}
        self._lock = threading.Lock()

    def attempt(self, name: str, address: str) -> None:
        """It counts as a failure until `succeeded`, so that attempts at once gain nothing."""
        with self._lock:
            now = time.monotonic()
            since = now - SECONDS_THROTTLED
            self._failures = {
                k: own for k, own in self._failures.items() if own and own[-1] > since
            }
            for key in self._keys(name, address):
                own = self._failures.get(key)
                if own and len(own) == own.maxlen and own[0] > since:
                    minutes = int(own[0] - since) // 60 + 1
                    raise ThrottledError(f"too many failed attempts. Try again in {minutes} min.")
            for key in self._keys(name, address):
                self._failures.setdefault(key, deque(maxlen=MOST_FAILURES[key[0]])).append(now)

    def succeeded(self, name: str, address: str) -> None:
        with self._lock:
            both, *wider = self._keys(name, address)
            self._failures.pop(both, None)
            for own in filter(None, map(self._failures.get, wider)):
                own.pop()

    @staticmethod
    def _keys(name: str, address: str) -> list[tuple[str, ...]]:
        return [("both", name, address), ("name", name), ("address", address)]


class Presence:
    """Who is looking at which review, so that the queue hands each analyst another."""

    def __init__(self) -> None:
        self._looking: dict[str, tuple[int, float]] = {}
        self.skipped: dict[str, set[int]] = defaultdict(set)

    def look(self, who: str, event: int) -> None:
        self._looking[who] = event, time.monotonic()

    def leave(self, who: str) -> None:
        self._looking.pop(who, None)
        self.skipped.pop(who, None)

    def others(self, who: str) -> dict[int, str]:
        since, looking = time.monotonic() - SECONDS_LOOKING, self._looking.copy()
        return {event: name for name, (event, at) in looking.items() if name != who and at > since}


@dataclass
class Console:
    service: Service
    loop: Loop
    terms: Terms = field(default_factory=Terms)
    simulate: Callable[[], float] | None = None  # sends the demo's next event; gives the pause

    def __post_init__(self) -> None:
        self.throttle, self.presence = Throttle(), Presence()
        self.visited = -math.inf  # when a user last opened a page, by the monotonic clock
        self.messages: dict[str, tuple[str, str, str]] = {}  # for each user's next page
        # Pages have threads of their own, so they neither block the event loop nor starve the API.
        self.workers = ThreadPoolExecutor(WORKERS, "tillwatch-console")
        self.editing, self.backtesting, self.hashing = (threading.Lock() for _ in range(3))
        self._reading = Reading(self.service.model)

    @property
    def reading(self) -> Reading:
        if self._reading.model is not self.service.model:
            self._reading = Reading(self.service.model)
        return self._reading
