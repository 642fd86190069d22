"""Plain measures of free text, such as a listing's title."""

import string
import unicodedata

_CAPITALS = string.ascii_uppercase.encode()
_LETTERS = string.ascii_letters.encode()
_PUNCTUATION = string.punctuation.encode()
_ASCII = bytes(range(128))


def word_count(text: str) -> int:
    return len(text.split())


def capitals_share(text: str) -> float | None:
    """Capitals among the letters that have a case; None if there are no such letters."""
    encoded, beyond_ascii = _split(text)
    capitals = _count(encoded, _CAPITALS) + sum(map(str.isupper, beyond_ascii))
    cased = _count(encoded, _LETTERS) + sum(c.isupper() or c.islower() for c in beyond_ascii)
    return capitals / cased if cased else None


def punctuation_share(text: str) -> float:
    """Punctuation, symbols and emoji among all characters."""
    encoded, beyond_ascii = _split(text)
    marks = sum(unicodedata.category(c)[0] in "PS" for c in beyond_ascii)
    return (_count(encoded, _PUNCTUATION) + marks) / len(text)


def _split(text: str) -> tuple[bytes, str]:
    """ASCII is counted in bulk as bytes, which leaves few characters to look at one by one."""
    encoded = text.encode(errors="replace")
    return encoded, encoded.translate(None, _ASCII).decode()


def _count(encoded: bytes, members: bytes) -> int:
    return len(encoded) - len(encoded.translate(None, members))
