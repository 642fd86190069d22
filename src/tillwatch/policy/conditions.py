"""A rule's condition: SQL about one event, checked word by word before Polars reads it.

Only listed words and functions pass, so nothing that a later Polars adds can look beyond the event.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from tillwatch.errors import InputError
from tillwatch.spec.names import suggestion

LONGEST, DEEPEST, MOST_OPERATORS, LARGEST = 4_000, 8, 200, 20_000
# At most how often Polars repeats an operand to spell each of these out.
REPEATS = {"BETWEEN": 2, "IS": 4, "LIKE": 4, "ILIKE": 4, "LEFT": 8, "RIGHT": 8, "SUBSTR": 12}

TOKEN = re.compile(
    r"""(?P<space>\s+|--[^\n]*)|(?P<text>'(?:[^']|'')*')|(?P<quoted>"(?:[^"]|"")+")"""
    r"|(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?!\w))|(?P<word>\w+)"
    r"|(?P<sign><=|>=|<>|!=|==|\|\||!?~\*?|[-+*/%<>=(),])|(?P<other>.)"
)
KEYWORDS = "AND OR NOT IN IS NULL TRUE FALSE BETWEEN LIKE ILIKE CASE WHEN THEN ELSE END AS"
FUNCTIONS = (
    "ABS CEIL FLOOR ROUND GREATEST LEAST COALESCE NULLIF CAST TRY_CAST LOWER UPPER TRIM LENGTH "
    "LEFT RIGHT SUBSTR SPLIT_PART STRPOS STARTS_WITH ENDS_WITH CONCAT DATE_PART"
)
TYPES, LITERALS = "INT INTEGER BIGINT DOUBLE TEXT VARCHAR DATE", "DATE TIMESTAMP INTERVAL"
QUERIES = "SELECT FROM OVER PARTITION EXISTS ANY ALL SOME UNION WITH FILTER DISTINCT"
BEYOND = re.compile(
    r"COUNT|SUM|AVG|MEAN|MIN|MAX|MEDIAN|STD\w*|VAR\w*|FIRST\w*|LAST\w*|LAG|LEAD|\w*RANK|ROW_NUMBER"
    r"|QUANTILE\w*|\w+_AGG|READ_\w+|RAND\w*|NOW|CURRENT_\w+|COLUMNS"
)
HINTS = {
    "'": "A quote is never closed.",
    '"': "A quote is never closed.",
    "&": "Write AND.",
    "|": "Write OR.",
    "!": "Write NOT.",
    ":": "Write CAST(value AS type).",
} | dict.fromkeys("‘’“”", "Use straight quotes: 'text', and \"Column Name\".")

# From a name as written, and whether it was in quotes, to its one spelling.
Resolve = Callable[[str, bool], str]


class Part(NamedTuple):
    kind: str  # text, number, name, keyword, sign, call or group
    text: str
    inside: tuple["Part", ...] = ()


Parts = tuple[Part, ...]


@dataclass(frozen=True, eq=False)
class Condition:
    expression: pl.Expr
    names: tuple[str, ...]
    parts: Parts

    def floors(self, usable: Callable[[str], bool]) -> dict[str, float] | None:
        """Names and bounds, of which a match must reach one. None if the condition sets none."""
        return _floors(self.parts, usable)


def parse(text: str, resolve: Resolve) -> Condition:
    if len(text) > LONGEST:
        raise InputError(
            f"the condition is longer than the limit of {LONGEST:,} characters. "
            "Split the rule, or put many values in a list."
        )
    tokens = list(_tokens(text, resolve))
    if not tokens:
        raise InputError('there is no condition. Write one, such as when = "score > 0.9".')
    if sum(t.kind in ("sign", "keyword") and t.text not in ",()" for t in tokens) > MOST_OPERATORS:
        raise InputError(f"the condition has more than {MOST_OPERATORS} operators. Split the rule.")
    parts = _nested(tokens)
    if _size(parts) > LARGEST:
        raise InputError("the condition is too intricate to work out quickly. Split the rule.")
    try:
        # Without the brackets, Polars would take a stray last word for an alias.
        expression = pl.sql_expr(f"({_sql(parts)})")
    except pl.exceptions.PolarsError:
        raise InputError(
            "this is not a valid SQL condition. Look for a missing AND, OR or value, and for a "
            "function with the wrong arguments."
        ) from None
    names = dict.fromkeys(token.text for token in tokens if token.kind == "name")
    return Condition(expression, tuple(names), parts)


def _tokens(text: str, resolve: Resolve) -> Iterator[Part]:
    found = [Part(str(m.lastgroup), m[0]) for m in TOKEN.finditer(text) if m.lastgroup != "space"]
    texts = ["", "", *(token.text.upper() for token in found), ""]
    for at, token in enumerate(found):
        word, after = texts[at + 2], texts[at + 3]
        if token.kind == "word" and not _is_comparison(texts[at : at + 4]):
            is_query = word in QUERIES.split() and after not in ("", *"<>=!+-/%,)", "<=", ">=")
            if is_query or (after == "(" and BEYOND.fullmatch(word)):
                raise InputError(
                    f"{word} looks beyond the one event, which a rule cannot. To count or add up "
                    "earlier events, name a feature, such as all_count_1h."
                )
    for at, token in enumerate(found):
        if token.kind == "other":
            shown = token.text if token.text.isprintable() else ascii(token.text)
            hint = HINTS.get(token.text, "")
            raise InputError(f"{shown} has no place in a condition. {hint}".strip())
        if token.kind == "quoted":
            yield Part("name", resolve(token.text[1:-1].replace('""', '"'), True))
        else:
            yield _word(token.text, texts[at : at + 4], resolve) if token.kind == "word" else token


