"""The keys that roles imply: each column that links events, and the wider groups inside it."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from tillwatch import identity
from tillwatch.featurize.words import noun, unique_names
from tillwatch.hashing import Hashes, hash_keys
from tillwatch.spec import Spec

Derive = Callable[[pl.Series], pl.Series]
# One Polars expression costs as much as Python takes for this many rows.
FEW = 128


@dataclass(frozen=True)
class Key:
    column: str
    derive: Derive  # from the column to whole numbers or text, equal where the key is the same
    noun: str
    # An actor is one buyer or device, and is never printed. A group is shared by strangers.
    # A plain key has no features of its own unless the spec asks for them.
    kind: str

    def hashes(self, table: pl.DataFrame, secret: bytes) -> Hashes:
        values = table.get_column(self.column)
        if self.derive is _folded and not values.dtype.is_float():
            return hash_keys(values, secret, lower=True)  # the same, with no column in between
        return hash_keys(self.derive(values), secret)


def _folded(values: pl.Series) -> pl.Series:
    if values.dtype.is_float():
        return _millionths(values)
    if values.dtype.is_integer():
        return values
    return values.cast(pl.String).str.to_lowercase()


def _millionths(values: pl.Series) -> pl.Series:
    numbers = values.to_numpy()
    fits = np.abs(numbers) < 9e12
    whole = pl.Series(values.name, np.rint(np.where(fits, numbers, 0) * 1e6).astype(np.int64))
    return whole if fits.all() else whole.scatter(np.flatnonzero(~fits), None)


def _part(pattern: str) -> Derive:
    search = re.compile(pattern).search

    def derive(values: pl.Series) -> pl.Series:
        if (texts := _few_and_plain(values)) is not None:
            matches = (search((text or "").lower()) for text in texts)
            return pl.Series(values.name, [match and match[1] for match in matches], pl.String)
        return values.cast(pl.String).str.to_lowercase().str.extract(pattern)

    return derive


def _few_and_plain(values: pl.Series) -> list[str | None] | None:
    """A live batch, unless it holds line breaks or new letters, where Python and Polars differ."""
    if len(values) > FEW or values.dtype != pl.String:
        return None
    texts = values.to_list()
    return texts if "".join(filter(None, texts)).isprintable() else None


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
