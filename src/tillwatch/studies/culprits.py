"""From events to culprits: the sellers, publishers or cards whose events look worst.

A sum of scores blames the large, and a mean or a maximum the small and the unlucky. So the risk of
a key is its mean score, as if it had one more event like those of the usual key.
"""

from collections.abc import Iterable

import polars as pl

from tillwatch.errors import InputError
from tillwatch.featurize.keys import Key, keys_of
from tillwatch.featurize.words import noun
from tillwatch.ingest.log import listing, quoted
from tillwatch.ingest.words import words
from tillwatch.spec import Spec
from tillwatch.spec.names import suggestion

BUSINESSES = {"seller", "publisher", "vendor", "merchant", "affiliate", "partner", "terminal"}
BUYERS = ("card", "entity", "email", "ip")


def key_named(spec: Spec, name: str | None = None) -> Key:
    """The key of a column, or one inside it such as `ip_network`. With no name, the usual one."""
    keys = keys_of(spec)
    choices = [name for name, key in keys.items() if key.kind != "plain"]
    keys = {key.column: key for key in reversed(keys.values())} | keys
    if name is None:
        if usual := usual_key(spec):
            return usual
        hint = f" Choose one with --by: {listing(choices)}." if choices else ""
        raise InputError(f"no column names a seller, a publisher, a card or a customer.{hint}")
    if name not in keys:
        raise InputError(f"{quoted(name)} is not a key. {suggestion(name, choices)}".strip())
    return keys[name]


def usual_key(spec: Spec) -> Key | None:
    """Who is to blame for orders is the buyer. For clicks and listings it is a business."""
    sources = BUSINESSES | ({"channel", "site"} if spec.domain == "clicks" else set())
    sellers = [name for name in spec.having("entity", "category") if sources & set(words(name))]
    sellers.sort(key=lambda name: spec.columns[name] != "entity")
    buyers = buyer_columns(spec)
    return _first(spec, buyers + sellers if spec.domain == "orders" else sellers + buyers)


def buyer_key(spec: Spec) -> Key | None:
    return _first(spec, buyer_columns(spec))


def buyer_columns(spec: Spec) -> list[str]:
    return [column for role in BUYERS for column in spec.having(role)]


def may_be_named(spec: Spec, key: Key) -> bool:
    """In a report: a business or a group, but never a buyer or a way to reach someone."""
    return key.kind == "group" or (spec.columns[key.column] == "entity" and is_a_business(key))


def is_a_business(key: Key) -> bool:
    return not BUSINESSES.isdisjoint(words(key.column))


def keyed(key: Key, table: pl.DataFrame) -> pl.DataFrame:
    """Each event's `key`, the same for respellings, and its `name` as the file spells it."""
    written = table[key.column]
    keys = key.derive(written)
    return pl.DataFrame({"key": keys, "name": written if key.noun == noun(key.column) else keys})


def ranked(events: pl.DataFrame, *more: pl.Expr) -> pl.DataFrame:
    """A row for each key, the worst first. `more` are aggregates to add.

    `events` is `keyed`, with `score`, `weight`, `loss` (were it fraud) and `fraud` (known to be).
    An event with no key is nobody's.
    """
    weight, score = pl.col("weight"), pl.col("score")
    size, expected = pl.col("events"), pl.col("expected_frauds")
    return (
        events.drop_nulls("key")
        .group_by("key", maintain_order=True)
        .agg(
            pl.first("name"),
            *more,
            events=weight.sum(),
            expected_frauds=(weight * score).sum(),
            money_at_risk=(weight * score * pl.col("loss")).sum(),
            known_frauds=(weight * pl.col("fraud")).sum(),
        )
        # Polars adds in an order that varies, which must not change a report or a rank.
        .with_columns(pl.selectors.float().round_sig_figs(10))
        .with_columns(
            pl.col("events", "known_frauds").round().cast(pl.Int64),
            risk=(expected + (expected / size).mean()) / (size + 1),
        )
        .sort("risk", "money_at_risk", descending=True, maintain_order=True)
        .drop("key")
    )


def _first(spec: Spec, columns: Iterable[str]) -> Key | None:
    keys = keys_of(spec).values()
    return next((key for column in columns for key in keys if key.column == column), None)
