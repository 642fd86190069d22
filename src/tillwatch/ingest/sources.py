"""From paths, folders, globs and dataframes to sheets."""

import bz2
import glob
import gzip
import io
import lzma
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import IO, Any

import polars as pl

from tillwatch.errors import InputError
from tillwatch.ingest.cards import reduce_cards_in_text
from tillwatch.ingest.delimited import Content, decode, read_delimited
from tillwatch.ingest.log import Log
from tillwatch.ingest.records import from_frame, from_pandas, read_json
from tillwatch.ingest.sheet import LONGEST_CELL, Sheet, first_true, too_long
from tillwatch.ingest.workbooks import read_workbook
from tillwatch.spec import Formats

# A path, folder or glob; a Polars, pandas or Arrow table; or a list of those.
Sources = Any

JSON = {".json", ".jsonl", ".ndjson"}
TABLES = {".csv", ".tsv", ".parquet", ".pq", ".xlsx", ".xlsm", ".xls", ".ods", ".arrow", ".feather"}
TABLES |= {".jsonl", ".ndjson", ".gz", ".bz2", ".xz", ".zip"}
MAYBE_TABLES = {".txt", ".json"}
UNPACKERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh9": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
ZIP, OLD_WORKBOOK = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
BINARY = (b"PAR1", b"ARROW1", b"%PDF", OLD_WORKBOOK, ZIP, *UNPACKERS)
MOST_EXPANSION = 200
FREELY_EXPANDED = 256 << 20


def files(sources: Sources) -> list[Path]:
    """The files that the sources name, each once."""
    paths = [item for item in _expanded(sources) if isinstance(item, Path)]
    return list(dict.fromkeys(paths))


def only_files(sources: Sources) -> list[Path]:
    """As `files`, but none if there is a table among the sources."""
    items = list(_expanded(sources))
    if not all(isinstance(item, Path) for item in items):
        return []
    return list({path.resolve(): path for path in items}.values())


def read_sheets(sources: Sources, formats: Formats, log: Log) -> list[Sheet]:
    sheets, seen = list[Sheet](), set[Path]()
    for item in _expanded(sources):
        if not isinstance(item, Path):
            name = f"table {len(sheets) + 1}" if sheets else "the table"
            sheets.append(from_frame(name, _as_polars(item)))
        elif item.resolve() not in seen:
            seen.add(item.resolve())
            sheets += _read_file(item, formats, log)
    for sheet in sheets:
        check_cells(sheet)
    return sheets


def read_table(path: Sources, formats: Formats | None = None) -> pl.DataFrame:
    """Any ordinary table, untyped and under its own header. Only card numbers are masked."""
    log = Log()
    sheets = read_sheets(path, formats or Formats(), log)
    log.stop_at_faults(rows_read=0)
    table = pl.concat([sheet.cells for sheet in sheets], how="diagonal_relaxed")
    return table.with_columns(reduce_cards_in_text(c, None) for c in table if c.dtype == pl.String)


def _expanded(sources: Sources) -> Iterator[Any]:
    if isinstance(sources, list | tuple):
        for source in sources:
            yield from _expanded(source)
    elif isinstance(sources, str | os.PathLike):
        yield from _paths(os.fspath(sources))
    elif sources is not None:
        yield sources


def _paths(pattern: str) -> list[Path]:
    pattern = os.path.expanduser(pattern)  # noqa: PTH111
    found = [pattern] if os.path.exists(pattern) else glob.glob(pattern, recursive=True)  # noqa: PTH110, PTH207
    if not found:
        raise InputError(f"{pattern}: there is no such file or folder.")
    paths = []
    for path in map(Path, sorted(found)):
        if not path.is_dir():
            paths.append(path)
        elif tables := _tables([p.relative_to(path) for p in path.rglob("*") if p.is_file()]):
            paths += [path / table for table in tables]
        else:
            raise InputError(f"{path} holds no CSV, Excel, Parquet or JSON Lines file.")
    return paths


def _tables(paths: list[PurePath]) -> list[PurePath]:
    """The tables in a folder or an archive, without what programs leave beside them."""
    visible = [p for p in paths if not any(part.startswith((".", "_", "~$")) for part in p.parts)]
    return sorted(p for p in visible if p.suffix.lower() in TABLES) or sorted(
        p for p in visible if p.suffix.lower() in MAYBE_TABLES
    )


