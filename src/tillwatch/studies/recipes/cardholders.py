"""Whether what the buyer gave agrees with what is known of the cardholder."""

import re
from itertools import product

import numpy as np
import polars as pl

from tillwatch.featurize.keys import keys_of
from tillwatch.featurize.words import unique_names
from tillwatch.spec import Spec
from tillwatch.studies.recipes.frame import Column
from tillwatch.windows.terms import Floats

CARDHOLDER = re.compile(r"(credit_)?card_?(holder|owner)|holder|owner|billing|titular|^card(?=_)")
BUYER = re.compile(r"buyer|customer|user|account|registered|shipping|comprador")
# Names, addresses and countries are compared by the signals that every model has.
COMPARED = ("entity", "email", "phone", "category", "number", "date")
# How many digits name the area depends on the country. The last eight never do much of it.
LOCAL_DIGITS = 8


def matches(spec: Spec, table: pl.DataFrame) -> dict[Column, Floats]:
    """For columns such as `buyer_cpf` and `cardholder_cpf`: 1 where they agree, NaN if unknown."""
    names, keys = unique_names(spec.columns), keys_of(spec)
    columns = [column for column in spec.having(*COMPARED) if column in table]
    held = [column for column in columns if CARDHOLDER.search(names[column])]
    found = {}
    for own, holders in product([column for column in columns if column not in held], held):
        subject = BUYER.sub("", names[own]).strip("_")
        if subject != CARDHOLDER.sub("", names[holders]).strip("_"):
            continue
        if table[own].dtype != table[holders].dtype:
            continue
        one, other = (keys[names[own]].derive(table[column]) for column in (own, holders))
        stem = f"{names[own]}_{names[holders]}"
        found[Column(f"{stem}_match", (own, holders))] = _agree(one, other)
        if spec.columns[own] == "phone":
            areas = (_area(number) for number in (one, other))
            found[Column(f"{stem}_area_match", (own, holders))] = _agree(*areas)
    return found


def _area(numbers: pl.Series) -> pl.Series:
    return numbers.str.head(-LOCAL_DIGITS).replace("", None)


def _agree(one: pl.Series, other: pl.Series) -> Floats:
    return np.asarray((one == other).cast(pl.Float64).to_numpy())
