"""Files or dataframes in, typed events and their labels out."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import polars as pl

from tillwatch.errors import InputError
from tillwatch.ingest.assignment import (
    MAY_BE_ABSENT,
    Assignment,
    assign_roles,
    check_ids_are_no_cards,
    column_of,
    columns_to_read,
    present_columns,
    with_label,
)
from tillwatch.ingest.columns import Typist
from tillwatch.ingest.defaults import resolved
from tillwatch.ingest.directory import Directory
from tillwatch.ingest.exports import EXPORTS
from tillwatch.ingest.joins import join
from tillwatch.ingest.label_files import file_marks, is_bare_list
from tillwatch.ingest.labels import Marks, Stream, column_marks, label_stream
from tillwatch.ingest.log import Log, count, listing, quoted
from tillwatch.ingest.money import check_no_currencies, conversion_columns, in_one_currency
from tillwatch.ingest.outcomes import never_paid
from tillwatch.ingest.profiles import profiles
from tillwatch.ingest.reach import before_the_labels, unjoined
from tillwatch.ingest.recognition import recognised
from tillwatch.ingest.repeats import counted_once, stacked
from tillwatch.ingest.sheet import Sheet
from tillwatch.ingest.sources import Sources, files, read_sheets
from tillwatch.output import check_target
from tillwatch.spec import Spec

Purpose = Literal["train", "features", "score"]


@dataclass(frozen=True)
class Events:
    """`table` has one typed row for each event, in input order, and no labels.

    `labels` has `row` (null where no event matches), `reference`, `time` and `fraud`; later rows
    win. `left_out` says why each column was ignored that the user did not ask to ignore.
    `unreachable` has the rows that no label could name, whose silence says nothing.
    """

    spec: Spec
    table: pl.DataFrame
    labels: pl.DataFrame
    notes: list[str]
    left_out: dict[str, str] = field(default_factory=dict)
    unreachable: tuple[int, ...] = ()


def read_events(
    sources: Sources,
    spec: Spec | None = None,
    *,
    labels: Sources = (),
    label: str | None = None,
    joins: Sources = (),
    rejects: str | os.PathLike[str] | None = None,
    secret: bytes,
    purpose: Purpose,
    only: Collection[str] | None = None,
) -> Events:
    """Read events. To "score" is to follow the spec; other purposes infer what it leaves out.

    `only` names the columns needed besides times, ids, labels and outcomes.
    """
    spec, inferring = spec or Spec(), purpose != "score"
    if rejects is not None:
        check_target(rejects, files([sources, labels, joins]))
    log = Log(None if rejects is None else Path(rejects))

    sheets = _event_sheets(sources, spec, log)
    spec = _with_setting(spec, sheets[0])
    own_columns = sheets[0].cells.columns
    if others := _sheets(joins, spec, log):
        sheets = join(sheets, _holding_events(others, log), spec, log)
    label_sheets = _sheets(labels, spec, log)
    if label is not None:
        spec = with_label(spec, label, sheets, label_sheets)
    assigned = assign_roles(sheets, spec, log) if inferring else Assignment(spec.columns)
    spec = replace(spec, columns=assigned.roles)
    if not inferring:
        check_no_currencies(sheets, spec, log)
        check_ids_are_no_cards(sheets, spec)

    optional: Collection[str] = MAY_BE_ABSENT
    if purpose == "train":
        optional = ("reference", "label", "label_time") if label_sheets else ("reference",)
    roles = present_columns(sheets, columns_to_read(spec.columns, only), optional, inferring, log)
    if set(roles.values()) <= {"label", "label_time"}:
        raise InputError(f"no column of {sheets[0].name} describes the events. Export more.")
    typist = Typist(spec, secret, log, checks_span=purpose != "features" or bool(files(sources)))
    stack = stacked(typist.read(sheets, roles | conversion_columns(sheets, roles)), list(roles))
    log.stop_at_faults(len(stack.table))
    table, rows = counted_once(stack, roles, log)
    table, currency = in_one_currency(table, spec, inferring, log)
    _note_empty_amounts(table, spec, log)

    directory = _directory(table, spec, sheets)
    marks = column_marks(stack.table, rows, spec, sheets[0].name)
    reports = [report for sheet in sheets for report in sheet.reports]
    reports += [report for sheet in label_sheets for report in sheet.reports or [sheet]]
    marks += [file_marks(r, directory, label, typist, inferring) for r in reports if _lists(r)]
    log.stop_at_faults(len(table))
    stream = label_stream(marks, column_of(table, spec, "time"), spec, log)
    if purpose == "train":
        _check_labelled(stream, marks, sheets[0])

    left_out: dict[str, str] = {}
    if inferring:
        spec = replace(spec, labels=stream.settings, formats=typist.formats(), currency=currency)
        spec, left_out = resolved(spec, table, stream, assigned, log)
    log.write_rejects(spec.having("card"), secret)
    kept = [name for name in roles if spec.columns[name] not in ("ignore", "label", "label_time")]
    lent = [n for n in sheets[0].having("reference") if n not in own_columns and n in table]
    unreachable = unjoined(table, spec, lent, stream.labels, log) if lent else ()
    if purpose == "train" and label_sheets and spec.column("label") not in roles:
        unreachable += before_the_labels(table, spec, stream.labels, log)
    return Events(spec, table.select(kept), stream.labels, log.notes, left_out, unreachable)


def _sheets(sources: Sources, spec: Spec, log: Log) -> list[Sheet]:
    return [recognised(sheet, spec, log) for sheet in read_sheets(sources, spec.formats, log)]


def _event_sheets(sources: Sources, spec: Spec, log: Log) -> list[Sheet]:
    if not (sheets := _sheets(sources, spec, log)):
        raise InputError("no events were given. Name a file, a folder or a table.")
    return _holding_events(sheets, log)


def _holding_events(sheets: list[Sheet], log: Log) -> list[Sheet]:
    for sheet in sheets:
        if sheet.export and EXPORTS[sheet.export].holds == "labels":
            raise InputError(
                f"{sheet.name} holds {sheet.export}, not events. Give it with --labels, beside "
                "the export of payments."
            )
    if not any(map(len, sheets)):
        log.stop_at_faults(rows_read=0)
        raise InputError(f"{sheets[0].name} has no events. Export a period that has some.")
    return [sheet for sheet in sheets if len(sheet)]


def _with_setting(spec: Spec, sheet: Sheet) -> Spec:
    """The zone that a typed table's times carry, and the moment at which its export is of use."""
    zones = {kind.time_zone for kind in sheet.cells.dtypes if isinstance(kind, pl.Datetime)}
    zone = spec.time_zone or (zones.pop() if len(zones) == 1 else None) or "UTC"
    usual = EXPORTS[sheet.export].decides if sheet.export else "before shipping"
    return replace(spec, time_zone=zone, decides=spec.decides or usual)


