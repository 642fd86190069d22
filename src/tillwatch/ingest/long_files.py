"""Reading files that are too long to hold: settings from a sample, then piece by piece to disk."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import polars as pl

from tillwatch.ingest.events import Events, Purpose, Reading, read_whole
from tillwatch.ingest.given import Given
from tillwatch.ingest.log import Log
from tillwatch.ingest.pieces import Piece, all_pieces, text_size
from tillwatch.ingest.sheet import Sheet
from tillwatch.ingest.sources import only_files
from tillwatch.ingest.spool import Spool
from tillwatch.ingest.spooling import Spooling
from tillwatch.progress import Progress, silent
from tillwatch.spec import Spec

# Files that would take more than this as text are long.
LONG_BYTES = 256 << 20
SAMPLE_BYTES = 32 << 20


def open_events(
    given: Given,
    spec: Spec | None = None,
    *,
    secret: bytes,
    purpose: Purpose,
    progress: Progress = silent,
    summary_only: bool = False,
) -> Events | Spool:
    """As `read_whole`. Long files are spooled, unless their rows can only be read all at once.

    With `summary_only`, a spool may hold nothing of its events but their tally and their times.
    """
    progress("Reading events", None)
    spec, paths = spec or Spec(), only_files(given.events)
    size = sum(map(text_size, paths))
    if size <= LONG_BYTES or given.has_joins:
        return read_whole(given, spec, secret, purpose)
    log = given.new_log()
    sample, pieces = _sampled(paths, spec, SAMPLE_BYTES / size)
    reading = Reading(sample, given, spec, secret, purpose, log)
    if not reading.can_go_by_pieces:
        return read_whole(given, spec, secret, purpose)
    # Repeats are told from clashes by their fields, and several files often overlap.
    keeps_fields = not summary_only or len(paths) > 1
    spool = Spooling(reading, keeps_fields).spool(pieces, size, progress)
    if spool.may_repeat and not keeps_fields:
        return open_events(given, spec, secret=secret, purpose=purpose, progress=progress)
    return spool


def _sampled(paths: list[Path], spec: Spec, share: float) -> tuple[list[Sheet], Iterable[Piece]]:
    """A sample, and the pieces. They are cut anew only if holding them would hold their text."""
    starts, cut, is_whole = list[Sheet](), list[Piece](), True
    for piece in all_pieces(paths, spec.formats):
        starts += start_of(piece, spec, share)
        if is_whole := is_whole and isinstance(piece.content, Path):
            cut.append(piece)
    return by_file(starts), cut if is_whole else all_pieces(paths, spec.formats)


def start_of(piece: Piece, spec: Spec, share: float) -> list[Sheet]:
    """About this share of a piece. Its bad rows are met again when it is read whole."""
    sheets = piece.read(spec.formats, Log(), share)
    if piece.end is not None:
        return sheets
    return [s.keep(pl.int_range(len(s), eager=True) <= share * len(s)) for s in sheets]


def by_file(sheets: Iterable[Sheet]) -> list[Sheet]:
    """One sheet for each file."""
    starts: dict[str, list[Sheet]] = {}
    for sheet in sheets:
        starts.setdefault(sheet.name, []).append(sheet)
    return [
        replace(
            sheets[0],
            cells=pl.concat([sheet.cells for sheet in sheets], how="diagonal_relaxed").rechunk(),
            rows=pl.concat([sheet.row_numbers() for sheet in sheets]),
        )
        for sheets in starts.values()
    ]
