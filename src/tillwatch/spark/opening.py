"""From what the user names to periods on the executors."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from pyspark.sql import DataFrame, SparkSession

from tillwatch.errors import InputError
from tillwatch.ingest import Given, Sources, long_files, read_whole
from tillwatch.ingest.events import Purpose, Reading
from tillwatch.ingest.long_files import by_file, start_of
from tillwatch.ingest.pieces import Piece, text_size
from tillwatch.ingest.sheet import Sheet
from tillwatch.ingest.sources import only_files
from tillwatch.progress import Progress, silent
from tillwatch.spark import inputs, periods
from tillwatch.spark.inputs import Pieces, TablePiece
from tillwatch.spark.periods import Earlier, Periods
from tillwatch.spark.sizes import Sizes
from tillwatch.spark.spooling import Piecewise
from tillwatch.spec import Spec


def open_periods(
    spark: SparkSession,
    given: Given,
    spec: Spec | None,
    secret: bytes,
    purpose: Purpose,
    progress: Progress = silent,
    earlier: Earlier | None = None,
) -> Periods:
    """Settings are inferred from the rows that one machine would infer them from.

    So the driver reads short files whole, where it must infer. Joined files and known exports can
    only be read whole.
    """
    progress("Reading events", None)
    sizes, spec = Sizes.of(spark), spec or Spec()
    labels, joins = _on_the_driver(spark, given.labels), _on_the_driver(spark, given.joins)
    sources = inputs.listed(given.events)
    is_sparks = any(isinstance(one, DataFrame) or inputs.is_address(one) for one in sources)
    pieces = _pieces_in_spark(spark, sources) if is_sparks else None
    paths = [] if is_sparks else only_files(sources)
    given = replace(given, events=paths, labels=labels, joins=joins)
    size = pieces.size if pieces else sum(map(text_size, paths))
    is_long = size > long_files.LONG_BYTES
    can_be_cut = size and all(path.is_file() for path in paths) and not joins
    if can_be_cut and (is_long or purpose == "score"):
        log = given.new_log()
        pieces = pieces or inputs.file_pieces(spark, paths, spec.formats, sizes.cores)
        reading = Reading(_sample(pieces, spec, size), given, spec, secret, purpose, log)
        _check_timed(reading.spec)
        if reading.can_go_by_pieces:
            spooled = Piecewise(reading).spread(pieces, sizes)
            progress("Sorting events by time", None)
            return periods.of_spooled(spooled, secret, sizes, earlier)
    if is_sparks and is_long:
        raise InputError(
            "joined tables and known exports are read whole, and these events are too many for "
            "that. Join them in Spark first, and name the columns' roles in a spec."
        )
    whole = inputs.whole_table(pieces) if pieces and is_sparks else sources
    events = read_whole(replace(given, events=whole), spec, secret, purpose)
    _check_timed(events.spec)
    return periods.of_events(spark, events, secret, sizes, earlier)


def _pieces_in_spark(spark: SparkSession, sources: list[Sources]) -> Pieces:
    if all(map(inputs.is_address, sources)):
        pieces = inputs.address_pieces(spark, sources)
    elif len(sources) == 1:
        pieces = inputs.frame_pieces(sources[0])
    else:
        raise InputError("give the events as one DataFrame, as addresses or as paths, not a mix.")
    if not pieces.size:
        raise InputError(f"{inputs.TABLE} has no events. Choose a period that has some.")
    return pieces


def _on_the_driver(spark: SparkSession, sources: Sources) -> list[Sources]:
    def fetched(one: Sources) -> Sources:
        if inputs.is_address(one):
            one = inputs.parquet_at(spark, [one])
        return inputs.as_polars(one) if isinstance(one, DataFrame) else one

    return [fetched(one) for one in inputs.listed(sources) if one is not None]


def _sample(pieces: Pieces, spec: Spec, size: int) -> list[Sheet]:
    share = min(1, long_files.SAMPLE_BYTES / size)
    starts = pieces.flow.each(partial(_start, spec, share)).collect()
    return by_file(sheet for _, own in sorted(starts, key=lambda pair: pair[0]) for sheet in own)


def _start(
    spec: Spec, share: float, numbered: tuple[int, Piece | TablePiece]
) -> Iterator[tuple[int, list[Sheet]]]:
    yield numbered[0], start_of(numbered[1], spec, share)  # type: ignore[arg-type]


def _check_timed(spec: Spec) -> None:
    if spec.column("time") is None:
        raise InputError(
            "Spark shares out events by time, and no column here gives the time. Give one the "
            'role "time" in a spec, or run this table on one machine.'
        )
