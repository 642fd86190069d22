"""One cell's kernel at work, on an executor."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby

import numpy as np

from tillwatch.spark.flow import Shared
from tillwatch.spark.lanes import Lane, Share, Stretch
from tillwatch.windows import Chunk, Reports
from tillwatch.windows.keys import Seen
from tillwatch.windows.parts import Lapses, Part, Totals
from tillwatch.windows.terms import Arrays, Ints

# Small shares are joined into steps of this many events, as each step has a fixed cost.
STEP_EVENTS = 1 << 16


@dataclass(frozen=True)
class Past:
    """What came before the first period, and what only all events together can tell."""

    first: int  # the time of the first period's first event
    state: Shared[Arrays] | None
    lapses: Lapses = field(default_factory=Lapses.of)


@dataclass(frozen=True)
class Cell:
    lane: Lane
    stretch: Stretch | None  # None in a bucket, which meets its keys' events from the start
    # As they stood at the stretch's start.
    seen: Seen | None = None
    totals: Ints | None = None

    def measured(self, shares: Iterator[Share], past: Past) -> Iterator[tuple[Share, np.ndarray]]:
        """Each of its own shares, with a row of values for each measure."""
        kernel = self._kernel(past)
        for step in self._own_steps(kernel, shares):
            ends = np.cumsum([len(share.chunk) for share in step])
            yield from zip(step, np.split(_take(kernel, step), ends[:-1], axis=1), strict=True)

    def counted(
        self, shares: Iterator[Share], past: Past, offsets: dict[int, int]
    ) -> tuple[Ints, list[Reports]]:
        """What the stretch adds to the label totals, and its lapses, numbered among all events."""
        kernel = self._kernel(past)
        assert isinstance(kernel, Totals)
        restored, numbers, lapsed = kernel.events, [], list[Reports]()

        def numbered() -> Iterator[Share]:
            for share in shares:
                numbers.append((offsets[share.period], share.places))
                yield share

        for step in replace(self, totals=np.zeros(3, np.int64))._own_steps(kernel, numbered()):
            _take(kernel, step)
            lapsed += filter(len, [kernel.lapsed()])
        if lapsed:
            among = np.concatenate([np.int64(offset) + places for offset, places in numbers])
            for reports in lapsed:
                own = reports.event >= restored
                reports.event[own] = among[reports.event[own] - restored]
        return kernel.totals, lapsed

    def _kernel(self, past: Past) -> Part | Totals:
        kernel = self.lane.kernel()
        if past.state and not (self.stretch and self.stretch.clock - kernel.reach >= past.first):
            kernel.go_on_from(past.state.value, past.lapses)
        return kernel

    def _own_steps(self, kernel: Part | Totals, shares: Iterator[Share]) -> Iterator[list[Share]]:
        """Takes in the lead-in first."""
        start = self.stretch.start if self.stretch else 0
        for is_own, run in groupby(shares, lambda share: share.period >= start):
            if is_own:
                kernel.adopt({} if self.seen is None else {self.lane.key: self.seen}, self.totals)
                yield from _steps(run)
            else:
                for step in _steps(run):
                    _take(kernel, step)


def _steps(shares: Iterator[Share]) -> Iterator[list[Share]]:
    step, events = [], 0
    for share in shares:
        step.append(share)
        if (events := events + len(share.chunk)) >= STEP_EVENTS:
            yield step
            step, events = [], 0
    if step:
        yield step


def _take(kernel: Part | Totals, step: list[Share]) -> np.ndarray:
    first, reports = kernel.events, Reports.none()
    for share in step:
        reports = reports.merged(replace(share.reports, event=share.reports.event + first))
        first += len(share.chunk)
    kernel.report(reports)
    return kernel.measure(Chunk.joined([share.chunk for share in step]))
