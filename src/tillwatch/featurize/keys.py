"""The keys that roles imply: each column that links events, and the wider groups inside it."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from tillwatch import identity
from tillwatch.featurize.words import noun, unique_names
from tillwatch.spec import Spec

Derive = Callable[[pl.Series], pl.Series]


@dataclass(frozen=True)
class Key:
    column: str
    derive: Derive  # from the column to whole numbers or text, equal where the key is the same
    noun: str
    # An actor is one buyer or device, and is never printed. A group is shared by strangers.
    # A plain key has no features of its own unless the spec asks for them.
    kind: str


def _folded(values: pl.Series) -> pl.Series:
    if values.dtype.is_float():
        return (values * 1e6).round().cast(pl.Int64, strict=False)
    return values if values.dtype.is_integer() else values.cast(pl.String).str.to_lowercase()


def _part(pattern: str) -> Derive:
    return lambda values: values.cast(pl.String).str.to_lowercase().str.extract(pattern)


# The first three numbers of either kind of address: a /24 or a /48.
_NETWORK = r"^(?:::ffff:)?(\d+\.\d+\.\d+\.|[0-9a-f]+:(?::|[0-9a-f]+:[0-9a-f]*))"

# role: (kind, how respellings become one key)
OWN: dict[str, tuple[str, Derive]] = {
    "entity": ("actor", _folded),
    "card": ("actor", _folded),
    "ip": ("actor", _folded),
    "email": ("actor", lambda values: identity.mailbox(values)),
    "address": ("actor", lambda values: identity.address_key(values)),
    "phone": ("actor", lambda values: identity.phone_key(values)),
    "category": ("group", _folded),
    "country": ("group", _folded),
    "currency": ("group", _folded),
} | dict.fromkeys(["name", "text", "amount", "quantity", "number", "date"], ("plain", _folded))

# role: (suffix, noun, the part that names the group)
INSIDE: dict[str, tuple[str, str, Derive]] = {
    "card": ("bin", "card BIN", _part(r"^(\d{6})\d{0,2}[ -]?[*#x•.]")),
    "email": ("domain", "e-mail domain", _part(r"@([^@]+)$")),
    "ip": ("network", "IP network", _part(_NETWORK)),
}


def keys_of(spec: Spec) -> dict[str, Key]:
    """Every key by its name. A column's own key has the column's name."""
    names = unique_names(spec.columns)
    keys = {
        names[column]: Key(column, OWN[role][1], noun(column), OWN[role][0])
        for column, role in spec.columns.items()
        if role in OWN
    }
    for column, role in spec.columns.items():
        if role in INSIDE:
            suffix, called, derive = INSIDE[role]
            keys.setdefault(f"{names[column]}_{suffix}", Key(column, derive, called, "group"))
    return keys
