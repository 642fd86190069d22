"""Filling a spool: typing each piece, matching its labels, and keeping a sample to infer from."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from tillwatch.errors import InputError
from tillwatch.hashing import hash_keys
from tillwatch.ingest.assignment import column_of
from tillwatch.ingest.columns import Typist
from tillwatch.ingest.events import (
    Events,
    Reading,
)
from tillwatch.ingest.extent import Extent
from tillwatch.ingest.labels import Marks, column_marks, label_stream
from tillwatch.ingest.log import Log, quoted
from tillwatch.ingest.pieces import all_pieces
from tillwatch.ingest.recognition import recognised
from tillwatch.ingest.repeats import counted_once
from tillwatch.ingest.runs import Runs
from tillwatch.ingest.sheet import Sheet
from tillwatch.ingest.spool import (
    EXTRAS,
    FRAUD,
    KNOWN,
    LINE,
    PART_ROWS,
    PLACE,
    Spool,
    in_place_order,
    stack_of,
)
from tillwatch.ingest.times import MOMENT
from tillwatch.jit import one_ahead
from tillwatch.progress import Progress
from tillwatch.spec import Spec

SAMPLE_ROWS = 1 << 19
# So that a rare label is in the sample too.
SAMPLED_OF_A_LABEL = 100
HAPPENED = "\thappened"


class Spooling:
    """Takes typed pieces, and keeps what the settings that are still open will be inferred from."""

    def __init__(self, reading: Reading) -> None:
        self.reading, self.log = reading, reading.log
        faults, notes = len(self.log.faults), len(self.log.notes)
        typed = reading.typed(reading.sheets).table
        if not len(typed):
            self.log.stop_at_faults(rows_read=0)
        del self.log.faults[faults:]
        self.listed = [
            replace(m, frame=m.frame.with_columns(_none("row"), _none(HAPPENED, MOMENT)))
            for m in reading.listed_marks(reading.in_one_currency(typed))
        ]
        del self.log.notes[notes:]
        self.time = str(reading.spec.column("time"))
        self.rows, self.ids = Runs(self.time), Runs("id")
        self.files: dict[int, str] = {}
        self.count, self.first, self.last, self.is_in_order = 0, 2**63 - 1, -(2**63), True
        self.even, self.step, self.telling = pl.DataFrame(), 1, pl.DataFrame()

    def spool(self, paths: Sequence[Path], size: int, progress: Progress) -> Spool:
        done, log = 0, self.log
        for piece_size, sheets in one_ahead(self._typed_pieces(paths)):
            progress("Reading events", min(done / size, 1))
            done += piece_size
            for sheet in sheets:
                self._take(sheet)
        log.stop_at_faults(self.count)
        progress("Checking ids", None)
        repeats = self._repeated_ids()
        early, late = (self.rows.key_at(self.count * quarters // 4) for quarters in (1, 3))
        return self._spooled(repeats, (early, late))

    def _spooled(self, repeats: int, quartiles: tuple[int, int]) -> Spool:
        log = self.log
        sampled, listed = self._settled()
        log.write_rejects(sampled.spec.having("card"), self.reading.typist.secret)
        extras = {PLACE: pl.Int64(), LINE: pl.Int64(), FRAUD: pl.Boolean(), KNOWN: MOMENT}
        has_ids = self.reading.spec.column("id") in sampled.table.columns
        return Spool(
            spec=sampled.spec,
            rows=self.rows,
            schema=pl.Schema(sampled.table.schema | extras),
            labels=listed.drop(HAPPENED),
            extent=Extent(self.count - repeats, self.first, *quartiles, self.last),
            files=self.files,
            is_in_order=self.is_in_order,
            may_repeat=bool(repeats) if has_ids else len(self.files) > 1,
            labelled_from=listed[HAPPENED].to_physical().min() if sampled.unreachable else None,  # type: ignore[arg-type]
            left_out=sampled.left_out,
            log=log,
        )

    def _typed_pieces(self, paths: Sequence[Path]) -> Iterator[tuple[int, list[Sheet]]]:
        reading, rows = self.reading, 0
        for piece in all_pieces(paths, reading.spec.formats):
            log = Log(self.log.rejects)
            sheets = [self._typed(s, log) for s in piece.read(reading.spec.formats, log) if len(s)]
            rows += sum(map(len, sheets))
            self.log.faults += log.faults
            if log.faults:
                self.log.stop_at_faults(rows + SAMPLE_ROWS)
            said = set(map(without_numbers, self.log.notes))
            self.log.notes += [n for n in log.notes if without_numbers(n) not in said]
            yield piece.size, sheets

    def _typed(self, sheet: Sheet, log: Log) -> Sheet:
        """In the formats that the sample of its file proved, or else those of the other files."""
        reading, sampled = self.reading, self.reading.typist
        sheet, formats = recognised(sheet, reading.spec, log), sampled.formats()
        known = sampled.forms_by_sheet.setdefault(sheet.name, {})
        formats = replace(formats, columns=formats.columns | known)  # type: ignore[arg-type]
        typist = Typist(replace(reading.spec, formats=formats), sampled.secret, log)
        typed = reading.typed([sheet], typist).sheets[0]
        for name, form in typist.forms.items():
            if known.setdefault(name, form) != form:
                raise InputError(
                    f"{sheet.name}, column {quoted(name)}: from about row {sheet.row_numbers()[0]} "
                    f"on it is written another way ({quoted(form)}, not {quoted(known[name])}). "
                    "Export it again in one format, or keep each format in a file of its own."
                )
        return replace(typed, cells=reading.in_one_currency(typed.cells, log))

    def _take(self, sheet: Sheet) -> None:
        if not len(table := sheet.cells):
            return
        spec, times = self.reading.spec, table[self.time]
        if sheet.name != next(reversed(self.files.values()), None):
            self.files[self.count] = sheet.name
        micro = times.to_physical()
        self.is_in_order &= micro[0] >= self.last and micro.is_sorted()
        self.first, self.last = min(self.first, micro.min()), max(self.last, micro.max())  # type: ignore[type-var, assignment]

        own = label_stream(column_marks(table, None, spec, sheet.name), times, spec, Log()).labels
        fraud, known = (
            own[n].clear(len(table)).scatter(own["row"], own[n]) for n in ("fraud", "time")
        )
        places = pl.int_range(self.count, self.count + len(table), eager=True)
        extras = zip(
            (places, sheet.row_numbers().cast(pl.Int64), fraud, known), EXTRAS, strict=True
        )
        table = table.with_columns(column.alias(name) for column, name in extras)
        self._keep_sample(table, self._match(table))
        self.rows.add(table.drop(spec.having("label", "label_time"), strict=False))
        if (ids := column_of(table, spec, "id")) is not None:
            hashes = hash_keys(ids, self.reading.typist.secret)
            self.ids.add(pl.DataFrame({"id": hashes, "time": micro}))
        self.count += len(table)

    def _match(self, table: pl.DataFrame) -> pl.Series:
        """Give the labels that name these rows their places. Returns those rows."""
        directory, found = self.reading.directory(table), [pl.Series(dtype=pl.Int64)]
        for number, marks in enumerate(self.listed):
            waiting = marks.frame["row"].is_null().arg_true()
            rows = directory.rows(marks.frame["reference"].gather(waiting))
            named, rows = waiting.filter(rows.is_not_null()), rows.drop_nulls()
            frame = marks.frame.with_columns(
                marks.frame[name].clone().scatter(named, table[column].gather(rows))
                for name, column in (("row", PLACE), (HAPPENED, self.time))
            )
            self.listed[number] = replace(marks, frame=frame)
            found.append(rows)
        return pl.concat(found).unique().sort()

    def _keep_sample(self, table: pl.DataFrame, listed: pl.Series) -> None:
        """Every `step`th row, and the earliest few with each label and with a listed one."""
        self.even = stacked_tables(self.even, table.filter(pl.col(PLACE) % self.step == 0))
        while len(self.even) > 2 * SAMPLE_ROWS:
            self.step *= 2
            self.even = self.even.filter(pl.col(PLACE) % self.step == 0)
        label = next((name for name in self.reading.spec.having("label") if name in table), FRAUD)
        value = pl.col(label).cast(pl.String).alias("\tvalue")
        rare = table[label].value_counts(name="\tcount").filter(pl.col("\tcount") < len(table) / 20)
        telling = stacked_tables(
            self.telling,
            table.filter(pl.col(label).is_in(rare[label].implode())).with_columns(value),
            table[listed].with_columns(_none("\tvalue", pl.String())),
        ).sort(self.time)
        self.telling = telling.filter(pl.int_range(pl.len()).over("\tvalue") < SAMPLED_OF_A_LABEL)

    def _repeated_ids(self) -> int:
        """How many rows repeat an id. Repeats meet in one part, unless they differ in time."""
        repeats, clashing = 0, []
        for ids in self.ids.merged(8 * PART_ROWS):
            hashes = np.sort(ids["id"].to_numpy())
            if again := int(np.count_nonzero(hashes[1:] == hashes[:-1])):
                repeats += again
                clashing += (
                    ids.unique().filter(pl.col("id").is_duplicated())["id"].head(5).to_list()
                )
        if clashing:
            name, secret = str(self.reading.spec.column("id")), self.reading.typist.secret
            found = (
                rows.filter(np.isin(hash_keys(rows[name], secret), clashing[:5]))
                for rows in self.rows.merged(PART_ROWS)
            )
            rows = in_place_order(stacked_tables(*found))
            counted_once(stack_of(rows, self.files), self.reading.roles, Log())
        return repeats

    def _settled(self) -> tuple[Events, pl.DataFrame]:
        """The sample as events, with the settings filled, and the labels of the label files."""
        reading, spec = self.reading, self.reading.spec
        sample = stacked_tables(self.even, self.telling.drop("\tvalue")).unique(PLACE).sort(PLACE)
        reading.note_unmatched(self.listed)
        if reading.inferring:
            self.log.note(
                f"The files are long, so settings were inferred from {len(sample):,} rows spread "
                "over them. Other counts in these notes may be of those rows, or of one piece."
            )
        numbers = pl.int_range(len(sample), eager=True)
        row = pl.col("row").replace_strict(sample[PLACE], numbers, default=None)
        in_sample = [replace(marks, frame=marks.frame.with_columns(row)) for marks in self.listed]
        own = column_marks(sample, None, spec, reading.sheets[0].name)
        return reading.events(sample, own, in_sample, self.count), _judged(self.listed, spec)


def _judged(listed: list[Marks], spec: Spec) -> pl.DataFrame:
    """The labels of label files, each with the place and the time of its event."""
    named = [pl.DataFrame(schema={"row": pl.Int64, HAPPENED: MOMENT})]
    named += [marks.frame.select("row", HAPPENED).drop_nulls() for marks in listed]
    events = pl.concat(named).unique("row")
    row = pl.col("row").replace_strict(
        events["row"], pl.int_range(len(events), eager=True), default=None
    )
    numbered = [replace(marks, frame=marks.frame.with_columns(row)) for marks in listed]
    labels = label_stream(numbered, events[HAPPENED], spec, Log()).labels
    return labels.with_columns(events[name].gather(labels["row"]) for name in ("row", HAPPENED))


def stacked_tables(*tables: pl.DataFrame) -> pl.DataFrame:
    return pl.concat(tables, how="diagonal_relaxed").rechunk()


def _none(name: str, kind: pl.DataType | None = None) -> pl.Expr:
    return pl.lit(None, kind or pl.Int64).alias(name)


def without_numbers(note: str) -> str:
    return re.sub(r"[\d,]+|s\b", "", note)
