import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from tillwatch.hashing import MISSING, hash_keys

SECRET = bytes(range(16))


def test_it_is_siphash_as_its_authors_publish_it():
    message = bytes(range(15)).decode()
    assert hash_keys(pl.Series([message]), SECRET).view("u8")[0] == 0xA129CA6149BE45E5


@given(st.lists(st.integers(-(2**63), 2**63 - 1) | st.none(), min_size=1))
def test_numbers_hash_as_their_digits_do(numbers):
    column = pl.Series(numbers, dtype=pl.Int64)
    assert hash_keys(column, SECRET).tolist() == hash_keys(column.cast(pl.String), SECRET).tolist()


def test_spellings_of_a_number_stay_apart_and_the_secret_matters():
    texts = pl.Series(["7", "07", "+7", "7.0", "-0", "0", "-", str(2**64 + 7), "é"])
    hashes = hash_keys(texts, SECRET)
    assert len({*hashes, *hash_keys(texts, bytes(16)), MISSING}) == 2 * len(texts) + 1
    assert hash_keys(pl.Series(["", None]), SECRET).tolist() == [MISSING, MISSING]


@given(st.lists(st.text() | st.none(), min_size=1, max_size=5))
def test_a_text_hashes_alike_in_a_short_column_and_a_long_one(texts):
    short, long = (hash_keys(pl.Series(texts * n, dtype=pl.String), SECRET) for n in (1, 300))
    assert long[: len(texts)].tolist() == short.tolist()


@given(st.lists(st.none() | st.text() | st.text("aAzZ@[`{9")), st.sampled_from([1, 300]))
def test_lower_is_the_same_as_lowering_first(texts, times):
    column = pl.Series(texts * times, dtype=pl.String)
    expected = hash_keys(column.str.to_lowercase(), SECRET)
    assert hash_keys(column, SECRET, lower=True).tolist() == expected.tolist()


@given(st.lists(st.text("ab1é", max_size=20)))
def test_a_text_hashes_the_same_wherever_it_stands(texts):
    alone = [hash_keys(pl.Series([text]), SECRET)[0] for text in texts]
    assert hash_keys(pl.Series(texts, dtype=pl.String), SECRET).tolist() == alone
