"""Connections, transactions, locks and migrations, on SQLite or PostgreSQL."""

import weakref
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy.exc import SQLAlchemyError

from scorewatch.common import environment
from scorewatch.common.errors import ServiceError, UsageError
from scorewatch.common.permissions import (
    ensure_private_directory,
    ensure_private_file,
    restrict_to_owner,
)
from scorewatch.store.locks import FileLocks, Locks, PostgresLocks, acquire_locks
from scorewatch.store.tables import REVISION, REVISION_TABLE


def open_database() -> Database:
    """Return the configured store, creating or migrating it as needed."""
    return _open_cached_database(environment.get_database_url())


def open_existing_database() -> Database | None:
    """Return `open_database()`, or None if its SQLite file does not exist, creating no file."""
    path = _get_sqlite_path(_parse_url(environment.get_database_url()))
    return None if path and not path.exists() else open_database()


def get_utc_now() -> datetime:
    """Return the current UTC time as a naive datetime."""
    return datetime.now(UTC).replace(tzinfo=None)


@lru_cache(maxsize=8)
def _open_cached_database(url: str) -> Database:
    # Old emails contain stored results, and remain in the outbox even if no more are written.
    restrict_to_owner(environment.get_outbox_directory())
    return Database(_parse_url(url))


def _parse_url(url: str) -> sa.URL:
    try:
        parsed = sa.make_url(url)
        if parsed.get_backend_name() == "postgresql":
            return parsed.set(drivername="postgresql+psycopg")
        if _get_sqlite_path(parsed):
            return parsed
    except SQLAlchemyError, ValueError:
        pass
    raise UsageError("SCOREWATCH_DATABASE_URL must be sqlite:///FILE or a postgresql:// URL")


def _get_sqlite_path(url: sa.URL) -> Path | None:
    """Return the path of the database file, or None for in-memory and non-SQLite URLs."""
    is_file = url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:")
    return Path(str(url.database)) if is_file else None


def _restrict_permissions(path: Path) -> None:
    """Make the SQLite file and its existing auxiliary files accessible to their owner only.

    SQLite creates new auxiliary files with the mode of the database file.
    """
    if not path.parent.exists():
        ensure_private_directory(path.parent)
    ensure_private_file(path)
    for suffix in ("-wal", "-shm", ".locks"):
        restrict_to_owner(path.with_name(path.name + suffix))


class Database:
    def __init__(self, url: sa.URL) -> None:
        self._sqlite_path = _get_sqlite_path(url)
        self._display_name = str(
            self._sqlite_path or f"{url.database} on {url.host or 'this machine'}"
        )
        self._active_connection: ContextVar[sa.Connection | None] = ContextVar(
            "connection", default=None
        )
        self._acquired_locks: ContextVar[tuple[Locks, ...]] = ContextVar("locks", default=())
        # Behind PgBouncer, a statement would be prepared in one session and run in another.
        connect_options = (
            {"timeout": 120}
            if self._sqlite_path
            else {"connect_timeout": 15, "prepare_threshold": None}
        )
        with self._translate_errors():
            if self._sqlite_path:
                _restrict_permissions(self._sqlite_path)
            self._engine = sa.create_engine(
                url,
                connect_args=connect_options,
                hide_parameters=True,
                pool_pre_ping=True,
                max_overflow=-1,
            )
        # SQLite checkpoints its WAL into the database file when the last connection closes.
        weakref.finalize(self, self._engine.dispose)
        if self._read_revision() != REVISION:
            self._upgrade_schema()

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """Yield a connection for reads: that of the enclosing transaction, if there is one."""
        if active_connection := self._active_connection.get():
            yield active_connection
            return
        with self._translate_errors(), self._engine.connect() as connection:
            yield connection

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        """Yield a connection in a transaction, which nested reads and transactions join."""
        if active_connection := self._active_connection.get():
            yield active_connection
            return
        with self._translate_errors(), self._engine.begin() as connection:
            if self._sqlite_path:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            token = self._active_connection.set(connection)
            try:
                yield connection
                # A process that has lost a lock must not commit.
                for locks in self._acquired_locks.get():
                    locks.confirm()
            finally:
                self._active_connection.reset(token)

    @contextmanager
    def lock(self, resource_label: str, *names: str) -> Iterator[None]:
        """Acquire all the locks in `names`, which are also released if this process exits.

        `resource_label` identifies the locked resource in log and error messages.
        """
        locks: Locks = (
            FileLocks(self._sqlite_path.with_name(self._sqlite_path.name + ".locks"), names)
            if self._sqlite_path
            else PostgresLocks(self._engine, names)
        )
        with self._translate_errors():
            acquire_locks(locks, resource_label)
        token = self._acquired_locks.set((*self._acquired_locks.get(), locks))
        try:
            yield
        finally:
            self._acquired_locks.reset(token)
            locks.release()

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        """Convert database, I/O and decompression errors to a one-line `ServiceError`."""
        try:
            yield
        except (SQLAlchemyError, OSError, zlib.error) as error:
            cause = str(getattr(error, "orig", None) or error).partition("\n")[0]
            raise ServiceError(f"The store ({self._display_name}) failed: {cause}") from None

    def _read_revision(self) -> str | None:
        with self.reading() as connection:
            if not sa.inspect(connection).has_table(REVISION_TABLE):
                return None
            return connection.scalar(sa.text(f"SELECT version_num FROM {REVISION_TABLE}"))

    def _upgrade_schema(self) -> None:
        from alembic import command, config

        alembic_config = config.Config()
        alembic_config.set_main_option("script_location", "scorewatch.store:migrations")
        with self.lock("The store", "schema"):
            if int(self._read_revision() or 0) > int(REVISION):
                raise ServiceError(
                    f"The store ({self._display_name}) was written by a newer Scorewatch. "
                    "Upgrade this one."
                )
            if self._sqlite_path:
                # WAL mode lets the web pages read while a run writes.
                with self.reading() as connection:
                    connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            with self.transaction() as connection:
                alembic_config.attributes["connection"] = connection
                command.upgrade(alembic_config, "head")
