from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

from tillwatch.featurize.source import Source
from tillwatch.ingest import read_events
from tillwatch.spec import Spec
from tillwatch.studies.recipes import sellers
from tillwatch.studies.recipes.cardholders import matches


def source_of(minutes, **columns):
    """Each column is its role and its values."""
    times = [datetime(2026, 1, 1) + timedelta(minutes=minute) for minute in minutes]
    table = pl.DataFrame({"at": times} | {name: values for name, (_, values) in columns.items()})
    spec = Spec(columns={"at": "time"} | {name: role for name, (role, _) in columns.items()})
    return Source(read_events(table, spec, secret=bytes(16), purpose="features"), bytes(16))


def test_median_group_size_knows_no_later_listing_and_no_other_seller():
    source = source_of(
        [4, 0, 1, 2, 2, 3],
        seller=("entity", ["a", "a", "b", "A", "a", None]),
        group_size=("number", [None, 1, 50, 3, 9, 7]),
    )
    found = sellers.median_group_size(source, source.events.spec)
    assert found == pytest.approx([1, 50, 2, 3, np.nan, 3], nan_ok=True)


def test_without_sizes_a_group_is_a_buyer_and_its_sellers_so_far():
    source = source_of(
        [3, 0, 1, 2],
        buyer_id=("entity", ["y", "x", "x", "x"]),
        vendor=("entity", ["c", "a", "b", "c"]),
    )
    assert sellers.median_group_size(source, source.events.spec).tolist() == [2, 3, 4, 3]


def test_a_repost_has_the_same_seller_text_and_price():
    source = source_of(
        range(7),
        seller=("entity", ["a", "a", "b", "a", "a", None, None]),
        title=("text", ["Drill", "Drill", "Drill", "Saw", "Drill", "Saw", "Saw"]),
        description=("text", [None, None, None, None, None, "New", "New"]),
        price=("amount", [5, 5, 5, 5, 6, 5, 5]),
    )
    postings = sellers.postings(source.events.spec, source.events.table)
    assert postings[0] == postings[1]
    assert len(set(postings)) == 6


def test_the_buyers_details_are_set_against_the_cardholders():
    source = source_of(
        range(3),
        buyer_cpf=("entity", ["111", "222", None]),
        cardholder_cpf=("entity", ["111", "333", "444"]),
        phone=("phone", ["+55 31 3409-5000", "31 3409 5000", "11 3091 3500"]),
        card_owner_phone=("phone", ["(31) 3409-5000", "31 3319 7002", "21 3938 9600"]),
        buyer_state=("category", ["MG", "SP", "RJ"]),
    )
    found = matches(source.events.spec, source.events.table)
    assert {column.name: np.nan_to_num(own, nan=-1).tolist() for column, own in found.items()} == {
        "buyer_cpf_cardholder_cpf_match": [1, 0, -1],
        "phone_card_owner_phone_match": [1, 0, 0],
        "phone_card_owner_phone_area_match": [1, 1, 0],
    }
