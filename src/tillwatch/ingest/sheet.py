"""One table of cells, which remembers where its rows came from."""

import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import polars as pl

from tillwatch.errors import InputError
from tillwatch.spec import identifier

MOST_COLUMNS = 2_000
LONGEST_CELL = 100_000
EXACT = "exact"  # The form of numbers that were never text in the source.


@dataclass(frozen=True)
class Sheet:
    """`rows` numbers the rows as a spreadsheet would; an int stands for that one and onwards.

    The other fields hold what is known of columns before their values are read.
    """

    name: str
    cells: pl.DataFrame
    rows: pl.Series | int = 1
    roles: dict[str, str] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)  # column: why it is no feature
    forms: dict[str, str] = field(default_factory=dict)  # column: its usual format in this source
    zones: dict[str, str] = field(default_factory=dict)  # column: the column that names its zone
    aliases: dict[str, str] = field(default_factory=dict)  # other spelling: column
    in_utc: frozenset[str] = frozenset()
    export: str | None = None  # the known export that this is
    reports: tuple["Sheet", ...] = ()  # fraud that its rows report, each shaped as a label file
    same_order: dict[str, str] = field(default_factory=dict)  # further payment: main payment
    partial: bool = False  # made from another file, so it lacks columns by design

    def __len__(self) -> int:
        return len(self.cells)

    def find(self, name: str) -> str | None:
        """This sheet's spelling of a column."""
        if name in self._names or not name:
            return name or None
        return self._spellings.get(identifier(name)) or self._spellings.get(header_key(name))

    @cached_property
    def _names(self) -> frozenset[str]:
        return frozenset(self.cells.columns)

    @cached_property
    def _spellings(self) -> dict[str, str]:
        known = {header_key(other): name for other, name in self.aliases.items()}
        known |= {header_key(name): name for name in self.cells.columns}
        known |= {identifier(name): name for name in self.cells.columns}
        return {key: name for key, name in known.items() if name in self._names}

    def having(self, *roles: str) -> list[str]:
        return [name for name, role in self.roles.items() if role in roles]

    def row_numbers(self) -> pl.Series:
        if isinstance(self.rows, int):
            return pl.int_range(self.rows, self.rows + len(self), eager=True)
        return self.rows

    def where(self, index: int) -> str:
        number = self.rows + index if isinstance(self.rows, int) else self.rows[index]
        return f"{self.name}, row {number}"

    def keep(self, mask: pl.Series) -> Self:
        mask = mask.fill_null(False)
        if mask.all():
            return self
        return replace(self, cells=self.cells.filter(mask), rows=self.row_numbers().filter(mask))

    def adding(self, *columns: pl.Series | pl.Expr) -> Self:
        return replace(self, cells=self.cells.with_columns(*columns))


def header_key(name: str) -> str:
    """What two spellings of one header share, whatever their case and spaces."""
    return identifier(name).replace("_", "")


def distinct_headers(names: list[str]) -> list[str]:
    """Tidy headers, numbered where they are empty or would give one identifier twice."""
    headers: dict[str, str] = {}
    for place, name in enumerate(names, start=1):
        header = re.sub(r"[\s\x00-\x1f\x7f-\x9f\ufeff]+", " ", name).strip() or f"column {place}"
        if header == "*" or (header.startswith("^") and header.endswith("$")):
            header = f"column {place} {header}"  # Polars would take it for a pattern
        free, count = header, 1
        while identifier(free) in headers:
            count += 1
            free = f"{header} ({count})"
        headers[identifier(free)] = free
    return list(headers.values())


def check_width(name: str, columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(
            f"{name} has {columns:,} columns, and the limit is {MOST_COLUMNS:,}. "
            "Export only the columns that describe the event."
        )


def too_long(where: str) -> InputError:
    return InputError(
        f"{where}: a cell is longer than the limit of {LONGEST_CELL:,} characters. "
        'Shorten it, or look there for a quote (") that is never closed.'
    )


def first_true(mask: pl.Series) -> int:
    return int(mask.arg_true()[0])
