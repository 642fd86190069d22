"""Random columns, drawn whole."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from numpy.random import Generator
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]

_TOKEN_LETTERS = np.frombuffer(b"abcdefghjkmnpqrstuvwxyz23456789", np.uint8)
_KEYBOARD = np.frombuffer(b"qwertyuiopasdfghjkllzxcvbnmmnb", np.uint8).reshape(3, 10)


def chance(rng: Generator, size: int, probability: float | Floats) -> Mask:
    return rng.random(size) < probability


def weighted(rng: Generator, size: int, weights: Sequence[float] | Floats) -> Ints:
    return rng.choice(len(weights), size, p=np.divide(weights, np.sum(weights)))


def popular(rng: Generator, size: int, count: int, skew: float = 2.0) -> Ints:
    """Numbers below `count`, the low ones more often."""
    return (count * rng.random(size) ** skew).astype(np.int64)


def pick(rng: Generator, size: int, words: Sequence[str] | Mapping[str, float]) -> pl.Series:
    """Words drawn evenly from a list, or by weight from a mapping."""
    if isinstance(words, Mapping):
        return pl.Series(list(words)).gather(weighted(rng, size, list(words.values())))
    return pl.Series(words).gather(rng.integers(len(words), size=size))


def around(rng: Generator, size: int, median: float | Floats, spread: float) -> Floats:
    """Positive values with a long tail."""
    return median * rng.lognormal(0, spread, size)


def digits(rng: Generator, size: int, width: int) -> pl.Series:
    return pl.Series(rng.integers(10**width, size=size)).cast(pl.String).str.zfill(width)


def tokens(rng: Generator, size: int, length: int = 12) -> pl.Series:
    return _spell(_TOKEN_LETTERS[rng.integers(len(_TOKEN_LETTERS), size=(size, length))])


def mashed(rng: Generator, size: int) -> pl.Series:
    """Words typed by fingers that wander over neighbouring keys."""
    longest = 11
    row = weighted(rng, size, [2, 7, 1])[:, None] + rng.choice([-1, *[0] * 8, 1], (size, longest))
    column = rng.integers(10, size=(size, 1)) + rng.integers(-2, 3, (size, longest)).cumsum(axis=1)
    letters = _KEYBOARD[row.clip(0, 2), np.abs((column + 9) % 18 - 9)]
    return _spell(letters).str.head(pl.Series(rng.integers(4, longest + 1, size)))


def swap(frame: pl.DataFrame, where: Mask, **columns: object) -> pl.DataFrame:
    """Replace columns in the chosen rows, each by one value or by a column of the same height."""
    return frame.with_columns(
        pl.when(pl.Series(where)).then(pl.lit(other)).otherwise(pl.col(name)).alias(name)
        for name, other in columns.items()
    )


def _spell(letters: NDArray[np.uint8]) -> pl.Series:
    return pl.Series(letters.view(f"S{letters.shape[1]}").ravel()).cast(pl.String)
