"""Estimating the tables that `word_evidence` reads, from weighted words."""

from collections.abc import Mapping
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from tillwatch.identity.letters import SYMBOLS, symbols_of
from tillwatch.identity.word_evidence import (
    COST_STEP,
    TOP_LEVEL,
    Bytes,
    Integers,
    Vocabulary,
    level_of,
    slot_of,
    word_hash,
)
from tillwatch.jit import jit

Table = NDArray[np.float64]

# In retraining, the old table counts for this many examples in each context.
_OLD_TABLE_WEIGHT = 50.0


def grams_of(symbols: Bytes, order: int) -> Integers:
    """Each symbol with those before it in its word, as one number with the oldest highest."""
    grams = symbols.astype(np.int64)
    inside = np.ones(len(symbols), np.bool_)
    for back in range(1, order):
        earlier = np.concatenate([np.zeros(back, np.int64), symbols])[: len(symbols)]
        inside &= earlier != 0
        grams += earlier * inside * SYMBOLS**back
    return grams


def gram_counts(words: Mapping[str, float], order: int, script: int | None = None) -> Table:
    """Weighted counts with one axis for each symbol, oldest first, of one script's words or all."""
    symbols, lengths, scripts = symbols_of(list(words))
    weights = np.fromiter(words.values(), np.float64, len(words))
    if script is not None:
        weights *= scripts == script
    counts = np.bincount(grams_of(symbols, order), np.repeat(weights, lengths + 1), SYMBOLS**order)
    return counts.astype(np.float64).reshape((SYMBOLS,) * order)


def smoothed(counts: Table, caution: float = 4.0) -> Table:
    """Probabilities of the last symbol, leaning on shorter contexts (Witten-Bell)."""
    if counts.ndim == 1:
        return blended(counts, np.full(SYMBOLS, 1 / SYMBOLS), 1.0)
    shorter = smoothed(counts.sum(axis=0), caution)
    variety = np.minimum(counts, 1).sum(axis=-1, keepdims=True)
    return blended(counts, shorter, caution * (variety + 1))


def blended(counts: Table, prior: Table, prior_weight: float | Table) -> Table:
    total: Table = counts.sum(axis=-1, keepdims=True) + prior_weight
    return (counts + prior_weight * prior) / total


def as_costs(probabilities: Table) -> Bytes:
    # Capped, so that one slip of a finger cannot condemn a word.
    costs: Table = np.minimum(-np.log(probabilities), 12.0)
    return np.rint(costs / COST_STEP).astype(np.uint8)


def as_probabilities(costs: Bytes) -> Table:
    return np.exp(costs.astype(np.float64) * -COST_STEP)


def in_slot_order(table: Table) -> Table:
    """A table of four symbols, rearranged as `language_slot` expects."""
    return table.transpose(1, 2, 0, 3)


def language_with(language: Bytes, words: list[str]) -> Bytes:
    """The language tables after also seeing these words."""
    seen = dict.fromkeys(words, 1.0)
    counts = [in_slot_order(gram_counts(seen, 4, script)) for script in range(len(language))]
    return np.stack([_updated(*pair) for pair in zip(language, counts, strict=True)])


def typists_with(typists: Bytes, words: list[str]) -> Bytes:
    """The same for mashing: each word goes to the one typist that fits it best."""
    updated = typists.copy()
    fits = best_typists(typists, words)
    for typist in np.unique(fits):
        seen = dict.fromkeys(compress(words, fits == typist), 1.0)
        updated[:, typist] = _updated(typists[:, typist], gram_counts(seen, 3))
    return updated


def best_typists(typists: Bytes, words: list[str]) -> Integers:
    """Never column 0, which stands for all of them."""
    symbols, lengths, _ = symbols_of(words)
    starts = np.cumsum(lengths + 1) - lengths - 1
    totals = np.add.reduceat(typists[grams_of(symbols, 3)], starts, dtype=np.uint16)
    return np.asarray(1 + totals[:, 1:].argmin(axis=1))


def _updated(costs: Bytes, counts: Table) -> Bytes:
    prior = as_probabilities(costs).reshape(counts.shape)
    return as_costs(blended(counts, prior, _OLD_TABLE_WEIGHT)).ravel()


def with_words(vocabulary: Vocabulary, levels: Mapping[str, int]) -> Vocabulary:
    """A copy with each word at its level. Words come in order of priority, as slots can run out."""
    updated = vocabulary.copy()
    wanted = np.fromiter(levels.values(), np.int64, len(levels)).clip(0, TOP_LEVEL)
    _insert(updated, *symbols_of(list(levels)), wanted)
    return updated


@jit
def _insert(
    vocabulary: Vocabulary, symbols: Bytes, lengths: Integers, scripts: Integers, levels: Integers
) -> None:
    start = 0
    for word in range(len(lengths)):
        hashed = word_hash(symbols[start:], lengths[word], scripts[word])
        slot = slot_of(hashed, vocabulary)
        if slot >= 0:
            vocabulary[slot] = (hashed & 0x1FFF) << 3 | levels[word]
        start += lengths[word] + 1


def levels(vocabulary: Vocabulary, words: list[str]) -> Integers:
    """Each word's `level_of`."""
    return _levels(vocabulary, *symbols_of(words))


@jit
def _levels(
    vocabulary: Vocabulary, symbols: Bytes, lengths: Integers, scripts: Integers
) -> Integers:
    found = np.empty(len(lengths), np.int64)
    start = 0
    for word in range(len(lengths)):
        found[word] = level_of(word_hash(symbols[start:], lengths[word], scripts[word]), vocabulary)
        start += lengths[word] + 1
    return found
