"""Checking a rule book against a plan, and applying it to a batch.

The first of these that matches decides: the block list, the allow list, a rule that declines, a
rule that approves, a rule that reviews. A rule that reviews never softens the model's decline.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tillwatch.errors import InputError
from tillwatch.featurize.keys import Key
from tillwatch.featurize.plan import Feature, Plan
from tillwatch.featurize.sentences import Say, sentence
from tillwatch.policy.book import RuleBook
from tillwatch.policy.conditions import Condition, parse
from tillwatch.policy.costs import APPROVE, DECISIONS, DECLINE, REVIEW, Actions
from tillwatch.policy.lists import Entry, Lookup, listed_key
from tillwatch.policy.vocabulary import SCORE, Vocabulary
from tillwatch.spec import Rule
from tillwatch.windows import Chunk
from tillwatch.windows.terms import Floats, Ints, Matrix

Flags = NDArray[np.bool_]
LISTS = {"block": DECLINE, "allow": APPROVE}
PRECEDENCE = ("decline", "approve", "review")


@dataclass(frozen=True)
class Ruling:
    """By each event's place in the batch. Most events are in neither mapping."""

    actions: Actions
    matches: dict[int, list[str]] = field(default_factory=dict)
    reasons: dict[int, str] = field(default_factory=dict)  # where a rule or a list decided


@dataclass(frozen=True)
class Clause:
    """A rule, or one list for one key."""

    name: str
    action: int | None  # None in shadow mode
    reason: str
    evidence: tuple[int, Say] | None = None  # the row of the first feature that a rule names


def features_named(rules: Iterable[Rule], plan: Plan) -> list[Feature]:
    """Check these rules, and give the features that they need."""
    vocabulary = Vocabulary(plan)
    for rule in rules:
        _checked(rule, vocabulary)
    return list(vocabulary.features.values())


class Rules:
    """A book, ready for batches. `plan` has every feature that its rules name."""

    def __init__(self, book: RuleBook, plan: Plan, secret: bytes) -> None:
        self._secret, self._clauses = secret, list[Clause]()
        self._lists: list[tuple[str, Key, Lookup]] = []
        entries: dict[tuple[str, str], list[Entry]] = defaultdict(list)
        for entry in book.entries:
            entries[entry.list, entry.key].append(entry)
        for kind, name in sorted(entries, key=lambda pair: (pair[0] != "block", pair[1])):
            key = listed_key(plan.spec, name)[1]
            self._lists.append((name, key, Lookup(entries[kind, name])))
            reason = f"this {key.noun} is on the {kind} list"
            self._clauses.append(Clause(f"{kind} list: {name}", LISTS[kind], reason))

        vocabulary = Vocabulary(plan)
        rules = sorted(book.in_force, key=lambda r: (r.shadow, PRECEDENCE.index(r.action)))
        conditions = [_checked(rule, vocabulary) for rule in rules]
        named = {name for condition in conditions for name in condition.names}
        self._fields = {name: f for name, f in vocabulary.fields.items() if name in named}
        self._rows = {name: plan.names.index(name) for name in vocabulary.features}
        for rule, condition in zip(rules, conditions, strict=True):
            row = next((self._rows[name] for name in condition.names if name in self._rows), None)
            evidence = None if row is None else (row, sentence(plan, plan.features[row]))
            action = None if rule.shadow else DECISIONS.index(rule.action)
            name = rule.name + " (shadow)" * rule.shadow
            self._clauses.append(Clause(name, action, f'rule "{rule.name}"', evidence))
        self._conditions, self._screen = conditions, Screen(conditions, self._rows)
        self._told_from = sorted(plan.columns)
        self.columns = {field.column for field in self._fields.values()}
        self.columns |= {key.column for _, key, _ in self._lists}

    def __bool__(self) -> bool:
        return bool(self._clauses)

    def apply(
        self,
        chunk: Chunk,
        wanted: Ints | None,
        table: pl.DataFrame,
        matrix: Matrix,
        scores: Floats,
        actions: Actions,
    ) -> Ruling:
        """All but the chunk hold only its `wanted` events. `actions` are the model's."""
        if not self._clauses or not len(scores):
            return Ruling(actions)
        rows = slice(None) if wanted is None else wanted
        found = [
            np.flatnonzero(
                lookup.holds(self._hashes(name, key, chunk, rows, table), chunk.time[rows])
            )
            for name, key, lookup in self._lists
        ]
        ruled = dict(enumerate(found))
        numbers, events = self._screen(matrix, scores)
        if numbers:
            conditions = [self._conditions[number] for number in numbers]
            names = {name for condition in conditions for name in condition.names}
            frame = self._frame(names, table, matrix, scores, events)
            matched = _evaluated(frame, [condition.expression for condition in conditions])
            ruled |= {len(found) + n: events[own] for n, own in zip(numbers, matched, strict=True)}
        return self._ruling(ruled, table, matrix, actions) if ruled else Ruling(actions)

    def may_depend_on(self, rows: list[int], matrix: Matrix, scores: Floats) -> bool:
        """Whether other values of these features could change what some event matches."""
        highest = matrix.copy()
        highest[rows] = np.inf
        possible = (self._conditions[number] for number in self._screen(highest, scores)[0])
        return any(self._rows.get(name) in rows for one in possible for name in one.names)

    def _hashes(
        self, name: str, key: Key, chunk: Chunk, rows: slice | Ints, table: pl.DataFrame
    ) -> Ints:
        if name in chunk.keys:
            return chunk.keys[name][rows]
        return key.hashes(table, self._secret)

    def _frame(
        self, names: set[str], table: pl.DataFrame, matrix: Matrix, scores: Floats, events: Ints
    ) -> pl.DataFrame:
        columns = [pl.Series(SCORE, scores[events], nan_to_null=True)]
        for name in names & self._rows.keys():
            columns.append(pl.Series(name, matrix[self._rows[name], events], nan_to_null=True))
        for name in names & self._fields.keys():
            held = self._fields[name]
            if (values := table.get_column(held.column, default=None)) is None:
                values = held.sample.clear(len(table))  # a file may come without its ids
            values = values if len(events) == len(table) else values.gather(events)
            columns.append(held.read(values).alias(name))
        return pl.DataFrame(columns)

    def _ruling(
        self, found: dict[int, Ints], table: pl.DataFrame, matrix: Matrix, actions: Actions
    ) -> Ruling:
        matches: dict[int, list[str]] = {}
        deciding: dict[int, Clause] = {}
        for number, events in found.items():
            clause = self._clauses[number]
            for event in events.tolist():
                matches.setdefault(event, []).append(clause.name)
                softens = clause.action == REVIEW and actions[event] == DECLINE
                if clause.action is not None and not softens:
                    deciding.setdefault(event, clause)
        ruling = Ruling(actions.copy() if deciding else actions, matches)
        for event, clause in deciding.items():
            assert clause.action is not None
            ruling.actions[event], ruling.reasons[event] = clause.action, clause.reason
        if shown := [event for event, clause in deciding.items() if clause.evidence]:
            held = (
                table[self._told_from][shown].to_dicts() if self._told_from else [{}] * len(shown)
            )
            for event, fields in zip(shown, held, strict=True):
                if evidence := deciding[event].evidence:
                    row, say = evidence
                    ruling.reasons[event] += f": {say(float(matrix[row, event]), fields)}"
        return ruling


