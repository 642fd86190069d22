"""Cutting a number's values into a few bands with round edges."""

from itertools import pairwise

import numpy as np

from tillwatch.learn.trees import Floats
from tillwatch.windows.terms import Ints

BANDS = 5


def banded(values: Floats, weights: Floats) -> tuple[list[str], Ints]:
    """The names of bands of like weight, some perhaps empty, and the band of each value."""
    is_known = np.isfinite(values)
    known = values[is_known].astype(np.float64)
    edges = np.unique(known)
    if len(edges) <= BANDS:
        names, edges = [_spelt(value, 3) for value in edges], edges[1:]
    else:
        shares = np.arange(1, BANDS) / BANDS
        cuts = np.quantile(known, shares, weights=weights[is_known], method="inverted_cdf")
        # The least value is often a zero that most events share. Cut just above it.
        edges = np.unique([float(f"{max(cut, edges[1]):.2g}") for cut in cuts])
        spelt = [_spelt(edge, 2) for edge in edges]
        between = [f"{low} to under {high}" for low, high in pairwise(spelt)]
        names = [f"under {spelt[0]}", *between, f"{spelt[-1]} or more"]
    bands = np.where(is_known, np.searchsorted(edges, values, "right"), len(names))
    return [*names, "missing"], bands


def _spelt(value: float, digits: int) -> str:
    return f"{value:,.0f}" if 10 <= abs(value) < 1e15 else f"{value:z.{digits}g}"
