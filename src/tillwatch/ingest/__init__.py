"""Files and dataframes to typed events. `events.read_events` lists the steps.

Bytes to sheets: sources, delimited, workbooks, records, layout.
Known exports: exports, recognition, reshaping. Other files: joins, links, label_files, directory.
Roles: assignment, roles, ranks, profiles, words, leaks.
Values: columns, text, numbers, times, clocks, calendar, cards, outcomes, money, labels, meanings.
"""

from tillwatch.ingest.description import describe, spec_text
from tillwatch.ingest.events import Events, read_events
from tillwatch.ingest.extent import Extent
from tillwatch.ingest.sources import Sources, files, read_table

__all__ = [
    "Events",
    "Extent",
    "Sources",
    "describe",
    "files",
    "read_events",
    "read_table",
    "spec_text",
]
