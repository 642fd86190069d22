"""Where events come from. Addresses are random numbers until they are written out."""

import numpy as np
import polars as pl
from numpy.random import Generator

from tillwatch.simulate.draws import Ints, popular


class Internet:
    """Homes, mobile gateways and data centres. Honest people and fraudsters use all three."""

    def __init__(self, rng: Generator, rows: int) -> None:
        self._rng = rng
        self._homes = self._networks(100 + rows // 20)
        self._data_centres = self._networks(8 + rows // 20_000)
        self._gateways = self._hosts(self._networks(4), 8 + int(rows**0.5) // 5)

    def home(self, size: int) -> Ints:
        return self._hosts(self._homes, size)

    def data_centre(self, size: int) -> Ints:
        return self._hosts(self._data_centres, size)

    def carrier(self, size: int) -> Ints:
        return self._gateways[popular(self._rng, size, len(self._gateways), skew=1.5)]

    def _networks(self, count: int) -> Ints:
        # First bytes 11 to 99 hold no private or special range, which a reader might discard.
        return self._rng.integers(11 << 16, 100 << 16, count) << 8

    def _hosts(self, networks: Ints, size: int) -> Ints:
        network: Ints = self._rng.choice(networks, size)
        return network + self._rng.integers(1, 255, size)


def dotted(addresses: pl.Series) -> pl.Series:
    """Write addresses out. Looking up two halves is faster than formatting four numbers."""
    byte = pl.Series([str(value) for value in range(256)])
    half = np.arange(1 << 16)
    halves = byte.gather(half >> 8) + "." + byte.gather(half & 255)
    return (halves + ".").gather(addresses // 65536) + halves.gather(addresses % 65536)