def _as_polars(table: Any) -> pl.DataFrame:
    if isinstance(table, pl.DataFrame):
        return table
    if isinstance(table, pl.LazyFrame):
        return table.collect()
    if hasattr(table, "iloc") and hasattr(table, "columns"):
        return from_pandas(table)
    if hasattr(table, "__arrow_c_stream__") and len(getattr(table, "shape", "2d")) == 2:
        return pl.DataFrame(table)
    raise InputError(
        f"cannot read events or labels from the type {type(table).__name__}. "
        "Give a path, or a Polars, pandas or Arrow table."
    )


def _read_file(path: Path, formats: Formats, log: Log) -> list[Sheet]:
    with reading(str(path)):
        content = path if path.is_file() else path.read_bytes()
        return _read_content(str(path), content, formats, log)


@contextmanager
def reading(path: str) -> Iterator[None]:
    """Turns what goes wrong with a file into a message."""
    try:
        yield
    except (
        OSError,
        EOFError,
        zlib.error,
        lzma.LZMAError,
        zipfile.BadZipFile,
        pl.exceptions.PolarsError,
    ) as error:
        if reason := getattr(error, "strerror", None):
            raise InputError(f"{path}: cannot read it ({reason}).") from None
        raise InputError(f"{path} is damaged or incomplete. Export or copy it again.") from None


def _read_content(
    name: str, content: Content, formats: Formats, log: Log, depth: int = 0
) -> list[Sheet]:
    """Binary formats are known by their first bytes, as names often lie."""
    start = first_bytes(content)
    if is_delimited(name, start):
        return [read_delimited(name, content, formats.encoding, log)]
    if start.startswith(b"PAR1"):
        return [from_frame(name, pl.read_parquet(content, glob=False))]
    if start.startswith(b"ARROW1"):
        return [from_frame(name, pl.read_ipc(io.BytesIO(_bytes(content))))]
    if start.startswith(OLD_WORKBOOK):
        return [read_workbook(name, _bytes(content), formats.sheet, log)]
    if start.startswith((ZIP, *UNPACKERS)):
        if depth > 1:
            raise InputError(f"{name} is an archive inside archives. Unpack it first.")
        data = _bytes(content)
        if (members := _unpacked(name, data)) is None:
            return [read_workbook(name, data, formats.sheet, log)]
        return [s for m in members for s in _read_content(*m, formats, log, depth + 1)]
    if start.startswith(b"%PDF"):
        raise InputError(f"{name} is a PDF, not a table. Export the data as CSV.")
    return [read_json(name, decode(name, content, "utf-8"), log)]


def first_bytes(content: Content) -> bytes:
    if isinstance(content, bytes):
        return content[:8]
    with content.open("rb") as file:
        return file.read(8)


def is_delimited(name: str, start: bytes) -> bool:
    named_json = JSON & set(PurePath(name.lower()).suffixes[-2:])
    return not (named_json or start.startswith((*BINARY, b'{"', b"[{")))


def expands_too_far(name: str) -> InputError:
    return InputError(f"{name} unpacks to over {MOST_EXPANSION} times its size. Unpack it first.")


def _bytes(content: Content) -> bytes:
    return content if isinstance(content, bytes) else content.read_bytes()


def _unpacked(name: str, data: bytes) -> list[tuple[str, bytes]] | None:
    """The tables in an archive, or None for a workbook, which is a zip file too."""
    limit = max(FREELY_EXPANDED, MOST_EXPANSION * len(data))
    for magic, unpack in UNPACKERS.items():
        if data.startswith(magic):
            whole = io.BytesIO()
            with unpack(io.BytesIO(data)) as file:
                while whole.write(file.read(1 << 24)):
                    if whole.tell() > limit:
                        raise expands_too_far(name)
            return [(name, whole.getvalue())]
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > limit:
            raise expands_too_far(name)
        if any(member.flag_bits & 1 for member in archive.infolist()):
            raise InputError(f"{name} has a password. Unpack it first.")
        if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
            return None
        members = {PurePath(member): member for member in archive.namelist()}
        if not (tables := _tables(list(members))):
            raise InputError(f"{name} holds no CSV, Excel, Parquet or JSON Lines file.")
        try:
            return [(f"{name}/{table}", archive.read(members[table])) for table in tables]
        except NotImplementedError:
            raise InputError(f"{name} is packed in an unusual way. Unpack it first.") from None


def check_cells(sheet: Sheet) -> None:
    for longest in sheet.cells.select(pl.col(pl.String).str.len_bytes().max()):
        if (longest.item() or 0) > LONGEST_CELL:
            long = sheet.cells[longest.name].str.len_chars() > LONGEST_CELL
            if long.any():
                raise too_long(f'{sheet.where(first_true(long))}, column "{longest.name}"')
