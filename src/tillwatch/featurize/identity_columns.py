"""Which columns belong together: the parts of a name, and billing beside shipping."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from re import compile as pattern
from typing import Any

import polars as pl

from tillwatch.spec import identifier

# In the order in which a full name is written.
_NAME_PARTS = (
    pattern(r"(first|given|fore)_?name|name_first|(^|_)fname|vorname|prenom|(^|_)first$"),
    pattern(r"middle_?name|name_middle"),
    pattern(
        r"(last|family|sur)_?name|name_last|(^|_)lname|nachname|sobrenome|apellidos?|(^|_)last$"
    ),
)
_SIDE = pattern(r"bill(ing)?(_?to)?|ship(ping)?(_?to)?|delivery|invoice|recipient|card|customer")


@dataclass(frozen=True)
class Field:
    """One thing that the buyer typed, in one column or several."""

    name: str
    columns: tuple[str, ...]

    @property
    def label(self) -> str:
        return " + ".join(self.columns)

    def texts(self, frame: pl.DataFrame) -> list[str]:
        """The value in each row, or "" where there is none."""
        parts = [frame.get_column(column).to_list() for column in self.columns]
        if len(parts) == 1:
            return [text or "" for text in parts[0]]
        return [" ".join(filter(None, row)) for row in zip(*parts, strict=True)]

    def text(self, event: Mapping[str, Any]) -> str:
        return " ".join(str(event[column]) for column in self.columns if event.get(column))


def fields(roles: Mapping[str, str], role: str) -> list[Field]:
    return [Field(identifier(column), (column,)) for column in roles if roles[column] == role]


def people(roles: Mapping[str, str]) -> list[Field]:
    """The names. "Billing First Name" and "Billing Last Name" become one, billing_full_name."""
    whole: list[Field] = []
    split: dict[str, list[tuple[int, Field]]] = defaultdict(list)
    for field in fields(roles, "name"):
        for place, part in enumerate(_NAME_PARTS):
            if part.search(field.name):
                split[part.sub("", field.name).strip("_")].append((place, field))
                break
        else:
            whole.append(field)
    for owner, parts in split.items():
        ordered = [field for _, field in sorted(parts, key=lambda part: part[0])]
        name = identifier(f"{owner} full name")
        if len(ordered) == 1 or any(field.name == name for field in whole):
            name = ordered[0].name
        whole.append(Field(name, tuple(field.columns[0] for field in ordered)))
    return whole


def address_pairs(addresses: Sequence[Field]) -> Iterator[tuple[Field, Field]]:
    """Columns that hold the same line of two addresses; never two lines of one address."""
    pairs = [pair for pair in combinations(addresses, 2) if _side(pair[0]) != _side(pair[1])]
    for first, second in pairs:
        if len(pairs) == 1 or _line(first) == _line(second):
            yield first, second


def _side(address: Field) -> list[str]:
    return [found[0] for found in _SIDE.finditer(address.name)]


def _line(address: Field) -> str:
    line = _SIDE.sub("", address.name)
    for filler in ("address", "addr", "line", "_"):
        line = line.replace(filler, "")
    return line or "1"
