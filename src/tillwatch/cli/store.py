"""The commands that work on the live store: import, labels, export, erase, backup and restore."""

import json
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tillwatch.cli.options import (
    DbOption,
    EventsArgument,
    FormatsOption,
    JoinOption,
    JsonOption,
    LabelOption,
    LabelsOption,
    ModelArgument,
    OutOption,
    RejectsOption,
)
from tillwatch.errors import InputError

if TYPE_CHECKING:
    from tillwatch.store.database import Database

SHOWN = 5


def import_(
    model: ModelArgument,
    events: EventsArgument,
    db: DbOption = None,
    spec: FormatsOption = None,
    labels: LabelsOption = None,
    label: LabelOption = None,
    join: JoinOption = None,
    rejects: RejectsOption = None,
) -> None:
    """Add old events to the live store at their own times. Stop the server first."""
    from tillwatch.ingest.log import count
    from tillwatch.live import Service

    with Service(model, db) as service:
        done = service.import_events(events, labels, join, rejects, spec, label)
        _audit(service.database, "imported events", f"{done.added:,}")
    known = f" The store held {done.known:,} more already." * bool(done.known)
    print(*done.notes, f"Imported {count(done.added, 'event')}.{known}", sep="\n")


def labels(
    model: ModelArgument,
    files: Annotated[
        list[str], typer.Argument(metavar="FILES", help="Disputes, chargebacks or verdicts.")
    ],
    db: DbOption = None,
    spec: FormatsOption = None,
    label: LabelOption = None,
    as_json: JsonOption = False,
) -> None:
    """Add labels from files to the live store, also while it is being served."""
    from tillwatch.ingest.log import count, listing
    from tillwatch.live import Service
    from tillwatch.live.label_files import add_labels

    existing_store(model, db).close()
    with closing(Service(model, db)) as service:
        done = add_labels(service, files, label, spec)
        _audit(service.database, "added labels from files", f"{done.labels:,}")
    if as_json:
        print(json.dumps(vars(done)))
        return
    matched = done.labels - len(done.unmatched)
    print(*done.notes, f"Matched {matched:,} of {count(done.labels, 'label')}.", sep="\n")
    if done.unmatched:
        print(f"These wait for their events: {listing(done.unmatched, SHOWN)}.")


def export(model: ModelArgument, out: OutOption, db: DbOption = None) -> None:
    """Write the live store's events, labels and outcomes to a file that `train` reads."""
    from tillwatch.ingest.log import count
    from tillwatch.live.export import exported
    from tillwatch.live.reader import Reader
    from tillwatch.model import Model
    from tillwatch.model.folder import MANIFEST
    from tillwatch.output import check_target, write_table

    loaded = Model.load(model)
    with closing(existing_store(model, db)) as store, store.frozen() as connection:
        check_target(out, [model / MANIFEST, *filter(None, [store.file])])
        table = exported(connection, Reader(loaded.spec, loaded.secret.key))
    write_table(table, out)
    print(f"Wrote {out}: {count(len(table), 'event')}.")


def erase(
    model: ModelArgument,
    column: Annotated[
        str, typer.Argument(metavar="COLUMN", help="A column that names a customer, such as email.")
    ],
    value: Annotated[
        str, typer.Argument(metavar="VALUE", help="The customer's value in that column.")
    ],
    db: DbOption = None,
) -> None:
    """Delete a customer's personal data from the live store, also while it is being served."""
    from tillwatch.ingest.log import count
    from tillwatch.live import erasure
    from tillwatch.model import Model

    loaded = Model.load(model)
    with closing(existing_store(model, db)) as store:
        done = erasure.erase(loaded, store, column, value)
        _audit(store, "erased a customer", count(done.events, "event"))
    listed = f", and {count(done.list_entries, 'value')} on lists" * bool(done.list_entries)
    print(f"Erased the fields of {count(done.events, 'event')}{listed}.")
    print("Your own exports are not changed: erase them there too, before you train on them again.")
    if not done.is_scrubbed:
        raise InputError("the store is busy, so its journal still holds a copy. Run this again.")


def backup(
    model: ModelArgument,
    out: Annotated[Path, typer.Option(metavar="FILE", help="A new file.")],
    db: DbOption = None,
) -> None:
    """Copy the live store to one file, also while it is being served."""
    from tillwatch.ingest.log import count
    from tillwatch.store.backup import back_up

    with closing(existing_store(model, db)) as store:
        events = back_up(store, out)
    print(f"Wrote {out}: {count(events, 'event')}. Keep a copy of the model's folder with it.")


def restore(
    model: ModelArgument,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="What `backup` wrote.")],
    db: DbOption = None,
) -> None:
    """Fill a new live store, in SQLite or PostgreSQL, from a backup."""
    from tillwatch.ingest.log import count
    from tillwatch.store import backup
    from tillwatch.store.database import default_url

    events = count(backup.restore(file, db or default_url(model)), "event")
    with closing(existing_store(model, db)) as store:
        _audit(store, "restored a backup", events)
    print(f"Restored {events}.")


def existing_store(model: Path, db: str | None) -> "Database":
    from tillwatch.store.database import Database, default_url

    return Database(db or default_url(model), create=False)


def _audit(store: "Database", action: str, detail: str) -> None:
    from tillwatch.store import audit

    with store.transaction() as connection:
        audit.record(connection, audit.operator(), action, detail=detail)
