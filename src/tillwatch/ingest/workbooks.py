"""Excel and OpenDocument workbooks."""

import io
import re
import zipfile
from dataclasses import replace

import polars as pl

from tillwatch.errors import InputError
from tillwatch.ingest.layout import HEAD_ROWS, find_header, under_header
from tillwatch.ingest.log import Log, listing, quoted
from tillwatch.ingest.sheet import EXACT, Sheet, check_width
from tillwatch.spec.names import suggestion

MOST_CELLS = 200_000_000


def read_workbook(name: str, data: bytes, wanted: str | None, log: Log) -> Sheet:
    import fastexcel

    _check_extent(name, data)
    try:
        book = fastexcel.read_excel(data)
        titles = book.sheet_names
        if wanted is not None and len(titles) > 1:
            if wanted not in titles:
                raise InputError(f'{name} has no sheet "{wanted}". {suggestion(wanted, titles)}')
            titles = [wanted]
        grids = {
            title: book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string")
            for title in titles
        }
        sizes = {title: grid.height * grid.width for title, grid in grids.items()}
        # A cover page or a summary is far smaller than the table that it introduces.
        title = next(title for title in titles if sizes[title] >= max(sizes.values()) / 5)
        check_width(name, grids[title].width)
        cells = grids[title].to_polars().cast(pl.String)
        at = find_header(name, cells.head(HEAD_ROWS).rows())
        kinds = book.load_sheet(title, header_row=None, skip_rows=min(at + 1, len(cells) - 1))
    except (fastexcel.FastExcelError, StopIteration):
        raise InputError(
            f"{name} is damaged or has a password. Save it again as a plain workbook or as CSV."
        ) from None
    if others := [other for other in titles if other != title and sizes[other]]:
        log.note(
            f"Read sheet {quoted(title)} of {name}, and not {listing(others)}. "
            "To read another, set sheet under [formats]."
        )
    # Cells that the workbook holds as numbers arrive with a decimal point in every language.
    numeric = [column.index for column in kinds.selected_columns if column.dtype == "float"]
    sheet = under_header(Sheet(name, cells[at + 1 :], at + 2), cells.row(at), log)
    named = (sheet.find(cells[at, place] or "") for place in numeric if place < cells.width)
    return replace(sheet, forms={column: EXACT for column in named if column})


def _check_extent(name: str, data: bytes) -> None:
    """One stray cell far from the table makes a sheet of billions of cells."""
    if not zipfile.is_zipfile(io.BytesIO(data)):
        return
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for part in archive.namelist():
            with archive.open(part) as file:
                extent = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', file.read(4096))
            if extent:
                columns = sum((c - 64) * 26**power for power, c in enumerate(extent[1][::-1]))
                if columns * int(extent[2]) > MOST_CELLS:
                    raise InputError(
                        f"{name} reaches to cell {extent[1].decode()}{extent[2].decode()}, past "
                        f"the limit of {MOST_CELLS:,} cells. Copy the table to a new workbook."
                    )
