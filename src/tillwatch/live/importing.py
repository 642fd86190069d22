"""Old events into the log, at their own times and with no decision."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
import polars as pl

from tillwatch.errors import InputError
from tillwatch.featurize.source import encode
from tillwatch.ingest import Events
from tillwatch.ingest.currencies import currency_code
from tillwatch.ingest.log import count, quoted
from tillwatch.live import deciding
from tillwatch.live.cells import plain_values
from tillwatch.live.messages import AT_MATURITY, UNREACHABLE, Event, Fields, News
from tillwatch.live.reader import IN_BASE_CURRENCY
from tillwatch.live.reporting import Reporter, Subject
from tillwatch.live.state import State
from tillwatch.model.history import fingerprints
from tillwatch.spec import Spec
from tillwatch.store import log, settings, waiting
from tillwatch.store.clock import now
from tillwatch.store.tables import DETAILS, EVENTS
from tillwatch.store.waiting import Label
from tillwatch.windows.log import BEFORE_TIME

ROWS_AT_ONCE = 10_000
UNDECIDED = (None,) * 6
Said = dict[int, list[tuple[str, int]]]  # by row: labels or UNREACHABLE, and when each was known


@dataclass(frozen=True)
class Imported:
    added: int
    known: int  # to the log already
    notes: list[str]


def import_events(reporter: Reporter, found: Events) -> Imported:
    """It ends the epoch, so that the next start merges these events in by their times."""
    state, connection = reporter.state, reporter.connection
    history, time_column = state.past.history, state.reader.time_column
    if history is None or time_column is None:
        raise InputError("this model has no time column, so old events cannot bear on new ones.")
    said = _labels(reporter, found.labels)
    for row in found.unreachable:
        said[row].append((UNREACHABLE, AT_MATURITY))
    ids, times = _ids(state, found.table), found.table[time_column].to_physical().to_numpy()
    order, notes = np.argsort(times, kind="stable"), list(found.notes)
    if not state.model.spec.column("id") and (span := log.decided_span(connection)):
        order = order[(times[order] < span[0]) | (times[order] > span[1])]
        if left := len(times) - len(order):
            notes.append(f"Left out {count(left, 'event')} from the time that was served.")
    first = state.events
    for start in range(0, len(order), ROWS_AT_ONCE):
        rows = order[start : start + ROWS_AT_ONCE].tolist()
        events = [
            state.reader.event_of(_unconverted(fields, state.model.spec), ids[row])
            for row, fields in zip(
                rows, plain_values(found.table[rows], state.reader.columns), strict=True
            )
        ]
        _append(reporter, events, [said.get(row, []) for row in rows])
    settings.write(connection, "epoch", None)
    if old := int(np.count_nonzero(times < history.start)):
        notes.append(f"Too old to bear on this model's features: {count(old, 'event')}.")
    return Imported(state.events - first, len(order) - (state.events - first), notes)


def _append(reporter: Reporter, events: list[Event], labels: list[list[tuple[str, int]]]) -> None:
    state, connection = reporter.state, reporter.connection
    model, layout, first = state.model, state.layout, state.events
    stored = log.events_by_id(connection, [event.id for event in events])
    fresh, own_labels = [], []
    for event, own in zip(events, labels, strict=True):
        event.source = "import"
        if row := stored.get(event.id):
            subject, reporter.place = Subject(row.id, row.number, row.time), (first, BEFORE_TIME)
            deciding.update(reporter, event, subject)
            for kind, known in own:
                if kind != UNREACHABLE or not _is_reachable(reporter, row):
                    reporter.tell(subject, News((), kind, known, source=event.source))
        else:
            fresh.append(event)
            own_labels.append(own)
    if not fresh:
        return
    times = [int(event.time or 0) for event in fresh]
    said = deciding.record_reports(reporter, fresh, times)
    table, verdicts = state.reader.table([e.fields for e in fresh]), layout.verdicts(len(fresh))
    chunk = encode(model.plan, table, np.array(times), verdicts, model.secret.key)
    reporter.place = first + len(fresh), BEFORE_TIME
    rows, details = [], []
    for at, (event, encoded) in enumerate(zip(fresh, layout.pack(chunk), strict=True)):
        rows.append((first + at, event.id, times[at], layout.name, encoded, *UNDECIDED))
        details.append((first + at, msgspec.json.encode(event.fields).decode(), None))
        for kind, known in own_labels[at]:
            subject = Subject(event.id, first + at, times[at])
            reporter.add(subject, kind, known, event.source, said.setdefault(at, []))
    log.append(connection, EVENTS, rows)
    log.append(connection, DETAILS, details)
    reporter.flush()
    state.events += len(fresh)


def _is_reachable(reporter: Reporter, row: Any) -> bool:
    """The store may know more than the file: the event was served, or has its payment's id."""
    return row.decision is not None or bool(log.references_of(reporter.connection, row.id))


def _labels(reporter: Reporter, labels: pl.DataFrame) -> Said:
    """Those that name no row of the file are left to find their event in the store."""
    said: Said = defaultdict(list)
    others, received = [], now()
    columns = labels.select("row", "reference", pl.col("time").to_physical(), "fraud")
    for place, (row, name, known, fraud) in enumerate(columns.iter_rows()):
        kind, known = "fraud" if fraud else "good", known or AT_MATURITY
        if row is not None:
            said[row].append((kind, known))
        elif name:
            others.append(Label((name,), kind, "import", known, received + place))
    waiting.add(reporter.connection, others, tried=False)
    return said


def _ids(state: State, table: pl.DataFrame) -> list[str | None]:
    """Where the spec has no id, one made from the fields, so that a second import adds nothing."""
    spec = state.model.spec
    if column := spec.column("id"):
        if column not in table:
            raise InputError(f"the events have no column {quoted(column)}. Export their ids too.")
        return [None] * len(table)
    copies: Counter[int] = Counter()
    ids: list[str | None] = []
    for mark in fingerprints(table, spec, state.model.secret.key).view(np.uint64).tolist():
        copies[mark] += 1
        ids.append(f"import-{mark:016x}-{copies[mark]}")
    return ids


def _unconverted(fields: Fields, spec: Spec) -> Fields:
    """Ingest converted the amount, but the log keeps it in the currency that stands beside it."""
    amount, written = spec.column("amount"), fields.get(spec.column("currency") or "")
    rate = written and spec.currency.rates.get(currency_code(written, spec.currency.base))
    if rate and amount in fields:
        fields[IN_BASE_CURRENCY] = fields[amount]
        fields[amount] = round(fields[amount] / rate, 6)
    return fields
