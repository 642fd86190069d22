"""Fits a file's events onto a model's history, so that each event counts once."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tillwatch.errors import InputError
from tillwatch.featurize.plan import Plan
from tillwatch.featurize.source import Source
from tillwatch.featurize.statements import Knowledge, Statements
from tillwatch.featurize.words import counted, lasting, moment
from tillwatch.model.history import History, fingerprints, id_hashes, look_up
from tillwatch.windows import Chunk, Reports
from tillwatch.windows.terms import Arrays, Ints

# A pause is a gap when it is this many times the longest pause in the history.
GAP = 2


@dataclass(frozen=True)
class Stretch:
    """Events to put through the kernel, from a saved state or from none."""

    state: Arrays | None
    chunk: Chunk
    reports: Reports  # about events numbered from the chunk's first
    scored: Ints  # for each, the source's event to score there, or -1 for history alone


def continuation(history: History, plan: Plan, source: Source, notes: list[str]) -> list[Stretch]:
    chunk, numbers = source.chunk(plan), np.arange(len(source))
    twins = _twins(history, plan, source, chunk)
    has_ids = plan.spec.column("id") in source.events.table.columns and bool(history.ids.any())
    late = _labels_for_history(history, source, notes)
    old = int(np.searchsorted(source.time, history.start))
    _note_overlap(history, source, twins, old, has_ids, notes)

    stretches = []
    reports = source.knowledge.reports
    if old:
        stretches.append(Stretch(None, chunk[:old], reports[reports.event < old], numbers[:old]))
    if old == len(source):
        return stretches

    time = history.events.time
    kept = np.arange(len(time))
    if not has_ids:
        kept = kept[(time < source.time[old]) | (time > source.time[-1])]
        if (replaced := len(time) - len(kept)) > len(source) - old:
            notes.append(
                f"With no ids, these files replace the model's history over their span: "
                f"{counted(replaced, 'event')} give way to {len(source) - old:,}. Windows miss the "
                f"rest. Give all events from {moment(source.time[old])} on, or only those after "
                f"{moment(history.clock)}."
            )
    fresh = numbers[(twins < 0) & (numbers >= old)]
    order = np.argsort(np.concatenate([time[kept], source.time[fresh]]), kind="stable")
    merged = Chunk.joined([history.events[kept], chunk[fresh]])[order]
    places = np.empty(len(order), np.int64)
    places[order] = np.arange(len(order))
    of_ledger, of_source = np.full(len(time), -1), np.full(len(source), -1)
    of_ledger[kept], of_source[fresh] = places[: len(kept)], places[len(kept) :]
    of_source[twins >= 0] = of_ledger[twins[twins >= 0]]
    scored = np.full(len(order), -1)
    scored[of_source[old:]] = numbers[old:]

    said = (history.statements + late).renumbered(of_ledger)
    said += source.statements.renumbered(of_source)
    known = Knowledge.settle(said, merged.time, plan.spec.labels)
    merged = replace(merged, verdicts=known.verdicts)
    return [*stretches, Stretch(history.before, merged, known.reports, scored)]


def _twins(history: History, plan: Plan, source: Source, chunk: Chunk) -> Ints:
    """The ledger row with the same id as each event, or -1."""
    spec, secret = plan.spec, source.secret
    twins = look_up(id_hashes(source.table(slice(len(source))), spec, secret), history.ids)
    again = np.flatnonzero(twins >= 0)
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


def _labels_for_history(history: History, source: Source, notes: list[str]) -> Statements:
    """The labels that name no event of the file, but one of the ledger."""
    labels = source.events.labels.filter(pl.col("row").is_null())
    rows = np.empty(0, np.int64)
    if len(labels):
        rows = history.named(labels["reference"], source.secret)
    if unmatched := int(np.count_nonzero(rows < 0)):
        notes.append(
            f"{counted(unmatched, 'label')} matched no event in these files, nor one in the "
            "model's history that is recent enough to bear on them."
        )
    return Statements.of_labels(labels, rows)[rows >= 0]


def _note_overlap(
    history: History, source: Source, twins: Ints, old: int, has_ids: bool, notes: list[str]
) -> None:
    time = history.events.time
    trained = int(np.count_nonzero(history.trained[twins[twins >= 0]]))
    if not has_ids and history.trained.any():
        span = time[history.trained][[0, -1]]
        trained = int(np.count_nonzero((source.time >= span[0]) & (source.time <= span[1])))
    if trained:
        notes.append(f"The model was trained on {counted(trained, 'event')} here: they flatter it.")
    if old:
        notes.append(
            f"Scored from a cold start, being older than the model's history "
            f"({moment(history.start)}): {counted(old, 'event')}. It may have been trained on them."
        )
    pause = int(source.time[0]) - history.clock
    if pause > 0 and pause > GAP * np.diff(time).max(initial=0):
        notes.append(
            f"There is a gap of {lasting(pause / 1e6)} after the model's history, which ends on "
            f"{moment(history.clock)}. Windows miss what happened in it: add those events too."
        )
