"""CSV and its relatives. Polars reads well-formed files; the csv module finds what is wrong."""

import csv
import io
import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from tillwatch.errors import InputError
from tillwatch.ingest.layout import HEAD_ROWS, filled, find_header, is_total, under_header
from tillwatch.ingest.log import Fault, Log
from tillwatch.ingest.sheet import MOST_COLUMNS, Sheet, check_width, too_long

SEPARATORS = ",;\t|"
HEAD_BYTES = 1 << 20
BATCH = 50_000
Content = Path | bytes


@dataclass(frozen=True)
class Heading:
    """How a file begins, and where a piece of it lies."""

    separator: str
    header: list[str]
    is_plain: bool  # Polars can read it
    above: str  # the header, and what comes before it
    records_above: int
    first_row: int
    lines_before: int = 0

    def after(self, records: int, lines: int) -> "Heading":
        """For the piece that follows one of this length."""
        first_row, lines = self.first_row + records - self.records_above, self.lines_before + lines
        return replace(self, above="", records_above=0, first_row=first_row, lines_before=lines)


def read_delimited(name: str, content: Content, encoding: str | None, log: Log) -> Sheet:
    if encoding is not None:
        content = decode(name, content, encoding).encode(errors="replace")
    with _open(content) as file:
        heading = heading_of(name, file.read(HEAD_BYTES))
    return read_rows(name, content, heading, log)


def heading_of(name: str, start: bytes) -> Heading:
    whole = len(start) < HEAD_BYTES
    cut = len(start) if whole else max(start.rfind(b"\n"), start.rfind(b"\r"), 0)
    if not whole and not cut:
        check_width(name, max(start.count(mark.encode()) for mark in SEPARATORS))
        raise too_long(f"{name}, row 1")
    text = decode(name, start[:cut], "utf-8")
    separator = _separator(text)
    head = _head(name, text, separator)
    at = find_header(name, [cells for cells, _ in head])
    header, lines = head[at]
    check_width(name, len(header))
    plain = f'{separator} "' not in text and "\r" not in text.replace("\r\n", "").rstrip("\r")
    above = "".join(itertools.islice(io.StringIO(text, newline=""), lines))
    return Heading(separator, header, plain, above, at + 1, at + 2)


def read_rows(name: str, content: Content, heading: Heading, log: Log) -> Sheet:
    if heading.is_plain and (cells := _read_well_formed(content, heading)) is not None:
        return under_header(Sheet(name, cells, heading.first_row), heading.header, log)
    text = decode(name, content, "utf-8", heading.lines_before)
    records = itertools.islice(_records(name, text, heading), heading.records_above, None)
    return _read_ragged(name, records, heading.header, heading.first_row, log)


def decode(name: str, content: Content, encoding: str, lines_before: int = 0) -> str:
    data = content if isinstance(content, bytes) else content.read_bytes()
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except UnicodeError as error:
        line = lines_before + data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise undecodable(f"{name}, line {line}", encoding) from None


def undecodable(where: str, encoding: str) -> InputError:
    return InputError(
        f'{where}: this is not {encoding} text. Save the file as "CSV UTF-8", or '
        'name its encoding in a spec (--spec):\n  [formats]\n  encoding = "cp1252"'
        '   # Excel on Windows; its "Unicode text" is "utf-16"'
    )


def _open(content: Content) -> io.BufferedIOBase:
    return io.BytesIO(content) if isinstance(content, bytes) else content.open("rb")


def _separator(text: str) -> str:
    """The mark that splits the most lines into one same number of cells."""
    if text[:4].lower() == "sep=" and text[4:5] and text[4] in SEPARATORS:
        return text[4]

    def regularity(mark: str) -> tuple[int, int]:
        rows = csv.reader(io.StringIO(text, newline=""), delimiter=mark, skipinitialspace=True)
        try:
            widths = [len(row) for row in itertools.islice(rows, HEAD_ROWS) if len(row) > 1]
        except csv.Error:
            return 0, 0
        return len(widths), max(Counter(widths).values(), default=0) * max(widths, default=0)

    scores = {mark: regularity(mark) for mark in SEPARATORS}
    most = max(lines for lines, _ in scores.values())
    # A decimal comma splits every line but the header, so ties go to the widest table.
    return max(SEPARATORS, key=lambda mark: (scores[mark][0] >= 0.8 * most, scores[mark][1]))


