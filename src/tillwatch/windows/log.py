"""The recent events, as columns that slide forward together, and where each window starts."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tillwatch.errors import InputError
from tillwatch.jit import count_up_to, in_place
from tillwatch.windows.memory import in_small_pages, space_for
from tillwatch.windows.terms import Arrays, Ints, Rows

BEFORE_TIME = -(2**62)
FEW_ROWS = 1 << 16


class Log:
    """Row r holds event number `first + r`. The current chunk is rows `begin` to `end`."""

    def __init__(self) -> None:
        self.columns: Arrays = {"time": np.empty(0, np.int64)}
        self._spans: dict[str, int] = {}
        self.first = self.begin = self.end = self._room = 0

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.columns[name]

    def add(self, name: str, dtype: DTypeLike, span: int | None = None) -> str:
        """With a `span`, its rows that have left a window of that length may be lost."""
        if span is not None:
            self._spans[name] = span
        self.columns[name] = np.empty(0, dtype)
        return name

    def current(self, name: str) -> NDArray[Any]:
        return self.columns[name][self.begin : self.end]

    @property
    def clock(self) -> int:
        return int(self["time"][self.end - 1]) if self.end else BEFORE_TIME

    def expired(self, span: int) -> int:
        """How many rows have left a window of this length."""
        return int(np.searchsorted(self["time"][: self.end], self.clock - span, "right"))

    def append(self, time: Ints, reach: int) -> None:
        """Open the next chunk. Rows older than `reach` may go to make room for it."""
        clock = self.clock
        if self.end + len(time) > self._room:
            self._make_room(len(time), self.expired(reach))
        self.begin, self.end = self.end, self.end + len(time)
        _never_backwards(time, clock, self.current("time"))

    def _make_room(self, rows: int, expired: int) -> None:
        kept = self.end - expired
        # A fifth stays free, so that each row is moved only a few times.
        self._room = (kept + rows) * 5 // 4
        lost = {name: max(self.expired(span), expired) for name, span in self._spans.items()}
        for name, column in self.columns.items():
            start = lost.get(name, expired)
            # New memory takes no room until it is written, so the lost rows then take none.
            if self._room > len(column) or start - expired > max(kept // 2, FEW_ROWS):
                self.columns[name] = in_small_pages((space_for(self._room),), column.dtype)
            elif not expired:
                continue
            self.columns[name][start - expired : kept] = column[start : self.end]
        self.first, self.end = self.first + expired, kept

    def snapshot(self, reach: int) -> Arrays:
        expired = self.expired(reach)
        kept = {name: column[expired : self.end].copy() for name, column in self.columns.items()}
        for name, span in self._spans.items():
            kept[name][: max(self.expired(span) - expired, 0)] = 0
        return kept | {"first": np.array(self.first + expired)}

    def restore(self, saved: Arrays) -> None:
        rows = saved["time"].shape[:1]
        self.columns = {n: fitting(saved[n], rows, c.dtype).copy() for n, c in self.columns.items()}
        self.first, self.end = int(saved["first"]), len(saved["time"])
        self._room = self.end


def fitting(saved: NDArray[Any], shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    require(saved.shape == shape and saved.dtype == dtype)
    return saved


def require(sound: bool | np.bool_) -> None:
    """The loops check no index, so a state from outside is checked before they see it."""
    if not sound:
        raise InputError("the saved state of the windows does not fit the model. Train again.")


@in_place
def _never_backwards(time: Ints, clock: int, taken: Ints) -> None:
    """A late event takes effect at the clock."""
    for i in range(len(time)):
        taken[i] = clock = max(clock, time[i])


@in_place
def find_starts(time: Ints, begin: int, spans: Ints, starts: Rows) -> None:
    """`starts[s, i + 1]` is the first row in window s of the chunk's event i.

    `starts[s, 0]` is the same for the event before the chunk. So the rows that leave the window
    when event i arrives are `range(starts[s, i], starts[s, i + 1])`.
    """
    for s, span in enumerate(spans):
        row = count_up_to(time[:begin], time[begin - 1] - span) if begin else 0
        start = starts[s]
        start[0] = row
        for i in range(1, len(start)):
            edge = time[np.uint64(begin + i - 1)] - span
            while time[np.uint64(row)] <= edge:
                row += 1
            start[i] = row