def _is_comparison(around: list[str]) -> bool:
    """Whether the third word is part of IS DISTINCT FROM."""
    return around[2:] == ["DISTINCT", "FROM"] or around[1:3] == ["DISTINCT", "FROM"]


def _word(text: str, around: list[str], resolve: Resolve) -> Part:
    _, before, word, after = around
    if word == "NULL" and before in ("=", "==", "!=", "<>"):
        raise InputError("nothing equals NULL. Write IS NULL or IS NOT NULL.")
    if before == "AS" and word not in TYPES.split():
        raise InputError(f'"{text}" is no type. {suggestion(word, TYPES.split())}')
    is_literal = word in LITERALS.split() and after.startswith("'")
    if word in KEYWORDS.split() or before == "AS" or is_literal or _is_comparison(around):
        return Part("keyword", word)
    if after != "(":
        return Part("name", resolve(text, False))
    if word not in FUNCTIONS.split():
        raise InputError(f"a rule has no function {word}. {suggestion(word, FUNCTIONS.split())}")
    return Part("call", "TRY_CAST" if word == "CAST" else word)


def _nested(tokens: list[Part]) -> Parts:
    """Brackets, and CASE up to its END, become single parts."""
    levels: list[list[Part]] = [[]]
    for token in tokens:
        mark = token.text if token.kind in ("sign", "keyword") else ""
        if mark in ("(", "CASE"):
            levels.append([])
        if len(levels) > DEEPEST + 1:
            raise InputError(f"the condition nests deeper than the limit of {DEEPEST} levels.")
        if mark not in ("(", ")"):
            levels[-1].append(token)
        if mark in (")", "END"):
            inside = tuple(levels.pop())
            if not levels or (mark == "END") != (inside[:1] == (Part("keyword", "CASE"),)):
                raise InputError("the brackets, or CASE and END, do not pair up.")
            outer = levels[-1]
            if mark == ")" and outer and outer[-1].kind == "call" and not outer[-1].inside:
                outer[-1] = outer[-1]._replace(inside=inside)
            else:
                outer.append(Part("group", "", inside))
    if len(levels) > 1:
        raise InputError("the brackets, or CASE and END, do not pair up.")
    return tuple(levels[0])


def _size(parts: Parts) -> int:
    """A bound on the expression that Polars builds, which can double with every few words."""
    for keyword in ("WHEN", "THEN", "OR", "AND"):
        if len(sides := _split(parts, keyword)) > 1:
            # In CASE x WHEN ..., x is compared with every branch.
            first = _size(sides[0]) * (len(sides) if keyword == "WHEN" else 1)
            return first + sum(map(_size, sides[1:]))
    size, repeats = 0, 1
    for before, part in zip((None, *parts), parts, strict=False):
        own = 1 + _size(part.inside) if part.inside else 1
        own *= REPEATS.get(part.text, 3) if part.kind == "call" else 1
        if before == Part("keyword", "IN"):
            kinds = {item.kind for item in part.inside if item.text != ","}
            size *= 1 if kinds in ({"text"}, {"number"}) else len(part.inside)
        elif part.kind == "keyword":
            repeats *= REPEATS.get(part.text, 1)
        size += own
    return size * repeats * (1 + any(part.text in ("/", "%") for part in parts))


def _sql(parts: Parts) -> str:
    words, divides = [], False
    for part in parts:
        word = f'"{part.text}"' if part.kind == "name" else part.text
        if part.kind in ("call", "group"):
            word += f"({_sql(part.inside)})"
        if divides and part.kind != "sign":
            # Polars ranks 0 / 0 above every number, so `a / b > 1` would match it.
            word, divides = f"NULLIF({word}, 0)", False
        divides |= part in (Part("sign", "/"), Part("sign", "%"))
        words.append(word)
    return " ".join(words)


def _floors(parts: Parts, usable: Callable[[str], bool]) -> dict[str, float] | None:
    if len(either := _split(parts, "OR")) > 1:
        floors: dict[str, float] = {}
        for side in either:
            if (own := _floors(side, usable)) is None:
                return None
            floors |= {name: min(bound, floors.get(name, bound)) for name, bound in own.items()}
        return floors
    if len(both := _split(parts, "AND")) > 1:
        return next(filter(None, (_floors(side, usable) for side in both)), None)
    match parts:
        case [Part("group", _, inside)] if Part("keyword", "CASE") not in inside:
            return _floors(inside, usable)
        case [Part("name", name), Part("sign", ">" | ">="), Part("number", bound)] if usable(name):
            return {name: float(bound)}
    return None


def _split(parts: Parts, keyword: str) -> list[Parts]:
    sides: list[list[Part]] = [[]]
    between = False
    for part in parts:
        word = part.text if part.kind == "keyword" else ""
        if word == keyword and not between:
            sides.append([])
        else:
            sides[-1].append(part)
            between = word == "BETWEEN" or (between and word != "AND")
    return [tuple(side) for side in sides]
