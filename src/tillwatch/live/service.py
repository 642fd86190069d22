"""The live service without HTTP: every answer is in the store before it is given."""

import logging
import os
import threading
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, TypeVar

from tillwatch.errors import InputError
from tillwatch.ingest import Sources, read_events
from tillwatch.live import deciding, importing, records
from tillwatch.live.changes import Changes, listed
from tillwatch.live.let_through import LetThrough
from tillwatch.live.messages import Answer, Event, Later, News, NotFoundError, Receipt
from tillwatch.live.past import identity
from tillwatch.live.reader import Reader
from tillwatch.live.rehearsal import rehearse
from tillwatch.live.reporting import Reporter, Unmatched
from tillwatch.live.state import State
from tillwatch.model import Model
from tillwatch.policy.lists import ListName
from tillwatch.spec import Rule, Spec
from tillwatch.store import snapshots, waiting
from tillwatch.store.database import Database, StoreError, default_url

LOG = logging.getLogger("tillwatch")
LABELS_AT_ONCE = 50  # Decisions wait meanwhile.

# Requests are typed as late as they are decided, so that both are done by the same model.
Request = Callable[[Reader], Event | News]
Result = Answer | Receipt | Exception
Kind = TypeVar("Kind", Answer, Receipt)


class Service:
    """The one writer of a store. Threads may share it.

    After a failed write the windows are dropped, and `start` rebuilds them from the log.
    """

    def __init__(
        self,
        model: str | os.PathLike[str],
        db: str | None = None,
        *,
        shadow: bool = False,
        snapshot_every: int | None = None,
        let_through: LetThrough | None = None,
    ) -> None:
        self.let_through = let_through
        self.folder, self.shadow, self._snapshot_every = Path(model), shadow, snapshot_every
        self.model = self._trained = Model.load(self.folder)  # with and without the store's rules
        self.database = Database(db or default_url(self.folder))
        self._state: State | None = None
        self._unmatched = Unmatched([])
        self._deciding, self._changing = threading.RLock(), threading.RLock()
        self._saving: threading.Thread | None = None

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def is_ready(self) -> bool:
        return self._state is not None

    @property
    def reader(self) -> Reader:
        return self._state.reader if self._state else Reader(self.model.spec, self.model.secret.key)

    def start(self) -> None:
        """Become the store's writer, and bring the windows up to the end of the log."""
        with self._changing, self._deciding:
            if self._state:
                return
            with self.database.writer() as connection:
                before = Changes.read(connection)
                changes = before.made_to_fit(self._trained)
                state = State.resumed(changes.applied(self._trained), connection)
                unmatched = Unmatched(waiting.listed(connection, tried=True))
                changes.write(connection, before)
                state.install(connection)
            rehearse(state.model)
            self._unmatched = unmatched
            self._switch_to(state)

    def close(self) -> None:
        with self._changing, self._deciding:
            self._state = None
            if self._saving:
                self._saving.join()
            self.database.close()

    def decide(self, event: Mapping[str, Any], explain: bool = False) -> Answer:
        """Raises `InputError` for a bad event, and `StoreError` if it could not be stored."""
        return self._one(event_request(event, explain), Answer)

    def label(self, id: str | int, label: str | int, time: Any = None) -> Receipt:
        """`id` may be any reference. A label whose event has not come waits for it."""
        return self._one(lambda reader: reader.label(id, label, time), Receipt)

    def outcome(
        self, id: str | int, outcome: str | None = None, references: Sequence[str | int] = ()
    ) -> Receipt:
        return self._one(lambda reader: reader.outcome(id, outcome, references), Receipt)

    def event(self, id: str | int) -> records.Record:
        """An event by its id or any reference, with its decision, labels and outcomes."""
        reader = self.reader
        with self.database.frozen() as connection:
            return records.record(connection, reader, reader.name(id, "id"))

    def handle(self, requests: Sequence[Request]) -> list[Result]:
        """Take the requests in order, in one commit. One that fails does not fail the others."""
        return self.finish(self.begin(requests))

    def finish(self, results: Sequence[Result | Later]) -> list[Result]:
        """Decisions go on meanwhile."""
        return [_worked_out(one) if isinstance(one, Later) else one for one in results]

    def begin(self, requests: Sequence[Request]) -> Sequence[Result | Later]:
        """As `handle`, but leaving slow answers to `finish`."""
        with self._deciding:
            if self._state:
                try:
                    with self._writing() as reporter:
                        return _results(reporter, requests, self.shadow, self.let_through)
                except StoreError as error:
                    return [error] * len(requests)
                except Exception as error:
                    log_fault(error)
                    if len(requests) == 1:
                        return [error]
        try:
            self.start()
        except StoreError as error:
            return [error] * len(requests)
        return [result for request in requests for result in self.begin([request])]

    def take_labels(self) -> int:
        """Match some of the labels that other processes left in the store. Gives how many."""
        with self._deciding, self._writing() as reporter:
            labels = waiting.listed(reporter.connection, tried=False, most=LABELS_AT_ONCE)
            for label in labels:
                reporter.retry(label)
        return len(labels)

    def import_events(
        self,
        events: Sources,
        labels: Sources = (),
        joins: Sources = (),
        rejects: Path | None = None,
        spec: Path | None = None,
        label: str | None = None,
    ) -> importing.Imported:
        """Add old events at their own times, all or none, and rebuild the windows with them."""
        found = read_events(
            events,
            self.model.spec.reading_as(Spec.load(spec)) if spec else self.model.spec,
            labels=labels,
            label=label,
            joins=joins,
            rejects=rejects,
            secret=self.model.secret.key,
            purpose="score",
        )
        with self._changing, self._deciding:
            self.start()
            with self._writing() as reporter:
                imported = importing.import_events(reporter, found)
                self._state = None
            self.start()
            while self.take_labels():
                pass
        return imported

    def reload(self) -> Model:
        """Go over to the model that the folder holds now. Decisions go on while it warms up."""
        loaded = Model.load(self.folder)
        with self._changing:
            if self.is_ready:
                return self._change(lambda changes, _: changes, loaded)
            self.model = self._trained = loaded  # A standby warms it when it takes over.
            return loaded

    def save_rule(self, rule: Rule) -> Rule:
        """Add a rule, or replace one by name. With no condition, it keeps its namesake's."""
        with self._changing:
            saved = next(r for r in self.model.book.with_rules([rule]).rules if r.name == rule.name)
            self._change(lambda old, _: replace(old, rules=old.rules | {rule.name: saved}))
        return saved

    def delete_rule(self, name: str) -> None:
        """Forget a saved rule. If it had replaced one of the model's own, that one is back."""

        def without(old: Changes, _: Model) -> Changes:
            if name not in old.rules:
                raise NotFoundError(
                    'no saved rule has this name. The model\'s own rules take the action "off".'
                )
            return replace(old, rules={n: rule for n, rule in old.rules.items() if n != name})

        self._change(without)

    def add_to_list(
        self, name: ListName, key: str, values: Sequence[Any], until: Any = None
    ) -> None:
        end = None if until is None else self.reader.time(until, "until")
        self._change(
            lambda old, new: replace(old, entries=old.entries | listed(new, name, key, values, end))
        )

    def remove_from_list(self, name: ListName, key: str, values: Sequence[Any]) -> None:
        def without(old: Changes, model: Model) -> Changes:
            if not (gone := listed(model, name, key, values).keys() & old.entries.keys()):
                raise NotFoundError(f"the {name} list holds none of these values.")
            return replace(old, entries={a: e for a, e in old.entries.items() if a not in gone})

        self._change(without)

    def remove_entry(self, name: ListName, key: str, hash: int) -> None:
        """For an entry whose value is not kept: a card's number, or one that was erased."""
        gone = name, key, hash
        self._change(
            lambda old, _: replace(old, entries={a: e for a, e in old.entries.items() if a != gone})
        )

    def _one(self, request: Request, kind: type[Kind]) -> Kind:
        [result] = self.handle([request])
        if isinstance(result, Exception):
            raise result
        assert isinstance(result, kind)
        return result

    @contextmanager
    def _writing(self) -> Iterator[Reporter]:
        """The windows run ahead of the log until the commit, so they stand only if it succeeds."""
        if (state := self._state) is None:
            raise StoreError("the service is not ready: it is catching up with its store.")
        try:
            with self.database.writer() as connection:
                yield Reporter(state, self._unmatched, connection)
        except BaseException:
            self._state = None
            raise
        self._snapshot_if_due()

    def _change(
        self, edit: Callable[[Changes, Model], Changes], trained: Model | None = None
    ) -> Model:
        """Check new rules, lists or a new model, and only then store them and switch."""
        with self._changing:
            self.start()
            trained, warmed = trained or self._trained, None
            with self.database.transaction() as connection:
                before = Changes.read(connection)
            changes = edit(before.moved(self._trained, trained), trained)
            model = changes.applied(trained)
            if trained is not self._trained or identity(model) != identity(self.model):
                rehearse(model)
                with self.database.frozen() as connection:
                    warmed = State.resumed(model, connection)
                with self.database.frozen() as connection:
                    warmed.catch_up(connection)
            with self._deciding:
                with self._writing() as reporter:
                    changes.write(reporter.connection, before)
                    if warmed:
                        warmed.catch_up(reporter.connection)
                        warmed.install(reporter.connection)
                state = warmed or reporter.state
                if not warmed:
                    state.model, state.engine = model, model.engine_from(state.engine)
                self._trained = trained
                self._switch_to(state)
            return model

    def _switch_to(self, state: State) -> None:
        self._state, self.model = state, state.model
        self._snapshot_if_due()

    def _snapshot_if_due(self) -> None:
        if self._saving and self._saving.is_alive():
            return
        if (state := self._state) and state.needs_snapshot(self._snapshot_every):
            content = (self.database, state.snapshot_of, state.snapshot())
            self._saving = threading.Thread(target=_save, args=content, name="tillwatch-snapshot")
            self._saving.start()


