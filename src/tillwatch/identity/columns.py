"""Columns of text as users hold them, turned into what the detectors read."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tillwatch.errors import InputError
from tillwatch.jit import together

Texts = Iterable[Any]
Value = TypeVar("Value")
Key = TypeVar("Key", bound=Hashable)

# Several times the longest real address. The detectors read no further.
LONGEST_TEXT = 1000
ROWS_PER_CHUNK = 8192


def as_texts(values: Texts) -> list[str]:
    """A list, array or series as strings, with "" for whatever is missing. A string is one row."""
    cells = values if type(values) is list else _cells(values)
    return [(cell if type(cell) is str else _spelled(cell))[:LONGEST_TEXT] for cell in cells]


def _cells(values: Texts) -> Texts:
    if isinstance(values, str):
        return [values]
    if not isinstance(values, Iterable) or len(getattr(values, "shape", ())) > 1:
        raise InputError(f"Expected one column of text, not a {type(values).__name__}.")
    for method in ("to_pylist", "to_list", "tolist"):
        if hasattr(values, method):
            cells: Texts = getattr(values, method)()
            return cells
    return values


def _spelled(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    # pandas' own missing values are known by name, so that pandas need not be installed.
    if value is None or type(value).__name__ == "NAType" or value != value:
        return ""
    return str(value)


def paired_texts(left: Texts, right: Texts) -> tuple[list[str], list[str]]:
    firsts, seconds = as_texts(left), as_texts(right)
    if len(firsts) != len(seconds):
        raise InputError(
            f"The two columns must be equally long, but have {len(firsts)} and {len(seconds)} rows."
        )
    return firsts, seconds


def per_distinct(function: Callable[[Key], Value], values: Sequence[Key]) -> list[Value]:
    """`function` of every value, called once for each distinct one."""
    results = {value: function(value) for value in set(values)}
    return [results[value] for value in values]


def key_column(key: Callable[[str], str | None], column: pl.Series) -> pl.Series:
    return pl.Series(column.name, per_distinct(key, as_texts(column)), dtype=pl.String)


def in_chunks(read: Callable[..., NDArray[np.float64]], *columns: list[str]) -> NDArray[np.float64]:
    """`read` of the columns, a chunk of rows at a time and on all cores."""
    rows = len(columns[0])
    if rows <= ROWS_PER_CHUNK:
        return read(*columns)
    tasks = [
        partial(read, *(column[start : start + ROWS_PER_CHUNK] for column in columns))
        for start in range(0, rows, ROWS_PER_CHUNK)
    ]
    return np.concatenate(together(tasks, rows))


def code_points(texts: Sequence[str]) -> tuple[NDArray[np.uint32], NDArray[np.int64]]:
    """All the texts end to end, and the length of each."""
    joined = "".join(texts).encode("utf-32-le", "surrogatepass")
    return np.frombuffer(joined, np.uint32), np.fromiter(map(len, texts), np.int64, len(texts))
