"""The table of encoders. Each learns from training rows how to rewrite any rows."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import StandardScaler, TargetEncoder

from tillwatch.learn.lessons import CannotRun
from tillwatch.studies.recipes.frame import Column, Frame
from tillwatch.studies.splits import rarer
from tillwatch.windows.terms import Singles

Rewrite = Callable[[Frame], Frame]
Encoder = Callable[[Frame], tuple[Frame, Rewrite]]
# The columns that one column becomes, and how to make their values from its own.
Recoding = tuple[list[Column], Callable[[Singles], Any]]

MOST_DUMMIES, MOST_LEVELS, BINS, TABLE_FOLDS = 12, 30, 6, 5
# A level's rate starts from this many rows at the overall rate.
PRIOR_ROWS = 20


def typical(training: Frame) -> Singles:
    """Each number's median and each category's commonest level."""
    usual = np.zeros(len(training.columns), np.float32)
    for place, (column, values) in enumerate(zip(training.columns, training.values.T, strict=True)):
        if len(known := values[~np.isnan(values)]):
            usual[place] = _commonest(known, 1)[0] if column.is_category else np.median(known)
    return usual


def _filling(training: Frame) -> tuple[Frame, Rewrite]:
    usual = typical(training)

    def rewrite(frame: Frame) -> Frame:
        return frame.holding(frame.columns, np.where(np.isnan(frame.values), usual, frame.values))

    return rewrite(training), rewrite


def _scaling(training: Frame) -> tuple[Frame, Rewrite]:
    scaler = StandardScaler().fit(training.values.astype(np.float64))

    def rewrite(frame: Frame) -> Frame:
        scaled = scaler.transform(frame.values.astype(np.float64))
        return frame.holding(frame.columns, np.where(frame.categories, frame.values, scaled))

    return rewrite(training), rewrite


def _category_tables(training: Frame) -> tuple[Frame, Rewrite]:
    """A training row gets the rates of other folds, or a level seen once would copy its label."""
    places = np.flatnonzero(training.categories)
    if not len(places):
        raise CannotRun("there is no category")
    folds = StratifiedKFold(min(TABLE_FOLDS, rarer(training.fraud)), shuffle=True, random_state=0)
    tables = TargetEncoder(target_type="binary", smooth=PRIOR_ROWS, cv=folds)
    columns = [
        Column(f"{c.name}_rate", c.sources) if c.is_category else c for c in training.columns
    ]

    def holding(frame: Frame, rates: Any) -> Frame:
        values = frame.values.copy()
        values[:, places] = rates
        return frame.holding(columns, values)

    own = holding(training, tables.fit_transform(training.values[:, places], training.rare))
    return own, lambda frame: holding(frame, tables.transform(frame.values[:, places]))


def _by_column(
    learn: Callable[[Column, Singles, Frame], Recoding], training: Frame
) -> tuple[Frame, Rewrite]:
    pairs = zip(training.columns, training.values.T, strict=True)
    recodings = [learn(column, values, training) for column, values in pairs]
    columns = [column for made, _ in recodings for column in made]

    def rewrite(frame: Frame) -> Frame:
        parts = [recode(own) for (_, recode), own in zip(recodings, frame.values.T, strict=True)]
        return frame.holding(columns, np.column_stack(parts))

    return rewrite(training), rewrite


def _one_hot(column: Column, values: Singles, _: Frame) -> Recoding:
    if not column.is_category:
        return [column], np.asarray
    levels = _commonest(values, MOST_DUMMIES)
    return [column] * len(levels), lambda codes: codes[:, None] == levels


def _binned(column: Column, values: Singles, training: Frame) -> Recoding:
    """Code 0 is for a missing value, and for a category's rarer levels."""
    made, is_known = [replace(column, is_category=True)], ~np.isnan(values)
    known = values[is_known]
    if column.is_category:
        levels = _commonest(known, MOST_LEVELS)
        return made, lambda codes: (codes[:, None] == levels) @ np.arange(1, len(levels) + 1)
    tops = np.unique(known)
    if len(tops) > BINS:
        # The classes weigh alike, or one bin would hold all the fraud.
        fraud, shares = training.fraud[is_known].astype(int), np.arange(1, BINS) / BINS
        weights = 1 / np.bincount(fraud)[fraud]
        tops = np.unique(np.quantile(known, shares, weights=weights, method="inverted_cdf"))
    tops = tops[tops < known.max(initial=-np.inf)]
    return made, lambda numbers: np.where(np.isnan(numbers), 0, 1 + tops.searchsorted(numbers))


def _evidence(column: Column, values: Singles, training: Frame) -> Recoding:
    """Each bin becomes the log of how many times the usual odds of fraud it has."""
    bins, rate = values.astype(int), training.fraud.mean()
    rows = np.bincount(bins, minlength=MOST_LEVELS + 1)
    share = (np.bincount(bins, training.fraud, len(rows)) + PRIOR_ROWS * rate) / (rows + PRIOR_ROWS)
    evidence = np.log(share / (1 - share) * (1 - rate) / rate)
    made = Column(column.name, column.sources, freedom=max(1, int(np.count_nonzero(rows)) - 1))
    return [made], lambda codes: evidence[codes.astype(int)]


def _commonest(codes: Singles, most: int) -> Singles:
    levels, counts = np.unique(codes, return_counts=True)
    return levels[np.argsort(-counts, kind="stable")[:most]]


ENCODERS: dict[str, Encoder] = {
    "filling": _filling,
    "standard scaling": _scaling,
    "one-hot encoding": partial(_by_column, _one_hot),
    "category tables": _category_tables,
    "binning": partial(_by_column, _binned),
    "weights of evidence": partial(_by_column, _evidence),
}
