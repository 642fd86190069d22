"""Window lengths that suit the data's pace: seconds for clicks, days for orders."""

from dataclasses import dataclass

import numpy as np

from tillwatch.ingest import Extent
from tillwatch.spec import microseconds

LADDER = ("1s", "10s", "1m", "10m", "1h", "1d", "7d", "30d", "90d")
HORIZONS = ("10m", "1h", "1d", "7d", "30d", "90d", "400d")
WINDOWS = 6
# These bound the memory that windows and keys take at the data's usual pace.
EVENTS_IN_A_WINDOW, EVENTS_IN_THE_HORIZON = 5_000_000, 50_000_000
# Most clicks bring a new device, so each takes far more memory than an order.
CLICKS_IN_A_WINDOW, CLICKS_IN_THE_HORIZON = 1_000_000, 2_000_000


@dataclass(frozen=True)
class Pace:
    windows: tuple[str, ...]  # shortest first
    horizon: str
    span: int

    @property
    def is_busy(self) -> bool:
        """Keys are forgotten within hours, so when two first met says little."""
        return microseconds(self.horizon) < microseconds("1d")


def pace_of(extent: Extent, domain: str | None) -> Pace:
    """The middle half sets the pace, so a stray date changes nothing."""
    if not extent.events:
        return Pace(LADDER[-WINDOWS:], HORIZONS[-1], 0)
    span = extent.span
    busy = (extent.late - extent.early) * 2 or span
    per_microsecond = extent.events / max(busy, microseconds("1m"))

    def fitting(lengths: tuple[str, ...], events: int) -> tuple[str, ...]:
        held = np.array([microseconds(length) for length in lengths]) * per_microsecond
        return lengths[: max(1, int(np.count_nonzero(held <= events)))]

    in_a_window, in_the_horizon = EVENTS_IN_A_WINDOW, EVENTS_IN_THE_HORIZON
    if domain == "clicks":
        in_a_window, in_the_horizon = CLICKS_IN_A_WINDOW, CLICKS_IN_THE_HORIZON
    # One window longer than the data is "ever"; a second would only repeat it.
    shorter = sum(microseconds(length) < span for length in LADDER)
    windows = fitting(LADDER[: max(WINDOWS, shorter + 1)], in_a_window)[-WINDOWS:]
    return Pace(windows, fitting(HORIZONS, in_the_horizon)[-1], span)
