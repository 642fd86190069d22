"""Links between events with the same key and value, which keep distinct counts exact."""

import numpy as np

from tillwatch.hashing import MISSING
from tillwatch.jit import LOOK_AHEAD, in_place, inline, jit, prefetch
from tillwatch.windows.log import Log, fitting, require
from tillwatch.windows.memory import SPARE_ROOM, zeros
from tillwatch.windows.terms import Arrays, Ints, Rows

# A link is a distance in rows. It is 0 for an event with no value, and FAR where there is no twin.
FAR = 2**32 - 1
HASH, EVENT = 0, 1


class Pairs:
    """Remembers the latest event of each pair for as long as the longest window that counts it."""

    def __init__(self, log: Log, name: str, span: int) -> None:
        self.log, self.span = log, span
        self.back = log.add(f"{name}.back", np.uint32, span)
        self.ahead = log.add(f"{name}.ahead", np.uint32, span)
        self._latest = self._space = np.zeros((0, 2), np.int64)
        self._room = 0

    def link(self, pairs: Ints) -> None:
        log = self.log
        if self._room < len(pairs):
            # Twins that are out of the window of the chunk's first event matter no more.
            time = log["time"][: log.end]
            oldest = log.first + int(np.searchsorted(time, time[log.begin] - self.span, "right"))
            kept = _since(self._latest, oldest)
            size = 1 << (2 * (len(kept) + len(pairs))).bit_length()
            if size > len(self._space):
                self._space = zeros((SPARE_ROOM * size, 2), np.int64, size)
            else:
                self._latest.fill(MISSING)
            self._latest = self._space[:size]
            _fill(self._latest, kept)
            self._room = size * 2 // 3 - len(kept)
        back, ahead = log[self.back], log[self.ahead]
        self._room -= _link(pairs, log.first, log.begin, self._latest, back, ahead)

    def snapshot(self) -> Arrays:
        return {"latest": _since(self._latest, self.log.first + self.log.expired(self.span))}

    def restore(self, saved: Arrays) -> None:
        self._latest = fitting(saved["latest"], (len(saved["latest"]), 2), np.int64)
        self._space, self._room = self._space[:0], 0
        require((self._latest[:, EVENT] < self.log.first + self.log.end).all())


@jit
def _since(latest: Ints, oldest: int) -> Ints:
    count = 0
    for place in range(len(latest)):
        count += (latest[place, HASH] != MISSING) & (latest[place, EVENT] >= oldest)
    kept, count = np.empty((count + 1, 2), np.int64), 0
    for place in range(len(latest)):
        kept[count, HASH], kept[count, EVENT] = latest[place, HASH], latest[place, EVENT]
        count += (latest[place, HASH] != MISSING) & (latest[place, EVENT] >= oldest)
    return kept[:count]


@inline
def _find(latest: Ints, pair: int) -> np.uint64:
    mask = np.uint64(len(latest) - 1)
    place = np.uint64(pair) & mask
    # One test instead of two, because whether a pair is new cannot be foreseen.
    while min(np.uint64(latest[place, HASH] ^ pair), np.uint64(latest[place, HASH])):
        place = (place + np.uint64(1)) & mask
    return place


@in_place
def _fill(latest: Ints, kept: Ints) -> None:
    for i in range(len(kept)):
        place = _find(latest, kept[i, HASH])
        latest[place, HASH], latest[place, EVENT] = kept[i, HASH], kept[i, EVENT]


@in_place
def _link(pairs: Ints, first: int, begin: int, latest: Ints, back: Rows, ahead: Rows) -> int:
    """Returns how many pairs were new to the table."""
    new = 0
    for i in range(len(pairs)):
        prefetch(latest, 2 * (pairs[min(i + LOOK_AHEAD, len(pairs) - 1)] & (len(latest) - 1)))
        row = begin + i
        if pairs[i] == MISSING:
            back[row] = ahead[row] = 0
            continue
        place = _find(latest, pairs[i])
        is_new, twin = latest[place, HASH] == MISSING, latest[place, EVENT] - first
        new += is_new
        back[row], ahead[row] = FAR if is_new | (twin < 0) else row - twin, FAR
        latest[place, HASH], latest[place, EVENT] = pairs[i], first + row
    # Apart, and with no branch, so that these scattered writes do not hold up the search.
    for row in range(begin, begin + len(pairs)):
        link = np.int64(back[np.uint64(row)])
        ahead[np.uint64(row - link * (link != FAR))] = link
    return new
