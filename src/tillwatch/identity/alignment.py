"""The kernel that finds a person's name in a handle such as "jsmith84@smith-design".

Evidence is in nats. A matching letter earns what it would cost to guess, and each liberty taken
(a gap, a nickname, a start in mid-word) pays for the extra chance of matching by accident.
Letters left over count against the match if they spell another name.

A name arrives as "robert/bob/rob smith ": at most MOST_WORDS words, each with its nicknames and
then a space. A handle is lower-case ASCII; a tag after a + can only count in favour.
"""

import numpy as np
from numpy.typing import NDArray

from tillwatch.jit import count_up_to, in_place, inline, jit

Codes = NDArray[np.uint32]
Flags = NDArray[np.bool_]
Integers = NDArray[np.int64]

LONGEST_HANDLE = 96
MOST_WORDS = 8

_A, _Z, _SPACE, _SLASH, _PLUS, _AT = map(ord, "az /+@")
# The share of each letter in the world's names, in percent.
_SHARES = "13 2 3 3 9 1 2 3 8 1.3 3 5.5 3.7 7.5 6.5 1.6 .3 6.7 5.5 4 3.5 2 .9 .3 1.8 1.3"
_SHARE = np.array(_SHARES.split(), np.float64) / 100
# Letters in names are not independent, so each one says a little less than its share implies.
_EARNS = -0.85 * np.log(_SHARE)
_ALIKE = np.zeros((26, 26), np.bool_)
for _group in ("aeiouy", "ijy", "ckq", "gk", "fvw", "uvw", "csz", "bp", "dt", "gh", "gj", "kx"):
    _members = [ord(letter) - _A for letter in _group]
    _ALIKE[np.ix_(_members, _members)] = True
# Letters that come and go between romanisations, and that people drop from a handle.
_SLIGHT = np.array([chr(_A + letter) in "aeiouyhj" for letter in range(26)])

_ANY_MATCH = 3.0
_NICKNAME = 2.0
_INSIDE_WORD = 3.5
_LOOSE_END = 1.5
_OUTSIDE_LOCAL_PART = 1.5
_WORTH_KEEPING = 2.0
_PER_COMMON_LETTER, _PER_RARE_LETTER = 0.8, 0.5
_PER_SEAM, _PER_UNEXPLAINED_LETTER = 0.5, 0.3
_SHAPED_LIKE_A_NAME = 1.0
_MOST_AGAINST = 7.0
_DOMAIN_WEIGHT = 0.2
_RESHUFFLED_HANDLES = 0.15
# mary.smith is at best a partial match for John Smith.
_CLEARLY_A_NAME, _MOST_BESIDE_A_NAME = 2.0, 6.0


@inline
def _is_letter(code: int) -> bool:
    return _A <= code <= _Z


@inline
def _is_open(handle: Codes, used: Flags, at: int) -> bool:
    return 0 <= at < len(handle) and _is_letter(handle[at]) and not used[at]


@inline
def _count(values: Codes | Flags, wanted: int) -> int:
    count = 0
    for value in values:
        count += value == wanted
    return count


@inline
def _loose_ends(handle: Codes, used: Flags, start: int, stop: int) -> float:
    return _LOOSE_END * (_is_open(handle, used, start - 1) + _is_open(handle, used, stop))


@in_place
def _exact(word: Codes, handle: Codes, used: Flags) -> tuple[float, int, int]:
    """The evidence, start and stop of the first place where the handle spells the word."""
    for start in range(len(handle) - len(word) + 1):
        size, earned = 0, 0.0
        while size < len(word) and handle[start + size] == word[size] and not used[start + size]:
            earned += _EARNS[word[size] - _A]
            size += 1
        if size == len(word):
            cost = _ANY_MATCH + _loose_ends(handle, used, start, start + size)
            return earned - cost, start, start + size
    return 0.0, 0, 0


@inline
def _gap(text: Codes, at: int, slight: float, other: float) -> float:
    return slight if _SLIGHT[text[at] - _A] or (at > 0 and text[at] == text[at - 1]) else other


