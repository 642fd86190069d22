"""The reading of long files, with each piece on an executor. The rules are `Spooling`'s own."""

from collections.abc import Iterator, Sequence
from copy import copy, deepcopy
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate

import numpy as np
import polars as pl

from tillwatch.ingest import Spool, spooling
from tillwatch.ingest.log import Log
from tillwatch.ingest.pieces import Piece
from tillwatch.ingest.runs import Runs
from tillwatch.ingest.sheet import Sheet
from tillwatch.ingest.spool import PLACE
from tillwatch.ingest.spooling import (
    HAPPENED,
    VALUE,
    Spooling,
    first_clashes,
    repeats_in,
    stacked_tables,
    timed_ids,
    with_ids,
)
from tillwatch.spark.flow import Flow, Parcel, Shared
from tillwatch.spark.inputs import Pieces, TablePiece
from tillwatch.spark.sizes import Sizes
from tillwatch.spec import Spec
from tillwatch.windows.terms import Ints

TIMES_OF_A_PIECE = 256
# Where nothing is inferred, a sample only shows the types of the columns.
SAMPLE_FOR_TYPES = 2048


class Held(Runs):
    """Rows that are few enough to stay in memory."""

    def __init__(self, *frames: pl.DataFrame) -> None:
        self.frames = list(frames)

    def add(self, frame: pl.DataFrame) -> None:
        self.frames.append(frame)

    def merged(self, rows: int, since: int = 0) -> Iterator[pl.DataFrame]:
        yield stacked_tables(*self.frames)


@dataclass(frozen=True)
class Typed:
    number: int  # of its piece
    sheets: list[Sheet]
    log: Log
    forms: dict[str, dict[str, str]]  # of each sheet's columns


@dataclass(frozen=True)
class Glance:
    """A typed piece without its rows."""

    typed: Typed
    rows: list[int]  # of each sheet
    times: Ints  # evenly spread over its rows in order of time, with the first and the last


@dataclass(frozen=True)
class Spooled:
    spool: Spool  # with no rows
    rows: Flow[pl.DataFrame]
    times: Ints
    weights: np.ndarray  # how many events each of those times stands for
    rereading: "Rereading | None"


@dataclass
class Rereading:
    """Reads any period's rows from the files: quicker than a shuffle, if they are in order."""

    spooling: "Piecewise"
    pieces: list[Piece]
    firsts: list[int]  # the place of each one's first row
    spans: dict[int, tuple[int, int]]  # the first and last time of each that has rows
    _latest: dict[int, list[pl.DataFrame]] = field(default_factory=dict)

    def holding(self, start: int, end: int) -> list[int]:
        return [n for n, (first, last) in self.spans.items() if start <= last and first < end]

    def rows(self, start: int, end: int) -> pl.DataFrame:
        """From one time until another. The next period will mostly need the same pieces."""
        numbers = self.holding(start, end) or [min(self.spans)]
        self._latest = {n: self._latest.get(n) or self._read(n) for n in numbers}
        parts = [self._within(own, start, end) for held in self._latest.values() for own in held]
        return pl.concat(parts, how="diagonal_relaxed")

    def _within(self, rows: pl.DataFrame, start: int, end: int) -> pl.DataFrame:
        time = rows[self.spooling.time].to_physical()
        if time.is_sorted():
            return rows[time.search_sorted(start, "left") : time.search_sorted(end, "left")]
        return rows.filter(time.is_between(start, end, "left"))

    def _read(self, number: int) -> list[pl.DataFrame]:
        typed = self.spooling.typed(number, self.pieces[number])
        return self.spooling.taken(typed, self.firsts[number])


