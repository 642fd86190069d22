"""The paper's section 4, on any labelled addresses."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from random import Random

import numpy as np
from numpy.typing import NDArray

from tillwatch.errors import InputError
from tillwatch.identity.columns import Texts, as_texts
from tillwatch.identity.mashing import FLAGGED_AT, gibberish
from tillwatch.studies.address_paper.methods import BEST_METHOD, METHODS
from tillwatch.studies.address_paper.preprocessing import (
    chunks_of,
    preprocessed,
    spelling_clusters,
)

# The paper has 15,000 addresses of each class.
MOST_PER_CLASS = 15_000
FEWEST_PER_CLASS = 30
# Table 7: the stretch of each shuffled class that a case tests on, in sixths.
CASES = {1: (4, 6), 2: (0, 2), 3: (2, 4), 4: (3, 6), 5: (0, 3)}
MASHED_SHARES = (0.05, 0.10, 0.20, 0.50, 0.75)
OURS = "tillwatch.gibberish, as shipped"


@dataclass(frozen=True)
class CaseResult:
    """A row of Tables 8 and 9, with mashing as the positive class."""

    method: str
    case: int
    precision: float
    recall: float
    f_score: float


@dataclass(frozen=True)
class ShareResult:
    """A row of Table 10."""

    mashed_share: float
    false_positive_rate: float
    false_negative_rate: float


@dataclass(frozen=True)
class Findings:
    per_class: int
    duplicates: int
    cases: list[CaseResult]
    shares: list[ShareResult]
    commonest_chunks: list[tuple[str, int]]


def run_experiments(real: Texts, mashed: Texts) -> Findings:
    """Preprocess, drop duplicates, balance the classes, and fill Tables 8 to 10."""
    typed = [[text for text in as_texts(texts) if text.strip()] for texts in (real, mashed)]
    clusters = spelling_clusters(typed[0] + typed[1])
    # Each class maps its distinct preprocessed addresses to one way that they were typed.
    classes = [{preprocessed(text, clusters): text for text in texts} for texts in typed]
    in_doubt = (classes[0].keys() & classes[1].keys()) | {""}
    distinct = [sorted(found.keys() - in_doubt) for found in classes]
    size = min(*map(len, distinct), MOST_PER_CLASS)
    if size < FEWEST_PER_CLASS:
        raise InputError(
            f"The experiments need {FEWEST_PER_CLASS} different addresses of each class, but there "
            f"are {len(distinct[0]):,} real and {len(distinct[1]):,} mashed ones."
        )
    real_texts, mashed_texts = (Random(0).sample(texts, size) for texts in distinct)
    as_typed = classes[0] | classes[1]
    return Findings(
        per_class=size,
        duplicates=sum(map(len, typed)) - sum(map(len, distinct)),
        cases=sorted(_cases(real_texts, mashed_texts, as_typed), key=_in_table_order),
        shares=list(_shares(real_texts, mashed_texts)),
        commonest_chunks=Counter(
            chunk for text in distinct[1] for chunk in chunks_of(text, 4) if "*" not in chunk
        ).most_common(20),
    )


def split(texts: list[str], case: int) -> tuple[list[str], list[str]]:
    """The training and the test addresses of one class."""
    start, stop = (len(texts) * sixths // 6 for sixths in CASES[case])
    return texts[:start] + texts[stop:], texts[start:stop]


def _cases(real: list[str], mashed: list[str], as_typed: dict[str, str]) -> Iterator[CaseResult]:
    for case in CASES:
        train_real, test_real = split(real, case)
        train_mashed, test_mashed = split(mashed, case)
        tested = test_real + test_mashed
        for name, method in METHODS.items():
            yield _result(name, case, method(train_real, train_mashed)(tested), len(test_real))
        ours = gibberish([as_typed[text] for text in tested]) >= FLAGGED_AT
        yield _result(OURS, case, ours, len(test_real))


def _result(method: str, case: int, flagged: NDArray[np.bool_], real: int) -> CaseResult:
    caught, alarms, mashed = int(flagged[real:].sum()), int(flagged.sum()), len(flagged) - real
    f_score = 2 * caught / (alarms + mashed)
    return CaseResult(method, case, caught / max(alarms, 1), caught / mashed, f_score)


def _in_table_order(result: CaseResult) -> int:
    return [*METHODS, OURS].index(result.method)


def _shares(real: list[str], mashed: list[str]) -> Iterator[ShareResult]:
    """Case 4 again, on training sets of one size that hold more and more mashing."""
    (train_real, test_real), (train_mashed, test_mashed) = split(real, 4), split(mashed, 4)
    for share in MASHED_SHARES:
        count = max(1, round(share * len(train_real)))
        judge = METHODS[BEST_METHOD](train_real[count:], train_mashed[:count])
        yield ShareResult(
            share, float(judge(test_real).mean()), 1 - float(judge(test_mashed).mean())
        )
