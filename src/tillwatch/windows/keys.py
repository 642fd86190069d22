"""A slot for each key that is remembered, and when that key was first and last seen."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tillwatch.hashing import MISSING
from tillwatch.jit import LOOK_AHEAD, in_place, inline, prefetch
from tillwatch.windows.log import BEFORE_TIME, Log, fitting, require
from tillwatch.windows.memory import SPARE_ROOM, zeros
from tillwatch.windows.terms import SECOND, Arrays, Ints, Matrix, Rows

RECENCY = ("seconds_since_last", "seconds_since_first")
# Events with no key all go to this slot, whose tallies are never read.
NOBODY = 0
HASH, FIRST, LAST = 0, 1, 2
# Slots double, until there are so many keys that memory counts for more than time.
FEWEST_SLOTS, MANY_KEYS = 16, 1 << 19

# A row for each key: its HASH, and when it was FIRST and LAST seen.
Seen = Ints


def seen_at(hashes: Ints, time: Ints) -> Seen:
    return np.column_stack([hashes, time, time]).compress(hashes != MISSING, axis=0)


def joined(seen: Seen, horizon: int) -> Seen:
    """One row for each key, from any number in time order. It is new again after the horizon."""
    seen = seen[np.argsort(seen[:, HASH], kind="stable")]
    is_new = np.r_[True, seen[1:, HASH] != seen[:-1, HASH]][: len(seen)]
    begins = is_new | (seen[:, FIRST] - np.roll(seen[:, LAST], 1) >= horizon)
    seen[:, FIRST] = seen[begins, FIRST][begins.cumsum() - 1]
    return seen.compress(np.roll(is_new, -1), axis=0)


class Keys:
    """Slots grow with the keys, and one is reused only once its key is past the horizon.

    By then the key's events have left every window, so its tallies are back at zero.
    """

    def __init__(self, log: Log, name: str, horizon: int, outputs: Ints) -> None:
        self.log, self.horizon, self.outputs = log, horizon, outputs
        self.column = log.add(f"{name}.slot", np.uint32)
        # Each has one plane for each window, then one row for each slot.
        self.tallies: Arrays = {"seen": np.zeros((1, 1, 3), np.int64)}
        self._index = self._free = np.zeros(0, np.uint32)
        self._size = 1  # slots in use or free; the tallies have room for more

    def add(self, name: str, windows: int, width: int, dtype: DTypeLike) -> str:
        self.tallies[name] = np.zeros((windows, 1, width), dtype)
        return name

    @property
    def slots(self) -> Rows:
        return self.log[self.column]

    def assign(self, hashes: Ints, out: Matrix, at: int) -> None:
        """Fill in the slot of each event of the chunk, and its measures of recency."""
        time, slots = self.log.current("time"), self.log.current(self.column)
        self._place(hashes, time, slots, out, at, self.outputs)

    def seen(self) -> Seen:
        seen: Seen = self.tallies["seen"][0, : self._size]
        return seen.compress(seen[:, HASH] != MISSING, axis=0)

    def adopt(self, seen: Seen) -> None:
        # Keys past the horizon are left out, or one could lose its slot before it is written.
        seen = seen[seen[:, LAST] > self.log.clock - self.horizon]
        hashes, last, slots = seen[:, HASH].copy(), seen[:, LAST].copy(), np.empty(len(seen), "u4")
        self._place(hashes, last, slots, np.empty((0, 0), np.float32), 0, np.full(2, -1))
        self.tallies["seen"][0, slots] = seen

    def _place(
        self, hashes: Ints, time: Ints, slots: Rows, out: Matrix, at: int, outputs: Ints
    ) -> None:
        done = 0
        while done < len(hashes):
            if not len(self._free):
                self._make_room()
            done, used = _assign(
                hashes,
                time,
                done,
                self.horizon,
                self._index,
                self._free,
                self.tallies["seen"][0],
                slots,
                out,
                at,
                outputs,
            )
            self._free = self._free[used:]

    def _make_room(self) -> None:
        # Windows have moved only as far as the event before this chunk.
        clock = self.log["time"][self.log.begin - 1] if self.log.begin else BEFORE_TIME
        size, free = self._size, np.empty(self._size, np.uint32)
        freed = _forget(self.tallies["seen"][0, :size], clock - self.horizon, free)
        held = size - freed
        wanted = max(FEWEST_SLOTS, held + (held if held < MANY_KEYS else held // 3))
        if wanted > size * 11 // 10 or held > size * 5 // 6:
            self._size = wanted
        if self._size > self.tallies["seen"].shape[1]:
            for name in self.tallies:
                self.tallies[name] = _grown(self.tallies[name], size, self._size)
        self._free = np.append(free[:freed], np.arange(size, self._size, dtype=np.uint32))
        if freed or len(self._index) < 2 * self._size:
            self._index = np.zeros(1 << (2 * self._size).bit_length(), np.uint32)
            _reindex(self._index, self.tallies["seen"][0, :size])

    def snapshot(self) -> Arrays:
        used = np.flatnonzero(self.tallies["seen"][0, : self._size, HASH]).max(initial=NOBODY) + 1
        return {name: tally[:, :used].copy() for name, tally in self.tallies.items()}

    def restore(self, saved: Arrays) -> None:
        slots = saved["seen"].shape[1]
        require(self.slots.max(initial=NOBODY) < slots)
        for name, tally in self.tallies.items():
            own = fitting(saved[name], (len(tally), slots, tally.shape[2]), tally.dtype)
            self.tallies[name] = _grown(own, slots, slots)
        self._size, self._index, self._free = slots, self._index[:0], self._free[:0]


def _grown(tally: NDArray[Any], used: int, slots: int) -> NDArray[Any]:
    grown = zeros((len(tally), SPARE_ROOM * slots, tally.shape[2]), tally.dtype, slots)
    grown[:, :used] = tally[:, :used]
    return grown


@in_place
def _forget(seen: Ints, until: int, free: Rows) -> int:
    """Empty the slots of keys last seen by then. Returns how many slots are `free`."""
    count = 0
    for slot in range(NOBODY + 1, len(seen)):
        if seen[slot, LAST] <= until or seen[slot, HASH] == MISSING:
            seen[slot, HASH], free[count] = MISSING, slot
            count += 1
    return count


@inline
def _find(index: Rows, seen: Ints, key: int) -> np.uint64:
    """Where the key is in the open-addressed index, or the empty place where it would go."""
    mask = np.uint64(len(index) - 1)
    place = np.uint64(key) & mask
    while index[place] != NOBODY and seen[index[place], HASH] != key:
        place = (place + np.uint64(1)) & mask
    return place


@in_place
def _reindex(index: Rows, seen: Ints) -> None:
    last, mask = len(seen) - 1, len(index) - 1
    for slot in range(len(seen)):
        prefetch(index, seen[min(slot + LOOK_AHEAD, last), HASH] & mask)
        if seen[slot, HASH] != MISSING:
            index[_find(index, seen, seen[slot, HASH])] = slot


@in_place
def _assign(
    hashes: Ints,
    time: Ints,
    done: int,
    horizon: int,
    index: Rows,
    free: Rows,
    seen: Ints,
    slots: Rows,
    out: Matrix,
    at: int,
    outputs: Ints,
) -> tuple[int, int]:
    """Go on until the chunk or the free slots run out. Returns events done and slots used."""
    used, last, mask = 0, len(hashes) - 1, len(index) - 1
    last_row, first_row = outputs[0], outputs[1]
    for i in range(done, len(hashes)):
        prefetch(index, hashes[min(i + 2 * LOOK_AHEAD, last)] & mask)
        prefetch(seen, 3 * index[hashes[min(i + LOOK_AHEAD, last)] & mask])
        key, now = hashes[i], time[i]
        since_last = since_first = np.nan
        slot = np.uint32(NOBODY)
        if key != MISSING:
            place = _find(index, seen, key)
            if index[place] == NOBODY:
                if used == len(free):
                    return i, used
                index[place] = free[used]
                seen[free[used], HASH], seen[free[used], LAST] = key, BEFORE_TIME
                used += 1
            slot = index[place]
            if now - seen[slot, LAST] >= horizon:
                seen[slot, FIRST] = now
            else:
                since_last = (now - seen[slot, LAST]) / SECOND
            since_first = (now - seen[slot, FIRST]) / SECOND
            seen[slot, LAST] = now
        slots[i] = slot
        if last_row >= 0:
            out[last_row, at + i] = since_last
        if first_row >= 0:
            out[first_row, at + i] = since_first
    return len(hashes), used
