"""The kernel that reads a text word by word, and finds the part that is mashed.

Two accounts compete with "all of it is real": all of it is mashed, or one stretch of it is. The
second has many more chances to fit by accident, so it must clear a higher bar.
"""

import numpy as np
from numpy.typing import NDArray

from tillwatch.identity import letters
from tillwatch.identity.word_evidence import (
    FEATURES,
    HIDDEN,
    TYPISTS,
    Bytes,
    Floats,
    Integers,
    Vocabulary,
    describe,
    level_of,
    weigh,
    word_hash,
)
from tillwatch.jit import inline, jit

# The columns of the result: by how much each account clears its bar, the worst stretch, the score.
WHOLE, PART, START, STOP, SCORE = range(5)

_NO_EVIDENCE = -20.0
# The evidence, in nats, that multiplies the odds of the score by e.
_SCALE = 2.0
_REAL_WORD = -8.0
_COMMON_LEVEL = 3
_PER_DELIBERATE_LETTER = 2.0
_SHORTEST_PART = 5
# Initials and abbreviations come in flocks, so each one says less than it would alone.
_ABBREVIATION, _ABBREVIATION_WEIGHT = 4, 0.5
_PER_FURTHER_WORD = 1.0
_PER_HOUSE_NUMBER = 2.0
# A postcode such as K1A0B1 switches five times between letters and digits.
_USUAL_SWITCHES, _PER_SWITCH = 5, 3.0
_LONGEST_PHONE = 15
# A field may hold just a flat or a state: B, NY, NSW.
_LONGEST_CODE = 3


@inline
def _entry(code: int, characters: NDArray[np.uint16]) -> int:
    return np.int64(characters[code]) if code < len(characters) else 0  # type: ignore[return-value]


@inline
def _other_script(codes: NDArray[np.uint32], start: int, stop: int, kind: int) -> float:
    """Scripts without a model are real unless they stutter, or are Korean keys in no syllable."""
    if kind == letters.LOOSE_JAMO:
        return 4.0 * (stop - start - 1)
    echoes = 0
    for at in range(start + 2, stop):
        echoes += codes[at] == codes[at - 2]
    return 4.0 * echoes if echoes >= 4 and 2 * echoes > stop - start else _REAL_WORD


@inline
def _wordless(numbers: int, digits: int, marks: int) -> float:
    if numbers == 1 and digits > _LONGEST_PHONE:
        return float(digits)
    return 4.0 * marks if digits == 0 and marks > 2 else _NO_EVIDENCE


@jit
def text_evidence(
    codes: NDArray[np.uint32],
    lengths: Integers,
    characters: NDArray[np.uint16],
    language: Bytes,
    typists: Bytes,
    vocabulary: Vocabulary,
    network: Floats,
    bars: NDArray[np.float64],
    fewest_letters: int,
    extra: float,
) -> NDArray[np.float64]:
    """A row for each text. `extra` raises both bars, and fewer letters are never flagged."""
    found = np.empty((len(lengths), 5))
    word = np.zeros(letters.LONGEST_WORD + 1, np.uint8)
    totals = np.empty(TYPISTS, np.uint16)
    features, hidden = np.empty(FEATURES, np.float32), np.empty(HIDDEN, np.float32)
    end = 0
    for row in range(len(lengths)):
        first, end = end, end + lengths[row]
        whole, best, best_start, best_stop = 0.0, _NO_EVIDENCE, first, first
        stretch, stretch_start, stretch_letters = 0.0, first, 0
        letter_count = capitals = numbers = loose_numbers = digits = marks = switches = 0
        last_hashed = 0
        at, before = first, letters.SPACE
        while at < end:
            start, kind = at, _entry(codes[at], characters) >> 8
            if kind <= letters.PUNCTUATION or kind == letters.SILENT:
                marks += kind == letters.PUNCTUATION
                at, before, switches = at + 1, letters.SPACE, 0
                continue

            size = deliberate = 0
            while at < end and (size < letters.LONGEST_WORD or kind == letters.DIGIT):
                entry = _entry(codes[at], characters)
                if entry >> 8 == kind:
                    word[min(size, letters.LONGEST_WORD)] = entry & letters.SYMBOL_BITS
                    deliberate += (entry & letters.DELIBERATE) != 0
                    capitals += (entry & letters.CAPITAL) != 0
                    size += 1
                elif entry >> 8 != letters.SILENT:
                    break
                at += 1
            switches += before != letters.SPACE and letters.DIGIT in (kind, before)
            if kind == letters.DIGIT:
                numbers, digits = numbers + 1, digits + size
                loose_numbers += before == letters.SPACE
                before = kind
                continue
            before = kind

            if kind < letters.LETTER:
                evidence = _other_script(codes, start, at, kind)
            else:
                word[size], script = 0, kind - letters.LETTER
                hashed = word_hash(word, size, script)
                level = level_of(hashed, vocabulary)
                if level < 0:
                    evidence = -_REAL_WORD
                elif level >= _COMMON_LEVEL and size > 3:
                    evidence = _REAL_WORD
                else:
                    alone = start == first and at == end
                    describe(word, size, script, level, alone, language, typists, totals, features)
                    evidence = weigh(features, network, hidden)
                    evidence = max(evidence - _PER_DELIBERATE_LETTER * deliberate, _REAL_WORD)
                    if switches > _USUAL_SWITCHES:
                        evidence = (
                            max(evidence, 0.0 if size <= _ABBREVIATION else evidence) + _PER_SWITCH
                        )
                # A village often shares its name with its district: one odd word, said twice.
                if size > _ABBREVIATION and hashed == last_hashed:
                    evidence = min(evidence, 0.0)
                last_hashed = hashed
            whole += evidence
            letter_count += size

            if evidence > 0 and size <= _ABBREVIATION:
                evidence *= _ABBREVIATION_WEIGHT
            if stretch > _PER_FURTHER_WORD:
                stretch += evidence - _PER_FURTHER_WORD
            else:
                stretch, stretch_start, stretch_letters = evidence, start, 0
            stretch_letters += size
            if stretch > best and stretch_letters >= _SHORTEST_PART:
                best, best_start, best_stop = stretch, stretch_start, at

        if 0 < capitals == letter_count <= _LONGEST_CODE:
            whole = _NO_EVIDENCE
        elif letter_count:
            whole -= _PER_HOUSE_NUMBER * min(loose_numbers, 2)
        else:
            whole = _wordless(numbers, digits, marks)
        whole, best = max(whole, 3 * _NO_EVIDENCE) - (bars[0] + extra), best - (bars[1] + extra)
        if letter_count < fewest_letters:
            whole = best = _NO_EVIDENCE
        found[row, WHOLE], found[row, PART] = whole, best
        found[row, SCORE] = 1 / (1 + np.exp(max(whole, best) / -_SCALE)) if end > first else np.nan
        found[row, START], found[row, STOP] = best_start - first, best_stop - first
    return found
