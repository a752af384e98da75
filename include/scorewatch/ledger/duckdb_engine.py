"""The SQL engine on an in-process DuckDB, which spills to disk at its memory limit."""

import fcntl
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import reduce
from pathlib import Path
from secrets import token_hex

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from scorewatch.common.addition import added
from scorewatch.common.concurrency import RESOURCE_LIMITS, THREAD_COUNT
from scorewatch.common.errors import ServiceError
from scorewatch.ledger.files import Ledger
from scorewatch.ledger.sql_engine import (
    MaterialisedRelation,
    Relation,
    SourceRead,
    SqlEngine,
    quote_sql_literal,
)
from scorewatch.sources.shares import Share

# At most a quarter of the limit: a retry doubles it, and Python and NumPy need the other half.
MEMORY_MEGABYTES = min(600 * max(THREAD_COUNT, 2), RESOURCE_LIMITS.memory_bytes // 4_000_000)
# DuckDB spills a GROUP BY, but runs out of memory at a few times this row count.
MAX_GROUPED_ROWS = 20_000 * MEMORY_MEGABYTES
# The rows in a chunk that is processed outside DuckDB. Chunks with ids have half as many.
MAX_CHUNK_ROWS = min(10_000 * MEMORY_MEGABYTES, 12_000_000)
_PARQUET_OPTIONS = (
    "FORMAT parquet, COMPRESSION uncompressed, DICTIONARY_SIZE_LIMIT 0, PARQUET_VERSION V2"
)
_DIRECTORY_PREFIX = "scorewatch-accounts-"


class DuckDbEngine(SqlEngine):
    def __init__(
        self, ledger: Ledger, directory: Path, connection: duckdb.DuckDBPyConnection
    ) -> None:
        super().__init__(ledger)
        self._directory, self._connection = directory, connection

    def over(self, ledger: Ledger) -> DuckDbEngine:
        """Return an engine for `ledger` on the same connection, so that one query can read both."""
        return DuckDbEngine(ledger, self._directory, self._connection)

    def _validate_files(self, files: list[str]) -> dict[str, pa.Schema]:
        return self.ledger.checked(files, self._directory)

    def files(self, names: Iterable[str]) -> str:
        self.schema_of(names := list(names))
        return _build_parquet_scan(self._directory / name for name in names)

    def view(self, name: str, rows: Relation | str | pa.Table) -> None:
        if isinstance(rows, pa.Table):
            self._connection.register(name, rows)
        else:
            self._connection.execute(f"CREATE OR REPLACE TEMP VIEW {name} AS {rows}")

    def keep(self, queries: Iterable[str]) -> MaterialisedRelation:
        return _build_materialised_relation([self._copy_to_parquet(query) for query in queries])

    def keep_read(self, reads: Sequence[SourceRead], schema: pa.Schema) -> MaterialisedRelation:
        tables = (table for rows, transform in reads for table in transform(Share(rows.parts)))
        return self.materialise_tables(tables, schema)

    def materialise_tables(
        self, tables: Iterable[pa.Table], schema: pa.Schema
    ) -> MaterialisedRelation:
        """Materialise `tables`, cast to `schema`, as one temporary Parquet file."""
        path = self._generate_path()
        with pq.ParquetWriter(path, schema, compression="none", use_dictionary=False) as writer:
            for table in tables:
                writer.write_table(table.cast(schema))
        return _build_materialised_relation([path])

    def drop(self, relation: MaterialisedRelation) -> None:
        for path in relation.stores:
            Path(path).unlink()

    def table(self, query: str) -> pa.Table:
        return self._connection.sql(query).to_arrow_table()

    def summed[T](
        self, query: str, transform: Callable[[pa.Table], T], together: str | None = None
    ) -> T:
        chunks = (
            self._iterate_partitions(query, together) if together else self._iterate_chunks(query)
        )
        return reduce(added, map(transform, chunks))

    def _iterate_chunks(self, query: str) -> Iterator[pa.Table]:
        """Yield the result of `query` in chunks, or as one if it has at most `MAX_CHUNK_ROWS` rows.

        A single chunk keeps the last digit of floating-point sums deterministic: each DuckDB thread
        ends with a short batch of whichever rows it happened to process.
        """
        reader = self._connection.sql(query).to_arrow_reader(MAX_CHUNK_ROWS)
        buffered_batches: list[pa.RecordBatch] = []
        for batch in reader:
            buffered_batches.append(batch)
            if sum(map(len, buffered_batches)) > MAX_CHUNK_ROWS:
                break
        else:
            yield pa.Table.from_batches(buffered_batches, reader.schema)
            return
        # Drop each reference, so that a batch is freed once it has been processed.
        del batch
        while buffered_batches:
            yield pa.table(buffered_batches.pop(0))
        yield from map(pa.table, reader)

    def _iterate_partitions(self, query: str, column: str) -> Iterator[pa.Table]:
        """Yield the result of `query` in chunks, hash-partitioned by `column`."""
        (row_count,) = self.row(f"SELECT count(*) FROM ({query})")
        if (partition_count := 1 + 2 * row_count // MAX_CHUNK_ROWS) == 1:
            yield self.table(query)
            return
        # Each partition buffers a row group in memory, which cannot be spilled.
        options = "PARTITION_BY (part)", "ROW_GROUP_SIZE 20480"
        directory = self._copy_to_parquet(
            f"SELECT *, hash({column}) % {partition_count} AS part FROM ({query})", *options
        )
        for partition_directory in sorted(directory.iterdir()):
            yield self.table(f"FROM {_build_parquet_scan(partition_directory.iterdir())}")
            shutil.rmtree(partition_directory)

    def shares_of_ids(self, row_count: int) -> list[str]:
        shard_count = 1 + row_count // MAX_GROUPED_ROWS
        return (
            [f"hash(id) % {shard_count} = {index}" for index in range(shard_count)]
            if shard_count > 1
            else ["true"]
        )

    def _copy_to_parquet(self, query: str, *options: str) -> Path:
        """Write the result of `query` as Parquet, and return its path.

        DuckDB cannot spill every operator, so an out-of-memory error is retried once at twice the
        memory limit, rather than failing the run.
        """

        def execute_copy() -> Path:
            # Use a new path for each attempt: DuckDB may delete a failed query's files later.
            path, copy_options = self._generate_path(), ", ".join([_PARQUET_OPTIONS, *options])
            self._connection.execute(
                f"COPY ({query}) TO {quote_sql_literal(str(path))} ({copy_options})"
            )
            return path

        try:
            output_path = execute_copy()
        except duckdb.OutOfMemoryException:
            self._connection.execute(f"SET memory_limit = '{2 * MEMORY_MEGABYTES}MB'")
            output_path = execute_copy()
        # Setting the limit also releases the query's freed memory, for NumPy to use next.
        self._connection.execute(f"SET memory_limit = '{MEMORY_MEGABYTES}MB'")
        return output_path

    def _generate_path(self) -> Path:
        return self._directory / f"kept.{token_hex(8)}"


def _build_parquet_scan(paths: Iterable[Path]) -> str:
    path_literals = ", ".join(quote_sql_literal(str(path)) for path in paths)
    return f"read_parquet([{path_literals}], union_by_name = true, hive_partitioning = false)"


def _build_materialised_relation(paths: list[Path]) -> MaterialisedRelation:
    schema = pq.read_schema(paths[0])
    return MaterialisedRelation(
        f"SELECT * FROM {_build_parquet_scan(paths)}",
        has_text_ids=pa.field("id", pa.string()) in schema,
        count=sum(pq.read_metadata(path).num_rows for path in paths),
        columns=tuple(schema.names),
        stores=tuple(map(str, paths)),
    )


@contextmanager
def open_duckdb_engine(ledger: Ledger) -> Iterator[DuckDbEngine]:
    """Yield a DuckDB engine. Its I/O and out-of-memory errors are raised as `ServiceError`."""
    # Arrow's pool retains the memory freed after reading, which DuckDB could not use.
    pa.default_memory_pool().release_unused()
    with _create_private_directory() as directory:
        settings: dict[str, str | bool | int | float | list[str]] = {
            "threads": THREAD_COUNT,
            "memory_limit": f"{MEMORY_MEGABYTES}MB",
            "temp_directory": str(directory / "spilled"),
            "preserve_insertion_order": False,
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
        }
        try:
            with duckdb.connect(config=settings) as connection:
                connection.execute("SET enable_progress_bar = false")
                yield DuckDbEngine(ledger, directory, connection)
        except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
            cause = str(error).partition("\n")[0]
            raise ServiceError(
                f"Work on the ledger failed in {directory.parent}: {cause}"
            ) from None


@contextmanager
def _create_private_directory() -> Iterator[Path]:
    """Yield a locked temporary directory, after deleting the unlocked ones of earlier runs.

    A killed process leaves account rows in its directory, but releases the lock.
    """
    for existing_directory in Path(tempfile.gettempdir()).glob(f"{_DIRECTORY_PREFIX}*"):
        with suppress(OSError):
            # A newly created directory may not be locked yet.
            if existing_directory.stat().st_mtime < time.time() - 60:
                with _lock_directory(existing_directory):
                    shutil.rmtree(existing_directory)
    with (
        tempfile.TemporaryDirectory(prefix=_DIRECTORY_PREFIX) as directory,
        _lock_directory(Path(directory)),
    ):
        yield Path(directory)


@contextmanager
def _lock_directory(directory: Path) -> Iterator[None]:
    """Hold an exclusive lock on `directory`. Raise `OSError` if it is already locked."""
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
