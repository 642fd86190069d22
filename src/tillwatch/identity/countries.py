"""Countries as exports spell them, read as ISO codes."""

import re
from functools import cache

from tillwatch.identity.spelling import plain

_LANGUAGES = "ar de es fr id it ja ko nl pl pt pt_BR ru sv tr uk vi zh_CN"
_EVERYDAY_NAMES = {
    "GB": "UK, Great Britain, England, Scotland, Wales, Northern Ireland",
    "US": "America",
    "AE": "UAE",
    "RU": "Russia, Россия",
    "TR": "Turkey",
    "NL": "Holland, The Netherlands",
    "KR": "Korea",
    "CI": "Ivory Coast",
    "XK": "XK, Kosovo",
}
_NOT_LETTERS = re.compile("[^a-z]+")


def country_code(country: str) -> str | None:
    """DE for de, DEU, Germany or Deutschland; None for what names no country."""
    name = _squeezed(country)
    # Translations come last: none may shadow a code, and they take long to load.
    return _in_english().get(name) or (_translated().get(name) if name else None)


def _squeezed(name: str) -> str:
    return _NOT_LETTERS.sub("", plain(name))


@cache
def _in_english() -> dict[str, str]:
    everyday = [(n, code) for code, names in _EVERYDAY_NAMES.items() for n in names.split(", ")]
    return {_squeezed(name): code for name, code in _official() + everyday}


@cache
def _translated() -> dict[str, str]:
    import gettext

    import pycountry

    translations = [
        gettext.translation("iso3166-1", pycountry.LOCALES_DIR, [language], fallback=True)
        for language in _LANGUAGES.split()
    ]
    official = _official()
    return {_squeezed(into.gettext(name)): code for into in translations for name, code in official}


def _official() -> list[tuple[str, str]]:
    import pycountry

    return [
        (name, country.alpha_2)
        for country in pycountry.countries
        for field, name in country
        if field in ("alpha_2", "alpha_3", "name", "official_name", "common_name")
    ]
