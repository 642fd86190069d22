"""The table of resamplers, which even out the classes of the rows that a learner is fitted on."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tillwatch.learn.lessons import CannotRun
from tillwatch.learn.names import NONE
from tillwatch.windows.terms import Singles

NEIGHBOURS = 5
ANY_NUMBER = 2**62


@dataclass(frozen=True)
class Resampler:
    # An imbalanced-learn sampler, given which columns are categories and the rarer class's size.
    sampler: Callable[[np.ndarray, int], Any] | None = None
    most_rows: int = ANY_NUMBER
    growth: int = 1  # at most this many rows come out for each that goes in

    def resample(
        self, rows: Singles, fraud: np.ndarray, categories: np.ndarray
    ) -> tuple[Singles, np.ndarray]:
        if self.sampler is None:
            return rows, fraud
        sampler = self.sampler(categories, int(np.bincount(fraud, minlength=2).min()))
        rows, labels = sampler.fit_resample(rows, fraud.astype(np.int8))
        if len(np.unique(labels)) < 2:
            raise CannotRun("the classes overlap so much that resampling removed one of them")
        return np.ascontiguousarray(rows, np.float32), labels == 1


def _oversample(categories: np.ndarray, rarer: int) -> Any:
    from imblearn.over_sampling import RandomOverSampler

    return RandomOverSampler(random_state=0)


def _downsample(categories: np.ndarray, rarer: int) -> Any:
    from imblearn.under_sampling import RandomUnderSampler

    return RandomUnderSampler(random_state=0)


def _smote(categories: np.ndarray, rarer: int) -> Any:
    from imblearn.over_sampling import SMOTE, SMOTEN, SMOTENC

    if rarer < 2:
        raise CannotRun("SMOTE needs two events of the rarer class in every fold")
    settings = {"k_neighbors": min(NEIGHBOURS, rarer - 1), "random_state": 0}
    if not categories.any():
        return SMOTE(**settings)
    if categories.all():
        return SMOTEN(**settings)
    return SMOTENC(np.flatnonzero(categories).tolist(), **settings)


def _smote_enn(categories: np.ndarray, rarer: int) -> Any:
    from imblearn.combine import SMOTEENN

    return SMOTEENN(smote=_smote(categories, rarer))


def _smote_tomek(categories: np.ndarray, rarer: int) -> Any:
    from imblearn.combine import SMOTETomek

    return SMOTETomek(smote=_smote(categories, rarer))


# ENN and Tomek links set every row against every other, hence their limit.
RESAMPLERS = {
    NONE: Resampler(),
    "oversample": Resampler(_oversample, growth=2),
    "smote": Resampler(_smote, most_rows=20_000, growth=2),
    "smote-enn": Resampler(_smote_enn, most_rows=10_000, growth=2),
    "smote-tomek": Resampler(_smote_tomek, most_rows=10_000, growth=2),
    "downsample": Resampler(_downsample),
}
