"""The signals that names, addresses, e-mail addresses, phones, countries and free text imply.

Reasons are stored and shared, so they quote no name, address or number unless it is mashed.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations, product

import numpy as np
from numpy.typing import NDArray

from tillwatch.featurize.identity_columns import Field, address_pairs, fields, people
from tillwatch.featurize.signal import Signal
from tillwatch.identity import emails, prose
from tillwatch.identity.addresses import address_key_of
from tillwatch.identity.bands import match_band
from tillwatch.identity.columns import per_distinct
from tillwatch.identity.countries import country_code
from tillwatch.identity.mashing import FLAGGED_AT, GibberishModel, Kind, gibberish, mashed_parts
from tillwatch.identity.names import name_email_distance, name_email_match, name_match
from tillwatch.identity.phones import Phone, read_phone

Numbers = NDArray[np.float64]

_LONGEST_QUOTE = 60
_EMAIL_CHECKS = {
    "disposable": (
        emails.is_disposable,
        "is at a throwaway mail service",
        "is not a throwaway address",
    ),
    "free": (emails.is_free, "is at a free mail provider", "is not at a free mail provider"),
    "malformed": (emails.is_malformed, "is not a valid e-mail address", "is well formed"),
}
_TEXT_MEASURES = {
    "length": (len, "is {:,.0f} characters long"),
    "words": (prose.word_count, "has a word count of {:,.0f}"),
    "capitals_share": (prose.capitals_share, "has {:.0%} of its letters in capitals"),
    "punctuation_share": (prose.punctuation_share, "is {:.0%} punctuation"),
}
_EMAIL_VERDICTS = {
    "someone else's name": "spells a name other than",
    "no evidence": "shows no trace of",
    "partial match": "partly matches",
    "match": "matches",
}
_NAME_VERDICTS = _EMAIL_VERDICTS | dict.fromkeys(
    ("someone else's name", "no evidence"), "differs from"
)


def identity_signals(
    roles: Mapping[str, str], gibberish_model: GibberishModel | None = None
) -> list[Signal]:
    """Every signal that the roles imply. `gibberish_model` replaces the model that ships."""
    names, mailboxes = people(roles), fields(roles, "email")
    addresses, countries = fields(roles, "address"), fields(roles, "country")
    return [
        *(_mashing(address, "address", gibberish_model) for address in addresses),
        *(_mashing(name, "name", gibberish_model) for name in names),
        *(_mashing(email, "email", gibberish_model) for email in mailboxes),
        *(_email_check(email, check) for email, check in product(mailboxes, _EMAIL_CHECKS)),
        *(signal for pair in product(names, mailboxes) for signal in _name_against_email(*pair)),
        *(_name_against_name(*pair) for pair in combinations(names, 2)),
        *(_differs(*pair, address_key_of) for pair in address_pairs(addresses)),
        *(_differs(*pair, country_code) for pair in combinations(countries, 2)),
        *(signal for phone in fields(roles, "phone") for signal in _phone(phone, countries)),
        *(_text_measure(*pair) for pair in product(fields(roles, "text"), _TEXT_MEASURES)),
    ]


def _signal(
    name: str,
    inputs: Sequence[Field],
    compute: Callable[..., Numbers],
    say: Callable[..., str],
) -> Signal:
    """`compute` takes a list of texts for each input; `say` takes the value and a text for each."""
    return Signal(
        name,
        tuple(column for field in inputs for column in field.columns),
        lambda frame: compute(*[field.texts(frame) for field in inputs]),
        lambda value, event: say(value, *[field.text(event) for field in inputs]),
    )


def _rowwise(measure: Callable[..., float | None]) -> Callable[..., Numbers]:
    """Apply `measure` to each distinct row. The value is missing where the first text is."""

    def of_row(row: tuple[str, ...]) -> float | None:
        return measure(*row) if row[0] else None

    return lambda *texts: np.array(per_distinct(of_row, [*zip(*texts, strict=True)]), np.float64)


def _quoted(text: str) -> str:
    shown = "".join(c if c.isprintable() else " " for c in text[:_LONGEST_QUOTE])
    return f'"{shown}…"' if len(text) > _LONGEST_QUOTE else f'"{shown}"'


def _mashing(field: Field, kind: Kind, model: GibberishModel | None) -> Signal:
    def say(score: float, text: str) -> str:
        if score >= FLAGGED_AT and (part := mashed_parts([text], kind, model)[0]):
            return f"{field.label} looks like keyboard mashing: {_quoted(part)}"
        reading = "is oddly spelled" if score >= FLAGGED_AT / 5 else "reads as real text"
        return f"{field.label} {reading} (mashing score {score:.2f})"

    return _signal(
        f"{field.name}_gibberish", [field], lambda texts: gibberish(texts, kind, model), say
    )


def _email_check(email: Field, check: str) -> Signal:
    test, yes, no = _EMAIL_CHECKS[check]
    return _signal(
        f"{email.name}_{check}",
        [email],
        _rowwise(test),
        lambda value, _: f"{email.label} {yes if value else no}",
    )


def _comparison(first: Field, second: Field, verdict: Callable[[float], str]) -> Callable[..., str]:
    return lambda value, *_: f"{second.label} {verdict(value)} {first.label}"


def _name_against_email(name: Field, email: Field) -> Iterator[Signal]:
    stem, pair = f"{name.name}_{email.name}", (name, email)
    verdict = _comparison(*pair, lambda match: _EMAIL_VERDICTS[match_band(match)])
    yield _signal(f"{stem}_match", pair, name_email_match, verdict)
    edits = _comparison(*pair, lambda share: f"needs {share:.0%} of its length in edits to spell")
    yield _signal(f"{stem}_distance", pair, name_email_distance, edits)


def _name_against_name(first: Field, second: Field) -> Signal:
    say = _comparison(first, second, lambda match: _NAME_VERDICTS[match_band(match)])
    return _signal(f"{first.name}_{second.name}_match", [first, second], name_match, say)


def _differs(first: Field, second: Field, key: Callable[[str], str | None]) -> Signal:
    def compute(ones: list[str], others: list[str]) -> Numbers:
        keys = per_distinct(key, ones + others)
        pairs = zip(keys[: len(ones)], keys[len(ones) :], strict=True)
        return np.array([a != b if a and b else None for a, b in pairs], np.float64)

    say = _comparison(first, second, lambda value: "differs from" if value else "is the same as")
    return _signal(f"{first.name}_{second.name}_differ", [first, second], compute, say)


def _phone(phone: Field, countries: Sequence[Field]) -> Iterator[Signal]:
    def read(number: str, *places: str) -> tuple[Phone, list[str]]:
        codes = [code for place in places if (code := country_code(place))]
        return read_phone(number, codes), codes

    def invalid(*row: str) -> bool | None:
        valid = read(*row)[0].valid
        return None if valid is None else not valid

    def foreign(*row: str) -> bool | None:
        (_, country), codes = read(*row)
        return country not in codes if country and codes else None

    def say_invalid(value: float, *_: str) -> str:
        return f"{phone.label} is {'not ' if value else ''}a valid number"

    def say_foreign(value: float, *row: str) -> str:
        (_, country), codes = read(*row)
        others = f"not {' or '.join(dict.fromkeys(codes))}" if value else "like the order"
        return f"{phone.label} is a number in {country}, {others}"

    inputs = [phone, *countries]
    yield _signal(f"{phone.name}_invalid", inputs, _rowwise(invalid), say_invalid)
    if countries:
        yield _signal(f"{phone.name}_foreign", inputs, _rowwise(foreign), say_foreign)


def _text_measure(text: Field, measure: str) -> Signal:
    function, sentence = _TEXT_MEASURES[measure]
    return _signal(
        f"{text.name}_{measure}",
        [text],
        _rowwise(function),
        lambda value, _: f"{text.label} {sentence.format(value)}",
    )
