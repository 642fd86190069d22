"""Fits a file's events onto a model's history, so that each event counts once."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tillwatch.errors import InputError
from tillwatch.featurize.plan import Plan
from tillwatch.featurize.source import Source
from tillwatch.featurize.statements import NO_TIME, Knowledge, Statements
from tillwatch.featurize.timeline import Timeline
from tillwatch.featurize.words import counted, lasting, moment
from tillwatch.model.history import History, fingerprints, id_hashes, look_up
from tillwatch.windows import Chunk, Reports
from tillwatch.windows.terms import Arrays, Ints

# A pause is a gap when it is this many times the longest pause in the history.
GAP = 2


@dataclass(frozen=True)
class Stretch:
    """Events for the kernel that started from this state, or for the one that started cold."""

    state: Arrays | None
    chunk: Chunk
    reports: Reports  # about events numbered from the chunk's first
    scored: Ints  # for each, the source's event to score there, or -1 for history alone


class Continuation:
    """Takes the parts of a timeline in turn, and merges each with its share of the ledger."""

    def __init__(self, history: History, plan: Plan, timeline: Timeline, notes: list[str]) -> None:
        self.history, self.plan, self.extent, self.notes = history, plan, timeline.extent, notes
        self._said = history.statements
        if len(history.events):
            self._said += labels_for_history(
                history, timeline.events.labels, timeline.secret, notes
            )
        self._merged = 0  # rows of the ledger
        self._first: int | None = None  # the time of the first event that is not older than it
        self._old = self._trained = self._replaced = 0

    def stretches(self, part: Source) -> list[Stretch]:
        chunk, numbers, reports = (
            part.chunk(self.plan),
            np.arange(len(part)),
            part.knowledge.reports,
        )
        history = self.history
        if not len(history.events):
            return [Stretch(None, chunk, reports, numbers)]
        twins = twins_of(history, self.plan, part, chunk)
        has_ids = self._has_ids(part)
        old = int(np.searchsorted(part.time, history.start))
        self._old += old
        self._trained += self._trained_on(part, twins, has_ids)
        cold = [Stretch(None, chunk[:old], reports[reports.event < old], numbers[:old])] * bool(old)
        if old == len(part):
            return cold
        if self._first is None:
            self._first = int(part.time[old])
        if not old and self._merged == len(history.events):
            return [Stretch(history.before, chunk, reports, numbers)]

        time = history.events.time
        kept = np.arange(self._merged, np.searchsorted(time, part.time[-1], "right"))
        self._merged += len(kept)
        if not has_ids:
            self._replaced += int(np.count_nonzero(time[kept] >= self._first))
            kept = kept[time[kept] < self._first]
        return [*cold, self._merge(part, chunk, twins, old, kept)]

    def _merge(self, part: Source, chunk: Chunk, twins: Ints, old: int, kept: Ints) -> Stretch:
        """The `kept` rows of the ledger, and the part's events from `old` on."""
        ledger, numbers = self.history.events, np.arange(len(part))
        fresh = numbers[(twins < 0) & (numbers >= old)]
        merged = Chunk.joined([ledger[sliced(kept)], chunk[sliced(fresh)]])
        places = np.arange(len(merged))
        if not pl.Series(merged.time).is_sorted():
            order = np.argsort(merged.time, kind="stable")
            merged, places[order] = merged[order], np.arange(len(order))
        of_ledger, of_part = np.full(len(ledger), -1), np.full(len(part), -1)
        of_ledger[kept], of_part[fresh] = places[: len(kept)], places[len(kept) :]
        of_part[twins >= 0] = of_ledger[twins[twins >= 0]]
        scored = np.full(len(merged), -1)
        scored[of_part[old:]] = numbers[old:]

        said = self._said.renumbered(of_ledger) + part.statements.renumbered(of_part)
        known = Knowledge.settle(said, merged.time, self.plan.spec.labels)
        merged = replace(merged, verdicts=known.verdicts)
        return Stretch(self.history.before, merged, known.reports, scored)

    def _has_ids(self, part: Source) -> bool:
        column = self.plan.spec.column("id")
        return column in part.events.table.columns and bool(self.history.ids.any())

    def _trained_on(self, part: Source, twins: Ints, has_ids: bool) -> int:
        history = self.history
        if has_ids or not history.trained.any():
            return int(np.count_nonzero(history.trained[twins[twins >= 0]]))
        first, last = history.events.time[history.trained][[0, -1]]
        return int(np.count_nonzero((part.time >= first) & (part.time <= last)))

    def note_overlap(self) -> None:
        """Once every part has been taken."""
        history, extent, note = self.history, self.extent, self.notes.append
        if not len(history.events):
            return
        if self.plan.added and extent.first <= history.clock:
            note(
                "Features that only the newer rules name start with the model's history, so "
                "they may count too little for events inside it."
            )
        if self._trained:
            note(
                f"The model was trained on {counted(self._trained, 'event')} here: they flatter it."
            )
        if self._old:
            note(
                f"Scored from a cold start, being older than the model's history "
                f"({moment(history.start)}): {counted(self._old, 'event')}. It may have been "
                "trained on them."
            )
        pause = extent.first - history.clock
        if pause > 0 and pause > GAP * np.diff(history.events.time).max(initial=0):
            note(
                f"There is a gap of {lasting(pause / 1e6)} after the model's history, which ends "
                f"on {moment(history.clock)}. Windows miss what happened in it: add those events "
                "too."
            )
        if self._first is not None and self._replaced > extent.events - self._old:
            note(
                f"With no ids, these files replace the model's history over their span: "
                f"{counted(self._replaced, 'event')} give way to {extent.events - self._old:,}. "
                f"Windows miss the rest. Give all events from {moment(self._first)} on, or only "
                f"those after {moment(history.clock)}."
            )


