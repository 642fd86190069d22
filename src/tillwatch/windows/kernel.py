"""The kernel's state, and the order of its stages over one chunk."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from tillwatch.jit import together
from tillwatch.windows import activity, labels
from tillwatch.windows.keys import RECENCY, Keys, Seen
from tillwatch.windows.log import find_starts, fitting, require
from tillwatch.windows.pairs import Pairs
from tillwatch.windows.passes import PASSES, Run, Shared, Step, Wanted, by_pass
from tillwatch.windows.terms import FRAUD, Arrays, Chunk, Ints, Matrix, Measure, Reports, Timing


class Windows:
    """Computes `measures` chunk by chunk. How events are cut into chunks changes nothing."""

    _follows_reports = False

    def __init__(
        self, measures: Mapping[Measure, int], timing: Timing, among: Sequence[Measure] = ()
    ) -> None:
        """A kernel that does part of the work `among` more measures can restore their state."""
        self._shared = shared = Shared(timing)
        self._log = shared.log
        own = {measure: row for measure, row in measures.items() if self._computes(measure)}
        self._keys: dict[tuple[str, ...], Keys] = {}
        self._names: dict[str, Keys | Pairs] = {}
        for n, key in enumerate(dict.fromkeys(measure.key for measure in among or measures)):
            if any(measure.key == key for measure in own):
                outputs = np.array([own.get(Measure(kind, key), -1) for kind in RECENCY])
                keys = Keys(self._log, f"key{n}", timing.horizon, outputs)
                self._keys[key] = self._names[f"keys{n}"] = keys

        # The second round reads what the first has written.
        self._rounds: tuple[list[Run], list[Run]] = ([], [])
        for n, ((name, key, of, via), served) in enumerate(by_pass(among or measures).items()):
            if served[0] in own:
                rows = {own[measure]: measure for measure in served}
                wanted = Wanted(f"pass{n}", key, of, rows, measures[via] if via else None)
                self._rounds[bool(via)].append(PASSES[name].make(shared, self._keys[key], wanted))
                self._follows_reports |= PASSES[name].needs_reports
                if wanted.name in shared.pairs:
                    self._names[f"pairs{n}"] = shared.pairs[wanted.name]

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

    def _computes(self, measure: Measure) -> bool:
        return True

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
            **{name: held.snapshot() for name, held in self._names.items()},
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
        self._totals = fitting(parts["reports"].pop("totals"), self._totals.shape, np.int64).copy()
        self._pending = Reports(**parts["reports"])
        for name, held in self._names.items():
            held.restore(parts[name])

    def seen(self, key: tuple[str, ...]) -> Seen:
        return self._keys[key].seen()

    def adopt(self, seen: Mapping[tuple[str, ...], Seen], totals: Ints | None = None) -> None:
        """Take from elsewhere the only state that is older than `reach`.

        That is when keys were seen, and how many events have each mark. So a kernel that has met
        only the last `reach` of events goes on like one that has met them all.
        """
        for key, own in seen.items():
            self._keys[key].adopt(own)
        if totals is not None:
            self._totals = totals.copy()
