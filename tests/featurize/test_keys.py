import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tillwatch import Spec
from tillwatch.featurize.keys import FEW, keys_of

KEYS = keys_of(Spec(columns={role: role for role in ("card", "email", "ip", "entity", "amount")}))
PIECES = [
    "424242",
    "42",
    "*",
    "#",
    " ",
    "@",
    "Shop.COM",
    "10.0.",
    "1.",
    "2001:DB8:",
    ":",
    "İ",
    "\n",
]
TEXTS = st.none() | st.lists(st.sampled_from([*PIECES, "ΑΣ", "٣"]) | st.text(), max_size=5).map(
    "".join
)


@pytest.mark.parametrize("name", ["entity", "card_bin", "email_domain", "ip_network"])
@given(texts=st.lists(TEXTS, min_size=1, max_size=4))
def test_a_key_is_the_same_in_a_short_batch_and_a_long_one(name, texts):
    short, long = (KEYS[name].derive(pl.Series(texts * n, dtype=pl.String)) for n in (1, FEW + 1))
    assert short.to_list() == long.to_list()[: len(texts)]


def test_an_amount_is_a_key_to_the_millionth():
    amounts = pl.Series([0.1 + 0.2, 0.3, None, 1e300])
    assert KEYS["amount"].derive(amounts).to_list() == [300_000, 300_000, None, None]
