"""How many events there are, and when: all that planning needs to know of them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Extent:
    """Times are in microseconds. The middle half of the events lies from `early` to `late`."""

    events: int = 0
    first: int = 0
    early: int = 0
    late: int = 0
    last: int = 0

    @classmethod
    def of(cls, time: NDArray[np.int64]) -> Self:
        """`time` is in order."""
        if not (events := len(time)):
            return cls()
        return cls(events, *time[[0, events // 4, events * 3 // 4, -1]].tolist())

    @property
    def span(self) -> int:
        return self.last - self.first
