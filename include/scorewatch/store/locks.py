"""Named inter-process locks that identify their holder and are released when it exits."""

import hashlib
import logging
import os
import socket
import time
from collections.abc import Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import Protocol

import sqlalchemy as sa

from scorewatch.common import environment
from scorewatch.common.errors import ServiceError
from scorewatch.common.permissions import ensure_private_directory, ensure_private_file

_POLL_SECONDS = 0.2
# Shorter waits are not logged.
_WARN_AFTER_SECONDS = 2
# Describes a holder that has not yet recorded its identity, or has just released the lock.
_UNKNOWN_HOLDER = "a moment ago"

# The transaction is idle while the lock is held, so the server's timeouts are disabled.
# TCP keepalives let the server detect within minutes that the holder's host is unreachable.
_CONFIGURE_SESSION = sa.text("""
    SELECT set_config(name, wanted, true) FROM pg_settings JOIN (VALUES
        ('application_name', :holder),
        ('idle_in_transaction_session_timeout', '0'),
        ('transaction_timeout', '0'),
        ('tcp_keepalives_idle', '60'),
        ('tcp_keepalives_interval', '10')
    ) AS settings (name, wanted) USING (name)
""")
# pg_locks splits an advisory lock's key into two unsigned 32-bit halves.
_SELECT_HOLDER = sa.text("""
    SELECT application_name FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND granted AND datname = current_database()
        AND (classid::bigint << 32 | objid::bigint) = :number
""")


class Locks(Protocol):
    def try_to_take(self) -> str | None:
        """Acquire all the locks and return None, or acquire none and describe a current holder."""

    def confirm(self) -> None:
        """Raise an exception if the locks have been lost."""

    def release(self) -> None: ...


def acquire_locks(locks: Locks, resource_label: str) -> None:
    """Poll until `locks` are acquired. Raise `ServiceError` after SCOREWATCH_LOCK_WAIT seconds."""
    start_time, timeout_seconds, logged_holder = (
        time.monotonic(),
        environment.get_lock_timeout_seconds(),
        None,
    )
    while (holder := locks.try_to_take()) is not None:
        elapsed_seconds = time.monotonic() - start_time
        if elapsed_seconds >= timeout_seconds:
            raise ServiceError(
                f"{resource_label} has been locked since {holder}. "
                f"Gave up after {timeout_seconds:g} seconds "
                "(SCOREWATCH_LOCK_WAIT). The lock is freed when that process ends."
            )
        if elapsed_seconds >= _WARN_AFTER_SECONDS and holder != logged_holder:
            logging.getLogger(__name__).warning(
                "Waiting: %s has been locked since %s.", resource_label, holder
            )
            logged_holder = holder
        time.sleep(_POLL_SECONDS)


class FileLocks:
    """Operating-system file locks, each with a ".holder" file that describes its holder."""

    def __init__(self, directory: Path, names: Sequence[str]) -> None:
        self._lock_paths = [directory / f"{_hash_lock_name(name):x}" for name in names]
        self._acquired = ExitStack()

    def try_to_take(self) -> str | None:
        from filelock import FileLock, Timeout

        with ExitStack() as acquired:
            for lock_path in self._lock_paths:
                ensure_private_directory(lock_path.parent)
                holder_path = ensure_private_file(lock_path.with_suffix(".holder"))
                try:
                    acquired.enter_context(FileLock(lock_path, blocking=False, mode=0o600))
                except Timeout:
                    return holder_path.read_text() or _UNKNOWN_HOLDER
                holder_path.write_text(_describe_holder())
            self._acquired = acquired.pop_all()
        return None

    def confirm(self) -> None:
        """Do nothing: a file lock cannot be lost while this process runs."""

    def release(self) -> None:
        self._acquired.close()


class PostgresLocks:
    """Transaction-level advisory locks, because PgBouncer shares sessions between clients."""

    def __init__(self, engine: sa.Engine, names: Sequence[str]) -> None:
        self._engine, self._lock_keys = engine, [_hash_lock_name(name) for name in names]
        self._connection: sa.Connection | None = None

    def try_to_take(self) -> str | None:
        with ExitStack() as cleanup:
            connection = cleanup.enter_context(self._engine.connect())
            connection.execute(_CONFIGURE_SESSION, {"holder": _describe_holder()})
            for lock_key in self._lock_keys:
                if not connection.scalar(sa.select(sa.func.pg_try_advisory_xact_lock(lock_key))):
                    return (
                        connection.scalar(_SELECT_HOLDER, {"number": lock_key}) or _UNKNOWN_HOLDER
                    )
            self._connection = connection
            # A plain statement releases the previous one's snapshot, which would block vacuuming.
            self.confirm()
            cleanup.pop_all()
        return None

    def confirm(self) -> None:
        if self._connection:
            self._connection.exec_driver_sql("SELECT 1")

    def release(self) -> None:
        # Closing the socket ends the transaction without waiting for an unreachable server.
        if self._connection:
            self._connection.invalidate()
            self._connection.close()


def _hash_lock_name(name: str) -> int:
    """Return a signed 64-bit key for `name`."""
    return int.from_bytes(hashlib.sha256(f"scorewatch {name}".encode()).digest()[:8], signed=True)


def _describe_holder() -> str:
    """Return the time, pid and host, tersely: PostgreSQL truncates them to 63 characters."""
    return f"{datetime.now(UTC):%Y-%m-%d %H:%M}Z by pid {os.getpid()} on {socket.gethostname()}"
