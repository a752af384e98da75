"""Read a query on PostgreSQL by COPY, which sends only the needed columns, as text."""

import selectors
import time
import weakref
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from typing import Any

import psycopg
import pyarrow as pa
from psycopg import pq, sql
from pyarrow import csv as arrow_csv

from scorewatch.common.errors import DataError
from scorewatch.config.source import Source
from scorewatch.sources.batch import Part
from scorewatch.sources.databases.query import Query
from scorewatch.sources.table import ChunkReader, ReadRequest, SourceTable

_BLOCK_BYTES = 1 << 22
_POLL_DELAY_SECONDS = 0.001
_ARROW_TYPES = {
    "bool": pa.bool_(),
    "int2": pa.int64(),
    "int4": pa.int64(),
    "int8": pa.int64(),
    "float4": pa.float32(),
    "float8": pa.float64(),
    "numeric": pa.float64(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
    "timestamptz": pa.timestamp("us", "UTC"),
}


class PostgresTable(SourceTable):
    def __init__(self, source: Source, part: Part, query: Query) -> None:
        super().__init__(source, part)
        self._query = query
        self._subquery = sql.SQL(f"(\n{query.text}\n) AS source")
        # The connection that gives the names is kept for the rows.
        self._idle_connections = [connection := self._connect()]
        with query.translate_errors():
            # A binary result also rules out a second statement.
            describe_query = sql.SQL("SELECT * FROM {} LIMIT 0").format(self._subquery)
            columns = connection.execute(describe_query, binary=True).description or []
        self.names = [column.name for column in columns]
        type_registry = psycopg.postgres.types
        self._types = {
            column.name: getattr(type_registry.get(column.type_code), "name", "")
            for column in columns
        }
        self._types.update(
            {column.name: "" for column in columns if column.type_display.endswith("[]")}
        )

    def iter_chunks(self, request: ReadRequest) -> Iterator[ChunkReader]:
        types = {name: _ARROW_TYPES.get(self._types[name], pa.string()) for name in request.names}
        selected: list[sql.Composable] = []
        for name in request.names:
            # A float would round a long id.
            is_exact = self._types[name] == "numeric" and name in request.exact
            types[name] = pa.string() if is_exact else types[name]
            template = "trim_scale({})" if is_exact else "{}"
            selected.append(sql.SQL(template).format(sql.Identifier(name)))
        statement = sql.SQL("COPY (SELECT {} FROM {}) TO STDOUT (FORMAT csv)").format(
            sql.SQL(", ").join(selected), self._subquery
        )
        connection = self._idle_connections.pop() if self._idle_connections else self._connect()
        with (
            self._query.translate_errors(),
            closing(connection),
            connection.cursor().copy(statement),
        ):
            for block in _iter_copy_blocks(connection.pgconn):
                yield partial(self._parse_block, block, types)

    def _parse_block(self, block: bytearray, types: dict[str, pa.DataType]) -> pa.Table:
        try:
            return arrow_csv.read_csv(
                pa.BufferReader(pa.py_buffer(block)),
                arrow_csv.ReadOptions(
                    use_threads=False, block_size=len(block) + 1, column_names=list(types)
                ),
                arrow_csv.ParseOptions(ignore_empty_lines=False),
                arrow_csv.ConvertOptions(
                    column_types=types,
                    null_values=[""],
                    strings_can_be_null=True,
                    true_values=["t"],
                    false_values=["f"],
                ),
            )
        except pa.ArrowInvalid:
            raise DataError(
                f"{self.part.location} gave a date outside the calendar, such as 'infinity'"
            ) from None

    def _connect(self) -> psycopg.Connection[Any]:
        """Open a read-only session in the model's time zone."""
        connection = self._query.connect()
        weakref.finalize(self, connection.close)
        with self._query.translate_errors():
            connection.read_only = True
            connection.execute(
                f"{self._query.time_zone_statement}; SET LOCAL DateStyle = 'ISO';"
                " SET LOCAL extra_float_digits = 3; SET LOCAL client_encoding = 'UTF8'"
            )
        return connection


def _iter_copy_blocks(connection: pq.abc.PGconn) -> Iterator[bytearray]:
    """Yield whole rows of a running COPY from libpq, twice as fast as psycopg's own loop."""
    block = bytearray()
    with selectors.DefaultSelector() as socket:
        socket.register(connection.socket, selectors.EVENT_READ)
        while True:
            size, row = connection.get_copy_data(1)
            if size > 0:
                block += row
            elif size < 0:
                break
            elif len(block) >= _BLOCK_BYTES:
                yield block
                block = bytearray()
            else:
                if not socket.select(timeout=0):
                    # Reading each packet at once slows the server, so let several accumulate.
                    time.sleep(_POLL_DELAY_SECONDS)
                    socket.select(timeout=0.1)  # TLS may hold bytes that the socket does not show
                connection.consume_input()
    # All are fetched first, or psycopg would try to end the COPY, and hide the error with its own.
    for result in list(iter(connection.get_result, None)):
        if result.status != pq.ExecStatus.COMMAND_OK:
            raise psycopg.errors.error_from_result(result)
    if block:
        yield block
