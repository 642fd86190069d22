"""Opening a store: its address, its durability, its migrations and its one writer."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from filelock import FileLock, Timeout
from sqlalchemy import Connection
from sqlalchemy.exc import ArgumentError, DBAPIError, SQLAlchemyError

from tillwatch.errors import InputError
from tillwatch.store.tables import REVISION

SECONDS_TO_WAIT = 5
PRAGMAS = ("synchronous = FULL", "fullfsync = ON", "secure_delete = ON")
# Both ends give up on a silent peer in about ten seconds, which also frees the writer's lock.
CLIENT_SETTINGS = {
    "connect_timeout": SECONDS_TO_WAIT,
    "keepalives_idle": 4,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "tcp_user_timeout": 10_000,
    "application_name": "tillwatch",
}
SERVER_SETTINGS = (
    "SET tcp_keepalives_idle = 4; SET tcp_keepalives_interval = 2; SET tcp_keepalives_count = 3;"
    f"SET tcp_user_timeout = 10000; SET lock_timeout = '{SECONDS_TO_WAIT}s';"
    "SELECT set_config('synchronous_commit', 'on', false)"
    " WHERE current_setting('synchronous_commit') = 'off'"
)
WRITER_LOCK = "SELECT pg_try_advisory_lock(hashtext('tillwatch writer'), hashtext(current_schema))"
EXCLUSIVE_LOCK = "SELECT pg_advisory_xact_lock(hashtext('tillwatch exclusive'))"


class StoreError(InputError):
    """The store cannot be read or written now."""


class InUseError(StoreError):
    """Another process is the store's writer."""


def default_url(model: Path) -> str:
    """Beside the model's folder, which holds no personal data and so may be copied about."""
    return f"sqlite:///{os.path.normpath(model.absolute())}.db"


