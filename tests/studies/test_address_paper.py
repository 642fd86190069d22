from random import Random

import pytest

from tillwatch.errors import InputError
from tillwatch.studies.address_paper.experiments import CASES, run_experiments, split
from tillwatch.studies.address_paper.language_model import LanguageModel
from tillwatch.studies.address_paper.methods import BEST_METHOD, METHODS
from tillwatch.studies.address_paper.preprocessing import (
    chunks_of,
    pattern_length,
    preprocessed,
    spelling_clusters,
    vowel_patterns,
)

TEMPLE = "anjaneyatempleomshanthitempleroadhegnahallicrosssunkadakatte"


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        ("Anjaneya Temple, om Shanthitemple road,Hegnahalli cross, SunkadaKatte", TEMPLE),
        (
            "KR Layout, JP Nagar, 4 Phase, Kalayana Magnum Techpark",
            "krlayoutjpnagar4phasekalayanamagnumtechpark",
        ),
        ("hshsshshshsdfhdhsh", "hshshshsdfhdhsh"),
        ("scbmdbsdvgjfsgk", "scbmdbsdvgjfsgk"),
        ("asdfasdfgij", "asdfgij"),
    ],
)
def test_preprocessing_of_table_4(raw, expected):
    assert preprocessed(raw, {}) == expected


@pytest.mark.parametrize(
    ("text", "size", "expected"),
    [
        (TEMPLE, 8, "anjaneya templeom shanthit empleroa dhegnaha llicross sunkadak atte****"),
        (TEMPLE, 4, "anja neya temp leom shan thit empl eroa dheg naha llic ross sunk adak atte"),
        ("scbmdbsdvgjfsgk", 4, "scbm dbsd vgjf sgk*"),
        ("scbmdbsdvgjfsgk", 16, "scbmdbsdvgjfsgk*"),
        ("microwave lab Dept: ECEE, C04, IISC", 4, "micr owav elab dept ecee c04i isc*"),
    ],
)
def test_chunks_of_table_4(text, size, expected):
    assert chunks_of(preprocessed(text, {}), size) == expected.split()


def test_vowel_patterns_of_table_5_are_padded_by_a_quarter():
    texts = ["anjaneyacomplex", "hshshshsdfhdhsh", "krlayout"]
    rows = ["".join(map(str, row)) for row in vowel_patterns(texts, pattern_length(texts))]
    assert rows == ["1001010101000100000", "0" * 19, "0001011000000000000"]


def test_the_spellings_of_table_1_become_one():
    variants = ["apartmenet", "appratmant", "apprment", "apartmt", "apaternments", "apatrtments"]
    clusters = spelling_clusters(["apartment"] * 3 + variants + ["avenue", "department"])
    assert clusters == dict.fromkeys(variants, "apartment")


def test_cases_of_table_7():
    numbers = list(range(1, 15_001))
    tests = {case: split(numbers, case)[1] for case in CASES}
    spans = [(tested[0], tested[-1]) for tested in tests.values()]
    assert spans == [(10001, 15000), (1, 5000), (5001, 10000), (7501, 15000), (1, 7500)]
    assert all(sorted(split(numbers, case)[0] + tests[case]) == numbers for case in CASES)


def test_language_model_agrees_with_a_sum_by_hand():
    # "a" and the end were seen once each; the alphabet keeps a place for a third, unseen symbol.
    unigram = (1 + 2 / 3) / (2 + 2)
    assert LanguageModel(["a"], 2).scores(["a"])[0] == pytest.approx((1 + unigram) / 2)


def test_experiments_fill_every_table():
    random = Random(0)
    words = ["gandhi", "nagar", "temple", "main", "road", "colony", "bazaar", "cross", "layout"]
    real = [" ".join(random.sample(words, 4)) for _ in range(150)]
    mashed = ["asdf " + "".join(random.choices("sdfgjkhl", k=24)) for _ in range(90)]
    found = run_experiments(real, mashed + [text.upper() for text in mashed])
    assert found.per_class == 90
    assert found.duplicates == 90 + len(real) - len(set(real))
    assert len(found.cases) == (len(METHODS) + 1) * len(CASES)
    for method in (BEST_METHOD, "vowel pattern, naive Bayes", "language model, n = 7"):
        assert min(case.f_score for case in found.cases if case.method == method) > 0.9
    assert [row.mashed_share for row in found.shares] == [0.05, 0.1, 0.2, 0.5, 0.75]
    assert found.shares[0].false_negative_rate >= found.shares[-1].false_negative_rate
    assert found.commonest_chunks[0][0] == "asdf"


def test_too_few_addresses_are_refused():
    with pytest.raises(InputError, match="1 real and 1 mashed"):
        run_experiments(["12 High St", "12 HIGH ST."], ["sdfgh"])
