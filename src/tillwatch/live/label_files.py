"""Files of labels, such as an export of disputes, for the events of a store."""

import time
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from tillwatch.errors import InputError
from tillwatch.ingest import Sources
from tillwatch.ingest.columns import Typist
from tillwatch.ingest.directory import Directory
from tillwatch.ingest.label_files import file_marks, is_bare_list
from tillwatch.ingest.labels import label_stream
from tillwatch.ingest.log import Log
from tillwatch.ingest.recognition import recognised
from tillwatch.ingest.sources import read_sheets
from tillwatch.ingest.times import DAY, MOMENT
from tillwatch.live.messages import AT_MATURITY
from tillwatch.live.service import Service
from tillwatch.spec import Spec
from tillwatch.store import log, waiting
from tillwatch.store.clock import now
from tillwatch.store.database import InUseError
from tillwatch.store.waiting import Label

SECONDS_WITHOUT_PROGRESS = 15


@dataclass(frozen=True)
class Labelled:
    labels: int
    unmatched: list[str]
    notes: list[str]


def add_labels(
    service: Service, files: Sources, column: str | None = None, spec: Path | None = None
) -> Labelled:
    """They are left in the store for its writer: a running server, or else this process."""
    own = service.model.spec
    labels, notes = _read(service, files, column, own.reading_as(Spec.load(spec)) if spec else own)
    with service.database.transaction() as connection:
        waiting.add(connection, labels, tried=False)
    try:
        service.start()
        while service.take_labels():
            pass
    except InUseError:
        _wait_for_server(service)
    with service.database.transaction() as connection:
        lost = {label.digest for label in waiting.listed(connection, tried=True)}
    return Labelled(len(labels), [one.names[0] for one in labels if one.digest in lost], notes)


def _read(
    service: Service, files: Sources, column: str | None, spec: Spec
) -> tuple[list[Label], list[str]]:
    reader, told = service.reader, Log()
    with service.database.transaction() as connection:
        names = pl.Series(spec.column("id") or "id", log.names(connection), pl.String)
    directory, typist = (
        Directory(names.to_frame(), None, {}),
        Typist(spec, service.model.secret.key, told),
    )
    sheets = [recognised(sheet, spec, told) for sheet in read_sheets(files, spec.formats, told)]
    lists = [report for sheet in sheets for report in sheet.reports or [sheet]]
    marks = [
        file_marks(sheet, directory, column, typist, training=False)
        for sheet in lists
        if len(sheet) or is_bare_list(sheet)
    ]
    told.stop_at_faults(rows_read=0)
    # Label times stand as they are: the writer keeps each from preceding its event.
    found = label_stream(marks, pl.Series([1] * len(names), dtype=MOMENT), spec, told).labels
    rows = found.select(
        names.gather(found["row"]).fill_null(found["reference"]).alias("name"),
        pl.col("time").to_physical(),
        "fraud",
    )
    received = now()  # A bare date means the end of its day, which may be still to come.
    return [
        Label(
            (reader.name(name, "id"),),
            "fraud" if fraud else "good",
            "file",
            min(reader.check_past(known - DAY, "time") + DAY, received) if known else AT_MATURITY,
            received + place,
        )
        for place, (name, known, fraud) in enumerate(rows.drop_nulls("name").iter_rows())
    ], told.notes


def _wait_for_server(service: Service) -> None:
    left, moved = -1, time.monotonic()
    while left:
        with service.database.transaction() as connection:
            before, left = left, waiting.count(connection, tried=False)
        if left != before:
            moved = time.monotonic()
        elif time.monotonic() - moved > SECONDS_WITHOUT_PROGRESS:
            raise InputError(
                "the labels are in the store, but its server is not matching them. It will once "
                "it is ready: see its log."
            )
        time.sleep(0.1)
