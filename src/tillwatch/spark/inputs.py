"""Files, addresses and DataFrames as pieces that wait on the executors."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession, functions

from tillwatch.errors import InputError
from tillwatch.ingest.log import Log
from tillwatch.ingest.pieces import BYTES_IN_A_CELL, PIECE_BYTES, Piece, pieces_of, text_size
from tillwatch.ingest.records import from_frame
from tillwatch.ingest.sheet import Sheet
from tillwatch.ingest.sources import Sources, check_cells
from tillwatch.spark.flow import Batches, Flow, Parcel
from tillwatch.spec import Formats

ADDRESS = re.compile(r"[a-z][a-z0-9+.-]+://")
ORIGIN = "\torigin"
TABLE = "the table"

# Pieces are in input order by this.
Rank = tuple[Any, ...]


@dataclass(frozen=True)
class TablePiece:
    """Rows of a DataFrame. It reads as a file's `Piece` does."""

    table: pl.DataFrame
    start: int = 0

    @property
    def end(self) -> int:
        return self.start + len(self.table)

    @property
    def size(self) -> int:
        return len(self.table) * self.table.width * BYTES_IN_A_CELL

    def read(self, formats: Formats, log: Log, share: float = 1) -> list[Sheet]:
        sheet = from_frame(TABLE, self.table.head(max(1, int(len(self.table) * share))))
        check_cells(sheet)
        return [replace(sheet, rows=self.start + 1)]


@dataclass(frozen=True)
class Pieces:
    flow: Flow[tuple[int, Piece | TablePiece]]  # each with its number in input order
    size: int  # as text


def is_address(source: object) -> bool:
    return isinstance(source, str) and bool(ADDRESS.match(source))


def listed(sources: Sources) -> list[Any]:
    return list(sources) if isinstance(sources, list | tuple) else [sources]


def file_pieces(spark: SparkSession, paths: Sequence[Path], formats: Formats, cores: int) -> Pieces:
    """A file is cut on an executor, as finding where rows end means reading it."""
    sizes = [text_size(path) for path in paths]
    firsts = pl.Series([0, *(size // PIECE_BYTES + 1 for size in sizes)]).cum_sum().to_list()
    files = [(n, path.resolve(), str(path), *firsts[n : n + 2]) for n, path in enumerate(paths)]
    tasks = sum(sizes) // PIECE_BYTES + cores
    cut = Flow.of(spark, files, tasks).each(partial(_cut, formats))
    return _numbered(cut.shuffled(addresses=firsts[-1], partitions=tasks).each(itemgetter(1)))


def frame_pieces(frame: DataFrame) -> Pieces:
    """In the order in which Spark would collect the rows."""
    return _numbered(Flow(frame.withColumn(ORIGIN, functions.spark_partition_id()), _of_table))


def parquet_at(spark: SparkSession, addresses: Sequence[str]) -> DataFrame:
    try:
        return spark.read.parquet(*addresses)
    except AnalysisException as error:
        why = str(error).splitlines()[0]
        raise InputError(f"cannot read Parquet files at {', '.join(addresses)}: {why}") from None


def address_pieces(spark: SparkSession, addresses: Sequence[str]) -> Pieces:
    """Parquet files that Spark reads, in order of their names, where Spark would go by size."""
    frame = parquet_at(spark, addresses)
    names = sorted(frame.inputFiles())
    ranks = spark.createDataFrame(pa.table({"\tfile": names, "\trank": range(len(names))}))
    about = frame.withColumns(
        {"\tfile": frame["_metadata.file_path"], "\tat": frame["_metadata.file_block_start"]}
    )
    ranked = about.join(ranks.hint("broadcast"), "\tfile", "left")
    origin = ranked["\trank"] * (1 << 40) + ranked["\tat"]
    own = ranked.withColumn(ORIGIN, origin).drop("\tfile", "\tat", "\trank")
    return _numbered(Flow(own, _of_table))


def whole_table(pieces: Pieces) -> pl.DataFrame:
    numbered = sorted(pieces.flow.collect(), key=itemgetter(0))
    return pl.concat(piece.table for _, piece in numbered if isinstance(piece, TablePiece))


def as_polars(frame: DataFrame) -> pl.DataFrame:
    return _in_utc(frame.toArrow())


def _in_utc(table: pa.Table) -> pl.DataFrame:
    """Spark's times have no zone of their own. Its session's must not change a feature."""
    fields = [
        field.with_type(pa.timestamp("us", "UTC")) if getattr(field.type, "tz", None) else field
        for field in table.schema
    ]
    return pl.DataFrame(table.cast(pa.schema(fields)))


def _of_table(batches: Batches) -> Iterator[tuple[Rank, TablePiece]]:
    def runs() -> Iterator[tuple[int, pl.DataFrame]]:
        for batch in batches:
            table = _in_utc(pa.Table.from_batches([batch]))
            for run in table.partition_by(ORIGIN) if len(table) else ():
                yield run[ORIGIN][0], run.drop(ORIGIN)

    for origin, run in groupby(runs(), itemgetter(0)):
        held, number = list[pl.DataFrame](), 0
        for _, table in run:
            if sum(map(len, held)) * table.width * BYTES_IN_A_CELL >= PIECE_BYTES:
                yield (origin, number), TablePiece(pl.concat(held).rechunk())
                held, number = [], number + 1
            held.append(table)
        yield (origin, number), TablePiece(pl.concat(held).rechunk())


def _cut(formats: Formats, file: tuple[int, Path, str, int, int]) -> Iterator[Parcel]:
    rank, path, name, first, end = file
    try:
        if not path.is_file():
            raise InputError(
                f"{name}: an executor cannot find this file. Put the events in a folder that "
                "every machine has at one path, or give an address such as s3a://bucket/events."
            )
        for n, piece in enumerate(pieces_of(path, formats)):
            yield Parcel(min(first + n, end - 1), n, ((rank, n), replace(piece, name=name)))
    except InputError as error:
        yield Parcel(first, -1, error)


def _numbered(pieces: Flow[tuple[Rank, Piece | TablePiece]]) -> Pieces:
    pieces = pieces.kept()
    found = sorted(pieces.each(_measured).collect())
    starts = pl.Series([0, *(rows for _, _, rows in found)]).cum_sum()
    places = {rank: (n, starts[n]) for n, (rank, _, _) in enumerate(found)}
    return Pieces(pieces.each(partial(_placed, places)), sum(size for _, size, _ in found))


def _measured(ranked: tuple[Rank, Piece | TablePiece]) -> Iterator[tuple[Rank, int, int]]:
    rank, piece = ranked
    yield rank, piece.size, len(piece.table) if isinstance(piece, TablePiece) else 0


def _placed(
    places: dict[Rank, tuple[int, int]], ranked: tuple[Rank, Piece | TablePiece]
) -> Iterator[tuple[int, Piece | TablePiece]]:
    (number, start), piece = places[ranked[0]], ranked[1]
    yield number, replace(piece, start=start) if isinstance(piece, TablePiece) else piece
