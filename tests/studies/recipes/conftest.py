import numpy as np
import pytest

from tillwatch.studies.recipes.frame import Column, Frame


@pytest.fixture
def frame_of():
    """A frame from named columns. Those named `price` and `kind` are a size and a category."""

    def frame_of(fraud, amounts=None, weights=None, seconds=None, postings=None, **columns):
        ones = np.ones(len(fraud))
        return Frame(
            tuple(Column(n, is_category=n == "kind", is_size=n == "price") for n in columns),
            np.array([*columns.values()], np.float32).reshape(-1, len(fraud)).T,
            np.array(fraud, bool),
            ones if weights is None else np.array(weights, float),
            ones if amounts is None else np.array(amounts, float),
            seconds,
            postings,
        )

    return frame_of


@pytest.fixture
def noisy(frame_of):
    """Overlapping classes, with a category, gaps, outliers and reposts."""
    random, rows = np.random.default_rng(0), 240
    fraud = random.random(rows) < 0.17
    return frame_of(
        fraud,
        seconds=np.arange(rows) * 5.0,
        postings=random.integers(0, 4 * rows, rows),
        price=random.lognormal(3 + 0.5 * fraud, 1),
        strong=random.normal(1.5 * fraud),
        noise=random.normal(size=rows),
        gappy=np.where(random.random(rows) < 0.05, np.nan, random.normal(0.5 * fraud)),
        sparse=np.where(random.random(rows) < 0.6, np.nan, 1),
        kind=random.integers(0, 3 + fraud),
    )
