"""All the events of a run, in order of time, as parts that each fit in memory."""

from collections.abc import Iterator
from functools import cached_property

import polars as pl

from tillwatch.featurize.source import Source
from tillwatch.ingest import Events, Extent, Spool
from tillwatch.ingest.runs import Runs
from tillwatch.ingest.spool import PART_ROWS, PLACE, in_place_order
from tillwatch.progress import Progress

RECENT_EVENTS = 500_000


class Timeline:
    """Events that were read whole are its only part."""

    def __init__(self, events: Events | Spool, secret: bytes) -> None:
        self.events, self.spec, self.secret = events, events.spec, secret
        self.is_timed = events.spec.column("time") is not None

    @cached_property
    def whole(self) -> Source:
        assert isinstance(self.events, Events), "long files come only in parts"
        return Source(self.events, self.secret)

    @cached_property
    def extent(self) -> Extent:
        return self.events.extent if isinstance(self.events, Spool) else Extent.of(self.whole.time)

    @property
    def recent(self) -> Source:
        """The latest events: all of them, or of long files at least RECENT_EVENTS."""
        if isinstance(self.events, Events):
            return self.whole
        return Source(self.events.latest(RECENT_EVENTS), self.secret)

    def parts(self) -> Iterator[Source]:
        if isinstance(self.events, Events):
            yield self.whole
            return
        first = 0
        for events, places in self.events.parts():
            yield Source(events, self.secret, first, places)
            first += len(places)

    def in_input_order(
        self, results: Iterator[tuple[Source, pl.DataFrame]], progress: Progress
    ) -> Iterator[pl.DataFrame]:
        """Each result has a row for each event of its part, in the part's input order."""
        if isinstance(self.events, Events) or self.events.is_in_order:
            yield from (table for _, table in results)
            return
        runs, done = Runs(PLACE), 0
        for part, table in results:
            runs.add(table.with_columns(pl.Series(PLACE, part.places)))
        for table in runs.merged(PART_ROWS):
            progress("Writing in input order", done / self.extent.events)
            done += len(table)
            yield in_place_order(table).drop(PLACE)
