"""What the listings study knows of a seller: its reposts, and the groups that it trades in."""

import re

import numpy as np
import polars as pl

from tillwatch.featurize.keys import keys_of
from tillwatch.featurize.source import Source
from tillwatch.featurize.table import feature_table
from tillwatch.featurize.words import unique_names
from tillwatch.learn.lessons import CannotRun
from tillwatch.spec import Spec, identifier
from tillwatch.windows.terms import Floats, Ints

SELLER = re.compile(r"seller|merchant|vendor|shop|store|poster|lister")
BUYER = re.compile(r"buyer|customer|bidder|purchaser")
GROUP_SIZE = re.compile(r"(^|_)bsg(_|$)|group_?size")
LAST_LISTINGS, GROUP_WINDOW = 100, "90d"


def seller_of(spec: Spec) -> str | None:
    """The column that is named like a seller, or else the first entity that is no buyer."""
    keys = spec.having("entity", "email", "phone")
    named = [column for column in keys if SELLER.search(identifier(column))]
    others = [column for column in spec.having("entity") if not BUYER.search(identifier(column))]
    return next(iter(named + others), None)


def postings(spec: Spec, table: pl.DataFrame) -> Ints | None:
    """One number for each seller, title, description and price. No seller, no repost."""
    if not (seller := seller_of(spec)) or not spec.having("text"):
        return None
    parts = [_key(spec, table, seller), *(table[c] for c in spec.having("text", "amount"))]
    same = pl.DataFrame(parts).to_struct().rank("dense").to_numpy().astype(np.int64)
    return np.where(parts[0].is_null().to_numpy(), -1 - np.arange(len(table)), same)


def median_group_size(source: Source, spec: Spec) -> Floats:
    """For each event, over its seller's listings up to and including it."""
    if not (seller := seller_of(spec)):
        raise CannotRun("no column names the seller")
    if not source.is_timed:
        raise CannotRun("there is no time column to tell earlier listings from later ones")
    table = source.table(slice(None))
    listings = pl.DataFrame(
        {"seller": _key(spec, table, seller), "size": _group_sizes(source, spec, seller)}
    )
    so_far = pl.col("size").rolling_median(LAST_LISTINGS, min_samples=1).over("seller")
    medians = listings.select(pl.when(pl.col("seller").is_not_null()).then(so_far))
    return medians.to_series().to_numpy()


def _group_sizes(source: Source, spec: Spec, seller: str) -> pl.Series:
    """As the file gives them, or else how many sellers the listing's buyer has dealt with."""
    names = unique_names(spec.columns)
    for column in spec.having("number", "quantity"):
        if GROUP_SIZE.search(names[column]):
            return source.table(slice(None))[column].fill_nan(None)
    for column in spec.having("entity"):
        if column != seller and BUYER.search(names[column]):
            name = f"{names[column]}_distinct_{names[seller]}_{GROUP_WINDOW}"
            sellers = feature_table(source, [name])[name].cast(pl.Float64)
            return 1 + (sellers if source.order is None else sellers.gather(source.order))
    raise CannotRun("no column gives a group size or names the buyer")


def _key(spec: Spec, table: pl.DataFrame, column: str) -> pl.Series:
    key = keys_of(spec)[unique_names(spec.columns)[column]]
    return key.derive(table[column]).alias(column)