def sliced(rows: Ints) -> slice | Ints:
    """As a slice, where that saves a copy."""
    is_run = len(rows) and (np.diff(rows) == 1).all()
    return slice(int(rows[0]), int(rows[-1]) + 1) if is_run else rows


def twins_of(history: History, plan: Plan, source: Source, chunk: Chunk) -> Ints:
    """The ledger row with the same id as each event, or -1."""
    spec, secret = plan.spec, source.secret
    twins = look_up(id_hashes(source.table(slice(len(source))), spec, secret), history.ids)
    if not len(again := np.flatnonzero(twins >= 0)):
        return twins
    table = source.table(again)
    changed = np.flatnonzero(
        fingerprints(table, spec, secret) != history.fingerprints[twins[again]]
    )
    if len(changed):
        column, event = str(spec.column("id")), again[changed[:1]]
        fields = _differing(plan, chunk[event], history.events[twins[event]])
        raise InputError(
            f'column "{column}": the id "{table[column][int(changed[0])]}" names another event in '
            f"the model's history, with {fields} ({counted(len(changed), 'id')} in all). If "
            "events were edited since, leave them out, or train on the new export. "
            "If these ids only count rows, set "
            'the column to "ignore" and train again.'
        )
    return twins


def _differing(plan: Plan, new: Chunk, old: Chunk) -> str:
    """The fields of one event that changed, as far as the ledger can tell."""
    columns = [str(plan.spec.column("time"))] * bool(new.time != old.time)
    columns += [plan.keys[name].column for name in plan.keys if new.keys[name] != old.keys[name]]
    for name, value in plan.values.items():
        if not np.allclose(new.values[name], old.values[name], equal_nan=True):
            columns.append(value.columns[0])
    named = " and ".join(f'"{column}"' for column in dict.fromkeys(columns))
    return f"another {named}" if named else "other fields"


def labels_for_history(
    history: History, labels: pl.DataFrame, secret: bytes, notes: list[str]
) -> Statements:
    """Of the labels that name no event of the files, those that name one of the ledger."""
    labels = labels.filter(pl.col("row").is_null())
    rows = history.named(labels["reference"], secret) if len(labels) else np.empty(0, np.int64)
    if unmatched := int(np.count_nonzero(rows < 0)):
        notes.append(
            f"{counted(unmatched, 'label')} matched no event in these files, nor one in the "
            "model's history that is recent enough to bear on them."
        )
    said = Statements.of_labels(labels, rows)[rows >= 0]
    # As in a file: a time that does not follow its event cannot be believed, so the delay applies.
    is_early = said.time <= history.events.time[said.event]
    return replace(said, time=np.where(is_early, NO_TIME, said.time))
