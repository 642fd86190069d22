"""A backup is a SQLite file with the same tables, whichever store it came from or goes to."""

from contextlib import closing
from pathlib import Path

from sqlalchemy import Connection

from tillwatch.errors import InputError
from tillwatch.output import replace_file
from tillwatch.store import console_tables, log  # noqa: F401  # so that SCHEMA is whole
from tillwatch.store.database import Database
from tillwatch.store.tables import SCHEMA

ROWS_AT_ONCE = 500


def back_up(store: Database, file: Path) -> int:
    """Copy one moment of a store, which may be in use. Gives the number of events."""
    if file.exists():
        raise InputError(f"{file} exists, and a backup replaces nothing. Choose a new name.")
    events = 0

    def fill(draft: Path) -> None:
        nonlocal events
        draft.chmod(0o600)
        with (
            closing(Database(f"sqlite:///{draft}")) as copy,
            store.frozen() as source,
            copy.transaction() as target,
        ):
            events = _copy(source, target)

    replace_file(file, fill)
    return events


def restore(file: Path, url: str) -> int:
    """Fill an empty store, whole or not at all. Gives the number of events."""
    if not file.is_file() or not file.stat().st_size:
        raise InputError(f"there is no backup at {file}.")
    with (
        closing(Database(f"sqlite:///{file}")) as backup,
        closing(Database(url)) as store,
        backup.frozen() as source,
        store.writer() as target,
    ):
        if any(target.execute(table.select().limit(1)).first() for table in SCHEMA.sorted_tables):
            raise InputError(f"{store.name} is not empty. Restore into a new store, with --db.")
        return _copy(source, target)


def _copy(source: Connection, target: Connection) -> int:
    for table in SCHEMA.sorted_tables:
        rows = source.execute(table.select().execution_options(yield_per=ROWS_AT_ONCE))
        for part in rows.partitions():
            log.append(target, table, [tuple(row) for row in part])
    return log.ends(target)[0]
