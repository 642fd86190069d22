"""Column names: as identifiers, and as people misspell them."""

import difflib
import re
import unicodedata
import zlib
from collections.abc import Iterable
from functools import lru_cache

SYMBOLS = str.maketrans({"%": " percent ", "#": " number "})
ACCENTS = re.compile("[\u0300-\u036f]")


@lru_cache(maxsize=8_192)
def identifier(name: str) -> str:
    """A plain identifier for a column: "Billing Name" gives `billing_name`."""
    if re.fullmatch("[a-z_][a-z0-9_]*", name):
        return name
    bare = unicodedata.normalize("NFC", ACCENTS.sub("", unicodedata.normalize("NFKD", name)))
    bare = bare.translate(SYMBOLS)
    kept = "".join(letter if f"a{letter}".isidentifier() else "_" for letter in bare.casefold())
    plain = re.sub("_+", "_", kept).strip("_") or f"{zlib.crc32(name.encode())}"
    return plain if plain.isidentifier() else f"column_{plain}"


def suggestion(wrong: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or else lists some."""
    known = {choice.casefold(): choice for choice in choices}
    if near := difflib.get_close_matches(wrong.casefold(), known, n=1):
        return f'Did you mean "{known[near[0]]}"?'
    shown = ", ".join(f'"{choice}"' for choice in list(known.values())[:25])
    return f"Choose from {shown}{', ...' if len(known) > 25 else '.'}"
