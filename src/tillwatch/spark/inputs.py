"""Files, addresses and DataFrames as pieces that wait on the executors."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa  # type: ignore[import-untyped]
from pyspark import TaskContext
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession, functions

from tillwatch.errors import InputError
from tillwatch.ingest.log import Log
from tillwatch.ingest.pieces import BYTES_IN_A_CELL, PIECE_BYTES, Piece, pieces_of, text_size
from tillwatch.ingest.records import from_frame
from tillwatch.ingest.sheet import Sheet, distinct_headers
from tillwatch.ingest.sources import Sources, check_cells, first_bytes
from tillwatch.spark.flow import Batches, Flow, Parcel
from tillwatch.spec import Formats

ADDRESS = re.compile(r"[a-z][a-z0-9+.-]+://")
ORIGIN, FILE, START = "\torigin", "\tfile", "\tstart"  # No header holds a tab.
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
    in_place: list[Piece]  # all of them, if reading them again is quicker than keeping them


def is_address(source: object) -> bool:
    return isinstance(source, str) and bool(ADDRESS.match(source))


def listed(sources: Sources) -> list[Any]:
    return list(sources) if isinstance(sources, list | tuple) else [sources]


def file_pieces(spark: SparkSession, paths: Sequence[Path], formats: Formats, cores: int) -> Pieces:
    """A file is cut on an executor, as finding where rows end means reading it."""
    sizes = [text_size(path) for path in paths]
    firsts = list(accumulate((size // PIECE_BYTES + 1 for size in sizes), initial=0))
    files = [(n, path.absolute(), str(path), *firsts[n : n + 2]) for n, path in enumerate(paths)]
    tasks = sum(sizes) // PIECE_BYTES + cores
    cut = Flow.of(spark, files, tasks).each(partial(_cut, formats))
    return _numbered(cut.shuffled(addresses=firsts[-1], partitions=tasks).each(itemgetter(1)))


def frame_pieces(frame: DataFrame) -> Pieces:
    """In the order in which Spark would collect the rows."""
    # Not `spark_partition_id`, which Spark makes 0 for every row of a table from the driver.
    return _table_pieces(frame.select("*", functions.lit(0)))


def parquet_at(spark: SparkSession, addresses: Sequence[str]) -> DataFrame:
    try:
        return spark.read.parquet(*addresses)
    except AnalysisException as error:
        why = str(error).splitlines()[0]
        raise InputError(f"cannot read Parquet files at {', '.join(addresses)}: {why}") from None


def address_pieces(spark: SparkSession, addresses: Sequence[str]) -> Pieces:
    """Parquet files that Spark reads, in order of their names, where Spark would go by size."""
    frame = parquet_at(spark, addresses)
    file, start = (frame[f"_metadata.file_{name}"] for name in ("path", "block_start"))
    names = sorted(row[0] for row in frame.select(file).distinct().collect())
    origins = pa.table({FILE: pa.array(names, pa.string()), ORIGIN: np.arange(len(names)) << 40})
    placed = frame.select("*", file.alias(FILE), start.alias(START))
    placed = placed.join(spark.createDataFrame(origins).hint("broadcast"), FILE)
    return _table_pieces(
        placed.withColumn(ORIGIN, placed[ORIGIN] + placed[START]).drop(FILE, START)
    )


def _table_pieces(frame: DataFrame) -> Pieces:
    """Its last column, and then its partitions, rank the stretches that its rows come in."""
    headers = [*distinct_headers(frame.columns[:-1]), ORIGIN]
    # PySpark would take a dot in a name for a nested field.
    plain = frame.toDF(*(f"c{n}" for n in range(len(headers))))
    return _numbered(Flow(plain, partial(_of_table, headers)))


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


def _of_table(headers: list[str], batches: Batches) -> Iterator[tuple[Rank, TablePiece]]:
    def runs() -> Iterator[tuple[int, pl.DataFrame]]:
        for batch in batches:
            table = _in_utc(pa.Table.from_batches([batch]).rename_columns(headers))
            for run in table.partition_by(ORIGIN) if len(table) else ():
                yield run[ORIGIN][0], run.drop(ORIGIN)

    task = TaskContext.get()
    assert task
    partition = task.partitionId()
    for origin, run in groupby(runs(), itemgetter(0)):
        held, number = list[pl.DataFrame](), 0
        for _, table in run:
            if sum(map(len, held)) * table.width * BYTES_IN_A_CELL >= PIECE_BYTES:
                yield (origin, partition, number), TablePiece(pl.concat(held).rechunk())
                held, number = [], number + 1
            held.append(table)
        yield (origin, partition, number), TablePiece(pl.concat(held).rechunk())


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
    ranks, sizes, rows, in_place = list(zip(*sorted(pieces.each(_measured).collect()))) or [()] * 4  # noqa: B905
    places = dict(zip(ranks, enumerate(accumulate(rows, initial=0)), strict=False))
    again = list(in_place) if all(in_place) else []
    return Pieces(pieces.each(partial(_placed, places)), sum(sizes), again)


def _measured(
    ranked: tuple[Rank, Piece | TablePiece],
) -> Iterator[tuple[Rank, int, int, Piece | None]]:
    rank, piece = ranked
    if isinstance(piece, TablePiece):
        yield rank, piece.size, len(piece.table), None
    else:
        is_parquet = isinstance(piece.content, Path) and first_bytes(piece.content)[:4] == b"PAR1"
        yield rank, piece.size, 0, piece if is_parquet else None


def _placed(
    places: dict[Rank, tuple[int, int]], ranked: tuple[Rank, Piece | TablePiece]
) -> Iterator[tuple[int, Piece | TablePiece]]:
    (number, start), piece = places[ranked[0]], ranked[1]
    yield number, replace(piece, start=start) if isinstance(piece, TablePiece) else piece
