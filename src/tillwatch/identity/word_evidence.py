"""The kernel that weighs one word: typed in some language, or by fingers on a keyboard?

Tables hold costs, -log(probability), in steps of COST_STEP nats:

- `language[script]`: the cost of a symbol after the three before it.
- `typists[trigram]`: the cost of a symbol after two, for each of TYPISTS ways of mashing.
- `vocabulary`: a hash table of real words, each with a level that grows with its frequency.
  Level 0 holds the words that a user has marked as mashing.

A small network turns these costs, and how much the word repeats itself, into evidence: the log of
how much likelier the word is as mashing than as language.
"""

import numpy as np
from numpy.typing import NDArray

from tillwatch.identity.letters import KEYS, LATIN, SYMBOLS
from tillwatch.jit import inline, jit

Bytes = NDArray[np.uint8]
Floats = NDArray[np.float32]
Integers = NDArray[np.int64]
Vocabulary = NDArray[np.uint16]

COST_STEP = 0.125
TYPISTS = 32
FEATURES = 16
HIDDEN = 32
TOP_LEVEL = 7
PROBES = 4
_TRIGRAMS = SYMBOLS**3
_PLACES = {
    KEYS.index(key) + 1: complex(column + stagger, row)
    for row, (stagger, keys) in enumerate(
        [(0, "qwertyuiop["), (0.25, "asdfghjkl;'"), (0.75, "zxcvbnm,.")]
    )
    for column, key in enumerate(keys)
}
_AT = np.array([_PLACES.get(symbol, 0) for symbol in range(SYMBOLS)])
# 1 for two keys that touch.
_REACH = (np.abs(_AT[:, None] - _AT) < 1.3).astype(np.float64)


@inline
def language_slot(oldest: int, trigram: int) -> int:
    """Contexts that differ only in their oldest symbol are neighbours, so the table packs well."""
    return (trigram >> 5) << 10 | oldest << 5 | (trigram & 31)


@inline
def word_hash(word: Bytes, size: int, script: int) -> int:
    value = np.uint64(script + 1)
    for at in range(size):
        value = (value ^ np.uint64(word[at])) * np.uint64(0x9E3779B97F4A7C15)
        value ^= value >> np.uint64(29)
    return int(np.int64(value >> np.uint64(8)))


@inline
def slot_of(hashed: int, vocabulary: Vocabulary) -> int:
    """The slot that holds the word, or else a free one for it, or else -1.

    An entry is 13 bits of the hash, then 3 bits of level. Zero is free.
    """
    found = -1
    for probe in range(PROBES):
        slot = ((hashed >> 13) + probe) & (len(vocabulary) - 1)
        if vocabulary[slot] == 0 or vocabulary[slot] >> 3 == hashed & 0x1FFF:
            found = slot
            break
    return found


@inline
def level_of(hashed: int, vocabulary: Vocabulary) -> int:
    """From 1 for a real word, 0 for an unknown one, and -1 for one stored as mashing."""
    slot = slot_of(hashed, vocabulary)
    entry = int(vocabulary[slot]) if slot >= 0 else 0
    return (entry & TOP_LEVEL) - (entry != 0 and entry & TOP_LEVEL == 0)


@jit
def describe(
    word: Bytes,
    size: int,
    script: int,
    level: int,
    alone: bool,
    language: Bytes,
    typists: Bytes,
    totals: NDArray[np.uint16],
    features: Floats,
) -> None:
    """Fill `features` for `word[:size]`, which is closed by a 0. `totals` is scratch space."""
    totals[:] = 0
    as_language, hardest, unlike_language, trigram = 0, 0, 0, 0
    for at in range(size + 1):
        oldest = trigram >> 10
        trigram = (trigram << 5 | int(word[at])) & (_TRIGRAMS - 1)
        cost = int(language[script, language_slot(oldest, trigram)])
        as_language += cost
        hardest = max(hardest, cost)
        unlike_language += cost > typists[trigram, 0]
        for typist in range(TYPISTS):
            totals[typist] += typists[trigram, typist]
    as_mashing = totals[0]
    for typist in range(TYPISTS):
        as_mashing = min(as_mashing, totals[typist])

    seen, distinct, old_pairs, held, longest_held = 0, 0, 0, 0, 0
    for at in range(size):
        distinct += 1 - (seen >> word[at] & 1)
        seen |= 1 << word[at]
        held = held + 1 if at and word[at] == word[at - 1] else 0
        longest_held = max(longest_held, held)
        for before in range(1, at):
            if word[before] == word[at] and word[before - 1] == word[at - 1]:
                old_pairs += 1
                break

    echoes = 0
    for period in range(2, 6):
        echo = 0
        for at in range(period, size):
            echo += word[at] == word[at - period]
        echoes = max(echoes, echo)
    travel = 0.0
    for at in range(1, size):
        travel += _REACH[word[at - 1], word[at]]

    per_step = COST_STEP / (size + 1)
    features[0] = np.sqrt(size) - 2.5
    features[1] = 1 / size
    features[2] = as_language * per_step - 3
    features[3] = as_mashing * per_step - 3
    features[4] = totals[0] * per_step - 3
    features[5] = min(max((as_language - as_mashing) * COST_STEP, -30), 60) / 10
    features[6] = hardest * COST_STEP / 4 - 1.5
    features[7] = 2 * unlike_language / (size + 1) - 1
    features[8] = 2 * distinct / size - 1
    features[9] = np.sqrt(old_pairs)
    features[10] = min(longest_held, 4)
    features[11] = 1 + level / 4 if level else 0
    features[12] = alone
    features[13] = script != LATIN
    features[14] = 3 * echoes / size
    features[15] = 2 * travel / size - 1


@jit
def weigh(features: Floats, network: Floats, hidden: Floats) -> float:
    """Rows of `network`: one for each feature, the biases, the output weights, the output bias."""
    for unit in range(HIDDEN):
        hidden[unit] = network[FEATURES, unit]
    for feature in range(FEATURES):
        value = features[feature]
        for unit in range(HIDDEN):
            hidden[unit] += value * network[feature, unit]
    evidence = network[FEATURES + 2, 0]
    for unit in range(HIDDEN):
        evidence += max(hidden[unit], np.float32(0)) * network[FEATURES + 1, unit]
    return float(evidence)
