"""The entry of every character, as `tillwatch.identity.letters` describes it."""

import string
import unicodedata

import numpy as np
from anyascii import anyascii

from tillwatch.identity.letters import (
    CAPITAL,
    DELIBERATE,
    DIGIT,
    KEYS,
    LATIN,
    LETTER,
    LOOSE_JAMO,
    OTHER_LETTER,
    PUNCTUATION,
    SILENT,
    SPACE,
)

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
_ON_A_MAIN_KEY = "çñöäüåæøéèàùšžčćđõığşі"
_INSIDE_WORDS = "'’‘ʻʼ\N{ARABIC TATWEEL}"


def characters() -> np.ndarray:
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
