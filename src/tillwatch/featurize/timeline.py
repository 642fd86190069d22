"""All the events of a run, in order of time, as parts that each fit in memory."""

from collections.abc import Iterator
from functools import cached_property

from tillwatch.featurize.source import Source
from tillwatch.ingest import Events, Extent


class Timeline:
    """Events that were read whole are its only part."""

    def __init__(self, events: Events, secret: bytes) -> None:
        self.events, self.spec, self.secret = events, events.spec, secret
        self.is_timed = events.spec.column("time") is not None

    @cached_property
    def whole(self) -> Source:
        return Source(self.events, self.secret)

    @cached_property
    def extent(self) -> Extent:
        return Extent.of(self.whole.time)

    @property
    def recent(self) -> Source:
        """The latest events, as many as a part holds."""
        return self.whole

    def parts(self) -> Iterator[Source]:
        yield self.whole
