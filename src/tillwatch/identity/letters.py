"""Every character's kind, and every letter's symbol from 1 to 31.

A Latin letter's symbol is its place in the alphabet, without its accent. A letter of another
alphabet takes the symbol of the Latin letter on the same key, so one model of fingers serves all.
"""

import re
import string
import unicodedata
from functools import cache

import numpy as np
from anyascii import anyascii
from numpy.typing import NDArray

SYMBOLS = 32
KEYS = string.ascii_lowercase + "[;',."
# What each of KEYS types, with a space for no letter, and then letters that count as another.
_ALPHABETS = (
    (
        "фисвуапршолдьтщзйкыегмцчняхжэбю",
        "ъь ёе іы їи єэ ґг јй љл њн ћч ђд џц әа ғг қк ңн өо ұу үу һх",
    ),
    ("αβψδεφγηιξκλμνοπ ρστθωςχυζ     ", ""),
    ("שנבגקכעיןחלךצמםפ רדאוה סטז ף תץ", ""),
    ("شدؤيثبلاهتنمةىخحضقسفعرصءغئجكطوز", "ذد ظط أا إا آا یي کك گك پب چج ژز ہه ےي"),
)
SCRIPTS = 1 + len(_ALPHABETS)
LATIN = 0
LONGEST_WORD = 40

# An entry is kind << 8 | symbol. The kind of a letter with a symbol is LETTER plus its script.
SPACE, PUNCTUATION, DIGIT, SILENT, OTHER_LETTER, LOOSE_JAMO, LETTER = range(7)
SYMBOL_BITS = SYMBOLS - 1
# Set on letters that take more than one key stroke, which nobody hits by accident.
DELIBERATE = 0x80
CAPITAL = 0x40
_ON_A_MAIN_KEY = "çñöäüåæøéèàùšžčćđõığşі"
_INSIDE_WORDS = "'’‘ʻʼ\N{ARABIC TATWEEL}"
_FIRST_SYMBOL_CODE = 0x100


@cache
def characters() -> NDArray[np.uint16]:
    """The entry of each code point below 65,536."""
    everything = np.arange(1 << 16, dtype=np.uint32).view("U1")
    kinds = np.where(np.strings.isalpha(everything), OTHER_LETTER, SPACE)
    kinds[np.strings.isdigit(everything)] = DIGIT
    kinds[[ord(mark) for mark in string.punctuation]] = PUNCTUATION
    kinds[0x3131:0x3164] = LOOSE_JAMO
    table = (kinds << 8).astype(np.uint16)
    for code in (*range(0x700), *range(0x1E00, 0x2070), *range(0xFF21, 0xFF5B)):
        character = chr(code)
        if unicodedata.category(character) in ("Mn", "Cf") or character in _INSIDE_WORDS:
            table[code] = SILENT << 8
        elif character.isalpha():
            table[code] = _letter_entry(character.lower()[0]) or table[code]
            table[code] |= CAPITAL * character.isupper()
    return table


def _letter_entry(letter: str) -> int:
    bare = unicodedata.normalize("NFKD", letter)[0]
    if unicodedata.name(bare, "").startswith("LATIN") and letter not in "ªº":
        spelled = anyascii(bare).lower()[:1]
        if not spelled.isalpha():
            return 0
        deliberate = not letter.isascii() and letter not in _ON_A_MAIN_KEY
        return (LETTER + LATIN) << 8 | deliberate * DELIBERATE | KEYS.index(spelled) + 1
    for script, (typed, stand_ins) in enumerate(_ALPHABETS, start=1):
        folded = {pair[0]: pair[1] for pair in stand_ins.split()}
        for form in (folded.get(letter, letter), bare):
            if form in typed:
                return (LETTER + script) << 8 | typed.index(form) + 1
    return 0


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
    return [coded(entry) for entry in characters().tolist()], re.compile("|".join(runs))
