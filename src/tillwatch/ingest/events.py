"""Files or dataframes in, typed events and their labels out."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import polars as pl

from tillwatch.errors import InputError
from tillwatch.ingest import defaults
from tillwatch.ingest.assignment import (
    MAY_BE_ABSENT,
    Assignment,
    assign_roles,
    columns_to_read,
    with_label,
)
from tillwatch.ingest.columns import Typist
from tillwatch.ingest.exports import EXPORTS
from tillwatch.ingest.joins import join
from tillwatch.ingest.label_files import Directory, file_marks
from tillwatch.ingest.labels import Marks, Stream, column_marks, label_stream
from tillwatch.ingest.leaks import leaking_columns
from tillwatch.ingest.log import Log, listing, quoted
from tillwatch.ingest.money import conversion_columns, in_one_currency
from tillwatch.ingest.profiles import profiles
from tillwatch.ingest.recognition import UNNEEDED, recognised
from tillwatch.ingest.repeats import counted_once, stacked
from tillwatch.ingest.sheet import Sheet
from tillwatch.ingest.sources import Sources, files, read_sheets
from tillwatch.output import check_target
from tillwatch.spec import Spec
from tillwatch.spec.names import suggestion

Purpose = Literal["train", "features", "score"]


@dataclass(frozen=True)
class Events:
    """`table` has one typed row for each event, in input order, and no labels.

    `labels` has `row` (null where no event matches), `reference`, `time` and `fraud`; later rows
    win. `left_out` says why each column was ignored that the user did not ask to ignore.
    """

    spec: Spec
    table: pl.DataFrame
    labels: pl.DataFrame
    notes: list[str]
    left_out: dict[str, str] = field(default_factory=dict)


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
    given, inferring = spec or Spec(), purpose != "score"
    if rejects is not None:
        check_target(rejects, files([sources, labels, joins]))
    log = Log(None if rejects is None else Path(rejects))
    sheets = _event_sheets(sources, given, log)
    given = replace(given, time_zone=given.time_zone or _own_zone(sheets))
    given = replace(
        given,
        decides=given.decides
        or EXPORTS.get(sheets[0].export or "", EXPORTS["Shopify orders"]).decides,
    )
    label_sheets = _sheets(labels, given, log)
    typist = Typist(given, secret, log, checks_span=purpose != "features")
    joined = join(sheets, _event_sheets(joins, given, log, needed=False), given, typist)
    sheets = joined.sheets

    if label is not None:
        _check_label(label, [*sheets, *label_sheets])
        given = with_label(given, label, sheets)
    assigned = assign_roles(sheets, given, log) if inferring else Assignment(given.columns)
    spec = typist.spec = replace(given, columns=assigned.roles)
    roles = columns_to_read(sheets, assigned, only, _may_be_absent(purpose, label_sheets), log)
    stack = stacked(typist.read(sheets, roles | conversion_columns(sheets, roles)), list(roles))
    log.stop_at_faults(len(stack.table))
    table, rows = counted_once(stack, roles, log)
    table, currency = in_one_currency(table, spec, inferring, log)

    marks = column_marks(stack.table, rows, spec, sheets[0].name)
    directory = Directory.of(table, spec, joined.aliases)
    reports = [report for sheet in sheets for report in sheet.reports if len(report)]
    reports += [report for sheet in label_sheets for report in sheet.reports or [sheet]]
    marks += [file_marks(report, directory, label, typist, inferring) for report in reports]
    log.stop_at_faults(len(table))
    times = table.get_column(spec.column("time") or "\t", default=None)
    stream = label_stream(marks, times, spec, log)
    if purpose == "train":
        _check_labelled(stream, marks, sheets[0], spec)

    left_out = {}
    if inferring:
        spec = replace(spec, labels=stream.settings, formats=typist.formats(), currency=currency)
        spec, left_out = _resolved(spec, table, stream, assigned, log)
    log.write_rejects(spec.having("card"), secret)
    kept = [n for n in roles if spec.columns[n] not in ("ignore", "label", "label_time")]
    return Events(spec, table.select(kept), stream.labels, log.notes, left_out)


def _sheets(sources: Sources, spec: Spec, log: Log) -> list[Sheet]:
    return [recognised(sheet, spec, log) for sheet in read_sheets(sources, spec.formats, log)]


def _event_sheets(sources: Sources, spec: Spec, log: Log, needed: bool = True) -> list[Sheet]:
    sheets = _sheets(sources, spec, log)
    for sheet in sheets:
        if sheet.export and EXPORTS[sheet.export].holds == "labels":
            raise InputError(
                f"{sheet.name} holds {sheet.export}, not events. Give it with --labels, beside "
                "the export of payments."
            )
    if not any(map(len, sheets)) and (sheets or needed):
        log.stop_at_faults(rows_read=0)
        raise InputError(
            f"{sheets[0].name} has a header but no events. Export a period that has some."
            if sheets
            else "no events were given. Name a file, a folder or a table."
        )
    return [sheet for sheet in sheets if len(sheet)]


def _own_zone(sheets: Sequence[Sheet]) -> str:
    """The zone that a typed table's times carry, where they all carry one."""
    zones = {kind.time_zone for kind in sheets[0].cells.dtypes if isinstance(kind, pl.Datetime)}
    return (zones.pop() if len(zones) == 1 else None) or "UTC"


