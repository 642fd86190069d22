"""What the user is told about a reading: notes, and the rows that could not be read."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from tillwatch.errors import InputError
from tillwatch.ingest.cards import reduce_cards, reduce_cards_in_text, without_cards
from tillwatch.ingest.sheet import Sheet, distinct_headers
from tillwatch.output import write_table

EXAMPLES = 5


@dataclass(frozen=True)
class Fault:
    """Rows with one problem. With `columns`, the problem reads on from those cells' values."""

    rows: Sheet
    problem: str
    columns: tuple[str, ...] = ()
    fix: str = ""

    def example(self, index: int) -> str:
        if not self.columns:
            return f"{self.rows.where(index)}: {self.problem}."
        values = self.rows.cells.select(self.columns).row(index)
        shown = " with ".join("an empty cell" if v is None else quoted(v) for v in values)
        return f"{self.rows.where(index)}, column {self.headers}: {shown} {self.problem}."

    @property
    def headers(self) -> str:
        return " with ".join(map(quoted, self.columns))


@dataclass
class Log:
    rejects: Path | None = None
    notes: list[str] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)

    def note(self, sentence: str) -> None:
        if sentence not in self.notes:
            self.notes.append(sentence)

    def take(self, piece: "Log") -> None:
        """A piece's faults, and those of its notes that differ from ours in more than a count."""
        self.faults += piece.faults
        said = set(map(_without_counts, self.notes))
        self.notes += [note for note in piece.notes if _without_counts(note) not in said]

    def stop_at_faults(self, rows_read: int) -> None:
        """Bad rows stop the reading, unless they have a file to go to and most rows are good."""
        if not self.faults:
            return
        places = self._places()
        hopeless = len(places) > rows_read
        if self.rejects is not None and not hopeless:
            return
        lines = [f"{count(len(places), 'row')} cannot be read:"]
        first = places.head(EXAMPLES).select("fault", "index").rows()
        lines += [f"  {self.faults[fault].example(index)}" for fault, index in first]
        lines += [f"  and {len(places) - EXAMPLES:,} more."] * (len(places) > EXAMPLES)
        if places["wrong"].head(EXAMPLES).min() != 1:
            lines.append("Several cells are wrong in each: they may have slipped to other columns.")
        else:
            lines += dict.fromkeys(self.faults[f].fix for f in places["fault"].head(EXAMPLES))
        them = "it" if len(places) == 1 else "them"
        carry_on = f", or add --rejects rejects.csv to set {them} aside and carry on"
        lines.append(f"Correct {them} in the file{'' if hopeless else carry_on}.")
        raise InputError("\n".join(line for line in lines if line))

    def write_rejects(self, cards: Iterable[str], secret: bytes) -> None:
        if self.rejects is None:
            return
        parts = [pl.DataFrame(schema={"file": pl.String, "row": pl.Int64, "problem": pl.String})]
        parts += [_listed(fault, cards, secret) for fault in self.faults]
        rows = pl.concat(parts, how="diagonal").unique(["file", "row"], keep="first")
        write_table(rows.sort("file", "row"), self.rejects)
        if self.faults:
            fault, index = self._places().select("fault", "index").row(0)
            # Without the cell itself, since notes go into reports that get passed on.
            self.note(
                f"Set aside {count(len(rows), 'unreadable row')} in {self.rejects}. "
                f"The first is {self.faults[fault].rows.where(index)}."
            )

    def _places(self) -> pl.DataFrame:
        """Each bad row once, with its first fault, its index there, and how many are wrong."""
        parts = [
            pl.DataFrame({"file": fault.rows.name, "row": fault.rows.row_numbers()}).with_columns(
                fault=number, index=pl.int_range(pl.len())
            )
            for number, fault in enumerate(self.faults)
        ]
        places = pl.concat(parts).group_by("file", "row")
        return places.agg(pl.first("fault", "index"), wrong=pl.len()).sort("file", "row")


def _without_counts(note: str) -> str:
    return re.sub(r"[\d,]+|s\b", "", note)


def _listed(fault: Fault, cards: Iterable[str], secret: bytes) -> pl.DataFrame:
    cells = fault.rows.cells.select(~pl.selectors.nested()).cast(pl.String, strict=False)
    held = {fault.rows.find(name) for name in cards}
    cells = cells.select(
        reduce_cards_in_text(reduce_cards(cell, secret) if cell.name in held else cell, secret)
        for cell in cells
    )
    cells.columns = distinct_headers(["file", "row", "problem", *cells.columns])[3:]
    return cells.with_columns(
        file=pl.lit(fault.rows.name),
        row=fault.rows.row_numbers(),
        problem=pl.lit(f"{fault.headers} {fault.problem}".strip()),
    )


def quoted(value: object) -> str:
    """A user's text as messages show it: short, printable, and without card numbers."""
    text = without_cards(str(value)[:200])
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return f'"{text}"' if len(text) <= 60 else f'"{text[:57]}..."'


def listing(values: Iterable[object], most: int = 12) -> str:
    items = list(values)
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(quoted, items[:most])) + more


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