class Database:
    """Only the holder of `writer` appends to the log. Others read it, or change keys and such."""

    def __init__(self, url: str, create: bool = True) -> None:
        self.url = url
        self.file: Path | None = None
        if url.startswith("sqlite:///") and url.removeprefix("sqlite:///") not in ("", ":memory:"):
            self.file = Path(url.removeprefix("sqlite:///")).expanduser().resolve()
            self.name, self._engine = str(self.file), _sqlite(self.file, create)
        else:
            self.name, self._engine = _postgresql(url)
        self._file_lock: FileLock | None = None
        self._writer: Connection | None = None
        try:
            self._migrate()
            if self.file:
                with self._untransacted() as connection:
                    connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        except InputError:
            self.close()
            raise

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """On a connection of its own."""
        try:
            with self._engine.begin() as connection:
                yield connection
        except SQLAlchemyError as error:
            raise self._failure(error) from None

    @contextmanager
    def frozen(self) -> Iterator[Connection]:
        """Sees the store as it was at one moment, while the writer goes on."""
        with self.transaction() as connection:
            connection.exec_driver_sql(
                "BEGIN" if self.file else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
            )
            yield connection

    @contextmanager
    def exclusive(self) -> Iterator[Connection]:
        """A short transaction that reads and then writes. Those of other processes wait for it."""
        with self.transaction() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self.file else EXCLUSIVE_LOCK)
            yield connection

    @contextmanager
    def writer(self) -> Iterator[Connection]:
        """A transaction that is on the disk when the block ends. The first one takes the lock."""
        try:
            connection = self._writer or self._become_writer()
            with connection.begin():
                yield connection
        except SQLAlchemyError as error:
            # PostgreSQL's lock belongs to the connection: a silent reconnection would lack it.
            self._drop_writer()
            raise self._failure(error) from None

    def scrub(self) -> bool:
        """Remove the copies of deleted rows that the store's files still hold, if it can now."""
        with self._untransacted() as connection:
            if self.file:
                return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
            connection.exec_driver_sql("VACUUM details, entries, notes, audit, links")
            return True

    def close(self) -> None:
        self._drop_writer()
        self._engine.dispose()
        if self._file_lock:
            self._file_lock.release()

    @contextmanager
    def _untransacted(self) -> Iterator[Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection.execution_options(isolation_level="AUTOCOMMIT")
        except SQLAlchemyError as error:
            raise self._failure(error) from None

    def _become_writer(self) -> Connection:
        in_use = InUseError(
            f"{self.name} is in use: another tillwatch process writes to it. Stop that one first."
        )
        if self.file and not self._file_lock:
            lock = FileLock(f"{self.file}.lock", blocking=False, thread_local=False, mode=0o600)
            try:
                lock.acquire()
            except Timeout:
                raise in_use from None
            except OSError as error:
                raise StoreError(f"cannot lock {self.name}: {error.strerror}.") from None
            self._file_lock = lock
        self._writer = connection = self._engine.connect()
        if not self.file:
            is_ours = connection.exec_driver_sql(WRITER_LOCK).scalar()
            connection.commit()
            if not is_ours:
                self._writer = None
                connection.close()
                raise in_use
        return connection

    def _drop_writer(self) -> None:
        if connection := self._writer:
            self._writer = None
            with suppress(SQLAlchemyError):
                connection.invalidate()
                connection.close()

    def _migrate(self) -> None:
        with self.transaction() as connection:
            if _revision(connection) == REVISION:
                return
        from alembic import command, config

        with self.exclusive() as connection:
            found = _revision(connection)
            if found is None and sa.inspect(connection).get_table_names():
                raise InputError(
                    f"{self.name} holds another program's tables, so it is left alone. "
                    "Give tillwatch a database of its own."
                )
            if found and found > REVISION:
                raise InputError(f"{self.name} belongs to a newer tillwatch, or another program.")
            settings = config.Config(attributes={"connection": connection})
            settings.set_main_option("script_location", "tillwatch.store:migrations")
            command.upgrade(settings, "head")

    def _failure(self, error: SQLAlchemyError) -> StoreError:
        """Only the first line: the others may quote a customer's row."""
        cause = str(error.orig if isinstance(error, DBAPIError) else error).partition("\n")[0]
        return StoreError(f"the store {self.name} failed: {cause}")


def _revision(connection: Connection) -> str | None:
    if not sa.inspect(connection).has_table("alembic_version"):
        return None
    return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()


def _sqlite(file: Path, create: bool) -> sa.Engine:
    try:
        if not file.exists():
            if not create:
                raise InputError(f"there is no store at {file}. Serve first, or name it with --db.")
            file.parent.mkdir(parents=True, exist_ok=True)
            os.close(os.open(file, os.O_CREAT | os.O_WRONLY, 0o600))
    except OSError as error:
        raise InputError(
            f"cannot make the store {file} ({error.strerror}). Choose another place with --db."
        ) from None
    engine = sa.create_engine(
        sa.URL.create("sqlite", database=str(file)),
        connect_args={"timeout": SECONDS_TO_WAIT},
        hide_parameters=True,
    )

    @sa.event.listens_for(engine, "connect")
    def make_durable(connection: Any, _: object) -> None:
        for pragma in PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _postgresql(url: str) -> tuple[str, sa.Engine]:
    try:
        if not url.startswith(("postgresql://", "postgres://", "postgresql+psycopg://")):
            raise ValueError
        address = sa.make_url(url).set(drivername="postgresql+psycopg")
        engine = sa.create_engine(
            address,
            connect_args={k: v for k, v in CLIENT_SETTINGS.items() if k not in address.query},
            paramstyle="format",
            pool_pre_ping=True,
            hide_parameters=True,
        )
    except (ValueError, ArgumentError):
        raise InputError(
            "a store's address is sqlite:///PATH or postgresql://USER@HOST/DATABASE."
        ) from None
    except ImportError:
        raise InputError(
            "PostgreSQL needs an extra. In tillwatch's source folder: pip install '.[postgres]'"
        ) from None

    @sa.event.listens_for(engine, "connect")
    def make_durable(connection: Any, _: object) -> None:
        connection.execute(SERVER_SETTINGS)
        connection.commit()

    return f'"{address.database}" on PostgreSQL', engine
