"""Reading files that are too long to hold: settings from a sample, then piece by piece to disk."""

import os
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain

import polars as pl

from tillwatch.ingest.events import (
    Events,
    Purpose,
    Reading,
    event_sheets,
    log_for,
    read_events,
    sheets_of,
    with_setting,
)
from tillwatch.ingest.log import Log
from tillwatch.ingest.pieces import Piece, all_pieces, text_size
from tillwatch.ingest.sheet import Sheet
from tillwatch.ingest.sources import Sources, only_files
from tillwatch.ingest.spool import (
    Spool,
)
from tillwatch.ingest.spooling import Spooling
from tillwatch.progress import Progress, silent
from tillwatch.spec import Spec

# Files that would take more than this as text are long.
LONG_BYTES = 256 << 20
SAMPLE_BYTES = 32 << 20


def open_events(
    sources: Sources,
    spec: Spec | None = None,
    *,
    labels: Sources = (),
    label: str | None = None,
    joins: Sources = (),
    rejects: str | os.PathLike[str] | None = None,
    secret: bytes,
    purpose: Purpose,
    progress: Progress = silent,
) -> Events | Spool:
    """As `read_events`. Long files are spooled, unless their rows can only be read all at once."""
    progress("Reading events", None)
    paths = only_files(sources)
    if (size := sum(map(text_size, paths))) > LONG_BYTES and not any_given(joins):
        log = log_for(rejects, [sources, labels])
        given = spec or Spec()
        starts = (
            start_of(piece, given, SAMPLE_BYTES / size)
            for piece in all_pieces(paths, given.formats)
        )
        sheets = event_sheets(by_file(chain.from_iterable(starts)), given, log)
        given = with_setting(given, sheets[0])
        reading = Reading(sheets, sheets_of(labels, given, log), given, label, secret, purpose, log)
        if reading.spec.column("time") and not any(sheet.export for sheet in sheets):
            return Spooling(reading).spool(paths, size, progress)
    return read_events(
        sources,
        spec,
        labels=labels,
        label=label,
        joins=joins,
        rejects=rejects,
        secret=secret,
        purpose=purpose,
    )


def any_given(sources: Sources) -> bool:
    return bool(len(sources)) if isinstance(sources, list | tuple) else sources is not None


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
