"""One batch of events through the engine and into the log, within one transaction."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import Any

import msgspec
import numpy as np
import polars as pl

from tillwatch.errors import InputError
from tillwatch.featurize.source import encode
from tillwatch.ingest.log import quoted
from tillwatch.ingest.outcomes import NEVER_PAID, STOPPED
from tillwatch.live.declines import decided_in_turn
from tillwatch.live.layout import rows_of
from tillwatch.live.let_through import MARK, Chance, LetThrough
from tillwatch.live.messages import (
    AT_MATURITY,
    OWN,
    RULE_SEPARATOR,
    Answer,
    ConflictError,
    Event,
    Later,
    News,
    TooOldError,
    answer,
    rule_names,
)
from tillwatch.live.reporting import Reporter, Subject
from tillwatch.live.state import State
from tillwatch.model import Model
from tillwatch.model.engine import Decisions
from tillwatch.model.history import CHANGEABLE, fingerprints
from tillwatch.policy.costs import APPROVE, DECISIONS, DECLINE
from tillwatch.store import log
from tillwatch.store.clock import HOUR, now
from tillwatch.store.log import Report
from tillwatch.store.tables import CHANCES, DETAILS, EVENTS
from tillwatch.windows import Chunk

LONGEST_RUN = 256  # Settling the declines of a run takes more than linear time.
Result = Answer | Later | InputError
_json = msgspec.json.Encoder().encode


def decide(
    reporter: Reporter, events: Sequence[Event], shadow: bool, sample: LetThrough | None
) -> list[Result]:
    """The events' ids differ. Each gets its answer, or the reason why it has none."""
    state, ids = reporter.state, [event.id for event in events]
    stored, twins = log.events_by_id(reporter.connection, ids), state.past.rows(ids).tolist()
    results: dict[str, Result] = {}
    fresh, times, trained_on = [], [], []
    clock, arrival = state.clock, now()
    for event, twin in zip(events, twins, strict=True):
        time = max(arrival, clock) if event.time is None else event.time
        if event.id in stored:
            results[event.id] = _again(reporter, event, stored[event.id])
        elif twin >= 0:
            trained_on.append((event, twin))
        elif event.most_hours_late and time < clock - event.most_hours_late * HOUR:
            results[event.id] = TooOldError(
                f"the event is over {event.most_hours_late} h older than the newest, and would "
                "count as part of a burst now. Add old events with `tillwatch import`."
            )
        else:
            if state.reader.time_column:
                event.fields[state.reader.time_column] = time
            clock = max(clock, time)
            fresh.append(event)
            times.append(clock)
    if trained_on:
        results |= _from_history(reporter, trained_on, shadow)
    for run in _runs(state, fresh, times):
        answers = _step(reporter, fresh[run], times[run], shadow, sample)
        results |= {one.id: one for one in answers}
    return [results[id] for id in ids]


def _runs(state: State, events: list[Event], times: list[int]) -> Iterator[slice]:
    """No event of a run matures within it, so the run's declines cannot bear on its scores."""
    timing, start = state.model.plan.timing, 0
    for end in range(1, len(events) + 1):
        if (
            end in (len(events), start + LONGEST_RUN)
            or events[end].explain != events[start].explain
            or (timing and times[end] >= times[start] + timing.delay)
        ):
            yield slice(start, end)
            start = end


def _step(
    reporter: Reporter,
    events: list[Event],
    times: list[int],
    shadow: bool,
    sample: LetThrough | None,
) -> list[Answer]:
    state, first = reporter.state, reporter.state.events
    model, layout = state.model, state.layout
    said = record_reports(reporter, events, times)
    table = state.reader.table([event.fields for event in events])
    time, verdicts = np.array(times, np.int64), layout.verdicts(len(events))
    chunk = encode(model.plan, table, time, verdicts, model.secret.key)
    decided, declined = _decided(reporter, events, chunk, table, shadow, sample)
    state.events, state.clock = reporter.place = first + len(events), times[-1]

    told = dict(zip(decided.explained.tolist(), decided.reasons, strict=True))
    answers, rows, details = [], [], []
    columns = (decided.scores.tolist(), decided.actions.tolist(), rows_of(decided.features))
    for at, (event, encoded, score, action, features) in enumerate(
        zip(events, layout.pack(chunk), *columns, strict=True)
    ):
        decision, reasons, rules = DECISIONS[action], told.get(at), decided.rules.get(at, [])
        answers.append(answer(event.id, score, decision, reasons, rules, model.version, shadow))
        verdict = (score, decision, shadow, RULE_SEPARATOR.join(rules), model.version)
        rows.append((first + at, event.id, times[at], layout.name, encoded, features, *verdict))
        details.append((first + at, _json(event.fields).decode(), reasons))
    for at in declined:
        subject = Subject(events[at].id, first + at, times[at])
        reporter.add(subject, "declined", None, OWN, said.get(at, []))
    log.append(reporter.connection, EVENTS, rows)
    log.append(reporter.connection, DETAILS, details)
    reporter.flush()
    return answers


