"""Files and dataframes to typed events."""

from tillwatch.ingest.description import describe, spec_text
from tillwatch.ingest.events import Events, read_events
from tillwatch.ingest.sources import Sources, files, read_table

__all__ = ["Events", "Sources", "describe", "files", "read_events", "read_table", "spec_text"]
