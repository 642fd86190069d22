"""What a bounded sample of a column looks like."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import polars as pl

from tillwatch.ingest.cards import SHORTEST_NUMBER, is_card_number
from tillwatch.ingest.clocks import is_clock
from tillwatch.ingest.currencies import UNITS_PER_DOLLAR
from tillwatch.ingest.numbers import read_flags, read_numbers
from tillwatch.ingest.sheet import Sheet
from tillwatch.ingest.text import NO_KEY, as_text, filled_cells, read_keys, read_text, tidy
from tillwatch.ingest.times import read_times
from tillwatch.ingest.words import STATISTIC, TIME, words

Kind = Literal[
    "empty", "nested", "flag", "whole", "number", "time", "clock", "email", "ip", "card", "text"
]
ENDS = 50_000
SAMPLE = 1_000
SHAPES: dict[Kind, str] = {
    "email": r"^[^@\s]+@[^@\s]+\.[^@\s]+$",
    "ip": r"^([0-9]{1,3}\.){3}[0-9]{1,3}$|^[0-9a-fA-F:]*::[0-9a-fA-F:.]*$|^([0-9a-fA-F]{1,4}:){7}",
    "card": r"^[0-9]{4}[ -]?[0-9]{2,4}[ -]?[*xX•.#][*xX•.# -]{2,}[0-9]{4}$|^[0-9]{6}#[0-9a-f]{16}$",
}


@dataclass(frozen=True)
class Profile:
    name: str
    cells: pl.Series  # those at the two ends of the table, where keys repeat most, less the empty
    filled: float  # the share of rows that have a value

    @cached_property
    def words(self) -> tuple[str, ...]:
        return words(self.name)

    def says(self, vocabulary: frozenset[str] | set[str]) -> bool:
        return not vocabulary.isdisjoint(self.words)

    def says_only(self, vocabulary: frozenset[str] | set[str]) -> bool:
        return bool(self.words) and vocabulary.issuperset(self.words)

    @cached_property
    def values(self) -> pl.Series:
        """All of the cells, tidied. Most questions need only `texts`, which is far quicker."""
        return _tidied(self.cells)

    @cached_property
    def texts(self) -> pl.Series:
        return read_text(_tidied(spread(self.cells)), NO_KEY, "NFKC").drop_nulls()

    def has_more_values_than(self, number: int) -> bool:
        return self.texts.n_unique() > number or self.distinct > number

    @cached_property
    def distinct(self) -> int:
        return self.values.n_unique()

    @property
    def uniqueness(self) -> float:
        return self.distinct / max(1, len(self.cells))

    @cached_property
    def numbers(self) -> pl.Series:
        return read_numbers(self.texts).values.drop_nulls()

    @cached_property
    def kind(self) -> Kind:
        dtype, texts = self.cells.dtype, self.texts
        if dtype.is_nested():
            return "nested"
        if texts.is_empty():
            return "empty" if self.cells.is_empty() or self.distinct == 1 else "text"
        if dtype in (pl.Datetime, pl.Date):
            return "clock" if is_clock(texts) else "time"
        if self.holds_card_numbers:
            return "card"
        is_plain_number = not texts.cast(pl.Float64, strict=False).has_nulls()
        if not is_plain_number and (shape := self._shape()):
            return shape
        has_digits = is_plain_number or self.share("[0-9]") > 0
        if has_digits and self.mostly(len(self.numbers), len(texts)):
            if not (self.numbers == self.numbers.round()).all():
                return "number"
            is_flag = self.numbers.is_in([0.0, 1.0]).all() and self.distinct <= 4
            return "flag" if is_flag else "whole"
        if read_flags(texts).bad is None and self.share("^[A-Za-z]$") < 1:
            return "flag"
        may_be_dates = has_digits and not self.says({"version", "sku"})
        return "time" if may_be_dates and _are_dates(texts) else "text"

    def _shape(self) -> Kind | None:
        if self.share(r"^\[.*\]$") > 0.9:
            return "nested"
        if is_clock(self.texts):
            return "clock"
        return next((kind for kind, shape in SHAPES.items() if self.share(shape) >= 0.7), None)

    @property
    def holds_card_numbers(self) -> bool:
        texts = self.texts.head(200).to_list()
        long_enough = (text for text in texts if len(text) >= SHORTEST_NUMBER)
        return sum(map(is_card_number, long_enough)) > 0.6 * len(texts)

    @property
    def holds_currencies(self) -> bool:
        if self.kind != "text":
            return False
        codes = self.texts.str.to_uppercase().is_in(list(UNITS_PER_DOLLAR))
        return int(codes.sum()) > 0.9 * len(codes)

    @cached_property
    def holds_epochs(self) -> bool:
        """Numbers that are times, which only the name can tell from other numbers."""
        named = self.says(TIME | {"dob"}) and not self.says(STATISTIC - {"seconds"})
        if self.kind not in ("whole", "number") or not named:
            return False
        times = read_times(self.texts)
        return times.form != "seconds" and times.readable_share() > 0.5

    @staticmethod
    def mostly(matches: int, total: int) -> bool:
        """A few slips do not change what a column is: they are reported as bad rows."""
        return matches > total / 2 and total - matches <= max(1, total / 10)

    def share(self, pattern: str) -> float:
        return int(self.texts.str.contains(pattern).sum()) / max(1, len(self.texts))

    @property
    def is_code(self) -> bool:
        """Digits that name something: they have leading zeros, or one same great length."""
        if self.kind != "whole":
            return False
        lengths = read_keys(self.texts).values.drop_nulls().str.len_chars()
        long = lengths.n_unique() == 1 and lengths[0] >= 9
        return long or self.share("^0[0-9]+$") > 0

    @property
    def is_counter(self) -> bool:
        if self.kind != "whole" or self.uniqueness < 1 or len(self.cells) < 10:
            return False
        steps = read_numbers(self.values).values.diff().drop_nulls()
        return int((steps.abs() == 1).sum()) > 0.9 * len(steps) or bool(
            len(steps) >= 30 and (steps > 0).all()
        )


def _are_dates(texts: pl.Series) -> bool:
    few = texts.gather_every(len(texts) // 60 + 1)
    written = few.filter(few.cast(pl.Float64, strict=False).is_null())
    return read_times(written).values.count() >= 0.6 * len(few)


def spread(values: pl.Series) -> pl.Series:
    """At most SAMPLE values, evenly from first to last."""
    return values.gather_every(len(values) // SAMPLE + 1)


def profiles(sheet: Sheet, names: Iterable[str] | None = None) -> dict[str, Profile]:
    """Of these columns, or all. Rows that repeat entirely count once, as where files overlap."""
    cells = sheet.cells
    if not (names := list(cells.columns if names is None else names)):
        return {}
    ends = cells if len(cells) <= 2 * ENDS else pl.concat([cells.head(ENDS), cells.tail(ENDS)])
    ends = _without_repeats(ends)
    found = {name: profile(ends[name]) for name in names}
    for name, sparse in found.items():
        if len(sparse.cells) < SAMPLE and len(cells) > 2 * ENDS:
            found[name] = replace(sparse, cells=_filled(cells[name]).head(ENDS))
    return found


def _without_repeats(rows: pl.DataFrame) -> pl.DataFrame:
    flat = rows.select(~(pl.selectors.nested() | pl.selectors.object()))
    # The first few columns mostly show that no row repeats.
    if not flat.width or flat[:, :4].hash_rows().n_unique() == len(rows):
        return rows
    return rows.filter(flat.hash_rows().is_first_distinct())


def profile(column: pl.Series) -> Profile:
    cells = _filled(column)
    return Profile(column.name, cells, len(cells) / max(1, len(column)))


def _filled(column: pl.Series) -> pl.Series:
    if column.dtype in (pl.String, pl.Object):
        return filled_cells(as_text(column, "NFC") if column.dtype == pl.Object else column)
    return column.drop_nulls().drop_nans() if column.dtype.is_float() else column.drop_nulls()


def _tidied(cells: pl.Series) -> pl.Series:
    return tidy(cells, "NFC") if cells.dtype == pl.String else cells
