"""Typed events that wait on disk, and come back in order of time, one part after another."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tillwatch.ingest.events import Events
from tillwatch.ingest.extent import Extent
from tillwatch.ingest.labels import SCHEMA
from tillwatch.ingest.log import Log, count
from tillwatch.ingest.reach import not_stopped
from tillwatch.ingest.repeats import Stack, counted_once
from tillwatch.ingest.runs import Runs
from tillwatch.ingest.sheet import Sheet
from tillwatch.ingest.tally import Tally
from tillwatch.spec import Spec

PART_ROWS = 1 << 18
# Beside each row's fields: its place among all rows, its number in its file, and its own label.
PLACE, LINE, FRAUD, KNOWN = "\tplace", "\tline", "\tfraud", "\tknown"
EXTRAS = (PLACE, LINE, FRAUD, KNOWN)


@dataclass
class Spool:
    """As `Events`, but `labels` holds only those of label files, by their events' places."""

    spec: Spec
    rows: Runs  # by time
    schema: pl.Schema
    labels: pl.DataFrame
    extent: Extent
    files: dict[int, str]  # by the place of their first row
    is_in_order: bool
    may_repeat: bool
    labelled_from: int | None  # no label could name an event before this time
    left_out: dict[str, str]
    log: Log
    counted: Tally | None = None  # None until repeats have been told apart

    @property
    def notes(self) -> list[str]:
        return self.log.notes

    @property
    def tally(self) -> Tally:
        if self.counted is None:
            for _ in self.parts():
                pass
        assert self.counted
        return self.counted

    def parts(self) -> Iterator[tuple[Events, NDArray[np.int64]]]:
        """Each in input order, with its rows' places. Events of one moment are in one part."""
        tally, repeats = Tally(), 0
        for rows in self.rows.merged(PART_ROWS):
            events, places = self.part(in_place_order(rows))
            tally += events.tally
            repeats += len(rows) - len(places)
            yield events, places
        self.counted = tally
        if repeats:
            self.log.note(f"Counted {count(repeats, 'repeated row')} once.")

    def latest(self, events: int) -> Events:
        """At least this many of the last events."""
        since = self.rows.key_at(max(0, self.extent.events - events))
        parts = self.rows.merged(PART_ROWS, since)
        return self.part(in_place_order(pl.concat(parts, how="diagonal_relaxed")))[0]

    def part(self, rows: pl.DataFrame) -> tuple[Events, NDArray[np.int64]]:
        """Spooled rows as events. They are in order of place, and hold all of their moments."""
        rows = rows.match_to_schema(
            {name: rows.schema.get(name, kind) for name, kind in self.schema.items()},
            missing_columns="insert",
            extra_columns="ignore",
        ).cast(self.schema)
        own = rows.select(
            row=pl.int_range(pl.len()),
            reference=pl.lit(None, pl.String),
            time=KNOWN,
            fraud=FRAUD,
        ).drop_nulls("fraud")
        listed = self.labels.filter(pl.col("row").is_in(rows[PLACE].implode()))
        listed = listed.with_columns(row=rows[PLACE].search_sorted(listed["row"]).cast(pl.Int64))
        if self.may_repeat:
            rows, merged = counted_once(stack_of(rows, self.files), self.spec.columns, Log())
            if merged is not None:
                own = own.sort("time", maintain_order=True)
                own, listed = (f.with_columns(row=merged.gather(f["row"])) for f in (own, listed))
        labels = pl.concat([own, listed]).cast(SCHEMA)
        events = Events(self.spec, rows.drop(EXTRAS), labels, [])
        if self.labelled_from is not None:
            early = rows[str(self.spec.column("time"))].to_physical() < self.labelled_from
            events = replace(events, unreachable=tuple(not_stopped(early, rows, self.spec)))
        return events, rows[PLACE].to_numpy()


def in_place_order(rows: pl.DataFrame) -> pl.DataFrame:
    return rows if rows[PLACE].is_sorted() else rows.sort(PLACE)


def stack_of(rows: pl.DataFrame, files: dict[int, str]) -> Stack:
    """Rows in order of place, as the sheets that they came from."""
    starts = rows[PLACE].search_sorted(pl.Series(list(files)), "left").to_list()
    bounds = zip(files.values(), starts, [*starts[1:], len(rows)], strict=True)
    sheets = [Sheet(name, rows[a:b], rows[LINE][a:b]) for name, a, b in bounds if a < b]
    return Stack(sheets, rows)
