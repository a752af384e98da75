"""Check a day's ledger rows for duplicate ids, changes, and equality with another day."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import duckdb
import numpy as np
import pyarrow as pa

from scorewatch.ledger.files import DamagedLedgerError, FileSizes
from scorewatch.ledger.sql_engine import SqlEngine, quote_sql_identifier
from scorewatch.profiling.row_hashes import Hashes, compute_id_hashes, count_duplicate_hashes

# An engine's hashes may change with its release, so they are compared here and never stored.
Fingerprint = tuple[object, ...]


class AccountDiff(NamedTuple):
    """How a day's current rows differ from its stored rows."""

    # Stored accounts that have no current row.
    missing_count: int
    # Stored accounts that have a current row with other values.
    conflict_count: int
    # Current rows of stored accounts, of other accounts, and without an id.
    shared_row_count: int
    added_row_count: int
    null_id_count: int = 0


class LedgerDays:
    """Queries over the ledger files of single days."""

    def __init__(self, open_workspace: Callable[[], SqlEngine]) -> None:
        self._open_workspace = open_workspace
        self._fingerprints: dict[tuple[bool, frozenset[str]], Fingerprint | None] = {}

    @cached_property
    def _sql_engine(self) -> SqlEngine:
        """Open the engine lazily: most runs need none, and it costs as much as a small day."""
        return self._open_workspace()

    def repeated_ids(self, files: FileSizes) -> int:
        """Return the number of rows with an id, minus the number of distinct accounts.

        Raise if any of `files`, which other workers may have written, is damaged.
        """
        sql_engine = self._sql_engine
        if "id" not in (columns := sql_engine.schema_of(files).names):
            return 0
        rows = f"{sql_engine.files(files)} WHERE id IS NOT NULL"
        # Duplicates are rare, and sorting hashes rules them out six times as fast as a search.
        if not sql_engine.summed(
            f"SELECT hash(id) AS hashed FROM {rows}", _count_duplicate_hashes, together="hashed"
        ):
            return 0
        # 7 and 007 in one delivery are two accounts.
        account = "id, coalesce(zeros, 0)" if "zeros" in columns else "id"
        accounts = f"SELECT DISTINCT {account} FROM {rows}"
        (row_count,) = sql_engine.row(f"SELECT count(*) FROM {rows}")
        return row_count - sum(
            sql_engine.row(f"SELECT count(*) FROM ({accounts} AND {shard_filter})")[0]
            for shard_filter in sql_engine.shares_of_ids(row_count)
        )

    def compare_accounts(
        self, stored: FileSizes, current: FileSizes, *, has_same_bookings: bool
    ) -> AccountDiff | None:
        """Compare a day's `current` rows with its `stored` rows, by account.

        Return None if either lacks ids or is unreadable. The `booked` column is compared only if
        `has_same_bookings`.
        """
        sql_engine = self._sql_engine
        try:
            columns = set(sql_engine.schema_of(stored).names) & set(
                sql_engine.schema_of(current).names
            )
        except DamagedLedgerError:
            return None
        if "id" not in columns:
            return None
        columns -= set() if has_same_bookings else {"booked"}
        query = (
            f"SELECT {_select_hashes(columns)}, file_index >= {len(stored)} AS is_current "
            f"FROM {sql_engine.files([*stored, *current])} WHERE id IS NOT NULL"
        )
        (null_id_count,) = sql_engine.row(
            f"SELECT count(*) - count(id) FROM {sql_engine.files(current)}"
        )
        diff = sql_engine.summed(query, _compare_hashes, together="account")
        return diff._replace(null_id_count=null_id_count)

    def count_conflicting_accounts(self, files: FileSizes) -> int:
        """Return the number of accounts that have rows with different values."""
        sql_engine = self._sql_engine
        hashes = _select_hashes(set(sql_engine.schema_of(files).names))
        query = f"SELECT {hashes} FROM {sql_engine.files(files)} WHERE id IS NOT NULL"
        return sql_engine.summed(query, _count_conflicts, together="account")

    def hash_ids(self, files: FileSizes) -> Hashes:
        query = f"SELECT id FROM {self._sql_engine.files(files)} WHERE id IS NOT NULL"
        return np.concatenate(self._sql_engine.summed(query, _hash_id_column))

    def have_same_rows(self, first: FileSizes, second: FileSizes) -> bool | None:
        """Return True if two days have equal rows in any order, or None if either is unreadable."""
        return self._compare_fingerprints(first, second, every_column=True)

    def have_same_scores(self, first: FileSizes, second: FileSizes) -> bool | None:
        """Return True if two days have equal ids and scores, or None if either is unreadable."""
        return self._compare_fingerprints(first, second, every_column=False)

    def _compare_fingerprints(self, *days: FileSizes, every_column: bool) -> bool | None:
        keys = [(every_column, frozenset(files)) for files in days]
        for key, files in zip(keys, days, strict=True):
            if key not in self._fingerprints:
                self._fingerprints[key] = self._compute_fingerprint(
                    files, every_column=every_column
                )
        fingerprints = {self._fingerprints[key] for key in keys}
        return None if None in fingerprints else len(fingerprints) == 1

    def _compute_fingerprint(self, files: FileSizes, *, every_column: bool) -> Fingerprint | None:
        """Return the hashed columns, row count and row checksum, or None if unreadable."""
        try:
            stored_columns = self._sql_engine.schema_of(files).names
            if every_column:
                columns = [quote_sql_identifier(name) for name in sorted(stored_columns)]
            else:
                columns = ["score", *(["lower(id::TEXT)"] if "id" in stored_columns else [])]
            checksum_sql = f"sum(CAST(hash(hash({', '.join(columns)})) AS DECIMAL(20, 0)))"
            aggregates = self._sql_engine.row(
                f"SELECT count(*), {checksum_sql} FROM {self._sql_engine.files(files)}"
            )
        except DamagedLedgerError, duckdb.Error:
            return None
        return (*columns, *aggregates)


