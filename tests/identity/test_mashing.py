import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tillwatch.errors import InputError
from tillwatch.identity import GibberishModel, gibberish, mashed_parts

REAL = [
    "12 High St",
    "ul. Grzegorza Brzęczyszczykiewicza 4/17, Szczebrzeszyn",
    "ul. Zdzblo 3 m. 12, Bydgoszcz",
    "Tŷ Gwyn, Ffordd Pwllheli, Llanfairpwllgwyngyll LL61 5UJ",
    "3 Heol y Bwlch, Cwmtwrch",
    "227 Nguyễn Văn Cừ, P.4, Q.5, TP. HCM",
    "Flat 4B, Blk C, Opp. KSRTC Bus Stn, M.G. Rd",
    "x-2xx, Beta 2 Greater Noida, Delhi",
    "microwave lab Dept: ECEE, C04, IISC",
    "K1A0B1",
    "SW1A 1AA",
    "PO Box 1100",
    "110011",
    "Apt 4B",
    "B",
    "NSW",
    "N/A",
    "-",
    "Vlčkova 5, Brno",
    "Kaiser-Friedrich-Straße 90",
    "ул. Большая Дмитровка, д. 7, кв. 12",
    "Λεωφόρος Κηφισίας 44",
    "רחוב הרצל 12, תל אביב",
    "شارع الملك فهد، الرياض",
    "東京都目黒区中根２丁目６－１５",
    "서울특별시 강남구 테헤란로 152",
    "ถนนสุขุมวิท 21",
    "१२ गांधी मार्ग, नई दिल्ली",
]
MASHED = [
    "ddfkddd",
    "afadfsf",
    "gdfgtdf",
    "fjrjnvhejvnjdjdfogjfn vmfjgfnl",
    "hshsshshshsdfhdhsh",
    "SCBMDBSDVGJFSGK",
    "asdfghjkl",
    "qsdfghjklm",
    "yxcvbnm",
    "aaaaaaaa",
    "hsjsjdjdh",
    "fj dk sl fjd",
    "фывафыва",
    "олдролдр",
    "σδφσδφσδ",
    "שדגכשדגכ",
    "سيبسيبسيب",
    "ㅁㄴㅇㄹ",
    "啊啊啊啊啊啊啊",
    ";;;;;",
    "2310897423189472398074",
]


@pytest.mark.parametrize("address", REAL)
def test_real_addresses_pass(address):
    assert gibberish([address])[0] < 0.5


@pytest.mark.parametrize("text", MASHED)
def test_mashing_is_flagged(text):
    assert gibberish([text])[0] >= 0.5


@pytest.mark.parametrize("dress", ["12 {} Road", "😀 Straße {}, 東京", "Flat 9, {}, Pune 411001"])
@pytest.mark.parametrize("mash", ["sdkfjhsdf", "JHGJHGJHG", "ывапывапыв"])
def test_points_to_mashing_inside_an_address(dress, mash):
    assert mashed_parts([dress.format(mash), dress.format("Victoria")]) == [mash, None]


def test_initials_are_a_fine_name_or_handle_but_no_address():
    assert gibberish(["jk"])[0] >= 0.5
    assert (gibberish(["jk", "Ng", "Li Xu", "Krzysztof Wrzesień"], "name") < 0.5).all()
    assert (gibberish(["jk@a.org", "jkschmidt84@a.org", "jo+sdfsdfsdf@a.org"], "email") < 0.5).all()
    assert gibberish(["Sdfsdf Jkhjkh"], "name")[0] >= 0.5
    assert mashed_parts(["sdkfjhsdf@gmail.com"], "email") == ["sdkfjhsdf"]


@pytest.mark.parametrize(
    "column",
    [list, tuple, iter, pl.Series, pd.Series, pa.array, lambda texts: np.array(texts, object)],
)
def test_any_column_gives_the_same_scores(column):
    texts = ["ddfkddd", None, "12 High St", " "]
    scores = gibberish(column(texts))
    np.testing.assert_array_equal(scores, gibberish(texts))
    assert np.isnan(scores).tolist() == [False, True, False, True]


def test_missing_values_of_every_kind_are_not_text():
    assert np.isnan(gibberish([None, np.nan, pd.NA, pd.NaT, ""])).all()
    assert len(gibberish([])) == 0


def test_a_table_or_an_unknown_kind_is_refused():
    with pytest.raises(InputError, match="one column"):
        gibberish(pd.DataFrame({"address": ["12 High St"]}))
    with pytest.raises(InputError, match="kind"):
        gibberish(["a"], "street")


@given(st.lists(st.text(st.characters(exclude_categories=())), max_size=8))
def test_any_text_gets_its_own_score_whatever_its_neighbours(texts):
    scores = gibberish(texts)
    assert (np.isnan(scores) | ((scores >= 0) & (scores <= 1))).all()
    np.testing.assert_array_equal(scores, [gibberish([text])[0] for text in texts])
    assert [part is not None for part in mashed_parts(texts)] == (scores >= 0.5).tolist()


def test_huge_texts_and_columns():
    assert (gibberish(["sdf" * 10**6, "9" * 10**6, "啊" * 10**6]) >= 0.5).all()
    assert gibberish(["High Street " * 10**5])[0] < 0.5
    np.testing.assert_array_equal(gibberish(REAL * 700), np.tile(gibberish(REAL), 700))


def test_retraining_learns_local_words_and_survives_saving(tmp_path):
    real = ["4 Xhkwjq Road", "9 Xhkwjq Lane", "1 sdkfjhsdf Road"]
    probes = ["77 Xhkwjq Close", "3 sdkfjhsdf Lane", "5 blahblah Lane", "5 Victoria Road"]
    assert (gibberish(probes) >= 0.5).tolist() == [True, True, False, False]
    GibberishModel.shipped().retrained(real, ["2 blahblah Victoria Road"]).save(tmp_path / "m.npz")
    own = GibberishModel.load(tmp_path / "m.npz")
    assert (gibberish(probes, model=own) >= 0.5).tolist() == [False, True, True, False]
    assert gibberish(probes)[0] >= 0.5


def test_retraining_on_nothing_changes_nothing():
    same = GibberishModel.shipped().retrained([])
    np.testing.assert_array_equal(gibberish(REAL + MASHED, model=same), gibberish(REAL + MASHED))


def test_a_file_that_is_no_model_is_refused(tmp_path):
    np.savez(tmp_path / "small.npz", **vars(GibberishModel.shipped()) | {"typists": np.zeros(3)})
    (tmp_path / "text.npz").write_text("hello")
    for name in ("small.npz", "text.npz"):
        with pytest.raises(InputError, match="not a gibberish model"):
            GibberishModel.load(tmp_path / name)
    with pytest.raises(InputError, match="wrong shape"):
        replace(GibberishModel.shipped(), typists=np.zeros(3))
    with pytest.raises(InputError, match="Cannot read"):
        GibberishModel.load(tmp_path / "absent.npz")


def test_importing_the_package_loads_no_heavy_library():
    probe = (
        "import sys, tillwatch.identity; print({'numba', 'polars', 'sklearn'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", probe], text=True).strip() == "set()"


def test_a_run_along_a_keyboard_row_is_mashing():
    runs = ["asdf", "asdf asdf", "qwer", "lkjh", "zxcvb", "фыва", "12 asdfg Street"]
    assert (gibberish(runs) >= 0.5).all()
