"""Erasing a customer. Keyed hashes stay, so that past and future features do not change."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tillwatch.errors import InputError
from tillwatch.featurize.keys import Key, keys_of
from tillwatch.hashing import MISSING, hash_keys
from tillwatch.ingest.log import quoted
from tillwatch.ingest.sheet import header_key
from tillwatch.live.reader import Reader
from tillwatch.model import Model
from tillwatch.spec.names import suggestion
from tillwatch.store import log
from tillwatch.store.console_erasure import forget
from tillwatch.store.database import Database
from tillwatch.store.tables import DETAILS, ENTRIES
from tillwatch.windows.terms import Ints

PERSONAL = ("id", "entity", "card", "email", "name", "address", "ip", "phone")


@dataclass(frozen=True)
class Erased:
    events: int
    list_entries: int
    is_scrubbed: bool  # whether the store's files hold no copy of the deleted rows


def erase(model: Model, database: Database, column: str, value: str) -> Erased:
    """Delete the fields and reasons of every event with this value, in any of its spellings."""
    reader, secret = Reader(model.spec, model.secret.key), model.secret.key
    columns = {header_key(name): name for name in model.spec.having(*PERSONAL)}
    if (name := columns.get(header_key(column))) is None:
        hint = suggestion(column, columns.values())
        raise InputError(f"{quoted(column)} is not a column that names a customer. {hint}")
    keys = {n: key for n, key in keys_of(model.spec).items() if key.kind != "group"}
    keys = {n: key for n, key in keys.items() if model.spec.columns[key.column] in PERSONAL}
    own = next((key for key in keys.values() if key.column == name), None)

    def hashes(table: pl.DataFrame, key: Key | None) -> Ints:
        return key.hashes(table, secret) if key else hash_keys(table[name], secret)

    [wanted] = hashes(reader.table([{name: reader.typed(name, value)}]), own)
    if wanted == MISSING:
        raise InputError(f"{quoted(value)} names nobody.")
    numbers, listed = list[int](), {int(wanted)}
    with database.transaction() as connection:
        for page in log.detail_pages(connection):
            table = reader.stored_table(page)
            theirs = np.flatnonzero(hashes(table, own) == wanted)
            numbers += [page[row].number for row in theirs.tolist()]
            for key in keys.values() if len(theirs) else ():
                listed.update(hashes(table[theirs], key).tolist())
    with database.transaction() as connection:
        events = log.change_among(connection, DETAILS.delete(), DETAILS.c.number, numbers)
        readable = ENTRIES.update().where(ENTRIES.c.value.is_not(None)).values(value=None)
        entries = log.change_among(connection, readable, ENTRIES.c.hash, list(listed))
        forget(connection, numbers, list(listed), value)
    return Erased(events, entries, database.scrub())
