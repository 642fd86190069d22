"""The paper's section 3.2: from a typed address to chunks, and to a pattern of vowels."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import NDArray
from rapidfuzz import process
from rapidfuzz.distance import OSA

_WORD = re.compile(r"[^\W_]+")
# The paper gives no rule. One pass over repeats of three or more reproduces its "hshs" example.
_REPEAT = re.compile(r"(.{3,16}?)\1+")
_SHORTEST_VARIANT = 5
# Takes in all of the paper's spellings of "apartment".
_VARIANT_DISTANCE = 0.34
# Only so many words with one first letter may lead a cluster, which keeps the time linear.
_MOST_LEADERS = 500


def words_of(address: str) -> list[str]:
    return _WORD.findall(address.lower())


def spelling_clusters(addresses: Iterable[str]) -> dict[str, str]:
    """Each variant's representative: the nearest commoner word with its first letter, if near."""
    counts = Counter(word for address in addresses for word in words_of(address))
    leaders: dict[str, list[str]] = defaultdict(list)
    clusters = {}
    for word, count in counts.most_common():
        if len(word) < _SHORTEST_VARIANT or not word.isalpha():
            continue
        rivals = leaders[word[0]]
        nearest = process.extractOne(
            word, rivals, scorer=OSA.normalized_distance, score_cutoff=_VARIANT_DISTANCE
        )
        if nearest:
            clusters[word] = nearest[0]
        elif count > 1 and len(rivals) < _MOST_LEADERS:
            rivals.append(word)
    return clusters


def preprocessed(address: str, clusters: Mapping[str, str]) -> str:
    """Lower-case letters and digits, each word in one spelling, without spaces or repeats."""
    joined = "".join(clusters.get(word, word) for word in words_of(address))
    return _REPEAT.sub(r"\1", joined)


def chunks_of(text: str, size: int) -> list[str]:
    return [text[start : start + size].ljust(size, "*") for start in range(0, len(text), size)]


def pattern_length(texts: Iterable[str]) -> int:
    """125% of the longest text, which leaves room for longer ones later."""
    return -(-max(map(len, texts)) * 5 // 4)


def vowel_patterns(texts: list[str], length: int) -> NDArray[np.uint8]:
    """A row for each text: 1 for a vowel, 0 for anything else and for the padding."""
    letters = np.array(texts, dtype=f"U{length}").view("U1").reshape(len(texts), length)
    return np.isin(letters, list("aeiou")).astype(np.uint8)
