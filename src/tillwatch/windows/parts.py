"""Kernels that each do a part of the work, and together give exactly what one would.

A `Part` meets only some events, so it lacks what depends on all of them: the business's fraud
rate, and which reports came too late to count. `Totals` meets every event of a period, and works
those out.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from tillwatch.windows import labels
from tillwatch.windows.kernel import Windows
from tillwatch.windows.passes import Step
from tillwatch.windows.terms import Arrays, Chunk, Floats, Ints, Matrix, Measure, Reports, Timing

# The names under which a part's chunk brings its key, and the values made elsewhere.
KEY = PRIOR = ""
RATES = ("fraud_rate", "fraud_lift")


def given(measure: Measure) -> str:
    return repr(measure)


def outlasts_reports(measure: Measure, timing: Timing) -> bool:
    """Whether it still counts an event once reports about that event no longer count."""
    if measure.kind in labels.FAILURES:
        return measure.window > timing.delay + timing.memory
    return measure.kind in labels.LABELS and measure.window > timing.memory


@dataclass(frozen=True)
class Lapses:
    """Reports that were made in time, but whose event was too old when the clock next moved."""

    event: Ints  # in order, each once
    time: Ints  # of its first such report

    @classmethod
    def of(cls, parts: Sequence[Reports] = ()) -> Self:
        reports = Reports.none()
        for part in parts:
            reports = reports.merged(part)
        event, first = np.unique(reports.event, return_index=True)
        return cls(event, reports.time[first])

    def counting(self, reports: Reports, event: Ints, time: Ints, timing: Timing) -> Reports:
        """Those that count, given the number among all and the time of each one's event."""
        counts = reports.time - time < timing.delay + timing.memory
        if len(self.event):
            place = np.minimum(np.searchsorted(self.event, event), len(self.event) - 1)
            counts &= (self.event[place] != event) | (reports.time < self.time[place])
        return reports[counts]


class Keyed(Chunk):
    """A chunk that brings one hash for a whole compound key."""

    def hashes(self, key: tuple[str, ...]) -> Ints:
        return self.keys[KEY] if key else super().hashes(key)


class Part(Windows):
    """Some measures of one key. It must be given only the reports that count."""

    def __init__(
        self, measures: Sequence[Measure], timing: Timing, among: Sequence[Measure]
    ) -> None:
        self._own = measures
        self._given = list(dict.fromkeys(measure.via for measure in measures if measure.via))
        super().__init__({m: row for row, m in enumerate([*measures, *self._given])}, timing, among)
        # Its clock moves in long strides, which must not make a report late.
        self._oldest = int(np.argmax(self._spans)) if len(self._spans) else 0
        near = [m.window for m in measures if m.kind not in labels.LABELS]
        # Before this, an event matters only once something is known of it.
        self.near = max([1, *near])
        self.follows_reports = self._follows_reports

    def _computes(self, measure: Measure) -> bool:
        return measure in self._own

    def go_on_from(self, saved: Arrays, lapses: Lapses) -> None:
        self.restore(saved)
        reports = self._pending[self._pending.event >= self._log.first]
        time = self._log["time"][reports.event - self._log.first]
        self._pending = lapses.counting(reports, reports.event, time, self._shared.timing)

    def measure(self, chunk: Chunk) -> Matrix:
        out = np.empty((len(self._own) + len(self._given), len(chunk)), np.float32)
        for row, via in enumerate(self._given, len(self._own)):
            out[row] = chunk.values[given(via)]
        self.step(Keyed(**vars(chunk)), out)
        return out[: len(self._own)]

    def _advance(self, chunk: Chunk, step: Step) -> None:
        super()._advance(chunk, step)
        if PRIOR in chunk.values:
            step.prior = chunk.values[PRIOR]


class Totals(Windows):
    """No measures: only the labels of the whole business."""

    _follows_reports = follows_reports = True
    near = 1

    def __init__(self, timing: Timing, among: Sequence[Measure]) -> None:
        super().__init__({}, timing, among)
        self._prior, self._due = np.empty(0), Reports.none()

    @property
    def totals(self) -> Ints:
        return self._totals

    def go_on_from(self, saved: Arrays, lapses: Lapses) -> None:
        self.restore(saved)

    def measure(self, chunk: Chunk) -> Floats:
        """The business's fraud rate at each event, as a matrix of one row."""
        self.step(chunk, np.empty((0, len(chunk)), np.float32))
        return self._prior[None, :]

    def lapsed(self) -> Reports:
        """The last chunk's `Lapses`."""
        log, timing = self._log, self._shared.timing
        due = self._due[self._due.event >= log.first]
        time, row = log["time"][: log.end], due.event - log.first
        effect = time[np.maximum(np.searchsorted(time, due.time), row + 1)]
        expiry = time[row] + timing.delay + timing.memory
        return due[(due.time < expiry) & (expiry <= effect)]

    def _advance(self, chunk: Chunk, step: Step) -> None:
        pending = self._pending
        super()._advance(chunk, step)
        self._prior, self._due = step.prior, pending[: len(pending) - len(self._pending)]