@jit
def _approximate(word: Codes, handle: Codes, used: Flags) -> tuple[float, int, int]:
    """The same for the best local alignment (Smith-Waterman), one column of the table at a time."""
    best = (0.0, 0, 0)
    column = np.full(len(word), -np.inf)
    starts = np.zeros(len(word), np.int64)
    # Arabic and Hebrew leave their vowels out, and a romanised handle puts them back.
    slight = 0
    for code in word:
        slight += _SLIGHT[code - _A]
    extra_vowel = 1.5 if slight * 3 > len(word) else 0.5
    for at in range(len(handle)):
        if not _is_open(handle, used, at):
            column[:] = -np.inf
            continue
        opening = -_ANY_MATCH - _LOOSE_END * _is_open(handle, used, at - 1)
        closing = _LOOSE_END * _is_open(handle, used, at + 1)
        extra_cost = _gap(handle, at, extra_vowel, 4.0)
        diagonal, diagonal_start = -np.inf, at
        for i in range(len(word)):
            fresh = opening - (_INSIDE_WORD if i else 0.0)
            score, start = (diagonal, diagonal_start) if diagonal > fresh else (fresh, at)
            if word[i] == handle[at]:
                score += _EARNS[word[i] - _A]
            elif not _ALIKE[word[i] - _A, handle[at] - _A]:
                score -= 3.5
            diagonal, diagonal_start = column[i], starts[i]
            extra = diagonal - extra_cost
            if extra > score:
                score, start = extra, diagonal_start
            dropped = column[i - 1] - _gap(word, i, 1.0, 3.0)
            if i and dropped > score:
                score, start = dropped, starts[i - 1]
            column[i], starts[i] = score, start
            score -= closing + (_LOOSE_END if i < len(word) - 1 else 0.0)
            if score > best[0]:
                best = (score, start, at + 1)
    return best


@jit
def _find_word(spellings: Codes, handle: Codes, used: Flags) -> tuple[float, int, int]:
    """The best place for a word, given as "word/nickname/nickname "."""
    best, first = (0.0, 0, 0), 0
    for stop in range(len(spellings)):
        if _is_letter(spellings[stop]):
            continue
        found = _exact(spellings[first:stop], handle, used)
        if first:
            found = (found[0] - _NICKNAME, found[1], found[2])
        elif found[0] > _WORTH_KEEPING:
            return found
        else:
            found = _approximate(spellings[:stop], handle, used)
        if found[0] > best[0]:
            best = found
        first = stop + 1
    return best


@jit
def _abbreviation(run: Codes, name: Codes, words: Integers, taken: Flags) -> float:
    """Evidence that a run of letters is initials or first syllables, as in "jrs" and "josm"."""
    best, earned, at, skipped = 0.0, -0.5, 0, 0
    spent = taken.copy()
    while at < len(run):
        longest, chosen = 0, 0
        for word in range(len(taken)):
            size = 0
            while at + size < len(run) and run[at + size] == name[words[word] + size]:
                size += 1
            if size > longest and not spent[word]:
                longest, chosen = size, word
        if longest:
            spent[chosen] = True
            for i in range(at, at + longest):
                earned += _EARNS[run[i] - _A]
            earned -= 0.7 if longest == 1 else 1.7
            at += longest
            best = max(best, earned - (1.2 if at < len(run) else 0.0))
        elif skipped == 2 or ((skipped or at == 0) and len(run) > 4):
            break
        else:
            # A letter may be the initial of a name that the order omits, most often a middle one.
            earned -= 1.0 if at == 1 and len(run) == 3 else 2.5 if at == 0 else 1.8
            skipped, at = skipped + 1, at + 1
    if best > _WORTH_KEEPING:
        for word in range(len(taken)):
            taken[word] = spent[word]
    return best


@in_place
def _reshuffle(run: Codes, name: Codes) -> float:
    """Evidence that a run is made of the name's own letters, as anagrams and blends are."""
    own, in_nickname = 0, False  # a bit for each letter
    for code in name:
        in_nickname = code == _SLASH or (in_nickname and code != _SPACE)
        if _is_letter(code) and not in_nickname:
            own |= 1 << (code - _A)
    chance, odds = 0.0, 1.0
    for letter in range(26):
        chance += (own >> letter & 1) * _SHARE[letter]
    for code in run:
        odds *= 0.95 / max(chance, 0.05) if own >> (code - _A) & 1 else 0.1
    return float(np.log1p(_RESHUFFLED_HANDLES * min(odds, 100.0)))


@in_place
def name_hash(letters: Codes) -> int:
    value = 0
    for code in letters:
        value = (value * 31 + code - _A + 1) & 0xFF_FFFF_FFFF_FFFF
    return value