def _select_hashes(columns: set[str]) -> str:
    """Return SQL for a hash of each row's account, and one of its account and values."""
    account = "lower(id::TEXT)"
    # A group's code depends on the levels that were known when its row was counted.
    values = [
        quote_sql_identifier(name)
        for name in sorted(columns - {"id", "zeros"})
        if not name.startswith("group:")
    ]
    return f"hash({account}) AS account, hash({account}, {', '.join(values)}) AS row_hash"


def _compare_hashes(part: pa.Table) -> AccountDiff:
    accounts, row_hashes = part["account"].to_numpy(), part["row_hash"].to_numpy()
    is_current = part["is_current"].to_numpy()
    stored_accounts, current_accounts = accounts[~is_current], accounts[is_current]
    is_shared = np.isin(current_accounts, stored_accounts)
    is_stored_row = np.isin(row_hashes[is_current], row_hashes[~is_current])
    return AccountDiff(
        missing_count=len(np.setdiff1d(stored_accounts, current_accounts)),
        conflict_count=len(np.unique(current_accounts[is_shared & ~is_stored_row])),
        shared_row_count=int(is_shared.sum()),
        added_row_count=int((~is_shared).sum()),
    )


def _count_conflicts(part: pa.Table) -> int:
    distinct_indices = np.unique(part["row_hash"].to_numpy(), return_index=True)[1]
    row_counts = np.unique(part["account"].to_numpy()[distinct_indices], return_counts=True)[1]
    return int(np.count_nonzero(row_counts > 1))


def _hash_id_column(part: pa.Table) -> list[Hashes]:
    return [compute_id_hashes(part["id"].combine_chunks())]


def _count_duplicate_hashes(part: pa.Table) -> int:
    return count_duplicate_hashes([part["hashed"].to_numpy().view(np.uint64)])
