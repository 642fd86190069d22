"""Files and dataframes to typed events. `events.read_whole` lists the steps.

Bytes to sheets: given, sources, delimited, workbooks, records, layout.
Long files: long_files, pieces, spooling, spool, runs.
Known exports: exports, recognition, reshaping. Other files: joins, links, label_files, directory.
Roles: assignment, roles, ranks, profiles, words, leaks.
Values: columns, text, numbers, times, clocks, calendar, cards, outcomes, money, labels, meanings.
"""

from tillwatch.ingest.description import describe, spec_text
from tillwatch.ingest.events import Events, read_events, read_whole
from tillwatch.ingest.extent import Extent
from tillwatch.ingest.given import Given
from tillwatch.ingest.long_files import open_events
from tillwatch.ingest.sources import Sources, files, read_table
from tillwatch.ingest.spool import Spool

__all__ = [
    "Events",
    "Extent",
    "Given",
    "Sources",
    "Spool",
    "describe",
    "files",
    "open_events",
    "read_events",
    "read_table",
    "read_whole",
    "spec_text",
]
