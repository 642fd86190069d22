"""The tables that ship with the detectors. `scripts/identity_data` makes them."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

DATA = Path(__file__).with_name("data")


@cache
def shipped_table(name: str) -> NDArray[Any]:
    """Mapped, so that a few texts read only the pages that they need."""
    # Copy-on-write, because Numba would compile its loops again for a read-only array.
    return np.asarray(np.load(DATA / f"{name}.npy", mmap_mode="c"))
