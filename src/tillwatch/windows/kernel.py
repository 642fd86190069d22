"""The kernel's state, and the order of its stages over one chunk."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from tillwatch.jit import together
from tillwatch.windows import activity, labels
from tillwatch.windows.keys import RECENCY, Keys
from tillwatch.windows.log import find_starts, fitting, require
from tillwatch.windows.passes import PASSES, Run, Shared, Step, Wanted
from tillwatch.windows.terms import FRAUD, Arrays, Chunk, Matrix, Measure, Reports, Timing


class Windows:
    """Computes `measures` chunk by chunk. How events are cut into chunks changes nothing."""

    def __init__(self, measures: Mapping[Measure, int], timing: Timing) -> None:
        self._shared = shared = Shared(timing)
        self._log = shared.log
        self._keys: dict[tuple[str, ...], Keys] = {}
        for key in dict.fromkeys(measure.key for measure in measures):
            outputs = np.array([measures.get(Measure(kind, key), -1) for kind in RECENCY])
            self._keys[key] = Keys(self._log, f"key{len(self._keys)}", timing.horizon, outputs)

        # The second round reads what the first has written.
        self._rounds: tuple[list[Run], list[Run]] = ([], [])
        self._follows_reports = False
        for entry in PASSES.values():
            served = {row: m for m, row in measures.items() if m.kind in entry.kinds}
            for key, of, via in dict.fromkeys((m.key, m.of, m.via) for m in served.values()):
                own = {r: m for r, m in served.items() if (m.key, m.of, m.via) == (key, of, via)}
                name = f"pass{sum(map(len, self._rounds))}"
                wanted = Wanted(name, key, of, own, measures[via] if via else None)
                self._rounds[bool(via)].append(entry.make(shared, self._keys[key], wanted))
                self._follows_reports |= entry.needs_reports

        self._pending = Reports.none()
        self._totals = np.zeros(3, np.int64)
        if self._follows_reports:
            self._mature = shared.span(timing.delay)
            self._oldest = shared.span(timing.delay + timing.memory)
            for column in ("verdict", "stopped", "known"):
                self._log.add(column, np.uint8)
        self._spans = np.array(shared.spans, np.int64)
        # No event or label older than this bears on a measure, but through when its key was seen.
        self.reach = max(shared.spans, default=1)
        if self.reach > timing.horizon:
            raise ValueError("a window is longer than the horizon")

    @property
    def events(self) -> int:
        """How many events it has met, and so the number of the next."""
        return self._log.first + self._log.end

    def report(self, reports: Reports) -> None:
        """Take labels and outcomes. Each waits until the clock reaches its time."""
        if self._follows_reports and len(reports):
            self._pending = self._pending.merged(reports)

    def step(self, chunk: Chunk, out: Matrix, at: int = 0) -> None:
        """Take in the chunk, and write measure m of its event i to `out[measures[m], at + i]`."""
        if not len(chunk):
            return
        log = self._log
        log.append(chunk.time, self.reach)
        starts = np.empty((len(self._spans), len(chunk) + 1), np.uint32)
        step = Step(chunk, {key: chunk.hashes(key) for key in self._keys}, starts, out, at)
        assigning = [partial(k.assign, step.hashes[key], out, at) for key, k in self._keys.items()]
        together([partial(self._advance, chunk, step), *assigning], len(chunk))
        for runs in self._rounds:
            together([partial(run, step) for run in runs], len(chunk))

    def _advance(self, chunk: Chunk, step: Step) -> None:
        """What all keys share: the values, where each window starts, and what became known."""
        log, pending = self._log, self._pending
        for of, column in self._shared.values.items():
            activity.scale(chunk.values[of], log.current(column))
        find_starts(log["time"], log.begin, self._spans, step.starts)
        if self._follows_reports:
            log.current("verdict")[:] = chunk.verdicts
            step.labels, step.failures, step.prior, used = labels.settle(
                log["time"],
                log.first,
                log.begin,
                step.starts[self._mature],
                step.starts[self._oldest],
                (pending.time, pending.event, pending.kind),
                log["verdict"],
                log["stopped"],
                log["known"],
                self._totals,
            )
            self._pending = pending[used:]

    def snapshot(self) -> Arrays:
        """The whole state as plain arrays, for a kernel with the same measures and timing."""
        parts = {
            "log": self._log.snapshot(self.reach),
            "reports": vars(self._pending) | {"totals": self._totals.copy()},
            **{f"keys{n}": keys.snapshot() for n, keys in enumerate(self._keys.values())},
            **{f"pairs{n}": p.snapshot() for n, p in enumerate(self._shared.pairs)},
        }
        return {f"{part}:{name}": a for part, held in parts.items() for name, a in held.items()}

    def restore(self, saved: Arrays) -> None:
        parts: dict[str, Arrays] = {}
        for path, array in saved.items():
            part, _, name = path.partition(":")
            parts.setdefault(part, {})[name] = array
        self._log.restore(parts["log"])
        marks = [column for column in self._log.columns.values() if column.dtype == np.uint8]
        require(all(column.max(initial=0) <= FRAUD for column in marks))
        self._totals = fitting(parts["reports"].pop("totals"), self._totals.shape, np.int64)
        self._pending = Reports(**parts["reports"])
        for n, keys in enumerate(self._keys.values()):
            keys.restore(parts[f"keys{n}"])
        for n, pairs in enumerate(self._shared.pairs):
            pairs.restore(parts[f"pairs{n}"])
