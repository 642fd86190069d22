"""The paper's baseline (section 3.3): a character n-gram model of real addresses."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tillwatch.identity.columns import code_points

Hashes = NDArray[np.uint64]

_END = "\n"
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class _Counts:
    keys: Hashes
    counts: NDArray[np.intp]

    @classmethod
    def of(cls, hashes: Hashes) -> Self:
        return cls(*np.unique(hashes, return_counts=True))

    def __getitem__(self, hashes: Hashes) -> NDArray[np.intp]:
        at = np.searchsorted(self.keys, hashes).clip(max=len(self.keys) - 1)
        return np.where(self.keys[at] == hashes, self.counts[at], 0)


class LanguageModel:
    """Interpolated, with Witten-Bell smoothing."""

    def __init__(self, texts: list[str], order: int) -> None:
        self.order = order
        self.levels = []
        for contexts, grams in _contexts_and_grams(texts, order):
            followers = contexts[np.unique(grams, return_index=True)[1]]
            self.levels.append((_Counts.of(contexts), _Counts.of(followers), _Counts.of(grams)))

    def scores(self, texts: list[str]) -> NDArray[np.float64]:
        """Each text's probability per character (the geometric mean)."""
        lengths = np.array([len(text) + 1 for text in texts])
        alphabet = len(self.levels[0][2].keys) + 1
        chances = np.full(lengths.sum(), 1 / alphabet)
        seen = _contexts_and_grams(texts, self.order)
        for (totals, variety, counts), (contexts, grams) in zip(self.levels, seen, strict=True):
            weight = np.maximum(variety[contexts], 1)
            chances = (counts[grams] + weight * chances) / (totals[contexts] + weight)
        sums = np.add.reduceat(np.log(chances), np.cumsum(lengths) - lengths)
        return np.asarray(np.exp(sums / lengths))


def _contexts_and_grams(texts: list[str], order: int) -> list[tuple[Hashes, Hashes]]:
    """For each length of context from 0: a hash of it at every character, without and with it."""
    codes = code_points([" " * order + text + _END for text in texts])[0].astype(np.uint64)
    places = np.flatnonzero(codes != ord(" "))
    contexts, levels = np.zeros(len(places), np.uint64), []
    for back in range(1, order + 1):
        levels.append((contexts, contexts + codes[places]))
        contexts = (contexts + codes[places - back]) * _MIXER
    return levels