def _checked(rule: Rule, vocabulary: Vocabulary) -> Condition:
    """The rule's condition, once it has run on a sample event."""
    try:
        condition = parse(rule.when, vocabulary.resolve)
        sample = {SCORE: pl.Series([0.5])} | {
            name: held.sample
            if (held := vocabulary.fields.get(name))
            else pl.Series(np.ones(1, "f4"))
            for name in condition.names
            if name != SCORE
        }
        try:
            kind = pl.DataFrame(sample).select(condition.expression).to_series().dtype
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise InputError(
                f"the condition cannot be worked out ({str(error).splitlines()[0][:120]}). Keys "
                "and categories are text, as in store = '12'. Dates are as in DATE '2026-01-31'."
            ) from None
        if kind != pl.Boolean:
            raise InputError("the condition must be true or false, as score > 0.9 is.")
    except InputError as error:
        raise InputError(f'rule "{rule.name}": {error}') from None
    return condition


class Screen:
    """Rules out conditions and events by their floors, so that most batches never reach Polars."""

    def __init__(self, conditions: Sequence[Condition], rows: dict[str, int]) -> None:
        floors = [c.floors(lambda name: name == SCORE or name in rows) for c in conditions]
        self._unbounded = [number for number, own in enumerate(floors) if own is None]
        terms = [(n, *floor) for n, own in enumerate(floors) for floor in (own or {}).items()]
        terms.sort(key=lambda term: term[1] == SCORE)
        self._owners = np.array([number for number, _, _ in terms], np.int64)
        self._rows = np.array([rows[name] for _, name, _ in terms if name != SCORE], np.int64)
        self._of_score = len(terms) - len(self._rows)
        # A little lower, so that no rounding to single precision hides a match.
        self._bounds = np.array([bound for _, _, bound in terms])[:, None] * (1 - 1e-6) - 1e-30

    def __call__(self, matrix: Matrix, scores: Floats) -> tuple[list[int], Ints]:
        """The conditions and the events that may match."""
        values = matrix[self._rows]
        if self._of_score:
            values = np.vstack([values, *[scores] * self._of_score])
        reached = values >= self._bounds
        conditions = sorted({*self._unbounded, *self._owners[reached.any(axis=1)].tolist()})
        return conditions, np.flatnonzero(reached.any(axis=0) | bool(self._unbounded))


def _evaluated(frame: pl.DataFrame, expressions: Sequence[pl.Expr]) -> Flags:
    """A row for each condition. One that is null or fails for an event does not match it."""
    try:
        named = {str(-number): expression for number, expression in enumerate(expressions)}
        results = frame.with_columns(**named).get_columns()[frame.width :]
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        if len(expressions) > 1:
            return np.concatenate([_evaluated(frame, [one]) for one in expressions])
        if half := len(frame) // 2:
            return np.hstack(
                [_evaluated(part, expressions) for part in (frame[:half], frame[half:])]
            )
        return np.zeros((1, 1), bool)
    return np.array([(r.fill_null(False) if r.has_nulls() else r).to_numpy() for r in results])
