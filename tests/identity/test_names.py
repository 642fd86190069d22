import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tillwatch.errors import InputError
from tillwatch.identity import (
    fraud_by_match_band,
    name_email_distance,
    name_email_match,
    name_match,
)
from tillwatch.identity.bands import BandRow, match_band


def band(name, email):
    return match_band(name_email_match([name], [email])[0])


@pytest.mark.parametrize(
    ("name", "email"),
    [
        ("John Smith", "john.smith@gmail.com"),
        ("Smith, Dr. John", "JSMITH84@gmail.com"),
        ("John Smith", "smithj+abbey.miller@gmail.com"),
        ("John Smith", "john.robert.smith@gmail.com"),
        ("John Smith", "jon.smyth@gmail.com"),
        ("John Smith", "j0hn@gmail.com"),
        ("John Smith", "me@johnsmith.dev"),
        ("Margaret Olsen", "peggy@gmail.com"),
        ("Katarzyna Wójcik", "kasia@wp.pl"),
        ("Jürgen Müller", "mueller@web.de"),
        ("Юрий Щербаков", "yuri.scherbakov@mail.ru"),
        ("王小明", "xmwang@qq.com"),
        ("김민수", "minsu.kim@naver.com"),
        ("محمد حسن", "mohammed.hassan@gmail.com"),
    ],
)
def test_own_addresses_match(name, email):
    assert band(name, email) == "match"


@pytest.mark.parametrize(
    ("email", "expected"),
    [
        ("js@example.org", "partial match"),
        ("jrs@example.org", "partial match"),
        ("mary.smith@gmail.com", "partial match"),
        ("darkwolf99@gmail.com", "no evidence"),
        ("info@example.org", "no evidence"),
        ("84120931@qq.com", "no evidence"),
        ("abbey.miller@gmail.com", "someone else's name"),
        ("patriciagarcia7@gmail.com", "someone else's name"),
        ("amiller@gmail.com", "someone else's name"),
        ("", "name or e-mail missing"),
    ],
)
def test_an_opaque_handle_is_told_from_another_name(email, expected):
    assert band("John Smith", email) == expected


def test_a_mail_providers_domain_is_nobodys_name():
    assert band("Gail Orange", "x7@orange.fr") == "no evidence"


def test_a_name_with_several_readings_is_never_called_someone_elses():
    assert band("山田太郎", "yamada.hanako@example.jp") in ("no evidence", "partial match")


def test_two_names():
    assert match_band(name_match(["Li Na"], ["LI NA"])[0]) == "match"
    scores = name_match(["John Smith"] * 4, ["SMITH, Jack", "Mary Smith", "Abbey Miller", None])
    bands = ["match", "partial match", "someone else's name", "name or e-mail missing"]
    assert [*map(match_band, scores)] == bands


def test_the_blogs_formula():
    emails = ["john.smith@example.com", "abbey.miller@example.com", "john_smith1@a.io", None]
    # 0 edits of 22 characters, 10 of 24, and 1 of 16: the blog's pattern keeps the underscore.
    np.testing.assert_array_equal(
        name_email_distance(["John Smith"] * 4, emails), [0.0, 0.4, 0.1, np.nan]
    )


anything = st.text(st.characters(exclude_categories=())) | st.text("abjo /@+._-0", max_size=200)


@given(st.lists(st.tuples(anything, anything), max_size=6))
def test_any_pair_gets_its_own_score(pairs):
    scores = name_email_match([name for name, _ in pairs], [email for _, email in pairs])
    assert np.isnan(scores).tolist() == [not (n.strip() and e.strip()) for n, e in pairs]
    assert not ((scores < 0) | (scores > 1)).any()
    np.testing.assert_array_equal(scores, [name_email_match([n], [e])[0] for n, e in pairs])


def test_columns_must_be_equally_long():
    with pytest.raises(InputError, match="2 and 1 rows"):
        name_email_match(["a", "b"], ["a@b.org"])


def test_fraud_by_band_in_orders_and_money():
    rows = fraud_by_match_band(
        [0.1, 0.2, 0.99, 0.99, 0.99, np.nan], [1, 0, 0, 0, np.nan, 1], [300, 100, 50, np.nan, 9, 0]
    )
    assert rows == [
        BandRow("someone else's name", 2, 1, 0.5, 400, 300, 0.75),
        BandRow("match", 2, 0, 0, 50, 0, 0),
        BandRow("name or e-mail missing", 1, 1, 1, 0, 0, None),
    ]
    assert fraud_by_match_band([0.5], [True]) == [BandRow("no evidence", 1, 1, 1, None, None, None)]
