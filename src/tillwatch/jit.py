"""Numba, set up the one way that every hot loop uses it, and the threads that run them."""

import logging
import os
import pickle
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import pairwise
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import cgutils, event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])
Result = TypeVar("Result")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
# Below this, handing work to another thread costs more than the work.
ROWS_WORTH_A_THREAD = 2048
WORKER, AHEAD = "tillwatch-worker", "tillwatch-ahead"
CACHED = "Compiling fast loops for this machine. Each is compiled once, which takes a while."
NOT_CACHED = "Compiling the fast loops. To keep them, name a writable folder in NUMBA_CACHE_DIR."


def jit(function: Function) -> Function:
    """Compile on first use, cache on disk, and release the GIL so that threads share the work."""
    return _compiled(function)


def in_place(function: Function) -> Function:
    """As `jit`, for a loop that makes no array. It counts no references, which halves its time."""
    return _compiled(function, _nrt=False)


def _compiled(function: Function, **options: bool) -> Function:
    loop = numba.njit(function, nogil=True, error_model="numpy", **options)
    try:
        loop._cache = _QuickCache(function)
    except RuntimeError:  # Neither the package's folder nor the user's cache can be written.
        _Announcer.message = NOT_CACHED
    return cast(Function, loop)


class _QuickCache(FunctionCache):  # type: ignore[misc]
    """As `cache=True`, which would import the whole compiler and SciPy just to load a loop."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        try:
            return self._load_overload(signature, context)
        except (OSError, EOFError, pickle.UnpicklingError):  # such as cut short by a power cut
            self.flush()
            return None


class _Announcer(event.Listener):  # type: ignore[misc]
    """Explains the wait when a loop is not in the cache."""

    message, has_told = CACHED, False

    def on_start(self, compiling: Any) -> None:
        is_ours = str(compiling.data["dispatcher"].py_func.__module__).startswith("tillwatch.")
        if is_ours and not self.has_told:
            self.has_told = True
            logging.getLogger("tillwatch").warning(self.message)

    def on_end(self, _: object) -> None:
        pass


event.register("numba:compile", _Announcer())


def inline(function: Function) -> Function:
    """A small step of a hot loop, compiled into its caller."""
    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))


@inline
def count_up_to(rising: Any, limit: int) -> int:
    """As `np.searchsorted(..., "right")`. A loop that calls that, or `any`, loads SciPy."""
    low, high = 0, len(rising)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if rising[middle] <= limit else (low, middle)
    return low


def _prefetch(typing_context: Any, array: Any, place: Any) -> Any:
    """Start loading `array.flat[place]`, so that a table larger than the cache does not stall."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        word = ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        for_writing, keep_close, is_data = word(1), word(3), word(1)
        builder.call(function, [address, for_writing, keep_close, is_data])
        return context.get_dummy_value()

    return numba.void(array, place), generate


# How many events ahead of a loop to prefetch for.
LOOK_AHEAD = 32
prefetch: Callable[[Any, int], None] = intrinsic(_prefetch)


@cache
def _threads(process: int, is_ahead: bool) -> ThreadPoolExecutor:
    """A forked child inherits no threads, and work done ahead must not queue behind the rest."""
    return ThreadPoolExecutor(CORES, thread_name_prefix=WORKER)


def together(tasks: Sequence[Callable[[], Result]], rows: int) -> list[Result]:
    """Run independent tasks on all cores."""
    caller = threading.current_thread().name
    # A worker that waited for its own pool would wait for ever.
    if rows < ROWS_WORTH_A_THREAD or len(tasks) < 2 or caller.startswith(WORKER):
        return [task() for task in tasks]
    pool = _threads(os.getpid(), caller.startswith(AHEAD))
    return [future.result() for future in [pool.submit(task) for task in tasks]]


def in_parts(work: Callable[[int, int], None], rows: int, cost: int = 1) -> None:
    """Call `work(start, end)` on even parts of the rows, one for each core."""
    parts = CORES if rows * cost >= ROWS_WORTH_A_THREAD else 1
    edges = [rows * part // parts for part in range(parts + 1)]
    together([partial(work, *part) for part in pairwise(edges)], rows * cost)


def one_ahead(items: Iterator[Result]) -> Iterator[Result]:
    """Make the next item while the caller works on this one, which fills its idle cores."""
    with ThreadPoolExecutor(1, thread_name_prefix=AHEAD) as thread:
        coming = thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item
