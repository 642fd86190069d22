"""Labels, outcomes and references: finding their event, and saying when they take effect."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, NamedTuple

from sqlalchemy import Connection

from tillwatch.ingest.outcomes import NEVER_PAID
from tillwatch.live.messages import (
    AT_MATURITY,
    LABELS,
    OWN,
    UNREACHABLE,
    VERDICT,
    News,
    NotFoundError,
    Receipt,
)
from tillwatch.live.state import State
from tillwatch.store import log, waiting
from tillwatch.store.clock import now
from tillwatch.store.log import Report
from tillwatch.store.tables import REFERENCES, REPORTS
from tillwatch.store.waiting import Label

# As in files, these count against an event only once it is mature.
UNDONE = ("cancelled", "refunded", UNREACHABLE)


class Subject(NamedTuple):
    id: str
    number: int | None  # None for an event of the model's history
    time: int


class Unmatched:
    """The store's waiting labels by name, so that each new event can look for its own."""

    def __init__(self, labels: Iterable[Label]) -> None:
        self._named: dict[str, dict[str, Label]] = {}
        for label in labels:
            self.add(label)

    def __bool__(self) -> bool:
        return bool(self._named)

    def add(self, label: Label) -> None:
        for name in label.names:
            self._named.setdefault(name, {})[label.digest] = label

    def claim(self, names: Iterable[str]) -> list[Label]:
        """Take out the labels that wait for any of these names, oldest first."""
        found = {key: one for name in names for key, one in self._named.get(name, {}).items()}
        for digest, label in found.items():
            for name in set(label.names):
                del self._named[name][digest]
                if not self._named[name]:
                    del self._named[name]
        return sorted(found.values(), key=lambda label: label.received)


@dataclass
class Reporter:
    """Collects reports within one transaction. `flush` writes them and tells the windows."""

    state: State
    unmatched: Unmatched
    connection: Connection

    def __post_init__(self) -> None:
        self._reports: list[Report] = []
        self._references: list[tuple[str, str]] = []
        self.place = self.state.events, self.state.clock  # the events so far, and the last's time

    def receive(self, news: News) -> Receipt | NotFoundError:
        if (subject := self.find(news.names)) is not None:
            return Receipt(subject.id, "recorded" if self.tell(subject, news) else "unchanged")
        if news.kind not in LABELS:
            return NotFoundError("no event has this id or reference.")
        self._wait(Label(news.names, str(news.kind), news.source, news.known, now()))
        return Receipt(None, "waiting")

    def retry(self, label: Label) -> None:
        """A label that another process left in the store."""
        self._wait(label)
        if subject := self.find(label.names):
            self.tell(subject, News(label.names, None))

    def find(self, names: Sequence[str]) -> Subject | None:
        if row := logged(self.connection, names):
            return Subject(row.id, row.number, row.time)
        candidates = [*log.referred(self.connection, names), *names]
        if history := self.state.past.history:
            for name, place in zip(candidates, self.state.past.named(candidates), strict=True):
                if place >= 0:
                    return Subject(name, None, int(history.events.time[place]))
        return None

    def tell(self, subject: Subject, news: News) -> bool:
        """Record news of an event that the log or the history holds. False if none was new."""
        earlier = log.reports_of(self.connection, [subject.id])
        held = log.references_of(self.connection, subject.id) if news.references else []
        references = tuple(name for name in news.references if name not in (subject.id, *held))
        self.link(subject, references, earlier, also=news.names)
        if news.kind:
            self.add(subject, news.kind, news.known, news.source, earlier)
        is_new = bool(self._reports or references)
        self.flush()
        return is_new

    def link(
        self,
        subject: Subject,
        references: Sequence[str],
        earlier: list[Report],
        also: Sequence[str] = (),
    ) -> None:
        """Give an event more names, and the labels that waited for one of them."""
        self._references += [(name, subject.id) for name in references if name != subject.id]
        if self.unmatched and (labels := self.unmatched.claim([subject.id, *references, *also])):
            waiting.remove(self.connection, labels)
            for label in labels:
                self.add(subject, label.kind, label.known, label.source, earlier)

    def add(
        self, subject: Subject, kind: str, known: int | None, source: str, earlier: list[Report]
    ) -> None:
        """Append a report, also to the event's `earlier` ones, unless they make it needless."""
        alike = [report for report in earlier if (report.kind in LABELS) == (kind in LABELS)]
        (after, clock), timing = self.place, self.state.model.plan.timing
        time = max(subject.time, clock)
        if known == AT_MATURITY or kind in UNDONE:
            time = max(time, subject.time + (timing.delay if timing else 0))
        time = max(time, known or time)
        if alike and _is_needless(kind, known, time, source, alike, subject):
            return
        known = subject.time if known == AT_MATURITY else known or now()
        # An earlier label that is still to take effect must not undo this one: so say it again.
        pending = {one.time for one in alike if kind in LABELS and one.time > time}
        for when in [time, *sorted(pending)]:
            number = self.state.reports + len(self._reports)
            said = (subject.id, subject.number, kind, source, known, when, after, clock)
            self._reports.append(Report(number, *said))
            earlier.append(self._reports[-1])

    def flush(self) -> None:
        log.append(self.connection, REFERENCES, self._references)
        log.append(self.connection, REPORTS, self._reports)
        self.state.take(self._reports)
        self._reports, self._references = [], []

    def _wait(self, label: Label) -> None:
        waiting.add(self.connection, [label], tried=True)
        self.unmatched.add(label)


def logged(connection: Connection, names: Sequence[str]) -> Any:
    """The log's event with any of these names, or None.

    An id wins over a reference. Of attempts that share a reference, the last that did not fail.
    """
    if rows := log.events_by_id(connection, names):
        return next(rows[name] for name in names if name in rows)
    ids = log.referred(connection, names)
    outcomes = {r.id: r.kind for r in log.reports_of(connection, ids) if r.kind not in LABELS}
    return max(
        log.events_by_id(connection, ids).values(),
        key=lambda row: (outcomes.get(row.id) not in NEVER_PAID, row.number),
        default=None,
    )


def _is_needless(
    kind: str, known: int | None, time: int, source: str, alike: list[Report], subject: Subject
) -> bool:
    """A repeat, or old news that came late: webhooks and exports repeat, and come in any order."""
    last, kinds = alike[-1], [report.kind for report in alike]
    if kind not in LABELS:
        is_old = kind in kinds or (kind == "paid" and last.kind in UNDONE)
        return kind == last.kind or (is_old and source not in ("api", OWN))
    reported = [report for report in alike if report.source != VERDICT]
    if source == VERDICT and reported and reported[-1].kind == "fraud":
        return True  # A verdict never erases a dispute.
    if source != VERDICT and kind == "fraud" and last.source == VERDICT:
        # A dispute outranks a verdict, however it is dated.
        return bool(reported) and _is_needless(kind, known, time, source, reported, subject)
    if kind == last.kind:
        standing = takewhile(lambda report: report.kind == kind, reversed(alike))
        return min(report.time for report in standing) <= time
    if known == AT_MATURITY:
        # A file of labels corrects; the label column of an export may just be out of date.
        return source != "file" and last.known > subject.time
    return known is not None and known < last.known