class Piecewise(Spooling):
    """The driver's copy gathers what each piece's copy found."""

    is_sampling = True

    def spread(self, pieces: Pieces, sizes: Sizes) -> Spooled:
        untyped = self._for_a_piece()
        typed = pieces.flow.each(partial(_typed, pieces.flow.share(untyped)))
        typed = typed if pieces.in_place else typed.kept()
        glances = sorted(typed.each(partial(_glance, self.time)).collect(), key=_number)
        firsts = list(accumulate((sum(glance.rows) for glance in glances), initial=0))
        for glance in glances:
            self._take_glance(glance)
        self.log.stop_at_faults(self.count)
        wanted = 2 * spooling.SAMPLE_ROWS if self.reading.inferring else SAMPLE_FOR_TYPES
        while -(-self.count // self.step) > wanted:
            self.step *= 2
        each = typed.share(self._for_a_piece())
        found = typed.each(partial(_sampled, each, firsts)).collect()
        self._take_samples([piece for _, piece in sorted(found, key=lambda pair: pair[0])])
        rows = typed.each(partial(_rows, each, firsts))
        spool = self._spooled(self._repeats(rows, sizes), (0, 0))
        weights = [np.full(len(g.times), sum(g.rows) / max(len(g.times), 1)) for g in glances]
        times = np.concatenate([glance.times for glance in glances])
        spans = {_number(g): (int(g.times[0]), int(g.times[-1])) for g in glances if len(g.times)}
        again = Rereading(untyped, pieces.in_place, firsts, spans) if pieces.in_place else None
        return Spooled(replace(spool, rows=Held()), rows, times, np.concatenate(weights), again)

    def typed(self, number: int, piece: Piece | TablePiece) -> Typed:
        own = self._for_a_piece()
        log, reading = own.log, own.reading
        sheets = [own._typed(s, log) for s in piece.read(reading.spec.formats, log) if len(s)]
        log.stop_at_faults(sum(map(len, sheets)) + spooling.SAMPLE_ROWS)
        forms = {sheet.name: reading.typist.forms_by_sheet[sheet.name] for sheet in sheets}
        return Typed(number, sheets, log, forms)

    def taken(self, typed: Typed, first: int) -> list[pl.DataFrame]:
        """Its rows as a spool holds them, from this place on."""
        own, rows = self._for_a_piece(first), Held()
        own.listed, own.is_sampling, own.rows = [], False, rows
        for sheet in typed.sheets:
            own._take(sheet)
        return rows.frames

    def _for_a_piece(self, first: int = 0) -> "Piecewise":
        """A copy that has taken nothing, and holds no sample."""
        own, log = copy(self), Log(self.log.rejects)
        own.reading = reading = copy(self.reading)
        own.log = reading.log = log
        reading.sheets, reading.label_sheets = [], []
        reading.typist = deepcopy(replace(reading.typist, log=log))
        own.listed, own.files, own.count = list(self.listed), {}, first
        own.rows, own.ids = Held(), Held()
        return own

    def _keep_ids(self, table: pl.DataFrame) -> None:
        """They meet in a shuffle of their own."""

    def _keep_sample(self, table: pl.DataFrame, listed: pl.Series) -> None:
        if self.is_sampling:
            super()._keep_sample(table, listed)

    def _take_glance(self, glance: Glance) -> None:
        self.log.take(glance.typed.log)
        for sheet, rows in zip(glance.typed.sheets, glance.rows, strict=True):
            if rows:
                self._take_forms(sheet, glance.typed.forms[sheet.name])
                self._take_place(sheet.name, rows, *glance.times[[0, -1]].tolist())

    def _take_samples(self, pieces: Sequence["Sampled"]) -> None:
        self.even = stacked_tables(*(piece.even for piece in pieces))
        named = [pl.Series(dtype=pl.Int64)]
        for number in range(len(self.listed)):
            found = pl.concat(piece.matched[number] for piece in pieces)
            found = found.unique("label", keep="first", maintain_order=True)
            self._place_labels(number, found["label"], found["row"], found[HAPPENED])
            named.append(found["row"])
        # Of an event's repeats a label names the first, though each piece found its own.
        self.telling = stacked_tables(*(piece.telling for piece in pieces)).filter(
            pl.col(VALUE).is_not_null() | pl.col(PLACE).is_in(pl.concat(named).implode())
        )
        # Taking no more rows thins those with rare labels as one machine would.
        self._keep_sample(self.even.clear(), named[0])

    def _repeats(self, rows: Flow[pl.DataFrame], sizes: Sizes) -> int:
        """How many rows repeat an id. Repeats meet in one period, unless they differ in time."""
        spec, secret = self.reading.spec, self.reading.typist.secret
        if spec.column("id") not in self.even.columns:
            return 0
        buckets = sizes.tasks(self.count, sizes.cell(self.count))
        ids = rows.each(partial(_ids_by_hash, spec, secret, buckets))
        found = ids.shuffled(addresses=buckets, partitions=buckets).each(_clashes).collect()
        if clashing := first_clashes(found):
            self._refuse_clashes(rows.each(partial(_with_ids, spec, secret, clashing)).collect())
        return sum(repeats for repeats, _ in found)


@dataclass(frozen=True)
class Sampled:
    even: pl.DataFrame
    telling: pl.DataFrame
    matched: list[pl.DataFrame]  # of each label file: `label`, and its event's place and time


def _number(glance: Glance) -> int:
    return glance.typed.number


def _typed(shared: Shared[Piecewise], numbered: tuple[int, Piece | TablePiece]) -> Iterator[Typed]:
    yield shared.value.typed(*numbered)


def _glance(time: str, typed: Typed) -> Iterator[Glance]:
    parts = [sheet.cells[time].to_physical().to_numpy() for sheet in typed.sheets]
    times = np.sort(np.concatenate([np.empty(0, np.int64), *parts]), kind="stable")
    ranks = np.linspace(0, len(times) - 1, min(len(times), TIMES_OF_A_PIECE)).astype(int)
    names = [Sheet(sheet.name, pl.DataFrame(), sheet.row_numbers()[:1]) for sheet in typed.sheets]
    yield Glance(replace(typed, sheets=names), list(map(len, parts)), times[ranks])


def _sampled(
    shared: Shared[Piecewise], firsts: list[int], typed: Typed
) -> Iterator[tuple[int, Sampled]]:
    own = shared.value._for_a_piece(firsts[typed.number])
    for sheet in typed.sheets:
        own._take(sheet)
    matched = [
        marks.frame.select("row", HAPPENED).with_row_index("label").drop_nulls("row")
        for marks in own.listed
    ]
    if own.files:
        yield typed.number, Sampled(own.even, own.telling, matched)


def _rows(shared: Shared[Piecewise], firsts: list[int], typed: Typed) -> list[pl.DataFrame]:
    return shared.value.taken(typed, firsts[typed.number])


def _ids_by_hash(spec: Spec, secret: bytes, buckets: int, rows: pl.DataFrame) -> Iterator[Parcel]:
    if spec.column("id") in rows.columns:
        ids = timed_ids(rows, spec, secret).with_columns(bucket=pl.col("id") % buckets)
        for own in ids.partition_by("bucket"):
            yield Parcel(own["bucket"][0], 0, own.drop("bucket"))


def _clashes(arrived: tuple[int, Iterator[pl.DataFrame]]) -> Iterator[tuple[int, list[int]]]:
    yield repeats_in(pl.concat(arrived[1]))


def _with_ids(
    spec: Spec, secret: bytes, hashes: list[int], rows: pl.DataFrame
) -> Iterator[pl.DataFrame]:
    if spec.column("id") in rows.columns:
        yield with_ids(rows, spec, secret, hashes)
