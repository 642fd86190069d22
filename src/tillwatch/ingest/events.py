"""Files or dataframes in, typed events and their labels out."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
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
from tillwatch.ingest.given import Given
from tillwatch.ingest.incumbent import with_incumbent, with_readable_scores
from tillwatch.ingest.joins import join
from tillwatch.ingest.label_files import file_marks, is_bare_list
from tillwatch.ingest.labels import Marks, Stream, column_marks, label_stream
from tillwatch.ingest.log import Log, count, listing, quoted
from tillwatch.ingest.money import check_no_currencies, conversion_columns, in_one_currency
from tillwatch.ingest.outcomes import never_paid
from tillwatch.ingest.profiles import profiles
from tillwatch.ingest.reach import before_the_labels, unjoined
from tillwatch.ingest.recognition import recognised
from tillwatch.ingest.repeats import Stack, counted_once, stacked
from tillwatch.ingest.sheet import Sheet
from tillwatch.ingest.sources import Sources, files, read_sheets
from tillwatch.ingest.tally import Tally
from tillwatch.output import AnyPath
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

    @cached_property
    def tally(self) -> Tally:
        return Tally.of(self.table, self.labels, self.spec)


def read_events(
    sources: Sources,
    spec: Spec | None = None,
    *,
    labels: Sources = (),
    label: str | None = None,
    joins: Sources = (),
    rejects: AnyPath | None = None,
    secret: bytes,
    purpose: Purpose,
    only: Collection[str] | None = None,
) -> Events:
    """`read_whole`, for a caller that names the sources one by one."""
    return read_whole(Given(sources, labels, label, joins, rejects), spec, secret, purpose, only)


def read_whole(
    given: Given,
    spec: Spec | None,
    secret: bytes,
    purpose: Purpose,
    only: Collection[str] | None = None,
) -> Events:
    """Read events. To "score" is to follow the spec; other purposes infer what it leaves out.

    `only` names the columns needed besides times, ids, labels and outcomes.
    """
    spec, log = spec or Spec(), given.new_log()
    sheets = read_sheets(given.events, spec.formats, log)
    reading = Reading(sheets, given, spec, secret, purpose, log, only)
    reading.typist.checks_span = purpose != "features" or bool(files(given.events))

    stack = reading.typed(reading.sheets)
    log.stop_at_faults(len(stack.table))
    table, rows = counted_once(stack, reading.roles, log)
    table = reading.in_one_currency(table)
    _note_empty_amounts(table, reading.spec, log)

    listed = reading.listed_marks(table)
    log.stop_at_faults(len(table))
    reading.note_unmatched(listed)
    own = column_marks(stack.table, rows, reading.spec, reading.sheets[0].name)
    events = reading.events(table, own, listed)
    lent = [name for name in reading.lent_references if name in table]
    unreachable = unjoined(table, events.spec, lent, events.labels, log) if lent else ()
    log.write_rejects(events.spec.having("card"), secret)
    return replace(events, unreachable=unreachable + events.unreachable)


class Reading:
    """The steps from sheets to events. `spec` fills in as they settle roles and formats."""

    def __init__(
        self,
        sheets: list[Sheet],
        given: Given,
        spec: Spec,
        secret: bytes,
        purpose: Purpose,
        log: Log,
        only: Collection[str] | None = None,
    ) -> None:
        if not sheets:
            raise InputError("no events were given. Name a file, a folder or a table.")
        sheets = _holding_events([recognised(sheet, spec, log) for sheet in sheets], log)
        spec, own_columns = _with_setting(spec, sheets[0]), sheets[0].cells.columns
        if others := sheets_of(given.joins, spec, log):
            sheets = join(sheets, _holding_events(others, log), spec, log)
        self.lent_references = [n for n in sheets[0].having("reference") if n not in own_columns]
        label_sheets, label = sheets_of(given.labels, spec, log), given.label
        self.sheets, self.label_sheets, self.label = sheets, label_sheets, label
        self.purpose, self.inferring, self.log = purpose, purpose != "score", log
        if label is not None:
            spec = with_label(spec, label, sheets, label_sheets)
        if self.inferring:
            self.assigned = assign_roles(sheets, spec, log)
        else:
            self.assigned = Assignment(spec.columns)
            check_no_currencies(sheets, spec, log)
            check_ids_are_no_cards(sheets, spec)
        spec = replace(spec, columns=self.assigned.roles)
        self.spec = with_incumbent(spec, sheets[0]) if purpose == "train" else spec

        optional: Collection[str] = MAY_BE_ABSENT
        if purpose == "train":
            optional = ("reference", "label", "label_time") if label_sheets else ("reference",)
        wanted = columns_to_read(spec.columns, only)
        self.roles = present_columns(sheets, wanted, optional, self.inferring, log)
        if set(self.roles.values()) <= {"label", "label_time"}:
            raise InputError(f"no column of {sheets[0].name} describes the events. Export more.")
        self.incumbent = self.spec.incumbent if purpose == "train" else None
        self.typist = Typist(self.spec, secret, log)

    @property
    def can_go_by_pieces(self) -> bool:
        """Known exports are reshaped as a whole, and pieces are put in order by time."""
        return bool(self.spec.column("time")) and not any(sheet.export for sheet in self.sheets)

    def typed(self, sheets: Sequence[Sheet], typist: Typist | None = None) -> Stack:
        roles = self.roles | conversion_columns(sheets, self.roles)
        if self.incumbent and self.incumbent not in roles:
            sheets = [with_readable_scores(sheet, self.incumbent) for sheet in sheets]
            roles[self.incumbent] = "number"
        return stacked((typist or self.typist).read(sheets, roles), list(self.roles))

    def in_one_currency(self, table: pl.DataFrame, log: Log | None = None) -> pl.DataFrame:
        table, currency = in_one_currency(table, self.spec, self.inferring, log or self.log)
        if self.inferring:
            self.spec = replace(self.spec, currency=currency)
        return table

    def directory(self, table: pl.DataFrame) -> Directory:
        keys = self.spec.having("id") + self.spec.having("reference")
        outcomes = column_of(table, self.spec, "outcome")
        same_order = {name: main for s in self.sheets for name, main in s.same_order.items()}
        return Directory(
            table.select(name for name in keys if name in table),
            None if outcomes is None else never_paid(outcomes),
            same_order,
        )

    def listed_marks(self, table: pl.DataFrame) -> list[Marks]:
        """Those of label files, and of what known exports report."""
        reports = [report for sheet in self.sheets for report in sheet.reports]
        reports += [report for sheet in self.label_sheets for report in sheet.reports or [sheet]]
        directory = self.directory(table)
        return [
            file_marks(report, directory, self.label, self.typist, self.inferring)
            for report in reports
            if _lists(report)
        ]

    def note_unmatched(self, listed: Sequence[Marks]) -> None:
        for marks in listed if self.inferring else ():
            lost = marks.frame.filter(pl.col("row").is_null())["reference"].fill_null("")
            if len(lost):
                self.log.note(
                    f"Of {count(len(marks.frame), 'label')} in {marks.source}, {len(lost):,} "
                    f"matched no event: {listing(lost.unique(maintain_order=True), 3)}."
                )

    def events(
        self, table: pl.DataFrame, own: list[Marks], listed: list[Marks], of: int = 0
    ) -> Events:
        """With every setting filled. `own` are the marks of the events' own label column.

        The table may be a sample `of` more events.
        """
        spec, log = self.spec, self.log
        stream = label_stream(own + listed, column_of(table, spec, "time"), spec, log)
        if self.purpose == "train":
            _check_labelled(stream, own + listed, self.sheets[0])
        left_out: dict[str, str] = {}
        if self.inferring:
            spec = replace(spec, labels=stream.settings, formats=self.typist.formats())
            spec, left_out = resolved(spec, table, stream, self.assigned, log, of or len(table))
        unreachable: tuple[int, ...] = ()
        if self.purpose == "train" and self.label_sheets and spec.column("label") not in self.roles:
            unreachable = before_the_labels(table, spec, stream.labels, log)
        kept = [n for n in self.roles if spec.columns[n] not in ("ignore", "label", "label_time")]
        kept += [self.incumbent] if self.incumbent and self.incumbent not in kept else []
        return Events(spec, table.select(kept), stream.labels, log.notes, left_out, unreachable)


def sheets_of(sources: Sources, spec: Spec, log: Log) -> list[Sheet]:
    return [recognised(sheet, spec, log) for sheet in read_sheets(sources, spec.formats, log)]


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