def event_request(body: Any, explain: bool = False, most_hours_late: int | None = None) -> Request:
    def typed(reader: Reader) -> Event:
        event = reader.event(body)
        event.explain, event.most_hours_late = explain, most_hours_late
        return event

    return typed


def log_fault(error: BaseException) -> None:
    """Where it happened, but not its message, which may quote a customer."""
    where = "".join(traceback.format_tb(error.__traceback__))
    LOG.error("A fault in tillwatch (%s). Please report it:\n%s", type(error).__name__, where)


def _results(
    reporter: Reporter, requests: Sequence[Request], shadow: bool, sample: LetThrough | None
) -> list[Result | Later]:
    results: dict[int, Result | Later] = {}
    events: dict[str, tuple[int, Event]] = {}

    def decide_events() -> None:
        if events:
            places, batch = zip(*events.values(), strict=True)
            answers = deciding.decide(reporter, batch, shadow, sample)
            results.update(zip(places, answers, strict=True))
            events.clear()

    for place, request in enumerate(requests):
        try:
            message = request(reporter.state.reader)
        except Exception as error:  # Nothing has changed yet, so the others can go on.
            if not isinstance(error, InputError):
                log_fault(error)
            results[place] = error
            continue
        if isinstance(message, Event):
            if message.id in events:
                decide_events()
            events[message.id] = place, message
        else:
            # News of other events may pass those that came with it, which keeps the batch whole.
            if any(e.id in message.names or e.references for _, e in events.values()):
                decide_events()
            results[place] = reporter.receive(message)
    decide_events()
    return [results[place] for place in range(len(requests))]


def _worked_out(later: Later) -> Result:
    try:
        return later.answers()[later.id]
    except Exception as error:
        if not isinstance(error, InputError):
            log_fault(error)
        return error


def _save(database: Database, of: Any, arrays: Mapping[str, Any]) -> None:
    try:
        snapshots.save(database, of, arrays)
    except StoreError as error:
        LOG.warning("No snapshot was saved, so the next start takes longer: %s", error)
