"""Whether a name and an e-mail address, or two names, belong to one person."""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import cache, lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from tillwatch.identity.alignment import LONGEST_HANDLE, MOST_WORDS, match_evidence
from tillwatch.identity.columns import Texts, code_points, in_chunks, paired_texts, per_distinct
from tillwatch.identity.emails import is_free_domain, split_email
from tillwatch.identity.spelling import plain
from tillwatch.identity.tables import DATA, shipped_table

_WORD = re.compile("[a-z]{1,32}")
_TITLES = frozenset({"mr", "mrs", "ms", "miss", "dr", "prof", "herr", "frau", "mme", "jr", "sr"})
# A digit that stands for a letter, as in j0hn.
_DIGIT_AS_LETTER = re.compile("[0134](?<=[a-z].)(?=[a-z])")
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
    return in_chunks(partial(_match, _email_handle), *paired_texts(names, emails))


def name_match(names: Texts, others: Texts) -> NDArray[np.float64]:
    """The same score for two names, such as the billing and the shipping name."""
    return in_chunks(partial(_match, _name_handle), *paired_texts(names, others))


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

    return np.fromiter(map(distance, *paired_texts(names, emails)), np.float64)


def _match(
    handle_of: Callable[[str], str], names: list[str], others: list[str]
) -> NDArray[np.float64]:
    texts = [""] * (2 * len(names))
    texts[::2] = per_distinct(_spellings, names)
    texts[1::2] = per_distinct(handle_of, others)
    found = match_evidence(*code_points(texts), shipped_table("names"))
    evidence = np.maximum(found, list(map(_least_evidence, names, others)))
    scores: NDArray[np.float64] = 1 / (1 + np.exp(evidence / -_SCALE))
    return scores


def _least_evidence(name: str, other: str) -> float:
    if not name.strip() or not other.strip():
        return np.nan
    if name.lower() == other.lower():
        return _IDENTICAL
    if not (name.isascii() and other.isascii()) and _READ_MANY_WAYS.search(name + other):
        return 0.0
    return -np.inf


def _words(name: str) -> list[str]:
    words = _WORD.findall(plain(name))
    if not _TITLES.isdisjoint(words):
        words = [word for word in words if word not in _TITLES]
    return words[:MOST_WORDS]


def _spellings(name: str) -> str:
    return "".join(map(_with_nicknames, _words(name)))


@lru_cache(maxsize=1 << 15)
def _with_nicknames(word: str) -> str:
    """As the kernel reads it: "robert/bob/rob " for robert, and "bob/robert " for bob."""
    return "/".join([word, *sorted(filter(_WORD.fullmatch, _other_forms().get(word, ())))]) + " "


def _name_handle(name: str) -> str:
    return ".".join(_words(name))[:LONGEST_HANDLE]


def _email_handle(email: str) -> str:
    """The local part, and the domain unless it is a mail provider's: jo@smith.org is Jo Smith."""
    local, domain = split_email(email)
    handle = _DIGIT_AS_LETTER.sub(_letter_of, plain(local)) + _owner_of(domain)
    return handle[:LONGEST_HANDLE]


def _letter_of(digit: re.Match[str]) -> str:
    return _LETTER_OF[digit[0]]


@lru_cache(maxsize=1 << 12)
def _owner_of(domain: str) -> str:
    return "@" + plain(domain.rpartition(".")[0]) if domain and not is_free_domain(domain) else ""


@cache
def _other_forms() -> dict[str, set[str]]:
    """Each name's nicknames, and each nickname's names."""
    from nicknames import NickNamer

    forms = defaultdict(set)
    families = [[name, *short] for name, short in NickNamer().nickname_lookup.items()]
    families += [line.split() for line in (DATA / "nicknames.txt").read_text("utf-8").splitlines()]
    for name, *nicknames in families:
        for nickname in nicknames:
            forms[name].add(nickname)
            forms[nickname].add(name)
    return forms
