"""One key for the ways of writing one postal address."""

import re

import polars as pl

from tillwatch.identity.columns import key_column
from tillwatch.identity.spelling import PLACEHOLDERS, plain

_SPELLINGS = {
    "st": "street str strasse straat saint",
    "rd": "road",
    "av": "avenue ave avenida avda aven",
    "bd": "boulevard blvd boul bulevar",
    "dr": "drive drv doctor",
    "ln": "lane",
    "ct": "court crt",
    "pl": "place platz plaza plein",
    "sq": "square",
    "ter": "terrace terr",
    "cres": "crescent",
    "cir": "circle",
    "cl": "close",
    "hwy": "highway",
    "pkwy": "parkway",
    "wy": "way",
    "trl": "trail",
    "gdns": "gardens",
    "mt": "mount",
    "ft": "fort",
    "bldg": "building",
    "fl": "floor flr",
    "blk": "block",
    "sec": "sector",
    "ngr": "nagar",
    "opp": "opposite",
    "r": "rue rua",
    "c": "calle",
    "ul": "ulica ulitsa",
    "n": "north",
    "s": "south",
    "e": "east",
    "w": "west",
    "ne": "northeast",
    "nw": "northwest",
    "se": "southeast",
    "sw": "southwest",
    "1": "first one",
    "2": "second two",
    "3": "third three",
    "4": "fourth four",
    "5": "fifth five",
    "6": "sixth six",
    "7": "seventh seven",
    "8": "eighth eight",
    "9": "ninth nine",
    "10": "tenth ten",
    "#": "apartment apt apto appt flat unit suite ste room rm kv",
    "": "no nr number num the",
}
_SHORT_FORM = {word: short for short, words in _SPELLINGS.items() for word in words.split()}
_TOKEN = re.compile(r"(\d+)(?:(?:st|nd|rd|th)\b|-?([a-z])\b)?|([a-z]+|#)")
_JOINED_STREET = re.compile(r"(?<=[a-z])(strasse|straat|str)\b")
_DOUBLED = re.compile(r"([a-z])\1+")


def address_key(addresses: pl.Series) -> pl.Series:
    """One key for respellings such as "Flat 4, 12 High Street" and "12 HIGH ST. #4"."""
    return key_column(address_key_of, addresses)


def address_key_of(address: str) -> str | None:
    """The words run together, then the numbers in order, then the flat, wherever it stood."""
    if address.strip().lower() in PLACEHOLDERS:
        return None
    text = plain(address)
    if "str" in text:
        text = _JOINED_STREET.sub(" st", text)
    words: list[str] = []
    numbers: list[str] = []
    flats: list[str] = []
    after_flat = False
    for digits, suffix, word in _TOKEN.findall(text):
        token = (digits.lstrip("0") or "0") + suffix if digits else _SHORT_FORM.get(word, word)
        if token == "#":
            after_flat = True
        elif token:
            is_number = token[0].isdigit()
            is_flat = after_flat and (is_number or len(token) == 1)
            (flats if is_flat else numbers if is_number else words).append(token)
            after_flat = False
    street = _DOUBLED.sub(lambda doubled: doubled[1], "".join(words))
    return " ".join([street, *numbers, *(f"#{flat}" for flat in flats)]).strip() or None
