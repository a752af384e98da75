"""Stream a query's rows from any driver, as Arrow where the driver offers it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from functools import partial
from importlib import import_module
from itertools import chain
from typing import Any

import pyarrow as pa

from scorewatch.config.source import Source
from scorewatch.sources.batch import Part
from scorewatch.sources.cells import from_cells
from scorewatch.sources.databases.query import Query
from scorewatch.sources.databases.statement import quote_identifier
from scorewatch.sources.databases.vendors import MYSQL, ORACLE
from scorewatch.sources.table import ChunkReader, ReadRequest, SourceTable

_CELLS_PER_FETCH = 500_000
_MYSQL_TIMESTAMP_TYPE_CODE = 7
_ORACLE_ZONED_TYPES = ("DB_TYPE_TIMESTAMP_TZ", "DB_TYPE_TIMESTAMP_LTZ")

type Rows = pa.Table | Sequence[Sequence[Any]]


class DriverTable(SourceTable):
    def __init__(self, source: Source, part: Part, query: Query) -> None:
        super().__init__(source, part)
        self._query = query
        # Column names come only with a result, so that result is kept for its rows.
        run = _run_query(query)
        self.names, first = next(run)
        self._open_results = [chain([(self.names, first)], run)]

    def iter_chunks(self, request: ReadRequest) -> Iterator[ChunkReader]:
        for _, rows in self._open_results.pop() if self._open_results else _run_query(self._query):
            if len(rows):
                yield partial(self._to_table, rows, request.names)

    def _to_table(self, rows: Rows, names: list[str]) -> pa.Table:
        if isinstance(rows, pa.Table):
            return rows.select(names)
        columns = dict(zip(self.names, zip(*rows, strict=True), strict=True))
        return pa.Table.from_arrays([from_cells(columns[name]) for name in names], names)


def _run_query(query: Query) -> Iterator[tuple[list[str], Rows]]:
    """Yield the column names with each batch of rows, starting with an empty batch."""
    connection = query.connect()
    try:
        with query.translate_errors():
            is_client = not hasattr(connection, "cursor")
            names, batches = (_query_bigquery if is_client else _query_cursor)(connection, query)
            yield names, ()
            for rows in batches:
                yield names, rows
    finally:
        # Closing a lost connection raises too, with a message that may hold secrets.
        with suppress(Exception):
            connection.close()


def _query_bigquery(bigquery: Any, query: Query) -> tuple[list[str], Iterator[Rows]]:
    result = bigquery.query(f"{query.time_zone_statement};\n{query.text}").result()
    batches = (pa.Table.from_batches([batch]) for batch in result.to_arrow_iterable())
    return [field.name for field in result.schema], batches


def _query_cursor(connection: Any, query: Query) -> tuple[list[str], Iterator[Rows]]:
    """Run the query on a DB-API connection. Return its column names and its batches of rows."""
    driver = type(connection).__module__.partition(".")[0]
    if driver in ("MySQLdb", "pymysql"):  # whose usual cursor holds the whole result
        cursor = connection.cursor(import_module(f"{driver}.cursors").SSCursor)
    else:
        cursor = connection.cursor()
    if query.time_zone_statement:
        cursor.execute(query.time_zone_statement)
    if read_only := query.warehouse.vendor.read_only:
        cursor.execute(read_only)
    # Oracle's default is 100 rows a round trip. Its Arrow fetch rounds long numbers.
    cursor.arraysize = 10_000
    execute = {MYSQL: _execute_on_mysql, ORACLE: _execute_on_oracle}.get(
        query.warehouse.vendor, _execute
    )
    zones_by_index = execute(cursor, query.text)
    names = [column[0] for column in cursor.description]
    if hasattr(cursor, "fetch_arrow_batches"):  # Snowflake
        return names, cursor.fetch_arrow_batches()
    fetch = getattr(cursor, "fetchmany_arrow", cursor.fetchmany)  # Databricks

    def iter_batches() -> Iterator[Rows]:
        while len(rows := fetch(max(_CELLS_PER_FETCH // len(names), 1))):
            # A connection's extras may ask for rows as dictionaries.
            rows = [list(row.values()) for row in rows] if isinstance(rows[0], dict) else rows
            yield _attach_zones(rows, zones_by_index) if zones_by_index else rows

    return names, iter_batches()


def _execute(cursor: Any, text: str) -> dict[int, tzinfo]:
    """Run the query. Return, by column index, the zones that the driver leaves off its times."""
    cursor.execute(text)
    return {}


def _execute_on_mysql(cursor: Any, text: str) -> dict[int, tzinfo]:
    """MySQL gives a TIMESTAMP in the session's zone, which may be a fixed offset."""
    cursor.execute("SELECT @@session.time_zone")
    ((session_zone,),) = cursor.fetchall()
    cursor.execute(text)
    if not session_zone.startswith(("+", "-")):
        return {}
    zone = datetime.strptime(session_zone, "%z").tzinfo or UTC
    type_codes = enumerate(column[1] for column in cursor.description)
    return {index: zone for index, code in type_codes if code == _MYSQL_TIMESTAMP_TYPE_CODE}


def _execute_on_oracle(cursor: Any, text: str) -> dict[int, tzinfo]:
    """python-oracledb discards each time's own offset, so such columns are selected in UTC."""
    cursor.parse(text)
    zones: dict[int, tzinfo] = {}
    expressions = []
    for index, (name, column_type, *_) in enumerate(cursor.description):
        expression = quote_identifier(name, ORACLE)
        if column_type.name in _ORACLE_ZONED_TYPES:
            zones[index], expression = UTC, f"SYS_EXTRACT_UTC({expression}) AS {expression}"
        expressions.append(expression)
    cursor.execute(f"SELECT {', '.join(expressions)} FROM (\n{text}\n)" if zones else text)
    return zones


def _attach_zones(rows: Sequence[Sequence[Any]], zones_by_index: dict[int, tzinfo]) -> Rows:
    zoned_rows = list(map(list, rows))
    for index, zone in zones_by_index.items():
        for row in zoned_rows:
            if isinstance(row[index], datetime):
                row[index] = row[index].replace(tzinfo=zone)
    return zoned_rows
