"""Invented people. Customers, victims and fake identities all come from here, so none stand out."""

from string import Formatter

import numpy as np
import polars as pl
from numpy.random import Generator

from tillwatch.simulate.countries import COUNTRIES, Country
from tillwatch.simulate.draws import Ints, chance, digits, pick, tokens, weighted

MAIL_DOMAINS = {
    "gmail.com": 44, "outlook.com": 11, "yahoo.com": 11, "hotmail.com": 8, "icloud.com": 9,
    "gmx.net": 3, "proton.me": 3, "example.com": 3, "example.net": 3, "example.org": 3,
    "mailinator.com": 0.5, "yopmail.com": 0.5, "guerrillamail.com": 0.5,
}  # fmt: skip
DISPOSABLE_DOMAINS = ("mailinator.com", "yopmail.com", "guerrillamail.com")

_HANDLES = {
    "{given}.{family}{two}": 26, "{given}{family}{three}": 22, "{initial}{family}{three}": 18,
    "{family}_{given}{two}": 10, "{given}{initial_of_family}{five}": 10,
    "{mood}{thing}{three}": 12, "{token}": 2,
}  # fmt: skip
_MOODS = ("blue", "happy", "little", "wild", "retro", "sunny", "cosmic", "lazy", "salty", "north")
_THINGS = ("otter", "pixel", "baker", "tiger", "runner", "moon", "fern", "drummer", "fox", "kite")
_UNACCENTED = {"ß": "ss", "ł": "l", "ı": "i"}  # letters that do not decompose


def draw_countries(rng: Generator, size: int) -> Ints:
    return weighted(rng, size, [country.share for country in COUNTRIES])


def people(rng: Generator, countries: Ints) -> pl.DataFrame:
    """A person for each country number: `country`, `name`, `handle`, `domain` and `address`."""
    counts = np.bincount(countries, minlength=len(COUNTRIES)).tolist()
    by_country = pl.concat(
        _residents(rng, country, count)
        for country, count in zip(COUNTRIES, counts, strict=True)
        if count
    )
    return by_country[np.argsort(np.argsort(countries, kind="stable"))]


def _residents(rng: Generator, country: Country, size: int) -> pl.DataFrame:
    given = _names(rng, size, country.given, "given")
    family = _names(rng, size, country.family, "family")
    parts = given.hstack(family).with_columns(
        initial=pl.col("given").str.head(1),
        initial_of_family=pl.col("family").str.head(1),
        mood=pick(rng, size, _MOODS),
        thing=pick(rng, size, _THINGS),
        token=tokens(rng, size, 9),
        style=weighted(rng, size, list(_HANDLES.values())),
        **_numbers(rng, size),
    )
    handle = pl.coalesce(
        pl.when(pl.col("style") == style).then(_fill(layout))
        for style, layout in enumerate(_HANDLES)
    )
    return parts.select(
        country=pl.lit(country.code),
        name=_fill("{given_written} {family_written}"),
        handle=handle,
        domain=pick(rng, size, MAIL_DOMAINS),
        address=_addresses(rng, country, size),
    )


def _addresses(rng: Generator, country: Country, size: int) -> pl.Series:
    parts = pl.DataFrame(
        {
            "number": rng.integers(1, 400, size),
            "street": pick(rng, size, country.streets.split(",")),
            "city": pick(rng, size, country.cities.split(",")),
            "digit": rng.integers(1, 9, size),
            "inward": digits(rng, size, 1) + pick(rng, size, ("AB", "DN", "HJ", "PQ", "TW")),
            **_numbers(rng, size),
        }
    )
    written = parts.select(_fill(country.layout)).to_series()
    return written.str.to_lowercase().zip_with(pl.Series(chance(rng, size, 0.1)), written)


def _names(rng: Generator, size: int, names: str, part: str) -> pl.DataFrame:
    """Names as they are written, and as they appear in an e-mail address."""
    written = pl.Series(names.split(","))
    plain = written.str.to_lowercase().str.replace_many(_UNACCENTED).str.normalize("NFKD")
    spellings = {f"{part}_written": written, part: plain.str.replace_all("[^a-z]", "")}
    return pl.DataFrame(spellings)[rng.integers(len(written), size=size)]


def _numbers(rng: Generator, size: int) -> dict[str, pl.Series]:
    five = digits(rng, size, 5)
    return {"two": five.str.head(2), "three": five.str.tail(3), "five": five}


def _fill(layout: str) -> pl.Expr:
    """Fill a layout's named fields from the columns of those names."""
    pieces = []
    for text, field, _, _ in Formatter().parse(layout):
        pieces += [pl.lit(text), pl.col(field)] if field else [pl.lit(text)]
    return pl.concat_str(pieces)
