"""Finding, by their values, the two columns that link one file to another."""

import polars as pl

from tillwatch.errors import InputError
from tillwatch.ingest import words as w
from tillwatch.ingest.profiles import profile
from tillwatch.ingest.sheet import Sheet, header_key
from tillwatch.ingest.text import read_keys

SAMPLE = 20_000
REFERENCES = ("id", "reference", "entity", "category", "number", "text", "ignore")
PERSONAL = ("email", "phone", "ip", "card")
TOKEN = r"[\w.@-]*\d[\w.@-]*|[\w.@-]{16,}"


def key_texts(column: pl.Series) -> pl.Series:
    return read_keys(column).values.cast(pl.String)


def keys_by_row(column: pl.Series) -> pl.DataFrame:
    """Each row's key, and those within a cell such as "Order #1001" or "ch_1 + ch_2"."""
    key = pl.col("key")
    rows = key_texts(column).str.to_lowercase().to_frame("key")
    rows = rows.with_columns(row=pl.int_range(pl.len()))
    within = rows.filter(key.str.contains("[ ,;]")).with_columns(key.str.extract_all(TOKEN))
    whole = rows.with_columns(key.str.strip_prefix("#"))
    return pl.concat([whole, within.explode("key")]).drop_nulls().unique(maintain_order=True)


def find_link(
    events: Sheet, roles: dict[str, str], other: Sheet, payments: bool
) -> tuple[str, str]:
    """The columns whose values meet for the most events.

    An order has a reference of its own, which its attempts to pay repeat. In a list of customers
    or products it is the other way round.
    """
    sample = events.cells.gather_every(len(events) // SAMPLE + 1)
    own_keys = {
        name: keys_by_row(sample[column])
        for name, role in roles.items()
        if (column := events.find(name))
        and _may_link(sample[column], role, payments, least_unique=0.8 if payments else 0)
    }
    fits = {}
    for theirs, role in other.roles.items():
        if not _may_link(other.cells[theirs], role, payments, 0.2 if payments else 0.9):
            continue
        known = keys_by_row(other.cells[theirs])["key"].implode()
        for own, keys in own_keys.items():
            met = keys.filter(pl.col("key").is_in(known))
            named = _named_as_link(own, theirs, other)
            # Small whole numbers meet by chance.
            if len(met) and (named or not met["key"].str.contains(r"^\d{1,7}$").all()):
                fits[own, theirs] = (met["row"].n_unique(), named)
    if not fits:
        raise InputError(
            f"nothing links {other.name} to {events.name}: no column of one holds the references "
            "of the other. Export both for the same period, with the order number or the "
            "payment's id in each."
        )
    return max(fits, key=fits.__getitem__)


def _named_as_link(own: str, theirs: str, other: Sheet) -> bool:
    """Whether one of the two is named for the other's rows, as `order_id` among payments."""
    ours, said = set(w.words(own)) - w.KEY, set(w.words(theirs)) - w.KEY
    if header_key(own) == header_key(theirs):
        return bool(said) or not other.having("time")
    if other.roles[theirs] == "id" and not said:
        return bool(
            ours & ({"payment", "charge"} if other.having("time") else w.ACTOR | w.CATEGORY)
        )
    if other.roles[theirs] == "id":
        return bool(ours & said)
    return bool(said & (w.EVENT | {"description", "merchant"})) or "reference" in w.words(theirs)


def _may_link(values: pl.Series, role: str, payments: bool, least_unique: float) -> bool:
    """Two orders of one buyer are not one payment, so payments link only by references."""
    if role not in (REFERENCES if payments else REFERENCES + PERSONAL):
        return False
    column = profile(values)
    if column.kind not in ("whole", "text", "email", "ip") or column.says(
        {*w.AMOUNT, "fee", "tax"}
    ):
        return False
    if payments and (column.says(w.ACTOR - {"merchant", "shop"}) or column.share(TOKEN) < 0.5):
        return False
    return column.uniqueness > least_unique
