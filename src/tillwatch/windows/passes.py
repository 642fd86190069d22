"""The table of passes. A pass serves some kinds of measure for one key, with one loop a chunk."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tillwatch.hashing import combine
from tillwatch.windows import activity, labels
from tillwatch.windows.keys import Keys
from tillwatch.windows.labels import Changes
from tillwatch.windows.log import Log
from tillwatch.windows.pairs import Pairs
from tillwatch.windows.terms import Chunk, Ints, Matrix, Measure, Rows, Timing


@dataclass
class Step:
    """What the passes over one chunk share."""

    chunk: Chunk
    hashes: dict[tuple[str, ...], Ints]
    starts: Rows
    out: Matrix
    at: int
    labels: Changes = field(init=False)
    failures: Changes = field(init=False)
    prior: NDArray[np.float64] = field(init=False)


@dataclass
class Shared:
    """What passes ask the kernel to keep and prepare for them."""

    timing: Timing
    log: Log = field(default_factory=Log)
    spans: list[int] = field(default_factory=list)
    values: dict[str, str] = field(default_factory=dict)
    pairs: dict[str, Pairs] = field(default_factory=dict)

    def span(self, length: int) -> int:
        """The row of `Step.starts` for windows of this length."""
        length = max(length, 1)  # so that an event is always in its own window
        if length not in self.spans:
            self.spans.append(length)
        return self.spans.index(length)

    def value(self, name: str) -> str:
        """The column of the log that holds this value, scaled."""
        return self.values.setdefault(name, self.log.add(f"value.{name}", np.float64))


@dataclass(frozen=True)
class Wanted:
    """The measures that one pass serves, by their row of the output."""

    name: str
    key: tuple[str, ...]
    of: str
    measures: dict[int, Measure]
    via: int | None  # the row of the output that holds its value

    @property
    def windows(self) -> list[int]:
        return sorted({measure.window for measure in self.measures.values()})

    def outputs(self, kinds: Sequence[str]) -> Ints:
        windows = self.windows
        outputs = np.full((len(windows), len(kinds)), -1)
        for row, measure in self.measures.items():
            outputs[windows.index(measure.window), kinds.index(measure.kind)] = row
        return outputs


Run = Callable[[Step], None]


def _over_windows(
    shared: Shared,
    keys: Keys,
    wanted: Wanted,
    kinds: Sequence[str],
    width: int,
    dtype: type,
    lag: int = 0,
) -> Callable[[Step], tuple[Any, ...]]:
    """Set up a tally for each window. Returns the arguments that every such loop ends with."""
    tally = keys.add(wanted.name, len(wanted.windows), width, dtype)
    spans = np.array([shared.span(lag + window) for window in wanted.windows])
    outputs, log = wanted.outputs(kinds), shared.log
    return lambda step: (
        keys.slots,
        log.begin,
        step.starts,
        spans,
        keys.tallies[tally],
        step.out,
        step.at,
        outputs,
    )


def _count(shared: Shared, keys: Keys, wanted: Wanted) -> Run:
    rest = _over_windows(shared, keys, wanted, ["count"], 1, np.int32)
    return lambda step: activity.count(*rest(step))


def _sums(shared: Shared, keys: Keys, wanted: Wanted) -> Run:
    width = activity.sums_width({measure.kind for measure in wanted.measures.values()})
    rest = _over_windows(shared, keys, wanted, activity.SUMS, width, np.float64)
    column = shared.value(wanted.of)
    return lambda step: activity.sums(shared.log[column], *rest(step))


def _distinct(shared: Shared, keys: Keys, wanted: Wanted) -> Run:
    rest, log = _over_windows(shared, keys, wanted, ["distinct"], 1, np.int32), shared.log
    pairs = shared.pairs[wanted.name] = Pairs(log, wanted.name, wanted.windows[-1])

    def run(step: Step) -> None:
        pairs.link(combine(step.hashes[wanted.key], step.chunk.keys[wanted.of]))
        activity.distinct(log[pairs.back], log[pairs.ahead], *rest(step))

    return run


def _labels(shared: Shared, keys: Keys, wanted: Wanted) -> Run:
    rest = _over_windows(shared, keys, wanted, labels.LABELS, 3, np.int32, shared.timing.delay)
    marks = shared.log.add(f"{wanted.name}.marks", np.uint8)
    return lambda step: labels.tally(step.labels, step.prior, shared.log[marks], *rest(step))


def _failures(shared: Shared, keys: Keys, wanted: Wanted) -> Run:
    rest = _over_windows(shared, keys, wanted, labels.FAILURES + labels.LABELS[2:], 3, np.int32)
    marks = shared.log.add(f"{wanted.name}.marks", np.uint8)
    return lambda step: labels.tally(step.failures, step.prior, shared.log[marks], *rest(step))


def _latest_known(shared: Shared, keys: Keys, wanted: Wanted) -> Run:
    log, outputs = shared.log, wanted.outputs(labels.LATEST_KNOWN)[0]
    marks = log.add(f"{wanted.name}.marks", np.uint8)
    back = log.add(f"{wanted.name}.back", np.uint32)
    ahead = log.add(f"{wanted.name}.ahead", np.uint32)
    values = shared.value(wanted.of) if wanted.of else None
    if wanted.via is not None:
        values = log.add(f"{wanted.name}.value", np.float64)
    latest = keys.add(wanted.name, 1, 3, np.int64)
    oldest = shared.span(shared.timing.delay + shared.timing.memory)

    def run(step: Step) -> None:
        if values and wanted.via is not None:
            measured = step.out[wanted.via, step.at : step.at + len(step.chunk)]
            activity.scale(measured.astype(np.float64), log.current(values))
        labels.latest_known(
            step.labels,
            log[marks],
            log[back],
            log[ahead],
            log["time"],
            log[values] if values else np.empty(0),
            log.first,
            keys.slots,
            log.begin,
            step.starts[oldest],
            keys.tallies[latest][0],
            step.out,
            step.at,
            outputs,
        )

    return run


@dataclass(frozen=True)
class Pass:
    kinds: Sequence[str]
    make: Callable[[Shared, Keys, Wanted], Run]
    needs_reports: bool = False


# Slowest first, so that the threads finish together. Saved states number the passes in this order.
PASSES = {
    "distinct": Pass(["distinct"], _distinct),
    "labels": Pass(labels.LABELS, _labels, needs_reports=True),
    "sums": Pass(activity.SUMS, _sums),
    "failures": Pass(labels.FAILURES, _failures, needs_reports=True),
    "count": Pass(["count"], _count),
    "latest_known": Pass(labels.LATEST_KNOWN, _latest_known, needs_reports=True),
}


def by_pass(
    measures: Collection[Measure],
) -> dict[tuple[str, tuple[str, ...], str, Measure | None], list[Measure]]:
    """The measures that each pass serves, under its name, key, `of` and `via`."""
    served: dict[tuple[str, tuple[str, ...], str, Measure | None], list[Measure]] = {}
    for name, entry in PASSES.items():
        for measure in measures:
            if measure.kind in entry.kinds:
                served.setdefault((name, measure.key, measure.of, measure.via), []).append(measure)
    return served
