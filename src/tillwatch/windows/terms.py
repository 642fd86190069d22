"""What goes into the kernel. Every time and length is in microseconds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tillwatch.hashing import combine

Ints = NDArray[np.int64]
Rows = NDArray[np.uint32]
Marks = NDArray[np.uint8]
Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Matrix = Singles  # a row for each feature, and a column for each event
Arrays = dict[str, NDArray[Any]]

SECOND = 1_000_000

# What is known of an event.
UNKNOWN, GOOD, FRAUD = 0, 1, 2
# Outcomes after which there can be no chargeback: the payment failed, or the shop stopped it.
FAILED, VOIDED = 3, 4
# After a failure, this lets the event turn good after all.
PAID = 5


@dataclass(frozen=True)
class Measure:
    """One number for each event, about the events that share its key.

    An empty `key` is shared by all events. `of` names a value, or the key that `distinct` counts.
    With `via`, `last_fraud` gives that other measure of the fraud, which must be wanted too.
    """

    kind: str
    key: tuple[str, ...]
    window: int = 0
    of: str = ""
    via: "Measure | None" = None


@dataclass(frozen=True)
class Timing:
    delay: int  # until an event is mature
    memory: int  # how long after that its label still counts
    horizon: int  # a key unseen for this long is new again; no window may be longer


@dataclass(frozen=True)
class Chunk:
    """Events in time order."""

    time: Ints
    keys: Mapping[str, Ints]  # hashes; 0 is a missing key
    values: Mapping[str, NDArray[np.float64]]  # NaN is a missing value
    verdicts: Marks  # what each event is known to be once mature, unless a report says otherwise

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: slice | NDArray[Any]) -> "Chunk":
        return Chunk(
            self.time[rows],
            {name: hashes[rows] for name, hashes in self.keys.items()},
            {name: values[rows] for name, values in self.values.items()},
            self.verdicts[rows],
        )

    def hashes(self, key: tuple[str, ...]) -> Ints:
        """One hash for each event's compound key. The empty key is the same for all."""
        if not key:
            return np.ones(len(self), np.int64)
        return reduce(combine, [self.keys[name] for name in key])

    @classmethod
    def joined(cls, chunks: Sequence[Self]) -> Self:
        return cls(
            np.concatenate([chunk.time for chunk in chunks]),
            {key: np.concatenate([c.keys[key] for c in chunks]) for key in chunks[0].keys},
            {of: np.concatenate([c.values[of] for c in chunks]) for of in chunks[0].values},
            np.concatenate([chunk.verdicts for chunk in chunks]),
        )


@dataclass(frozen=True)
class Reports:
    """The second stream: labels, corrections and outcomes, each with the time it became known.

    Events are numbered from 0 in the order that the kernel meets them. A report may be handed over
    early, even before its event, but its time is never before its event's.
    """

    time: Ints
    event: Ints
    kind: Marks  # GOOD, FRAUD, FAILED, VOIDED or PAID

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: slice | NDArray[Any]) -> "Reports":
        return Reports(self.time[rows], self.event[rows], self.kind[rows])

    @classmethod
    def none(cls) -> Self:
        return cls(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.uint8))

    def merged(self, later: "Reports") -> "Reports":
        """Both, in the order in which they take effect. These must be in that order already."""
        if not len(later):
            return self
        start = np.searchsorted(self.time, later.time.min(), "left")
        end = np.searchsorted(self.time, later.time.max(), "right")
        mixed = _joined(self[start:end], later)
        return _joined(self[:start], mixed[np.lexsort((mixed.event, mixed.time))], self[end:])


def _joined(*parts: Reports) -> Reports:
    return Reports(
        np.concatenate([part.time for part in parts]),
        np.concatenate([part.event for part in parts]),
        np.concatenate([part.kind for part in parts]),
    )