def _check_label(label: str, sheets: Sequence[Sheet]) -> None:
    if not any(sheet.find(label) for sheet in sheets):
        hint = suggestion(label, [name for sheet in sheets for name in sheet.cells.columns])
        raise InputError(f"--label: {sheets[0].name} has no column {quoted(label)}. {hint}")


def _may_be_absent(purpose: Purpose, label_sheets: Sequence[Sheet]) -> tuple[str, ...]:
    if purpose == "score":
        return MAY_BE_ABSENT
    if purpose == "features":
        return ("guessed", *MAY_BE_ABSENT)
    return ("guessed", "reference", *(("label", "label_time") if label_sheets else ()))


def _check_labelled(stream: Stream, marks: Sequence[Marks], sheet: Sheet, spec: Spec) -> None:
    if len(stream.labels):
        return
    if marks:
        raise InputError(
            f"{marks[-1].source} marks no event as fraud, so there is nothing to learn from. Export "
            "a longer period, or list the values that count under [labels] fraud in a spec."
        )
    flags = [
        name
        for name, column in profiles(sheet).items()
        if column.kind == "flag" and column.distinct > 1
    ]
    example = (
        f" (these hold only yes and no: {listing(flags, 5)})" if flags and not sheet.export else ""
    )
    raise InputError(
        f"nothing in {sheet.name} says which events were fraud. Name that column with --label"
        f"{example}, or give a file of disputes or chargebacks with --labels."
    )


def _resolved(
    spec: Spec, table: pl.DataFrame, stream: Stream, assigned: Assignment, log: Log
) -> tuple[Spec, dict[str, str]]:
    """The spec with every setting filled, and without the columns that give the label away."""
    spec = replace(spec, domain=spec.domain or defaults.domain_of(spec))
    times = table.get_column(spec.column("time") or "\t", default=None)
    if times is None:
        log.note("No column gives the time, so this is a plain table, with no windows.")
    elif spec.labels.delay is None:
        delay = defaults.delay_of(spec, times, stream.waits, log)
        spec = replace(spec, labels=replace(spec.labels, delay=delay))
    truth = pl.Series(dtype=pl.Boolean)
    if spec.labels.fraud is not None and len(stream.labels):
        truth = defaults.standing_labels(stream.labels, len(table))
        could = defaults.could_be_reported(table, spec)
        unreported = spec.labels.unreported or defaults.unreported_of(stream.labels, truth, could)
        spec = replace(spec, labels=replace(spec.labels, unreported=unreported))
        if unreported == "good":
            truth = truth.set(truth.is_null() & could, False)
    guessed = {name: role for name, role in spec.columns.items() if name in assigned.guessed}
    leaks = leaking_columns(table, guessed, truth, times) if guessed else {}
    left_out = assigned.left_out | leaks
    if clock := spec.formats.clock:
        left_out |= {clock: "read as the time of day"} if clock in left_out else {}
    for why in dict.fromkeys(left_out.values()):
        if why != UNNEEDED:
            log.note(
                f"Left out ({why}): {listing((n for n in left_out if left_out[n] == why), 30)}."
            )
    amounts = table.get_column(spec.column("amount") or "\t", default=None)
    share = int(truth.sum()) / max(1, truth.count())
    spec = replace(spec, economics=defaults.economics_of(spec, amounts, share))
    return replace(spec, columns=spec.columns | dict.fromkeys(leaks, "ignore")), left_out
