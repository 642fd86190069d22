"""Large arrays. Memory is taken only when first written, which costs as much as the loops."""

import math
import mmap
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

# NumPy asks for huge pages from this many bytes on. Each then takes 2 MB at its first touch.
HUGE = 1 << 22
# Tables are this many times too long, because moving one to grow it is slow.
SPARE_ROOM = 4


def space_for(rows: int) -> int:
    """Room to grow in, since moving an array writes it all anew."""
    return max(2 * rows, min(32 * rows, 1 << 23))


def zeros(shape: tuple[int, ...], dtype: DTypeLike, used_rows: int) -> NDArray[Any]:
    """Of each plane, only the first rows will be written for now."""
    row = shape[-1] * np.dtype(dtype).itemsize
    is_sparse = used_rows * row < HUGE <= math.prod(shape[:-1]) * row
    return (in_small_pages if is_sparse else np.zeros)(shape, dtype)


def in_small_pages(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """NumPy would ask for huge pages, which a virtual machine is slower to supply."""
    cells = math.prod(shape)
    memory = mmap.mmap(-1, max(cells * np.dtype(dtype).itemsize, 1), access=mmap.ACCESS_COPY)
    return np.frombuffer(memory, dtype, cells).reshape(shape)
