"""Files and dataframes to typed events."""

from tillwatch.ingest.sources import files, read_table

__all__ = ["files", "read_table"]