def _note_empty_amounts(table: pl.DataFrame, spec: Spec, log: Log) -> None:
    if (amounts := column_of(table, spec, "amount")) is not None and amounts.has_nulls():
        log.note(f"The amount is empty for {count(amounts.null_count(), 'event')}.")


def _directory(table: pl.DataFrame, spec: Spec, sheets: Sequence[Sheet]) -> Directory:
    keys = [name for name in spec.having("id") + spec.having("reference") if name in table]
    outcomes = column_of(table, spec, "outcome")
    same_order = {name: main for sheet in sheets for name, main in sheet.same_order.items()}
    return Directory(
        table.select(keys), None if outcomes is None else never_paid(outcomes), same_order
    )


def _lists(labels: Sheet) -> bool:
    """A month without disputes gives a header and no rows; a bare id gives the same."""
    return len(labels) > 0 or is_bare_list(labels)


def _check_labelled(stream: Stream, marks: Sequence[Marks], sheet: Sheet) -> None:
    if stream.labels["row"].count():
        return
    if len(stream.labels):
        raise InputError(
            f"none of the labels in {marks[-1].source} matches an event: "
            f"{quoted(stream.labels['reference'][0])} and the rest are not among the events' ids. "
            "Check that both files cover the same period. If the labels name payments and the "
            "events are orders, add the payments with --join."
        )
    if marks:
        values = marks[-1].frame["value"].unique().sort()
        found = f" (it has only {listing(values)})" if len(values) else ""
        raise InputError(
            f"{marks[-1].source} marks no event as fraud{found}, so there is nothing to learn "
            "from. Export a longer period, or list what counts as fraud under [labels] in a spec."
        )
    flags = [n for n, c in profiles(sheet).items() if c.kind == "flag" and c.distinct > 1]
    example = (
        f" (these hold only yes and no: {listing(flags, 5)})" if flags and not sheet.export else ""
    )
    raise InputError(
        f"nothing in {sheet.name} says which events were fraud. Name that column with --label"
        f"{example}, or give a file of disputes or chargebacks with --labels."
    )