def _decided(
    reporter: Reporter,
    events: list[Event],
    chunk: Chunk,
    table: pl.DataFrame,
    shadow: bool,
    sample: LetThrough | None,
) -> tuple[Decisions, list[int]]:
    """The decisions, and the events that they turn away."""
    state, explain = reporter.state, events[0].explain
    if shadow:
        return state.engine.step(chunk, table, explain=explain), []

    def chances(decided: Decisions) -> dict[int, Chance]:
        if sample is None:
            return {}
        payable = [
            None if event.outcome in STOPPED else (state.events + at, event.id, time)
            for at, (event, time) in enumerate(zip(events, chunk.time.tolist(), strict=True))
        ]
        return sample.chances(reporter.connection, state.model, decided, table, payable)

    def stopped(decided: Decisions, drawn: dict[int, Chance]) -> list[int]:
        return [
            at
            for at, action in enumerate(decided.actions.tolist())
            if action == DECLINE
            and events[at].outcome not in NEVER_PAID
            and (at not in drawn or drawn[at].risked is None)
        ]

    decided = decided_in_turn(state.engine, chunk, table, explain, lambda d: stopped(d, chances(d)))
    drawn = chances(decided)
    log.append(reporter.connection, CHANCES, list(drawn.values()))
    for at, chance in drawn.items():
        if chance.risked is not None:
            decided.actions[at], decided.rules[at] = APPROVE, [*decided.rules.get(at, []), MARK]
    return decided, stopped(decided, drawn)


def record_reports(
    reporter: Reporter, events: Sequence[Event], times: Sequence[int]
) -> dict[int, list[Report]]:
    """What the log's next events bring with them, and the labels that waited for them."""
    said: dict[int, list[Report]] = {}
    first, has_waiting = reporter.state.events, bool(reporter.unmatched)
    for at, event in enumerate(events):
        if has_waiting or event.references or event.outcome or event.label:
            subject, said[at] = Subject(event.id, first + at, times[at]), []
            reporter.place = first + at + 1, times[at]
            for news in _news(event):
                reporter.add(subject, str(news.kind), news.known, news.source, said[at])
            reporter.link(subject, event.references, said[at])
    reporter.flush()
    return said


def _news(event: Event) -> Iterator[News]:
    if event.outcome:
        yield News((event.id,), event.outcome, source=event.source)
    if event.label:
        yield News((event.id,), event.label, event.label_time or AT_MATURITY, source=event.source)


def update(reporter: Reporter, event: Event, subject: Subject) -> None:
    """An event that comes again may bring a newer outcome, label or references."""
    if event.references:
        reporter.tell(subject, News((), None, references=event.references))
    for news in _news(event):
        reporter.tell(subject, news)


def conflict(state: State, event: Event, row: Any) -> ConflictError | None:
    if event.may_differ or row.fields is None:
        return None
    first, reader = msgspec.json.decode(row.fields), state.reader
    for name, role in reader.columns.items():
        is_compared = role not in CHANGEABLE and (role != "time" or event.time is not None)
        if is_compared and first.get(name) != event.fields.get(name):
            return ConflictError(
                f"the id {quoted(event.id)} names an earlier event, whose field {quoted(name)} "
                "differs. Send a retry unchanged, and give a new attempt a new id."
            )
    return None


def _again(reporter: Reporter, event: Event, row: Any) -> Result:
    if error := conflict(reporter.state, event, row):
        return error
    first = msgspec.json.decode(row.fields or "{}")
    if first.get(reporter.state.model.spec.column("outcome")) == event.outcome:
        event.outcome = None  # A retry repeats the first outcome, which must not undo a later one.
    update(reporter, event, Subject(row.id, row.number, row.time))
    if row.decision is None:
        return ConflictError(f"the event {quoted(event.id)} was imported, so it has no decision.")
    return stored_answer(row)


def stored_answer(row: Any) -> Answer:
    rules = rule_names(row.rules)
    return answer(row.id, row.score, row.decision, row.reasons, rules, row.model, bool(row.shadow))


def _from_history(
    reporter: Reporter, twins: list[tuple[Event, int]], shadow: bool
) -> dict[str, Result]:
    """Events that the model was trained on are answered as `score` would, and not counted again."""
    state, results = reporter.state, dict[str, Result]()
    model, history = state.model, state.past.history
    assert history
    times = [int(history.events.time[row]) for _, row in twins]
    fields = [
        {str(state.reader.time_column): time} | event.fields
        for (event, _), time in zip(twins, times, strict=True)
    ]
    table = state.reader.table(fields)
    prints = fingerprints(table, model.spec, model.secret.key)
    is_same = prints == history.fingerprints[[row for _, row in twins]]
    sent = state.reader.table(fields, converted=False).filter(is_same)
    explain = any(event.explain for event, _ in twins)
    answers = cache(partial(_replayed, model, sent, explain, shadow))
    for (event, _), time, same in zip(twins, times, is_same, strict=True):
        if same or event.may_differ:
            update(reporter, event, Subject(event.id, None, time))
        results[event.id] = (
            Later(event.id, answers)
            if same
            else ConflictError(
                f"the id {quoted(event.id)} names an event that the model was trained on, with "
                "other fields. Give a new event a new id."
            )
        )
    return results


def _replayed(model: Model, sent: pl.DataFrame, explain: bool, shadow: bool) -> dict[str, Answer]:
    answers = {}
    for row in model.scored(sent, explain=explain).table.iter_rows(named=True):
        rules = rule_names(row.get("rules"))
        verdict = (row["score"], row["decision"], row["reasons"], rules, model.version)
        answers[str(row["id"])] = answer(str(row["id"]), *verdict, shadow)
    return answers
