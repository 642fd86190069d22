"""Allow and block lists. An entry holds a key's keyed hash, the one that the windows use."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tillwatch.errors import InputError
from tillwatch.featurize.keys import Key, keys_of
from tillwatch.featurize.words import unique_names
from tillwatch.hashing import MISSING, hash_keys
from tillwatch.ingest.cards import reduce_cards
from tillwatch.ingest.log import quoted
from tillwatch.ingest.text import NO_CODE, NO_KEY, read_keys
from tillwatch.spec import Spec, identifier
from tillwatch.spec.names import suggestion
from tillwatch.windows.terms import Ints

ListName = Literal["allow", "block"]
ALWAYS = np.iinfo(np.int64)
# role: how the part that names a group is completed to a value that holds it
AS_WHOLE = {
    "card": (r"^(\d{6})$", "${1}*"),
    "email": (r"^([^@]+)$", "@${1}"),
    "ip": (r"^(\d+\.\d+\.\d+)$", "${1}."),
}


@dataclass(frozen=True)
class Entry:
    """It holds from `since` up to, but not at, `until`: microseconds on the event clock."""

    list: ListName
    key: str
    hash: int
    since: int | None = None
    until: int | None = None


def entries_for(
    spec: Spec,
    secret: bytes,
    list: ListName,
    key: str,
    values: Sequence[str | int],
    until: int | None = None,
    since: int | None = None,
) -> list[Entry]:
    """An entry for each value, which may be in any spelling that an event could have."""
    if list not in ("allow", "block"):
        raise InputError(f'there is no list {quoted(list)}. Choose "allow" or "block".')
    if since is not None and until is not None and since >= until:
        raise InputError("a list entry must begin (since) before it ends (until).")
    name, found = listed_key(spec, key)
    role, is_inside = spec.columns[found.column], name != unique_names(spec.columns)[found.column]
    written = pl.Series([str(value) for value in values], dtype=pl.String)
    typed = read_keys(
        written, NO_CODE if role in ("category", "country") else NO_KEY, "NFKC"
    ).values
    if role == "ip":
        typed = _without_ranges(typed, is_inside)
    if is_inside:
        typed = typed.str.replace(*AS_WHOLE[role])
    if role == "card":
        typed = reduce_cards(typed, secret)
    hashes = hash_keys(found.derive(typed), secret)
    if (hashes == MISSING).any():
        raise InputError(
            f"{quoted(written[int((hashes == MISSING).argmax())])} is no {found.noun}."
        )
    return [Entry(list, name, value, since, until) for value in hashes.tolist()]


def listable_keys(spec: Spec) -> dict[str, Key]:
    keys = keys_of(spec).items()
    return {n: key for n, key in keys if key.kind != "plain" or spec.columns[key.column] == "name"}


def listed_key(spec: Spec, written: str) -> tuple[str, Key]:
    """The name and the key that a column's header or a key's name stands for."""
    keys = listable_keys(spec)
    name = unique_names(spec.columns).get(written) or identifier(written)
    if name not in keys:
        raise InputError(f"a list cannot use {quoted(written)} as a key. {suggestion(name, keys)}")
    return name, keys[name]


def _without_ranges(addresses: pl.Series, is_network: bool) -> pl.Series:
    size = r"^([\d.]+)/24$|^(.*:.*)/48$" if is_network else r"^([\d.]+)/32$|^(.*:.*)/128$"
    bare = addresses.str.replace(size, "${1}${2}")
    if len(ranges := addresses.filter(bare.str.contains("[/*]"))):
        raise InputError(
            f"{quoted(ranges[0])} is a range. List single addresses, or a /24 or /48 under the "
            "key that ends in _network."
        )
    return bare


class Lookup:
    """The entries of one list for one key."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        rows = [
            (
                entry.hash,
                ALWAYS.min if entry.since is None else entry.since,
                ALWAYS.max if entry.until is None else entry.until,
            )
            for entry in entries
        ]
        self._hashes, self._since, self._until = np.array(sorted(rows), np.int64).T.copy()

    def holds(self, hashes: Ints, time: Ints) -> NDArray[np.bool_]:
        at = self._hashes[:-1].searchsorted(hashes)
        found: NDArray[np.bool_] = (self._hashes[at] == hashes) & (hashes != MISSING)
        found &= (self._since[at] <= time) & (time < self._until[at])
        return found
