"""A model's windows as a cache of the log.

When a model starts on a store, its history and the log so far are merged in order of time. That
point is the epoch. From there on the log is replayed just as it was served.
"""

from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from itertools import pairwise
from typing import Any, Self

import numpy as np
from sqlalchemy import Connection

from tillwatch.featurize.source import slices
from tillwatch.featurize.statements import Knowledge
from tillwatch.live.layout import Layout
from tillwatch.live.past import Past, identity
from tillwatch.live.reader import Reader
from tillwatch.live.standing import FINAL
from tillwatch.model import Model
from tillwatch.store import log, settings, snapshots, waiting
from tillwatch.store.log import Report
from tillwatch.windows import FAILED, FRAUD, GOOD, PAID, VOIDED, Chunk, Reports
from tillwatch.windows.log import BEFORE_TIME
from tillwatch.windows.terms import Arrays, Ints

SNAPSHOT_EVERY, SNAPSHOT_BYTES_PER_EVENT = 100_000, 1000
KINDS = {"fraud": FRAUD, "good": GOOD, "failed": FAILED, "paid": PAID} | dict.fromkeys(
    FINAL, VOIDED
)


class State:
    """It has met the log's first `events` events and first `reports` reports."""

    def __init__(self, model: Model, epoch: tuple[int, int]) -> None:
        self.model, self.engine = model, model.engine(None)
        self.past = Past(model)
        self.reader = Reader(model.spec, model.secret.key, self.past.clock)
        self.layout = Layout(model, self.reader)
        self.epoch = {"model": identity(model), "events": epoch[0], "reports": epoch[1]}
        self.events, self.reports = self._epoch = epoch
        self.clock = BEFORE_TIME
        self._saved_bytes = 0
        self._saved = -len(self.past.history.events) if self.past.history else 0
        # The kernel's number for each ledger row, and for the log's last events before the epoch.
        self._of_ledger = self._of_log = np.empty(0, np.int64)

    @classmethod
    def resumed(cls, model: Model, connection: Connection) -> Self:
        """As it was when the log ended, if this model wrote that end. Otherwise at a new epoch."""
        saved = settings.read(connection, "epoch")
        if saved and saved["model"] == identity(model):
            state = cls(model, (saved["events"], saved["reports"]))
        else:
            state = cls(model, log.ends(connection))
        if arrays := snapshots.load(connection, state.snapshot_of):
            state._restore(arrays)
        else:
            state._warm(connection)
        state.catch_up(connection)
        return state

    def install(self, connection: Connection) -> None:
        """Record that this state writes the log from here on."""
        if settings.read(connection, "epoch") != self.epoch:
            settings.write(connection, "epoch", self.epoch)
            self.layout.save(connection)
            waiting.try_again(connection)

    def take(self, reports: Sequence[Report]) -> None:
        """Hand over reports at the place in the log where they stand."""
        if reports:
            self._hand_over(reports, np.array([report.time for report in reports]))
            self.reports = reports[-1].number + 1

    def catch_up(self, connection: Connection) -> None:
        """Replay what the log holds beyond this state."""
        events, reports = log.ends(connection)
        if not self.past.history:
            self.events, self.reports = events, reports
        for page in log.event_pages(connection, self.events, events, BEFORE_TIME):
            due = log.reports_before(connection, self.reports, page[-1][0] + 1)
            self._replay(self.layout.unpack(connection, page), due)
        self.take(log.reports_between(connection, self.reports, reports, BEFORE_TIME))

    @property
    def snapshot_of(self) -> dict[str, Any]:
        return self.epoch | {"program": version("tillwatch")}

    def needs_snapshot(self, every: int | None) -> bool:
        """By default, larger snapshots are rarer, so that their cost for each event stays put."""
        every = every or max(SNAPSHOT_EVERY, self._saved_bytes // SNAPSHOT_BYTES_PER_EVENT)
        return self.events + self.reports - self._saved >= every

    def snapshot(self) -> Arrays:
        place = np.array([self.events, self.reports, self.clock])
        own = {"place": place, "ledger": self._of_ledger, "log": self._of_log}
        arrays = self.engine.builder.windows.snapshot() | own
        self._note_saved(arrays)
        return arrays

    def _note_saved(self, arrays: Arrays) -> None:
        self._saved = self.events + self.reports
        self._saved_bytes = sum(array.nbytes for array in arrays.values())

    def _restore(self, arrays: Arrays) -> None:
        self.events, self.reports, self.clock = arrays.pop("place").tolist()
        self._note_saved(arrays)
        self._of_ledger, self._of_log = arrays.pop("ledger"), arrays.pop("log")
        self.engine = self.model.engine(arrays)

    def _warm(self, connection: Connection) -> None:
        """Go through the history and the log before the epoch, counting each event once."""
        if not (history := self.past.history):
            return
        known = Knowledge.settle(history.statements, history.events.time, self.model.spec.labels)
        chunks, total = [replace(history.events, verdicts=known.verdicts)], len(history.events)
        numbers, places = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
        since = history.start if self.past.has_ids else max(history.start, history.clock + 1)
        for page in log.event_pages(connection, 0, self.events, since):
            place = self.past.rows([row[1] for row in page])
            fresh = np.flatnonzero(place < 0)
            place[fresh] = total + np.arange(len(fresh))
            total += len(fresh)
            chunks.append(self.layout.unpack(connection, page)[fresh])
            numbers.append(np.array([row[0] for row in page]))
            places.append(place)
        merged = Chunk.joined(chunks)
        order = np.argsort(merged.time, kind="stable")
        self.engine = self.model.engine(history.before)
        builder = self.engine.builder
        ranks = np.empty(total, np.int64)
        ranks[order] = builder.windows.events + np.arange(total)
        logged = np.concatenate(numbers)
        first = logged.min(initial=self.events)
        self._of_ledger, self._of_log = (
            ranks[: len(history.events)],
            np.full(self.events - first, -1),
        )
        self._of_log[logged - first] = ranks[np.concatenate(places)]
        builder.windows.report(replace(known.reports, event=self._of_ledger[known.reports.event]))

        said = log.reports_between(connection, 0, self.reports, history.start)
        said = [report for report in said if report.kind in KINDS]
        events, merged = self._numbers(said), merged[order]
        happened = np.append(merged.time, 0)[np.maximum(events - builder.windows.events, -1)]
        self._hand_over(said, np.maximum(times_anywhere(said), happened), events)
        for rows in slices(total, self.model.plan):
            builder.advance(merged[rows])
        self.clock = int(merged.time.max(initial=BEFORE_TIME))

    def _replay(self, chunk: Chunk, reports: list[Report]) -> None:
        """Most reports can be handed over early, with a time that says where they stand.

        One that came between two events of the same time cannot, so the chunk is cut there.
        """
        chunk = replace(chunk, time=np.maximum(chunk.time, self.clock))
        place = np.array([report.after for report in reports], np.int64) - self.events
        stated = np.array([report.time for report in reports], np.int64)
        times = times_anywhere(reports)
        is_tied = (times != stated) & (chunk.time[place] <= stated)
        cuts = sorted({0, *place[is_tied].tolist(), len(chunk)})
        times = np.where(np.isin(place, cuts), stated, times)
        for start, end in pairwise(cuts):
            own = slice(*place.searchsorted([start, end]))
            self._hand_over(reports[own], times[own])
            self.engine.builder.advance(chunk[start:end])
            self.events += end - start
        self.reports += len(reports)
        self.clock = int(chunk.time[-1])

    def _hand_over(
        self, reports: Sequence[Report], times: Ints, events: Ints | None = None
    ) -> None:
        if self.past.history and any(report.kind in KINDS for report in reports):
            kinds = np.array([KINDS.get(report.kind, 0) for report in reports], np.uint8)
            events = self._numbers(reports) if events is None else events
            counted = Reports(times, events, kinds)[(kinds > 0) & (events >= 0)]
            self.engine.builder.windows.report(counted)

    def _numbers(self, reports: Sequence[Report]) -> Ints:
        """The kernel's number for the event of each report, or -1 if it never met that event."""
        logged = np.array([-1 if r.event is None else r.event for r in reports], np.int64)
        numbers = logged - self.events + self.engine.builder.windows.events
        if (is_older := logged < self._epoch[0]).any():
            place = logged - (self._epoch[0] - len(self._of_log))
            is_held = is_older & (place >= 0)
            numbers[is_older] = -1
            numbers[is_held] = self._of_log[place[is_held]]
            lost = np.flatnonzero(numbers < 0)
            rows = self.past.named([reports[at].id for at in lost.tolist()])
            numbers[lost[rows >= 0]] = self._of_ledger[rows[rows >= 0]]
        return numbers


def times_anywhere(reports: Sequence[Report]) -> Ints:
    """For each report, a time that keeps it from the events that came before it."""
    return np.array(
        [r.time + (r.time <= r.clock and r.event != r.after - 1) for r in reports], np.int64
    )
