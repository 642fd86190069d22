"""Full card numbers, which get no further than this module."""

import re

import polars as pl

# The lengths and first digits that the card schemes issue.
ISSUED = (
    r"^(4[0-9]{15}([0-9]{3})?|5[0-9]{15}|2[2-7][0-9]{14}|3[47][0-9]{13}"
    r"|3[0689][0-9]{12}([0-9]{2})?|35[0-9]{14}|6[0-9]{15,18})$"
)
WHOLE_CELL = r"^[0-9]([ .-]?[0-9]){11,18}$"
IN_TEXT = (
    r"[0-9]{14,}|[0-9]{4}[ .-][0-9]{6}[ .-][0-9]{4,5}"
    r"|[2-6][0-9]{3}(?:[ .-][0-9]{4}){3}"
)
SHORTEST_NUMBER = 14
DOUBLED = (0, 2, 4, 6, 8, 1, 3, 5, 7, 9)


def is_card_number(text: str) -> bool:
    digits = re.sub("[ .-]", "", text)
    if not re.match(ISSUED, digits):
        return False
    values = [int(digit) for digit in reversed(digits)]
    return (sum(values[::2]) + sum(DOUBLED[value] for value in values[1::2])) % 10 == 0


def reduce_cards(cards: pl.Series, secret: bytes) -> pl.Series:
    """Each full number in a column of cards as its BIN and a keyed hash."""
    full = cards.str.contains(WHOLE_CELL).fill_null(False)
    if not full.any():
        return cards
    numbers = cards.filter(full).unique()
    return cards.replace(numbers, _tokens(numbers, secret))


def reduce_cards_in_text(texts: pl.Series, secret: bytes | None) -> pl.Series:
    """The same for numbers typed where none belongs. Without a secret, only the BIN is left."""
    suspects = texts.filter(texts.str.contains(IN_TEXT)).unique()
    found = {
        number
        for text in suspects
        for number in re.findall(IN_TEXT, text)
        if is_card_number(number)
    }
    if not found:
        return texts
    numbers = pl.Series(sorted(found))
    tokens = dict(zip(numbers, _tokens(numbers, secret), strict=True))
    safe = [re.sub(IN_TEXT, lambda m: tokens.get(m[0], m[0]), text) for text in suspects]
    return texts.replace(suspects, pl.Series(safe))


def without_cards(text: str) -> str:
    """For messages: hides whatever may be a card number, even a mistyped one."""
    return re.sub(
        r"(?<!\d)[2-6](?:\d{12,}|\d{3}(?:[ .-]?\d{4}){3}\d*|\d{3}[ .-]\d{6}[ .-]\d{4,5})",
        lambda found: re.sub(r"\D", "", found[0])[:6] + "******",
        text,
    )


def _tokens(numbers: pl.Series, secret: bytes | None) -> pl.Series:
    digits = numbers.str.replace_all("[ .-]", "")
    if secret is None:
        return digits.str.head(6) + "******"
    from tillwatch.hashing import hash_keys

    hashes = hash_keys(digits, secret).astype(">i8").tobytes().hex()
    endings = pl.Series([hashes[at : at + 16] for at in range(0, len(hashes), 16)])
    return digits.str.head(6) + "#" + endings
