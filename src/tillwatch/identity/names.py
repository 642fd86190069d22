"""Whether a name and an e-mail address, or two names, belong to one person."""

import gzip
import re
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from tillwatch.identity.alignment import LONGEST_HANDLE, MOST_WORDS, match_evidence, name_hashes
from tillwatch.identity.columns import Texts, as_pairs, chunks, code_points, per_distinct
from tillwatch.identity.emails import is_free_domain, split_email
from tillwatch.identity.spelling import plain

_WORD = re.compile("[a-z]{1,32}")
_TITLES = frozenset({"mr", "mrs", "ms", "miss", "dr", "prof", "herr", "frau", "mme", "jr", "sr"})
# A digit that stands for a letter, as in j0hn.
_DIGIT_AS_LETTER = re.compile("(?<=[a-z])[0134](?=[a-z])")
_LETTER_OF = {"0": "o", "1": "i", "3": "e", "4": "a"}
# The evidence, in nats, that multiplies the odds of the score by e.
_SCALE = 3.0
# Even a name as short as Li Na matches itself.
_IDENTICAL = 12.0
# Beyond the Latin, Greek and Cyrillic alphabets, one name has many romanisations (山田 is
# Yamada and Shantian), so failing to find it is no evidence against it.
_READ_MANY_WAYS = re.compile("[\u0530-\u1cff\u3040-\ud7af]")
# The blog's pattern: ")-=" is a range, so it also blanks digits and "-/:;<", but not "_".
_BLOG_BLANKS = re.compile("[!@#$%^&*()-=+.,]")


def name_email_match(names: Texts, emails: Texts) -> NDArray[np.float64]:
    """How well each e-mail address fits its name, from 0 to 1; NaN where either is empty.

    Near 1 the address spells the name. 0.5 is an opaque handle, which is no evidence either way.
    Near 0 the address spells somebody else's name.
    """
    return _match(as_pairs(names, emails), _email_handle)


def name_match(names: Texts, others: Texts) -> NDArray[np.float64]:
    """The same score for two names, such as the billing and the shipping name."""
    return _match(as_pairs(names, others), lambda name: ".".join(_words(name))[:LONGEST_HANDLE])


def name_email_distance(names: Texts, emails: Texts) -> NDArray[np.float64]:
    """The formula of "String Similarity for Fraud Prevention using Levenshtein Distance".

    The edits from the name to the local part, over the length of the whole address, rounded to one
    decimal. The post treats more than 0.4 as suspect.
    """
    from rapidfuzz.distance import Levenshtein

    def distance(name: str, email: str) -> float:
        if not name.strip() or not email.strip():
            return np.nan
        local = _BLOG_BLANKS.sub(" ", email.partition("@")[0].lower()).strip()
        return round(Levenshtein.distance(name.lower(), local) / len(email), 1)

    return np.array([distance(*pair) for pair in as_pairs(names, emails)], np.float64)


def _match(pairs: list[tuple[str, str]], handle_of: Callable[[str], str]) -> NDArray[np.float64]:
    evidence = np.empty(len(pairs))
    for chunk in chunks(len(pairs)):
        names, others = zip(*pairs[chunk], strict=True)
        texts = [""] * (2 * len(names))
        texts[::2] = per_distinct(_spellings, names)
        texts[1::2] = per_distinct(handle_of, others)
        evidence[chunk] = match_evidence(*code_points(texts), _known_names())
    for row, (name, other) in enumerate(pairs):
        if not name.strip() or not other.strip():
            evidence[row] = np.nan
        elif name.lower() == other.lower():
            evidence[row] = max(evidence[row], _IDENTICAL)
        elif not (name.isascii() and other.isascii()) and _READ_MANY_WAYS.search(name + other):
            evidence[row] = max(evidence[row], 0.0)
    scores: NDArray[np.float64] = 1 / (1 + np.exp(evidence / -_SCALE))
    return scores


def _words(name: str) -> list[str]:
    return [word for word in _WORD.findall(plain(name)) if word not in _TITLES][:MOST_WORDS]


def _spellings(name: str) -> str:
    nicknames = _nicknames()
    return "".join([f"{word}{nicknames.get(word, '')} " for word in _words(name)])


def _email_handle(email: str) -> str:
    """The local part, and the domain unless it is a mail provider's: jo@smith.org is Jo Smith."""
    local, domain = split_email(email)
    handle = _DIGIT_AS_LETTER.sub(lambda digit: _LETTER_OF[digit[0]], plain(local))
    if domain and not is_free_domain(domain):
        handle += "@" + plain(domain.rpartition(".")[0])
    return handle[:LONGEST_HANDLE]


@cache
def _nicknames() -> dict[str, str]:
    """Each name's other forms: "/bob/rob" for robert, and "/robert" for bob."""
    from nicknames import NickNamer

    forms = defaultdict(set)
    families = [[name, *short] for name, short in NickNamer().nickname_lookup.items()]
    families += [line.split() for line in _data("nicknames.txt").decode().splitlines()]
    for name, *nicknames in families:
        for nickname in filter(_WORD.fullmatch, nicknames):
            forms[name].add(nickname)
            forms[nickname].add(name)
    return {
        name: "".join(f"/{other}" for other in sorted(others) if _WORD.fullmatch(other))
        for name, others in forms.items()
    }


@cache
def _known_names() -> NDArray[np.int64]:
    """The file has the rare names on its first line and the common ones on its second."""
    lines = gzip.decompress(_data("names.txt.gz")).decode().splitlines()
    tiers = [2 * name_hashes(*code_points(line.split())) + tier for tier, line in enumerate(lines)]
    return np.sort(np.concatenate(tiers))


def _data(name: str) -> bytes:
    return (files("tillwatch.identity") / "data" / name).read_bytes()
