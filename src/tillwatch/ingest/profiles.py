"""What a bounded sample of a column looks like."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import polars as pl

from tillwatch.ingest.cards import SHORTEST_NUMBER, is_card_number
from tillwatch.ingest.clocks import is_clock
from tillwatch.ingest.currencies import UNITS_PER_DOLLAR
from tillwatch.ingest.numbers import read_flags, read_numbers
from tillwatch.ingest.sheet import Sheet
from tillwatch.ingest.text import NO_KEY, read_keys, read_text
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
    values: pl.Series  # those at the two ends of the table, where keys repeat most, less the empty
    filled: float  # the share of rows that have a value

    @cached_property
    def words(self) -> tuple[str, ...]:
        return words(self.name)

    def says(self, vocabulary: frozenset[str] | set[str]) -> bool:
        return not vocabulary.isdisjoint(self.words)

    def says_only(self, vocabulary: frozenset[str] | set[str]) -> bool:
        return bool(self.words) and vocabulary.issuperset(self.words)

    @cached_property
    def texts(self) -> pl.Series:
        return read_text(spread(self.values), NO_KEY, "NFKC").drop_nulls()

    @cached_property
    def distinct(self) -> int:
        return self.values.n_unique()

    @property
    def uniqueness(self) -> float:
        return self.distinct / max(1, len(self.values))

    @cached_property
    def numbers(self) -> pl.Series:
        return read_numbers(self.texts).values.drop_nulls()

    @cached_property
    def kind(self) -> Kind:
        dtype, texts = self.values.dtype, self.texts
        if dtype.is_nested():
            return "nested"
        if texts.is_empty():
            return "empty" if self.values.is_empty() or self.distinct == 1 else "text"
        if self.share(r"^\[.*\]$") > 0.9:
            return "nested"
        if is_clock(texts):
            return "clock"
        if dtype in (pl.Datetime, pl.Date):
            return "time"
        if self.holds_card_numbers:
            return "card"
        for kind, shape in SHAPES.items():
            if self.share(shape) >= 0.7:
                return kind
        if self.mostly(len(self.numbers), len(texts)):
            if self.numbers.is_in([0.0, 1.0]).all() and self.distinct <= 4:
                return "flag"
            return "whole" if (self.numbers == self.numbers.round()).all() else "number"
        if read_flags(texts).bad is None and self.share("^[A-Za-z]$") < 1:
            return "flag"
        return "time" if not self.says({"version", "sku"}) and _are_dates(texts) else "text"

    @property
    def holds_card_numbers(self) -> bool:
        texts = self.texts.head(200)
        long_enough = texts.filter(texts.str.len_bytes() >= SHORTEST_NUMBER)
        return sum(map(is_card_number, long_enough)) > 0.6 * len(texts)

    @property
    def holds_currencies(self) -> bool:
        codes = self.texts.str.to_uppercase().is_in(list(UNITS_PER_DOLLAR))
        return self.kind == "text" and int(codes.sum()) > 0.9 * len(codes)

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
        if self.kind != "whole" or self.uniqueness < 1 or len(self.values) < 10:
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


def profiles(sheet: Sheet) -> dict[str, Profile]:
    """Rows that repeat entirely count once, as they do in overlapping exports."""
    cells = sheet.cells
    ends = cells if len(cells) <= 2 * ENDS else pl.concat([cells.head(ENDS), cells.tail(ENDS)])
    flat = ends.select(~(pl.selectors.nested() | pl.selectors.object()))
    if flat.width:
        ends = ends.filter(flat.hash_rows().is_first_distinct())
    found = {column.name: profile(column) for column in ends}
    for name, sparse in found.items():
        if len(sparse.values) < SAMPLE and len(cells) > 2 * ENDS:
            found[name] = replace(sparse, values=_filled(cells[name]).head(ENDS))
    return found


def profile(column: pl.Series) -> Profile:
    values = _filled(column)
    return Profile(column.name, values, len(values) / max(1, len(column)))


def _filled(column: pl.Series) -> pl.Series:
    if column.dtype in (pl.String, pl.Object):
        return read_text(column).drop_nulls()
    return column.drop_nulls().drop_nans() if column.dtype.is_float() else column.drop_nulls()
