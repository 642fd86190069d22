"""Fitting the gibberish model: the tables by counting, and the network on text they never saw."""

import math
import warnings
from collections import Counter
from dataclasses import dataclass
from random import Random

import numpy as np
from sklearn.cluster import MiniBatchKMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from typists import LAYOUTS, mash

from tillwatch.identity import ngrams
from tillwatch.identity.letters import LONGEST_WORD, SCRIPTS, SYMBOLS, symbols_of, words_in
from tillwatch.identity.mashing import VOCABULARY_SLOTS, GibberishModel
from tillwatch.identity.word_evidence import FEATURES, HIDDEN, TOP_LEVEL, TYPISTS, describe

SIMULATED_BURSTS = 200_000
# Real mashing is scarce, so each piece of it counts for several simulated ones.
TYPED_MASH_WEIGHT = 8
# The network must be right where real words are rare, so it trains with them this much heavier.
REAL_WEIGHT = 20


@dataclass(frozen=True)
class Corpus:
    """Word counts by source: of whole addresses, of names of streets, places and people, and of
    dictionaries; and mashing that people typed."""

    addresses: dict[str, Counter[str]]
    names: dict[str, Counter[str]]
    dictionary: Counter[str]
    mashing: list[str]

    def __add__(self, other: "Corpus") -> "Corpus":
        names = {group: words + other.names[group] for group, words in self.names.items()}
        addresses = self.addresses | other.addresses
        return Corpus(addresses, names, self.dictionary, self.mashing + other.mashing)


def count_words(texts: list[str]) -> Counter[str]:
    return Counter(words_in(" ".join(texts)))


def stutters(word: str) -> bool:
    """Word lists from subtitles, and junk rows in registers, hold "aaah" and "xxxx"."""
    return any(a == b == c for a, b, c in zip(word, word[1:], word[2:], strict=False))


def fit_tables(corpus: Corpus, random: Random) -> GibberishModel:
    """A model that lacks only its network and bars."""
    weights: Counter[str] = Counter()
    for words in (*corpus.addresses.values(), *corpus.names.values(), corpus.dictionary):
        # Square roots keep one country's "road" from drowning the rare words.
        weights.update({word: math.sqrt(n) for word, n in words.items() if not stutters(word)})
    language = np.stack(
        [
            ngrams.as_costs(
                ngrams.in_slot_order(ngrams.smoothed(ngrams.gram_counts(weights, 4, script)))
            ).ravel()
            for script in range(SCRIPTS)
        ]
    )
    typists = _fit_typists(_mashed_words(corpus.mashing, random), random)
    vocabulary = _fit_vocabulary(weights, language)
    return GibberishModel(
        language, typists, vocabulary, np.zeros((FEATURES + 3, HIDDEN), np.float32), np.zeros(2)
    )


def with_keyboard_runs(vocabulary: np.ndarray, corpus: Corpus) -> np.ndarray:
    """Store "asdf" and its kind as mashing, so that no clash of hashes can pass one as a word."""
    rows = [way for layout in LAYOUTS for row in layout[1:] for way in (row, row[::-1])]
    runs = [row[at : at + size] for row in rows for size in range(4, 13) for at in range(len(row))]
    real = (*corpus.addresses.values(), *corpus.names.values(), corpus.dictionary)
    unreal = [w for w in count_words(runs) if len(w) >= 4 and not any(w in words for words in real)]
    return ngrams.with_words(vocabulary, dict.fromkeys(unreal, 0))


