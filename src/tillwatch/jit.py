"""Numba, set up the one way that every hot loop uses it, and the threads that run them."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])
Result = TypeVar("Result")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
# Below this, handing work to another thread costs more than the work.
ROWS_WORTH_A_THREAD = 2048


def jit(function: Function) -> Function:
    """Compile on first use, cache on disk, and release the GIL so that threads share the work."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inline(function: Function) -> Function:
    """A small step of a hot loop, compiled into its caller."""
    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))


@cache
def _threads(process: int) -> ThreadPoolExecutor:
    """One pool for each process, because a forked child inherits no threads."""
    return ThreadPoolExecutor(CORES, thread_name_prefix="tillwatch")


def together(tasks: Sequence[Callable[[], Result]], rows: int) -> list[Result]:
    """Run independent tasks on all cores. A task must not call this itself."""
    if rows < ROWS_WORTH_A_THREAD or len(tasks) < 2:
        return [task() for task in tasks]
    pool = _threads(os.getpid())
    return [future.result() for future in [pool.submit(task) for task in tasks]]
