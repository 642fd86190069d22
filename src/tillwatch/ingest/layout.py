"""Finding the table among titles, blank rows and totals."""

import re
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from tillwatch.errors import InputError
from tillwatch.ingest.cards import without_cards
from tillwatch.ingest.log import Log, count
from tillwatch.ingest.sheet import Sheet, distinct_headers

Row = Sequence[str | None]
HEAD_ROWS = 60
VALUE = re.compile(r"^[\W\d_]*$|\S@\S+\.|^\d+[-/.]\d+[-/.]\d|\d:\d\d|^\W?[\d.,]+[eE][-+]?\d+$")
TOTAL = re.compile(
    r"((grand|sub)[ -]?)?(totals?|totale?s?|totaal|sum|summe|gesamt\w*|合计|合計|итого)"
    r"( (general|geral|général|amount|rows|orders|\(.*\)))?:?",
    re.IGNORECASE,
)


def filled(row: Row) -> list[str]:
    return [cell.strip() for cell in row if cell and cell.strip()]


def find_header(name: str, head: Sequence[Row]) -> int:
    """The header is the first row with the most different names in it."""
    widths = [len(filled(row)) for row in head]
    if not any(widths):
        raise InputError(f"{name} is empty. Export it again.")
    if max(widths) == 1:
        return widths.index(1)
    names = [len({cell for cell in filled(row) if not VALUE.search(cell)}) for row in head]
    # A saved dataframe leaves the header of its row labels empty.
    scores = [
        n + (n > 0 and n == len(row) - 1 and not row[0]) for n, row in zip(names, head, strict=True)
    ]
    best = scores.index(max(scores))
    values = [cell for cell in filled(head[best]) if VALUE.search(cell)]
    if not names[best] or (
        any(re.search(r"@|\d[-/.:]\d", v) for v in values) and (len(values) > 0.1 * widths[best])
    ):
        raise InputError(f"{name} has no header. Add a first row that names each column.")
    return best


def under_header(body: Sheet, header: Row, log: Log) -> Sheet:
    """Name the columns, and drop what is only layout."""
    names = [without_cards(cell or "") for cell in header]
    names += [""] * (body.cells.width - len(names))
    cells = body.cells.rename(dict(zip(body.cells.columns, distinct_headers(names), strict=False)))
    unused = [
        column.name
        for column, name in zip(cells, names, strict=False)
        if not name.strip() and _blank(column).all()
    ]
    sheet = replace(body, cells=cells.drop(unused))
    named = [name for name in names if name.strip()]
    return _without_totals(_without_padding(sheet, named), log)


def is_total(row: Row) -> bool:
    words = [cell for cell in filled(row) if not re.search(r"\d", cell)]
    return (
        len(words) == 1 and bool(TOTAL.fullmatch(words[0])) and len(filled(row)) < max(len(row), 3)
    )


def _blank(column: pl.Series) -> pl.Series:
    if column.null_count() == len(column):
        return column.is_null()
    return ~column.str.contains(r"\S").fill_null(False)


def _without_padding(sheet: Sheet, header: list[str]) -> Sheet:
    """Blank rows, and the header again where files were pasted together."""
    columns = sheet.cells.get_columns()
    if not columns:
        return sheet
    blank, again = _blank(columns[0]), columns[0].str.ends_with(header[0]).fill_null(False)
    for column in columns[1:]:
        if blank.any():
            blank &= _blank(column)
    for column, name in zip(columns[1:4], header[1:], strict=False):
        if again.any():
            again &= column.eq_missing(name)
    return sheet.keep(~(blank | again) if len(columns) > 1 else ~blank)


def _without_totals(sheet: Sheet, log: Log) -> Sheet:
    end = len(sheet)
    while end and is_total(sheet.cells.row(end - 1)):
        end -= 1
    if end == len(sheet):
        return sheet
    log.note(f"Passed over {count(len(sheet) - end, 'row')} of totals at the end of {sheet.name}.")
    return sheet.keep(pl.int_range(len(sheet), eager=True) < end)