def _fit_vocabulary(weights: Counter[str], language: np.ndarray) -> np.ndarray:
    """The common words, and the rare ones that the language table finds hardest."""
    words = list(weights)
    symbols, lengths, scripts = symbols_of(words)
    grams = ngrams.grams_of(symbols, 4)
    natural = (
        language.reshape(SCRIPTS, *[SYMBOLS] * 4).transpose(0, 3, 1, 2, 4).reshape(SCRIPTS, -1)
    )
    costs = natural[np.repeat(scripts, lengths + 1), grams]
    hardness = np.add.reduceat(costs, np.cumsum(lengths + 1) - lengths - 1, dtype=float) / (
        lengths + 1
    )
    weight = np.fromiter(weights.values(), float)
    priority = np.log(weight) * 6 + hardness - 3 * (scripts > 0)
    chosen = np.argsort(-priority, kind="stable")[: VOCABULARY_SLOTS // 2]
    levels = np.minimum(1 + np.log2(weight) * 1.3, TOP_LEVEL).astype(int)
    empty = np.zeros(VOCABULARY_SLOTS, np.uint16)
    return ngrams.with_words(empty, {words[at]: levels[at] for at in chosen})


def _mashed_words(typed: list[str], random: Random) -> list[str]:
    words = words_in(" ".join(mash(random) for _ in range(SIMULATED_BURSTS)))
    for word in words_in(" ".join(typed)) * TYPED_MASH_WEIGHT:
        # These were typed to be obvious, and run longer than what lands in a form.
        while word:
            cut = random.randint(4, 16)
            words.append(word[:cut])
            word = word[cut:] if len(word) > cut + 2 else ""
    return words


def _fit_typists(words: list[str], random: Random) -> np.ndarray:
    """Column 0 fits all mashing. The others each fit one cluster of it, found by hard EM."""
    symbols, lengths, _ = symbols_of(words)
    grams = ngrams.grams_of(symbols, 3)
    owners = np.repeat(np.arange(len(words)), lengths + 1)
    keys = np.bincount(owners * SYMBOLS + symbols, minlength=len(words) * SYMBOLS)
    profiles = np.sqrt(keys.reshape(-1, SYMBOLS)[:, 1:] / lengths[:, None])
    clusters = MiniBatchKMeans(TYPISTS - 1, random_state=random.randrange(1000)).fit_predict(
        profiles
    )
    for _ in range(6):
        counts = np.bincount(
            clusters[owners] * SYMBOLS**3 + grams, minlength=(TYPISTS - 1) * SYMBOLS**3
        )
        counts = counts.reshape(TYPISTS - 1, *[SYMBOLS] * 3).astype(float)
        tables = [ngrams.smoothed(each, caution=8) for each in (counts.sum(axis=0), *counts)]
        costs = np.stack([ngrams.as_costs(table).ravel() for table in tables], axis=1)
        clusters = ngrams.best_typists(costs, words) - 1
    return costs


def _draw(words: Counter[str], size: int, random: Random) -> list[str]:
    return random.choices(list(words), [n**0.75 for n in words.values()], k=size)


def _real_words(corpus: Corpus, random: Random) -> tuple[list[str], list[str]]:
    """Words as they stand among others, slips and abbreviations included; and words alone."""
    in_addresses = [
        word
        for words in corpus.addresses.values()
        for word in _draw(words, min(120_000, words.total()), random)
    ]
    names = [word for words in corpus.names.values() for word in _draw(words, 60_000, random)]
    names += _draw(corpus.dictionary, 15_000, random)
    random.shuffle(names)
    vowels = set(words_in("aeiou")[0])
    altered = []
    for word, other in zip(names[:30_000], reversed(names), strict=False):
        if ord(word[0]) // SYMBOLS != ord(other[0]) // SYMBOLS:
            continue
        at = random.randrange(len(word))
        skeleton = word[0] + "".join(letter for letter in word[1:] if letter not in vowels)
        forms = {
            word + other: 4,
            other[0] + word: 2,
            word[:at] + random.choice(other) + word[at + 1 :]: 1,
            word[: at + 1] + word[at + 2 :]: 1,
            skeleton[: random.randint(3, 5)]: 1,
        }
        altered.append(random.choices(list(forms), list(forms.values()))[0][:LONGEST_WORD])
    alone = [word for word in names[::2] + altered[::4] if len(word) > 2 or random.random() < 0.02]
    return in_addresses + names[1::2] + altered, alone


def _features(model: GibberishModel, words: list[str], alone: bool) -> np.ndarray:
    symbols, lengths, scripts = symbols_of(words)
    levels = ngrams.levels(model.vocabulary, words)
    rows, totals = np.empty((len(words), FEATURES), np.float32), np.empty(TYPISTS, np.uint16)
    start = 0
    for row, size, script, level in zip(
        rows, lengths.tolist(), scripts.tolist(), levels.tolist(), strict=True
    ):
        describe(
            symbols[start:], size, script, level, alone, model.language, model.typists, totals, row
        )
        start += size + 1
    return rows


def fit_network(trials: list[tuple[GibberishModel, Corpus]], random: Random) -> np.ndarray:
    """Each trial is tables and a corpus that they have not seen, as a new country would be."""
    rows, mashed, weights = [], [], []
    for model, corpus in trials:
        mashing = _mashed_words(corpus.mashing, random)
        random.shuffle(mashing)
        among, alone = _real_words(corpus, random)
        for words, is_alone, is_mash in (
            (among, False, False),
            (alone, True, False),
            (mashing[:100_000], False, True),
            (mashing[100_000:150_000], True, True),
        ):
            rows.append(_features(model, words, is_alone))
            mashed.append(np.full(len(words), is_mash))
            weights.append(np.full(len(words), (1 if is_mash else REAL_WEIGHT) * 1e4 / len(words)))
    learner = MLPClassifier(
        (HIDDEN,),
        alpha=1e-3,
        batch_size=1024,
        max_iter=15,
        random_state=0,
        learning_rate_init=0.004,
    )
    features, truth, weight = map(np.concatenate, (rows, mashed, weights))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        learner.fit(features, truth, sample_weight=weight)
    output_bias = np.full(HIDDEN, learner.intercepts_[1][0] + math.log(REAL_WEIGHT))
    layers = [learner.coefs_[0], learner.intercepts_[0], learner.coefs_[1].T, output_bias]
    return np.vstack(layers).astype(np.float32)
