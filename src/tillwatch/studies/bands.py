"""Cutting a number's values into a few bands with round edges."""

from itertools import pairwise

import numpy as np

from tillwatch.featurize.words import lasting
from tillwatch.windows.terms import Floats, Ints

BANDS = 5
ROUND_SECONDS = np.array(
    [1, 10, 60, 600, 3600, 6 * 3600, *(86_400 * days for days in (1, 3, 7, 14, 30, 90, 180, 365))]
)


def banded(values: Floats, weights: Floats, seconds: int = 0) -> tuple[list[str], Ints]:
    """The names of bands of like weight, some perhaps empty, and the band of each value.

    Where the values are lengths of time, `seconds` is their unit.
    """
    values = values.astype(np.float64)
    is_known = np.isfinite(values)
    distinct = np.unique(values[is_known])
    if len(distinct) <= BANDS:
        names, edges = [_spelt(value) for value in distinct], distinct[1:]
    else:
        shares, weights = np.arange(1, BANDS) / BANDS, weights[is_known]
        cuts = np.quantile(values[is_known], shares, weights=weights, method="inverted_cdf")
        # The least value is often a zero that most events share. Cut just above it.
        cuts = np.maximum(cuts, distinct[1])
        if is_time := bool(seconds) and cuts[0] > 0:
            round_ones = ROUND_SECONDS / seconds
            edges = np.unique(round_ones[abs(np.log(cuts[:, None] / round_ones)).argmin(axis=1)])
        else:
            edges = np.unique([float(f"{cut:.2g}") for cut in cuts])
        edges = edges[: max(1, np.count_nonzero(edges <= distinct[-1]))]
        spelt = [lasting(round(edge * seconds)) if is_time else _spelt(edge) for edge in edges]
        between = [f"{low} to under {high}" for low, high in pairwise(spelt)]
        if not is_time and (distinct == distinct.round()).all():
            between = [_whole(low, high - 1) for low, high in pairwise(edges)]
        names = [f"under {spelt[0]}", *between, f"{spelt[-1]} or more"]
    bands = np.where(is_known, np.searchsorted(edges, values, "right"), len(names))
    return [*names, "missing"], bands


def _whole(first: float, last: float) -> str:
    return _spelt(first) if first == last else f"{_spelt(first)} to {_spelt(last)}"


def _spelt(value: float) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e15 else f"{value:z.4g}"
