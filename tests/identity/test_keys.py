import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tillwatch.identity import address_key, mailbox, phone_key

# The values in one list are one key, and no two lists share theirs.
GROUPS = {
    mailbox: [
        ["jdoe@gmail.com", " J.Doe+shop@GoogleMail.com", "Jo <j.d.o.e@gmail.com>"],
        ["j.doe@example.org", "mailto:j.doe+1@example.org"],
        ["jdoe@example.org"],
        ["jo@icloud.com", "jo@me.com"],
        ["jo@fastmail.com", "shop@jo.fastmail.com"],
        ["+a@example.org"],
        ["+b@example.org"],
        ["9f86d081884c7d65"],
    ],
    address_key: [
        ["Flat 4, 12 High Street", "12 HIGH ST. #4", "12 High St, Apt. No. 04"],
        ["Flat 12, 4 High Street"],
        ["12 High Street"],
        ["12 High Road"],
        ["Hauptstraße 5a", "Haupt Str. 5-A"],
        ["1 West Fifth Avenue", "1 W 5th Ave"],
        ["7 Industrial Lay out", "7 IndustrialLayout"],
        ["ул. Ленина 3", "ul Lenina, 3"],
    ],
    phone_key: [
        ["+44 20 7946 0958", "020 7946 0958", "0044 (0)20 7946 0958"],
        ["(415) 555-2671 ext. 12", "14155552671", "+1 415 555 2671", "4155552671.0"],
        ["(515) 555-2671"],
        ["+33 6 12 34 56 70", "06.12.34.56.70"],
        ["+7 912 345 67 01", "8 912 345 67 01"],
    ],
}


@pytest.mark.parametrize("key", GROUPS)
def test_respellings_are_one_key_and_others_are_not(key):
    keys = [set(key(pl.Series(group))) for group in GROUPS[key]]
    assert [len(found) for found in keys] == [1] * len(keys)
    assert len(set.union(*keys) - {None}) == len(keys)


@pytest.mark.parametrize("key", GROUPS)
def test_nothing_links_to_nothing(key):
    for column in (pl.Series("c", [None, "", " ", "N/A"]), pl.Series("c", [None] * 4)):
        keys = key(column)
        assert (keys.name, keys.dtype, keys.null_count()) == ("c", pl.String, 4)


def test_fillers_and_rounded_numbers_are_no_phone():
    fillers = ["0000000000", "9999999999", "1234567890", "+1", "4.47911E+11"]
    assert phone_key(pl.Series(fillers)).null_count() == len(fillers)


@pytest.mark.parametrize("key", GROUPS)
@given(texts=st.lists(st.text(), max_size=5))
def test_any_text_has_a_key_of_its_own(key, texts):
    alone = [key(pl.Series([text]))[0] for text in texts]
    assert key(pl.Series(texts, dtype=pl.String)).to_list() == alone
