"""A signal: a feature that needs nothing but the event itself."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray


@dataclass(frozen=True)
class Signal:
    name: str
    columns: tuple[str, ...]
    # One number for each row, NaN where there is none. A row never depends on its neighbours.
    compute: Callable[[pl.DataFrame], NDArray[np.floating[Any]]]
    # The sentence for a value that is not NaN, given the event's `columns`.
    say: Callable[[float, Mapping[str, Any]], str]
