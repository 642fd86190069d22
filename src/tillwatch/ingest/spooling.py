"""Filling a spool: typing each piece, matching its labels, and keeping a sample to infer from."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from tillwatch.errors import InputError
from tillwatch.hashing import hash_keys
from tillwatch.ingest.columns import Typist
from tillwatch.ingest.events import Events, Reading
from tillwatch.ingest.extent import Extent
from tillwatch.ingest.labels import Marks, column_marks, label_stream
from tillwatch.ingest.log import Log, quoted
from tillwatch.ingest.pieces import Piece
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
from tillwatch.ingest.tally import Tally
from tillwatch.ingest.times import MOMENT
from tillwatch.jit import one_ahead
from tillwatch.progress import Progress
from tillwatch.spec import Spec

SAMPLE_ROWS = 1 << 19
# So that a rare label is in the sample too.
SAMPLED_OF_A_LABEL = 100
CLASHES_SHOWN = 5
HAPPENED, VALUE = "\thappened", "\tvalue"


class Spooling:
    """Takes typed pieces, and keeps what the settings that are still open will be inferred from."""

    def __init__(self, reading: Reading, keeps_fields: bool = True) -> None:
        self.reading, self.log, self.keeps_fields = reading, reading.log, keeps_fields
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
        # The events' own labels, and those among them that a label file may overrule.
        self.frauds, self.goods = 0, 0
        self.named = pl.DataFrame(schema={PLACE: pl.Int64, FRAUD: pl.Boolean})

    def spool(self, pieces: Iterable[Piece], size: int, progress: Progress) -> Spool:
        done, log = 0, self.log
        for piece_size, sheets in one_ahead(self._typed_pieces(pieces)):
            progress("Reading events", min(done / size, 1))
            done += piece_size
            for sheet in sheets:
                self._take(sheet)
        log.stop_at_faults(self.count)
        progress("Checking ids", None)
        repeats = self._repeated_ids()
        early, late = (self.rows.key_at(self.count * quarters // 4) for quarters in (1, 3))
        spool = self._spooled(repeats, (early, late))
        return spool if spool.may_repeat else replace(spool, counted=self._tally(spool.labels))

    def _tally(self, listed: pl.DataFrame) -> Tally:
        """Of events that do not repeat, which spares a pass over the spool."""
        standing = listed.drop_nulls("row").unique("row", keep="last")
        overruled = self.named.filter(pl.col(PLACE).is_in(standing["row"].implode()))[FRAUD]
        frauds = self.frauds + int(standing["fraud"].sum()) - int(overruled.sum())
        goods = self.goods + int((~standing["fraud"]).sum()) - int((~overruled).sum())
        days = (str(time)[:10] for time in pl.Series([self.first, self.last]).cast(MOMENT))
        return Tally(self.count, frauds, goods, *days)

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

    def _typed_pieces(self, pieces: Iterable[Piece]) -> Iterator[tuple[int, list[Sheet]]]:
        reading, rows = self.reading, 0
        for piece in pieces:
            log = Log(self.log.rejects)
            sheets = [self._typed(s, log) for s in piece.read(reading.spec.formats, log) if len(s)]
            rows += sum(map(len, sheets))
            self.log.take(log)
            if log.faults:
                self.log.stop_at_faults(rows + SAMPLE_ROWS)
            yield piece.size, sheets

    def _typed(self, sheet: Sheet, log: Log) -> Sheet:
        """In the formats that the sample of its file proved, or else those of the other files."""
        reading, sampled = self.reading, self.reading.typist
        sheet, formats = recognised(sheet, reading.spec, log), sampled.formats()
        known = sampled.forms_by_sheet.setdefault(sheet.name, {})
        formats = replace(formats, columns=formats.columns | known)  # type: ignore[arg-type]
        typist = Typist(replace(reading.spec, formats=formats), sampled.secret, log)
        typed = reading.typed([sheet], typist).sheets[0]
        self._take_forms(sheet, typist.forms)
        return replace(typed, cells=reading.in_one_currency(typed.cells, log))

    def _take_forms(self, piece: Sheet, forms: Mapping[str, str]) -> None:
        known = self.reading.typist.forms_by_sheet.setdefault(piece.name, {})
        for name, form in forms.items():
            if known.setdefault(name, form) != form:
                raise InputError(
                    f"{piece.name}, column {quoted(name)}: from about row {piece.row_numbers()[0]} "
                    f"on it is written another way ({quoted(form)}, not {quoted(known[name])}). "
                    "Export it again in one format, or keep each format in a file of its own."
                )

    def _take_place(self, file: str, rows: int, first: int, last: int) -> None:
        """For the next rows of a file, with these earliest and latest times."""
        if file != next(reversed(self.files.values()), None):
            self.files[self.count] = file
        self.count += rows
        self.first, self.last = min(self.first, first), max(self.last, last)

    def _take(self, sheet: Sheet) -> None:
        if not len(table := sheet.cells):
            return
        spec, times = self.reading.spec, table[self.time]
        micro, start = times.to_physical(), self.count
        self.is_in_order &= micro[0] >= self.last and micro.is_sorted()
        self._take_place(sheet.name, len(table), micro.min(), micro.max())  # type: ignore[arg-type]

        own = label_stream(column_marks(table, None, spec, sheet.name), times, spec, Log()).labels
        fraud, known = (
            own[n].clear(len(table)).scatter(own["row"], own[n]) for n in ("fraud", "time")
        )
        places = pl.int_range(start, self.count, eager=True)
        extras = zip(
            (places, sheet.row_numbers().cast(pl.Int64), fraud, known), EXTRAS, strict=True
        )
        table = table.with_columns(column.alias(name) for column, name in extras)
        named = self._match(table)
        self._keep_sample(table, named)
        self.frauds, self.goods = self.frauds + int(fraud.sum()), self.goods + int((~fraud).sum())
        self.named = stacked_tables(self.named, table[named, [PLACE, FRAUD]])
        fields = table.drop(spec.having("label", "label_time"), strict=False)
        self.rows.add(fields if self.keeps_fields else times.to_frame())
        self._keep_ids(table)

    def _keep_ids(self, table: pl.DataFrame) -> None:
        if self.reading.spec.column("id") in table.columns:
            self.ids.add(timed_ids(table, self.reading.spec, self.reading.typist.secret))

    def _match(self, table: pl.DataFrame) -> pl.Series:
        """Give the labels that name these rows their places. Returns those rows."""
        directory, found = self.reading.directory(table), [pl.Series(dtype=pl.Int64)]
        for number, marks in enumerate(self.listed):
            waiting = marks.frame["row"].is_null().arg_true()
            rows = directory.rows(marks.frame["reference"].gather(waiting))
            named, rows = waiting.filter(rows.is_not_null()), rows.drop_nulls()
            self._place_labels(number, named, table[PLACE][rows], table[self.time][rows])
            found.append(rows)
        return pl.concat(found).unique().sort()

    def _place_labels(
        self, source: int, labels: pl.Series, places: pl.Series, times: pl.Series
    ) -> None:
        marks = self.listed[source]
        columns = (
            marks.frame[name].clone().scatter(labels, values)
            for name, values in (("row", places), (HAPPENED, times))
        )
        self.listed[source] = replace(marks, frame=marks.frame.with_columns(columns))

    def _keep_sample(self, table: pl.DataFrame, listed: pl.Series) -> None:
        """Every `step`th row, and the earliest few with each label and with a listed one."""
        more = table.filter(pl.col(PLACE) % self.step == 0)
        self.even = pl.concat([self.even, more], how="diagonal_relaxed")
        while len(self.even) > 2 * SAMPLE_ROWS:
            self.step *= 2
            self.even = self.even.filter(pl.col(PLACE) % self.step == 0)
        label = next((name for name in self.reading.spec.having("label") if name in table), FRAUD)
        value = pl.col(label).cast(pl.String).alias(VALUE)
        rare = table[label].value_counts(name="\tcount").filter(pl.col("\tcount") < len(table) / 20)
        telling = stacked_tables(
            self.telling,
            table.filter(pl.col(label).is_in(rare[label].implode())).with_columns(value),
            table[listed].with_columns(_none(VALUE, pl.String())),
        ).sort(self.time)
        self.telling = telling.filter(pl.int_range(pl.len()).over(VALUE) < SAMPLED_OF_A_LABEL)

    def _repeated_ids(self) -> int:
        """How many rows repeat an id. Repeats meet in one part, unless they differ in time."""
        found = [repeats_in(ids) for ids in self.ids.merged(8 * PART_ROWS)]
        if self.keeps_fields and (clashing := first_clashes(found)):
            spec, secret = self.reading.spec, self.reading.typist.secret
            parts = self.rows.merged(PART_ROWS)
            self._refuse_clashes([with_ids(rows, spec, secret, clashing) for rows in parts])
        return sum(repeats for repeats, _ in found)

    def _refuse_clashes(self, rows: Sequence[pl.DataFrame]) -> None:
        """In the words of a whole reading."""
        stack = stack_of(in_place_order(stacked_tables(*rows)), self.files)
        counted_once(stack, self.reading.roles, Log())

    def _settled(self) -> tuple[Events, pl.DataFrame]:
        """The sample as events, with the settings filled, and the labels of the label files."""
        reading, spec = self.reading, self.reading.spec
        more = self.telling.filter(pl.col(PLACE) % self.step != 0).drop(VALUE).unique(PLACE)
        sample = stacked_tables(self.even, more).sort(PLACE)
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


def timed_ids(rows: pl.DataFrame, spec: Spec, secret: bytes) -> pl.DataFrame:
    ids, times = (rows[str(spec.column(role))] for role in ("id", "time"))
    return pl.DataFrame({"id": hash_keys(ids, secret), "time": times.to_physical()})


def repeats_in(ids: pl.DataFrame) -> tuple[int, list[int]]:
    """How many of these `timed_ids` repeat one, and a few that do so at another time."""
    hashes = np.sort(ids["id"].to_numpy())
    again = hashes[1:][hashes[1:] == hashes[:-1]]
    if not len(again):
        return 0, []
    repeated = ids.filter(pl.col("id").is_in(pl.Series(again).implode())).unique()
    clashing = repeated.filter(pl.col("id").is_duplicated())["id"].unique().sort()
    return len(again), clashing.head(CLASHES_SHOWN).to_list()


def first_clashes(found: Iterable[tuple[int, list[int]]]) -> list[int]:
    return [hashed for _, clashing in found for hashed in clashing][:CLASHES_SHOWN]


def with_ids(rows: pl.DataFrame, spec: Spec, secret: bytes, hashes: list[int]) -> pl.DataFrame:
    return rows.filter(np.isin(timed_ids(rows, spec, secret)["id"], hashes))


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
