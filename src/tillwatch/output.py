"""Writing results: atomically, never over an input, and safe to open in a spreadsheet."""

import math
import os
import queue
import secrets
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import polars as pl

from tillwatch.errors import InputError

AnyPath = str | os.PathLike[str]
Frames = Iterator[pl.DataFrame]
SHEET_ROWS = 1_048_575
SHEET_DIGITS = 15
# A spreadsheet set to another separator also starts a cell after a semicolon, tab or line break.
FORMULA = r'(^\s*|[;\t\r\n]"?)([=+@＝＋＠－-])'
NEGATIVE_NUMBER = r"^-[0-9]+(\.[0-9]+)?$"


def check_target(
    path: AnyPath, inputs: Iterable[AnyPath] = (), extensions: Collection[str] | None = None
) -> None:
    """Refuse, before any long work, a file that cannot or must not be written."""
    target, known = Path(path), WRITERS if extensions is None else extensions
    try:
        if target.is_dir() or (target.exists() and not target.is_file()):
            raise InputError(f"{path} is a folder or a device. Name a file to write.")
        if target.suffix.lower() not in known:
            raise InputError(f"{path}: the name must end in one of {', '.join(known)}.")
        if target.exists() and any(Path(one).exists() and target.samefile(one) for one in inputs):
            raise InputError(f"{path} is one of the inputs. Write to another file.")
        if target.name == "model.json" and any(target.parent.glob("*.npz")):
            raise InputError(f"{path} is part of a model. Write to another file.")
        folder = next(parent for parent in target.resolve().parents if parent.exists())
        if not folder.is_dir() or not os.access(folder, os.W_OK | os.X_OK):
            raise InputError(f"{path}: cannot write in {folder}. Choose another folder.")
        if target.exists() and not os.access(target, os.W_OK):
            raise InputError(f"{path} is read-only. Write to another file.")
    except OSError as error:
        raise InputError(f"{path}: cannot write there ({error.strerror}).") from None


def check_apart(out: AnyPath, rejects: AnyPath | None) -> None:
    if rejects is not None and Path(out).resolve() == Path(rejects).resolve():
        raise InputError(f"--out and --rejects both name {out}. Give each a file of its own.")


def write_table(frame: pl.DataFrame, path: AnyPath, inputs: Iterable[AnyPath] = ()) -> None:
    """Write in the format that the extension names."""
    write_tables([frame], path, inputs)


def write_tables(
    frames: Iterable[pl.DataFrame], path: AnyPath, inputs: Iterable[AnyPath] = ()
) -> None:
    """As `write_table`, for the rows of one or more frames, of which few are held at a time."""
    check_target(path, inputs)
    write = WRITERS[Path(path).suffix.lower()]
    replace_file(path, lambda draft: write(iter(frames), draft))


def replace_file(path: AnyPath, write: Callable[[Path], object]) -> None:
    """Have `write` fill a draft, which then takes the file's place whole or not at all."""
    target = Path(path).resolve()
    draft = target.with_name(f".tillwatch-{secrets.token_hex(6)}{target.suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.touch(exist_ok=False)
        try:
            if target.exists():
                shutil.copymode(target, draft)
            write(draft)
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"{path}: cannot write ({error.strerror or error}). If it is open in another "
            "program, close it."
        ) from None


def _flat(frame: pl.DataFrame) -> pl.DataFrame:
    """One plain value in each cell."""
    frame = frame.with_columns(pl.selectors.by_dtype(pl.Categorical, pl.Enum).cast(pl.String))
    return frame.with_columns(
        pl.col(name).cast(pl.List(pl.String)).list.join("; ")
        for name, kind in frame.schema.items()
        if kind == pl.List
    )


def _inert(texts: pl.Series) -> pl.Series:
    """An apostrophe before whatever a spreadsheet would run as a formula."""
    live = texts.str.contains(FORMULA)
    if not live.any():
        return texts
    quoted = texts.str.replace_all(FORMULA, "${1}'${2}")
    return quoted.zip_with((live & ~texts.str.contains(NEGATIVE_NUMBER)).fill_null(False), texts)


def _write_delimited(frames: Frames, path: Path, separator: str) -> None:
    with path.open("wb") as file:
        for number, frame in enumerate(map(_flat, frames)):
            frame = frame.with_columns(_inert(c) for c in frame if c.dtype == pl.String)
            frame.columns = _inert(pl.Series(frame.columns, dtype=pl.String)).to_list()
            frame.write_csv(file, separator=separator, include_header=not number)


def _write_lines(frames: Frames, path: Path) -> None:
    with path.open("wb") as file:
        for frame in frames:
            frame.write_ndjson(file)


def _write_array(frames: Frames, path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.write("[")
        for number, frame in enumerate(filter(len, frames)):
            file.write("," * bool(number) + frame.write_json()[1:-1])
        file.write("]")


def _write_parquet(frames: Frames, path: Path) -> None:
    """Polars pulls frames from a thread of its own, which neither Ctrl-C nor an error may hit."""
    from polars.io.plugins import register_io_source

    first = next(frames)
    passing: queue.Queue[pl.DataFrame | None] = queue.Queue(1)
    passing.put(first)

    def passed(*_: object) -> Frames:
        while (frame := passing.get()) is not None:
            yield frame

    rows = register_io_source(passed, schema=first.schema)
    del first
    with ThreadPoolExecutor(1) as thread:
        writing = thread.submit(rows.sink_parquet, path)

        def hand_over(frame: pl.DataFrame | None) -> None:
            while not writing.done():
                with suppress(queue.Full):
                    return passing.put(frame, timeout=0.1)
            return writing.result()

        try:
            for frame in frames:
                hand_over(frame)
        finally:
            hand_over(None)
        writing.result()


def _write_workbook(frames: Frames, path: Path) -> None:
    import xlsxwriter  # type: ignore[import-untyped]

    frame = next(frames)
    while len(frame) <= SHEET_ROWS and (more := next(frames, None)) is not None:
        frame = frame.vstack(more)
    if len(frame) > SHEET_ROWS:
        raise InputError(
            f"more than {SHEET_ROWS:,} rows do not fit in a workbook. Write .csv or .parquet."
        )
    frame = _flat(frame).with_columns(
        pl.selectors.datetime().dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    )
    frame = frame.with_columns(
        column.cast(pl.String)
        for column in frame
        if column.dtype.is_integer() and (column.abs() >= 10**SHEET_DIGITS).any()
    )
    options = {"constant_memory": True, "default_date_format": "yyyy-mm-dd hh:mm:ss"}
    with path.open("wb") as file, xlsxwriter.Workbook(file, options) as book:
        sheet = book.add_worksheet()
        sheet.add_write_handler(str, type(sheet).write_string)
        sheet.freeze_panes(1, 0)
        sheet.write_row(0, 0, frame.columns)
        finite = frame.with_columns(pl.selectors.float().replace([-math.inf, math.inf], None))
        for number, row in enumerate(finite.fill_nan(None).iter_rows(), start=1):
            for place, cell in enumerate(row):
                sheet.write(number, place, cell)


WRITERS: dict[str, Callable[[Frames, Path], object]] = {
    ".csv": partial(_write_delimited, separator=","),
    ".tsv": partial(_write_delimited, separator="\t"),
    ".parquet": _write_parquet,
    ".jsonl": _write_lines,
    ".ndjson": _write_lines,
    ".json": _write_array,
    ".xlsx": _write_workbook,
}
