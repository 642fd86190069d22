"""What a rule would have caught and cost on the newest stored events."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
import sqlalchemy as sa
from sqlalchemy import Connection

from tillwatch.console.events import Reading, Stored
from tillwatch.featurize.builder import Builder
from tillwatch.featurize.plan import Plan
from tillwatch.featurize.source import encode
from tillwatch.live.layout import Layout
from tillwatch.live.state import KINDS, times_anywhere
from tillwatch.model import Model
from tillwatch.policy.book import RuleBook
from tillwatch.policy.costs import APPROVE, DECISIONS, DECLINE, REVIEW
from tillwatch.policy.rules import Rules, features_named
from tillwatch.spec import Rule
from tillwatch.store import log, settings
from tillwatch.store.log import Report
from tillwatch.store.tables import EVENTS, REPORTS
from tillwatch.windows import Chunk, Reports
from tillwatch.windows.terms import Ints, Matrix

# Small pages with a rest between them leave the interpreter to decisions.
PAGE, REST = 1000, 0.002
EXAMPLES = 20
GROUPS = {
    "fraud": "Fraud",
    "good": "Good",
    "recent": "Not known yet",
    "stopped": "Stopped by the shop, so never known",
    "failed": "Payment failed",
}


@dataclass
class Group:
    matched: int = 0
    amount: float = 0
    changed: int = 0  # those that the rule would have decided otherwise
    least: float = 0  # the money gained if each unknown event turns out badly for the rule
    most: float = 0


@dataclass
class Backtest:
    events: int = 0
    span: tuple[int, int] = (0, 0)
    groups: dict[str, Group] = field(default_factory=lambda: {name: Group() for name in GROUPS})
    examples: list[Stored] = field(default_factory=list)  # the newest matches
    is_cold: bool = False  # whether a window had to start empty

    def total(self, figure: str, groups: Sequence[str] = tuple(GROUPS)) -> float:
        return float(sum(getattr(self.groups[name], figure) for name in groups))


def backtest(connection: Connection, model: Model, rule: Rule, most: int) -> Backtest:
    """Features are those that were served. Any that the log lacks are worked out again."""
    watching = replace(rule, action="review", shadow=True)
    plan = replace(model.plan, features=tuple(features_named([watching], model.plan)), added=0)
    rules = Rules(RuleBook((watching,)), plan, model.secret.key)
    reading, result, end = Reading(model), Backtest(), log.ends(connection)[0]
    numbers, times = _by_time(connection, max(end - most, 0), end)
    if not len(numbers):
        return result
    result.events, result.span = len(numbers), (int(times[0]), int(times[-1]))
    replay = _Replay(connection, reading, plan, numbers, times, most)
    result.is_cold = replay.is_cold
    for rows in _pages(connection, numbers):
        table = reading.reader.stored_table(rows)
        chunk = replay.chunk(rows, table)
        matrix = replay.features(rows, chunk, table)
        scores = np.array([row.score for row in rows], np.float64)
        actions = np.full(len(rows), APPROVE, np.uint8)
        matches = rules.apply(chunk, None, table, matrix, scores, actions).matches
        events = reading.of_rows(connection, [rows[at] for at in sorted(matches)])
        _count(result, events, reading, rule)
        result.examples = [*reversed(events), *result.examples][:EXAMPLES]
    return result


def _count(result: Backtest, events: list[Stored], reading: Reading, rule: Rule) -> None:
    policy, amounts = reading.model.policy, np.array([e.amount for e in events], np.float64)
    if_good, if_fraud = (policy.costs(np.full(len(events), truth), amounts) for truth in (0.0, 1.0))
    for at, event in enumerate(events):
        name = _group(event, reading, result.span[1])
        group = result.groups[name]
        group.matched += 1
        group.amount += event.amount or 0
        was = DECISIONS.index(event.decision or "approve")
        if (action := _action(event, was, rule)) != was:
            group.changed += 1
            good, fraud = (float(cost[was, at] - cost[action, at]) for cost in (if_good, if_fraud))
            gains = {"fraud": [fraud], "good": [good], "failed": [0.0]}.get(name, [good, fraud])
            group.least += min(gains)
            group.most += max(gains)


def _group(event: Stored, reading: Reading, clock: int) -> str:
    if event.outcome == "failed":
        return "failed"
    if event.is_fraud:
        return "fraud"
    if event.is_stopped:
        return "stopped"
    is_quiet = reading.model.spec.labels.unreported == "good" and reading.is_mature(event, clock)
    return "good" if event.label or is_quiet else "recent"


def _action(event: Stored, was: int, rule: Rule) -> int:
    """By the precedence of lists and rules, beside those that decided at the time."""
    decided_by = event.reasons[0] if event.reasons else ""
    by_rule = decided_by.startswith('rule "') and not decided_by.startswith(f'rule "{rule.name}"')
    if any(name.startswith(("block list: ", "allow list: ")) for name in event.rules):
        return was
    if rule.action == "decline":
        return DECLINE
    if rule.action == "approve":
        return was if by_rule and was == DECLINE else APPROVE
    return was if was == DECLINE or by_rule else REVIEW


class _Replay:
    """The features of events that come in order of time."""

    def __init__(
        self,
        connection: Connection,
        reading: Reading,
        plan: Plan,
        numbers: Ints,
        times: Ints,
        most: int,
    ) -> None:
        self._reading, self._plan, first = reading, plan, int(numbers.min())
        self._silence = Layout(reading.model, reading.reader).verdicts
        kinds = sa.select(EVENTS.c.layout, EVENTS.c.decision.is_(None)).distinct()
        found = connection.execute(kinds.where(EVENTS.c.number >= first)).all()
        self._served = {
            layout: settings.read(connection, f"layout {layout}")["features"] for layout, _ in found
        }
        is_served = all(
            not is_imported and set(plan.names) <= set(self._served[layout])
            for layout, is_imported in found
        )
        self._builder = None if is_served or not plan.features else Builder(plan)
        self.is_cold = False
        if self._builder:
            since = times[0] - self._builder.windows.reach
            earlier, when = _by_time(connection, max(first - most, 0), first)
            self.is_cold = self._builder.windows.reach > 1 and not (when <= since).any()
            earlier = earlier[(since < when) & (when <= times[0])]
            self._builder.windows.report(_reports(connection, np.concatenate([earlier, numbers])))
            for rows in _pages(connection, earlier):
                table = reading.reader.stored_table(rows)
                self._builder.advance(self.chunk(rows, table))

    def chunk(self, rows: Sequence[Any], table: pl.DataFrame) -> Chunk:
        times, secret = np.array([row.time for row in rows], np.int64), self._reading.model.secret
        return encode(self._plan, table, times, self._silence(len(rows)), secret.key)

    def features(self, rows: Sequence[Any], chunk: Chunk, table: pl.DataFrame) -> Matrix:
        names = self._plan.names
        if self._builder:
            matrix = self._builder.step(chunk, table)
        else:
            matrix = np.empty((len(names), len(rows)), np.float32)
        for layout, served in self._served.items():
            own = [at for at, row in enumerate(rows) if row.layout == layout and row.features]
            values = np.frombuffer(b"".join([rows[at].features for at in own]), np.float32)
            for place, name in enumerate(names):
                if name in served:
                    matrix[place, own] = values[served.index(name) :: len(served)]
        return matrix


def _by_time(connection: Connection, start: int, end: int) -> tuple[Ints, Ints]:
    """Numbers and times. Imported events stand in the log after newer ones."""
    number, times = EVENTS.c.number, [np.empty(0, np.int64)]
    for first in range(start, end, log.PAGE):
        page = sa.select(EVENTS.c.time).where(number >= first, number < min(first + log.PAGE, end))
        times.append(np.fromiter(connection.scalars(page.order_by(number)), np.int64))
    order = np.argsort(joined := np.concatenate(times), kind="stable")
    return start + order, joined[order]


def _pages(connection: Connection, numbers: Ints) -> Iterator[list[Any]]:
    for start in range(0, len(numbers), PAGE):
        rows = log.events_by_number(connection, wanted := numbers[start : start + PAGE].tolist())
        yield [rows[number] for number in wanted]
        time.sleep(REST)


def _reports(connection: Connection, numbers: Ints) -> Reports:
    """Those on these events, which the kernel numbers in this order."""
    query = REPORTS.select().where(REPORTS.c.event >= int(numbers.min()), REPORTS.c.kind.in_(KINDS))
    place = {number: at for at, number in enumerate(numbers.tolist())}
    rows = connection.execute(query.order_by(REPORTS.c.number))
    said = [Report(*row) for row in rows if row.event in place]
    events = np.array([place[report.event] for report in said], np.int64)
    kinds = np.array([KINDS[report.kind] for report in said], np.uint8)
    return Reports(times_anywhere(said), events, kinds)
