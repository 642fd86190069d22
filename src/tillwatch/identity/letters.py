"""Every character's kind, and every letter's symbol from 1 to 31.

A Latin letter's symbol is its place in the alphabet, without its accent. A letter of another
alphabet takes the symbol of the Latin letter on the same key, so one model of fingers serves all.
The table "characters" has the entry of each code point below 65,536.
"""

import re
import string
from functools import cache

import numpy as np
from numpy.typing import NDArray

from tillwatch.identity.tables import shipped_table

SYMBOLS = 32
KEYS = string.ascii_lowercase + "[;',."
SCRIPTS = 5  # Latin, Cyrillic, Greek, Hebrew and Arabic
LATIN = 0
LONGEST_WORD = 40

# An entry is kind << 8 | symbol. The kind of a letter with a symbol is LETTER plus its script.
SPACE, PUNCTUATION, DIGIT, SILENT, OTHER_LETTER, LOOSE_JAMO, LETTER = range(7)
SYMBOL_BITS = SYMBOLS - 1
# Set on letters that take more than one key stroke, which nobody hits by accident.
DELIBERATE = 0x80
CAPITAL = 0x40
_FIRST_SYMBOL_CODE = 0x100


def words_in(text: str) -> list[str]:
    """The words that the detector sees, each letter coded as its script and symbol."""
    table, word = _word_reader()
    return word.findall(text.translate(table))


def symbols_of(words: list[str]) -> tuple[NDArray[np.uint8], NDArray[np.int64], NDArray[np.int64]]:
    """Words from `words_in` end to end, each closed by a 0; their lengths; their scripts."""
    closed = "".join(word + chr(_FIRST_SYMBOL_CODE) for word in words)
    codes = np.frombuffer(closed.encode("utf-16-le"), np.uint16) - _FIRST_SYMBOL_CODE
    lengths = np.fromiter(map(len, words), np.int64, len(words))
    scripts = codes[np.cumsum(lengths + 1) - lengths - 1] // SYMBOLS
    return (codes % SYMBOLS).astype(np.uint8), lengths, scripts.astype(np.int64)


@cache
def _word_reader() -> tuple[list[str], re.Pattern[str]]:
    def coded(entry: int) -> str:
        script = (entry >> 8) - LETTER
        if script < 0:
            return "" if entry >> 8 == SILENT else " "
        return chr(_FIRST_SYMBOL_CODE + script * SYMBOLS + (entry & SYMBOL_BITS))

    firsts = range(_FIRST_SYMBOL_CODE, _FIRST_SYMBOL_CODE + SCRIPTS * SYMBOLS, SYMBOLS)
    runs = [f"[{chr(first)}-{chr(first + SYMBOL_BITS)}]{{1,{LONGEST_WORD}}}" for first in firsts]
    entries = shipped_table("characters").tolist()
    return [coded(entry) for entry in entries], re.compile("|".join(runs))
