"""Cutting long Parquet and CSV files into pieces that can each be read alone."""

import io
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO
from zipfile import ZipFile, is_zipfile

import numpy as np
import polars as pl

from tillwatch.ingest import sources
from tillwatch.ingest.delimited import HEAD_BYTES, Heading, heading_of, read_rows, undecodable
from tillwatch.ingest.log import Log
from tillwatch.ingest.records import from_frame
from tillwatch.ingest.sheet import LONGEST_CELL, Sheet, too_long
from tillwatch.spec import Formats

# Sizes are those of a table as text.
PIECE_BYTES = 32 << 20
BYTES_IN_A_CELL, USUAL_EXPANSION = 8, 5


@dataclass(frozen=True)
class Piece:
    """Rows `start` to `end` of a Parquet file, those bytes of a CSV file, or else a whole file."""

    name: str
    content: Path | bytes  # bytes are the piece alone, where its file cannot be read from midway
    size: int  # its share of the file's `text_size`
    start: int = 0
    end: int | None = None
    heading: Heading | None = None

    def read(self, formats: Formats, log: Log, share: float = 1) -> list[Sheet]:
        """With a `share` below 1, it may give only about that much of its start."""
        if self.end is None:
            return sources.read_sheets(self.content, formats, log)
        length = max(1, int((self.end - self.start) * share))
        with sources.reading(self.name):
            if self.heading is None:
                cells = pl.scan_parquet(self.content, glob=False).slice(self.start, length)
                sheet = replace(from_frame(self.name, cells.collect()), rows=self.start + 1)
            else:
                text = self._text(length + len(self.heading.above.encode()) + 2 * LONGEST_CELL)
                if len(text) < self.end - self.start:
                    text = text[: _records(self.name, text)[0]]
                sheet = read_rows(self.name, text, self.heading, log)
        sources.check_cells(sheet)
        return [sheet]

    def _text(self, most: int) -> bytes:
        if isinstance(self.content, bytes):
            return self.content[:most]
        with self.content.open("rb") as file:
            file.seek(self.start)
            return file.read(min(most, (self.end or 0) - self.start))


def text_size(path: Path) -> int:
    """Roughly the bytes that a file's table would take as text. A pipe has none."""
    if not path.is_file():
        return 0
    with sources.reading(str(path)):
        start = sources.first_bytes(path)
        if start.startswith(b"PAR1"):
            return _parquet_rows(path) * len(pl.read_parquet_schema(path)) * BYTES_IN_A_CELL
        is_packed = start.startswith((sources.ZIP, *sources.UNPACKERS))
        return path.stat().st_size * (USUAL_EXPANSION if is_packed else 1)


def all_pieces(paths: Iterable[Path], formats: Formats) -> Iterator[Piece]:
    for path in paths:
        yield from pieces_of(path, formats)


def pieces_of(path: Path, formats: Formats) -> Iterator[Piece]:
    name, size = str(path), text_size(path)
    if size <= PIECE_BYTES:
        yield Piece(name, path, size)
        return
    with sources.reading(name), ExitStack() as opened:
        if sources.first_bytes(path).startswith(b"PAR1"):
            rows = _parquet_rows(path)
            step = max(1, rows * PIECE_BYTES // size)
            for start in range(0, rows, step):
                end = min(start + step, rows)
                yield Piece(name, path, size * (end - start) // rows, start, end)
            return
        raw = opened.enter_context(path.open("rb"))
        file = _delimited_in(path, raw, opened)
        if file is None:
            yield Piece(name, path, size)
            return
        done, length = 0, path.stat().st_size
        for piece in _delimited_pieces(name, file, formats.encoding):
            if piece.start > max(sources.FREELY_EXPANDED, sources.MOST_EXPANSION * length):
                raise sources.expands_too_far(name)
            read = raw.tell() * size // length
            in_place = file is raw and formats.encoding is None
            yield replace(piece, content=path if in_place else piece.content, size=read - done)
            done = read


def _parquet_rows(path: Path) -> int:
    return int(pl.scan_parquet(path, glob=False).select(pl.len()).collect().item())


def _delimited_in(path: Path, raw: IO[bytes], opened: ExitStack) -> IO[bytes] | None:
    """The text of a CSV file, packed or not. None for any other kind."""
    start, name, file = sources.first_bytes(path), path.name, raw
    if start.startswith(sources.ZIP) and is_zipfile(path):
        archive = opened.enter_context(ZipFile(raw))
        members = archive.infolist()
        if len(members) != 1 or members[0].flag_bits & 1:
            return None
        name, file = members[0].filename, opened.enter_context(archive.open(members[0]))
    for magic, unpack in sources.UNPACKERS.items():
        if start.startswith(magic):
            file = opened.enter_context(unpack(raw))
    is_delimited = sources.is_delimited(name, file.read(8))
    file.seek(0)
    return file if is_delimited else None


def _delimited_pieces(name: str, file: IO[bytes], encoding: str | None) -> Iterator[Piece]:
    text = io.TextIOWrapper(file, encoding, newline="") if encoding else None

    def more() -> bytes:
        size = max(PIECE_BYTES, HEAD_BYTES)
        try:
            return text.read(size).encode(errors="replace") if text else file.read(size)
        except UnicodeError:
            raise undecodable(name, str(encoding)) from None

    block, start = more(), 0
    heading = heading_of(name, block[:HEAD_BYTES])
    while block:
        following = more()
        end, records = _records(name, block) if following else (len(block), 0)
        yield Piece(name, block[:end], 0, start, start + end, heading)
        heading = heading.after(records, block.count(b"\n", 0, end))
        block, start = block[end:] + following, start + end


def _records(name: str, block: bytes) -> tuple[int, int]:
    """Where the last whole record ends, and how many records there are."""
    letters = np.frombuffer(block, np.uint8)
    breaks = np.flatnonzero(letters == ord("\n" if b"\n" in block else "\r")) + 1
    if not len(breaks):
        raise too_long(name)
    if b'"' in block:
        outside = breaks[np.searchsorted(np.flatnonzero(letters == ord('"')), breaks) % 2 == 0]
        # No cell is this long, so then a quote is stray, as in: 5" screen.
        if len(outside) and outside[-1] > len(block) - HEAD_BYTES:
            breaks = outside
    return int(breaks[-1]), len(breaks)
