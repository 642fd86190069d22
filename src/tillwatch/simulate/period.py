"""Simulated time: the rhythm of days and weeks, episodes of related events, and drift."""

from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
from numpy.random import Generator

from tillwatch.simulate.draws import Floats, Ints, Mask

MINUTE = 60.0
HOUR = 60 * MINUTE
DAY = 24 * HOUR
START = datetime(2025, 1, 6, tzinfo=UTC)  # a Monday

_HOURLY_PACE = np.array([5, 3, 2, 2, 2, 3, 5, 8, 10, 12, 13, 13,
                         14, 14, 13, 12, 12, 13, 15, 17, 18, 16, 12, 8]) / 10  # fmt: skip
_DAILY_PACE = np.array([1.1, 1.0, 0.95, 0.95, 0.85, 0.9, 1.25])
_FEWEST_EPISODES = 12


@dataclass(frozen=True)
class Episodes:
    """Events in groups: a customer's orders, an attack's attempts, a seller's listings."""

    time: Floats  # per event, in seconds from the start
    episode: Ints  # per event
    began: Floats  # per episode; negative if it was under way at the start

    @property
    def count(self) -> int:
        return len(self.began)

    def firsts(self) -> Ints:
        """For each event, its episode's earliest row. Index a frame by it to share values."""
        earliest = np.full(self.count, np.inf)
        np.minimum.at(earliest, self.episode, self.time)
        rows = np.flatnonzero(self.time == earliest[self.episode])
        first = np.zeros(self.count, np.int64)
        first[self.episode[rows]] = rows
        return first[self.episode]


@dataclass(frozen=True)
class Period:
    seconds: float
    drift: bool
    new_fraud: float | None = None  # the second at which a new kind of fraud begins

    def episodes(
        self, rng: Generator, rows: int, *, size: float, length: float, rhythm: float = 1.0
    ) -> Episodes:
        """Group `rows` events, about `size` to an episode and `length` seconds after its first.

        Events that overrun the end come back at the start, as the tail of another episode that
        began before it. So the first day looks like the last, and only drift changes the mix.
        `rhythm` runs from 0 for a machine to 1 for people who sleep.
        """
        opens = rng.random(rows) * min(size, rows / _FEWEST_EPISODES) < 1
        opens[:1] = True
        episode = np.cumsum(opens) - 1
        count = int(opens.sum())
        # Even a handful of attacks is spread over the period, so that any split holds some.
        strata = min(count, 2 * _FEWEST_EPISODES)
        began = np.sort(np.arange(count) * strata // count + rng.random(count)) / strata
        reach = began[episode] + rng.exponential(length / self.seconds, rows) * ~opens
        laps = reach.astype(np.int64)

        overran = np.flatnonzero(laps)
        tails, tail = np.unique(laps[overran] * count + episode[overran], return_inverse=True)
        episode[overran] = count + tail
        began = self._follow_rhythm(began, rhythm)
        began_earlier = began[tails % count] - tails // count * self.seconds
        time = self._follow_rhythm(reach - laps, rhythm)
        return Episodes(time, episode, np.concatenate([began, began_earlier]))

    def careful(self, rng: Generator, episodes: Episodes) -> Mask:
        """Per event, whether its fraudster has given up the crude tactics."""
        share = 0.1 + 0.6 * episodes.began / self.seconds if self.drift else 0.3
        chosen: Mask = rng.random(episodes.count) < share
        return chosen[episodes.episode]

    def _follow_rhythm(self, progress: Floats, rhythm: float) -> Floats:
        """Turn even progress through the period into seconds, crowding the busy hours."""
        knots = np.append(np.arange(0, self.seconds, HOUR), self.seconds)
        hours = np.arange(len(knots) - 1)
        pace = 1 - rhythm + rhythm * _HOURLY_PACE[hours % 24] * _DAILY_PACE[hours // 24 % 7]
        done = np.append(0, np.cumsum(pace * np.diff(knots)))
        seconds: Floats = np.interp(progress, done / done[-1], knots)
        return seconds