@in_place
def _as_name(letters: Codes, known: Integers) -> float:
    """The evidence that these letters are somebody's name; 0 if they are no known name."""
    if len(letters) < 3:
        return 0.0
    value = name_hash(letters)
    at = count_up_to(known, 2 * value - 1)
    if at == len(known) or known[at] >> 1 != value:
        return 0.0
    return (len(letters) - 1) * (_PER_COMMON_LETTER if known[at] & 1 else _PER_RARE_LETTER)


@in_place
def _as_names(run: Codes, known: Integers) -> float:
    """The same for a run that is one name, two names, or a name with initials or a tail."""
    best = _as_name(run, known)
    for cut in range(1, len(run)):
        head, tail = _as_name(run[:cut], known), _as_name(run[cut:], known)
        unexplained = (0 if head else cut) + (0 if tail else len(run) - cut)
        best = max(best, head + tail - _PER_SEAM - _PER_UNEXPLAINED_LETTER * unexplained)
    return best


@jit
def _last_label(rest: Codes) -> Codes:
    """The part of a domain that its owner chose; the top-level domain is already gone."""
    start = len(rest)
    while start > 0 and _is_letter(rest[start - 1]):
        start -= 1
    return rest[start:]


@jit
def _evidence(name: Codes, handle: Codes, known: Integers) -> float:
    words, count = np.zeros(MOST_WORDS + 1, np.int64), 0  # where each starts
    for at in range(len(name)):
        if name[at] == _SPACE:
            count += 1
            words[count] = at + 1
    taken = np.zeros(count, np.bool_)
    used = np.zeros(len(handle), np.bool_)
    local = 0
    while local < len(handle) and handle[local] != _PLUS and handle[local] != _AT:
        local += 1

    in_favour = faint = 0.0
    for word in range(len(taken)):
        earned, start, stop = _find_word(name[words[word] : words[word + 1]], handle, used)
        earned -= _OUTSIDE_LOCAL_PART if start > local else 0.0
        if earned > _WORTH_KEEPING:
            in_favour += earned
            taken[word] = True
            used[start:stop] = True
        elif start < local:
            faint = max(faint, earned)

    label = _last_label(handle[local:])
    if 2 <= len(label) <= 5 and _count(used[local:], True) == 0:
        initials = _abbreviation(label, name, words, taken.copy())
        in_favour += max(initials - _OUTSIDE_LOCAL_PART, 0.0)

    against, runs, letters, start = 0.0, 0, 0, 0
    for stop in range(local + 1):
        if stop < local and _is_open(handle, used, stop):
            continue
        if stop > start:
            earned = _abbreviation(handle[start:stop], name, words, taken)
            in_favour += earned
            faint = max(faint, _reshuffle(handle[start:stop], name))
            if earned < stop - start:
                against += _as_names(handle[start:stop], known)
            runs, letters = runs + 1, letters + stop - start
        start = stop + 1
    # Shaped like initials or like first.last, yet with nothing of this name in it.
    if in_favour == 0 and (runs > 1 or 2 <= letters <= 3):
        against = max(against, _SHAPED_LIKE_A_NAME)
    # A domain may be an employer's, named after its founder, so it says much less.
    if in_favour == 0 and _count(handle, _AT):
        against += _DOMAIN_WEIGHT * _as_names(label, known)
    if in_favour > _MOST_BESIDE_A_NAME and against >= _CLEARLY_A_NAME:
        # Once all of the name is found, another one is just a middle or a maiden name.
        return in_favour if _count(taken, False) == 0 else _MOST_BESIDE_A_NAME - _CLEARLY_A_NAME
    return max(in_favour, faint) - min(against, _MOST_AGAINST)


@jit
def match_evidence(codes: Codes, lengths: Integers, known: Integers) -> NDArray[np.float64]:
    """The texts alternate: a name, its handle.

    `known` is sorted, and holds twice the hash of each known name, plus 1 if it is a common one.
    """
    evidence = np.empty(len(lengths) // 2)
    start = 0
    for row in range(len(evidence)):
        middle = start + lengths[2 * row]
        stop = middle + lengths[2 * row + 1]
        evidence[row] = _evidence(codes[start:middle], codes[middle:stop], known)
        start = stop
    return evidence
