"""One plain spelling for text in any script."""

import re

from anyascii import anyascii

# What people and exports write in a field that they have nothing for.
PLACEHOLDERS = frozenset({"", "-", "--", ".", "n/a", "na", "nan", "nil", "none", "null", "unknown"})

_SYLLABLE = re.compile(r"([\u3400-\u9fff\uac00-\ud7af])")
_NOT_SPELLED = re.compile(r"[\u2600-\u27bf\U0001f000-\U0001faff]")


def plain(text: str) -> str:
    """Lower-case ASCII. Each Chinese or Korean syllable is a word, and emoji are dropped."""
    if text.isascii():
        return text.lower()
    return anyascii(_SYLLABLE.sub(r" \1 ", _NOT_SPELLED.sub(" ", text))).lower()
