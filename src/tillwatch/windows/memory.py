"""Large arrays. Memory is taken only when first written, which costs as much as the loops."""

import math
import mmap
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


def space_for(rows: int) -> int:
    """Room to grow in, since moving an array writes it all anew."""
    return max(2 * rows, min(32 * rows, 1 << 23))


def in_small_pages(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """NumPy would ask for huge pages, which a virtual machine is slower to supply."""
    cells = math.prod(shape)
    memory = mmap.mmap(-1, max(cells * np.dtype(dtype).itemsize, 1), access=mmap.ACCESS_COPY)
    return np.frombuffer(memory, dtype, cells).reshape(shape)
