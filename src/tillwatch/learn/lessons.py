"""What a learner is given, the sample that a slow one can bear, and fitting several at once."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np

from tillwatch.errors import InputError
from tillwatch.jit import CORES
from tillwatch.windows.terms import Floats, Ints, Matrix

Result = TypeVar("Result")
Note = Callable[[float], None]  # is told the share of the work that is done


class CannotRun(InputError):  # noqa: N818
    """This method cannot learn from these examples, though another may."""


@dataclass(frozen=True)
class Lesson:
    matrix: Matrix
    fraud: np.ndarray
    weights: Floats  # how many events each row stands for
    rising: np.ndarray  # the features of which more should never mean less fraud

    @property
    def emphasis(self) -> Floats:
        """Each row's weight beside the usual one in its class. The balance of classes is apart."""
        usual = [np.median(self.weights[rows]) for rows in (~self.fraud, self.fraud)]
        emphasis: Floats = self.weights / np.where(self.fraud, usual[1], usual[0])
        return emphasis

    def sample(self, most: int) -> Ints:
        """For what takes no weights: at most this many rows, drawn by their emphasis."""
        times = (self.emphasis + np.random.default_rng(0).random(len(self.fraud))).astype(int)
        rows = np.repeat(np.arange(len(times)), times)
        return rows[thinned(self.fraud[rows], most)]


def thinned(fraud: np.ndarray, most: int) -> Ints:
    """At most this many rows, in order. The rarer class keeps its rows, up to half of them all."""
    if len(fraud) <= most:
        return np.arange(len(fraud))
    rare, common = sorted((np.flatnonzero(fraud), np.flatnonzero(~fraud)), key=len)
    random = np.random.default_rng(0)
    rare = random.choice(rare, min(len(rare), most // 2), replace=False)
    return np.sort(np.r_[rare, random.choice(common, most - len(rare), replace=False)])


def side_by_side(fits: Sequence[Callable[[Note], Result]], progress: Note) -> list[Result]:
    """A fit to a core is faster than all cores on each, most of all when the machine is busy."""
    shares, abandoned = np.zeros(len(fits)), threading.Event()

    def note(place: int, share: float) -> None:
        if abandoned.is_set():
            raise CancelledError
        shares[place] = share

    with ThreadPoolExecutor(CORES) as pool:
        running = [pool.submit(fit, partial(note, place)) for place, fit in enumerate(fits)]
        try:
            while (waited := wait(running, 0.2, FIRST_EXCEPTION)).not_done:
                for finished in waited.done:
                    finished.result()
                progress(float(np.maximum(shares, [one.done() for one in running]).mean()))
        finally:
            abandoned.set()  # so that an error or Ctrl-C need not wait for the other fits
    return [one.result() for one in running]
