"""What a report may show of the data. It is kept with the model and gets mailed, so: nobody."""

import re

import polars as pl

from tillwatch.spec import Spec
from tillwatch.windows.terms import Ints

FEWEST_BUYERS, LONGEST = 10, 60
SHARED_ROLES = ("category", "country", "currency")
HIDDEN = "…"


def common_values(values: pl.Series, buyers: Ints) -> list[str]:
    """Those that so many buyers share that they point to none."""
    pairs = pl.DataFrame({"value": values.cast(pl.String), "buyer": buyers}).drop_nulls().unique()
    counts = pairs["value"].value_counts()
    return sorted(counts.filter(pl.col("count") >= FEWEST_BUYERS)["value"])


def masked(spec: Spec, table: pl.DataFrame, buyers: Ints, rows: Ints) -> pl.DataFrame:
    """These rows with only their numbers, times and common values, for reasons to be told from."""
    columns = []
    for column in table[rows]:
        role = spec.columns.get(column.name)
        # Reasons tell no more of a phone number than its country.
        if role in SHARED_ROLES or (column.dtype == pl.String and role != "phone"):
            column = column.cast(pl.String)
            shown = common_values(table[column.name], buyers) if role in SHARED_ROLES else []
            column = column.set(column.is_not_null() & ~column.is_in(shown), HIDDEN)
        columns.append(column)
    return pl.DataFrame(columns)


def undated(sentence: str) -> str:
    """A date in a reason may be a birthday."""
    return re.sub(r"\b(\d{4})-\d\d-\d\d\b", r"in \1", sentence)


def printable(value: object) -> str:
    text = "".join(letter if letter.isprintable() else " " for letter in str(value)[: LONGEST + 1])
    return text if len(text) <= LONGEST else text[: LONGEST - 1] + HIDDEN