def _head(name: str, text: str, separator: str) -> list[tuple[list[str], int]]:
    """The first records, each with the number of its last line."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        return [(cells, reader.line_num) for cells in itertools.islice(reader, HEAD_ROWS)]
    except csv.Error:
        raise too_long(f"{name}, line {reader.line_num}") from None


def _read_well_formed(content: Content, heading: Heading) -> pl.DataFrame | None:
    separator, width = heading.separator, len(heading.header)
    try:
        cells = pl.read_csv(
            content,
            has_header=False,
            separator=separator,
            skip_lines=len(io.StringIO(heading.above, newline="").readlines()),
            schema={str(place): pl.String for place in range(width)},
            glob=False,
        )
    except pl.exceptions.PolarsError:
        return None
    if not cells[:, -1].has_nulls():
        return cells
    # Polars pads short rows with nulls, so only a count of the separators reveals them.
    between, quotes = _occurrences(content, separator + '"')
    between -= heading.above.count(separator)
    if quotes:
        inside = cells.select(pl.all().str.count_matches(separator, literal=True).sum())
        between -= sum(inside.row(0))
    if between == len(cells) * (width - 1):
        return cells
    empty = cells.select(pl.all_horizontal(pl.all().is_null()).sum()).item()
    return cells if between == (len(cells) - empty) * (width - 1) else None


def _occurrences(content: Content, marks: str) -> list[int]:
    counts = [0] * len(marks)
    with _open(content) as file:
        while block := file.read(HEAD_BYTES):
            for place, mark in enumerate(marks):
                counts[place] += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(mark)))
    return counts


def _records(name: str, text: str, heading: Heading) -> Iterator[list[str]]:
    lines, separator = io.StringIO(text, newline=""), heading.separator
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        line, start = reader.line_num, lines.tell()
        try:
            yield next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            record = text[start : lines.tell()]
            where = f"{name}, line {heading.lines_before + line + 1}"
            if reader.line_num > line + 1 or (
                record.count('"') % 2 and "end of data" in str(error)
            ):
                raise InputError(
                    f'{where}: a quote (") opens here and is not closed properly, '
                    "so the rows after it cannot be told apart. Remove or double that quote."
                ) from None
            if "limit" in str(error):
                raise too_long(where) from None
            # Text after a closing quote, as in: "Bob" Smith.
            yield next(csv.reader([record], delimiter=separator, skipinitialspace=True))


def _read_ragged(
    name: str, records: Iterator[list[str]], header: list[str], first_row: int, log: Log
) -> Sheet:
    width = len(header)
    named = max(place for place, cell in enumerate(header, start=1) if cell.strip())
    schema = {str(place): pl.String for place in range(width + 1)}
    parts, sizes = [pl.DataFrame(schema=schema)], list[int]()
    while batch := list(itertools.islice(records, BATCH)):
        for cells in batch:
            layout = len(cells) < named and (not filled(cells) or is_total([*cells, ""]))
            sizes.append(named if layout else len(cells))
            surplus = ", ".join(filled(cells[width:MOST_COLUMNS]))
            cells[width:] = [""] * (width - min(width, len(cells))) + [surplus]
        parts.append(pl.DataFrame(batch, schema, orient="row"))
    table = pl.concat(parts).select(pl.all().replace("", None))
    short, long = pl.Series(sizes, dtype=pl.Int64) < named, table[:, -1].is_not_null()
    if short.sum() >= max(2, len(table) / 5) and _leaves_off_empty_cells(table, short, named):
        short &= False
    body = Sheet(name, table, first_row)
    for mask, problem in (
        (short, f"has fewer cells than the header's {named}"),
        (long, f"has more cells than the header's {width}, as when a separator is not in quotes"),
    ):
        if mask.any():
            log.faults.append(Fault(under_header(body.keep(mask), header, Log()), problem))
    return under_header(replace(body, cells=table[:, :-1]).keep(~(short | long)), header, log)


def _leaves_off_empty_cells(table: pl.DataFrame, short: pl.Series, named: int) -> bool:
    """Some programs end each row at its last value; then no full row ends in an empty cell."""
    full = table.filter(~short, ~pl.all_horizontal(pl.all().is_null()))
    return not full[:, named - 1].has_nulls()
