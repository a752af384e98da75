"""Reading each kind of source, beside its library's bare reading of the same rows."""

import gzip
import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import adbc_driver_postgresql.dbapi as adbc
import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
import xlsxwriter
from pyarrow import csv
from python_calamine import CalamineWorkbook

from benchmarks.page import Row, duration, times
from benchmarks.population import population, settled, write
from benchmarks.timing import MILLION, fastest, scaled, timed
from scorewatch.config.source import Source
from scorewatch.sources.batch import Column
from scorewatch.sources.filesystems import open_filesystem
from scorewatch.sources.parts import find_parts
from scorewatch.sources.scan import scan
from tests.support.lakehouse import Delta, Iceberg
from tests.support.postgres import postgres_server
from tests.support.s3 import new_bucket, s3_server

URL_ENV, SELECT = "BENCH_URL", "select * from scores"
_SQL_TYPES = {pa.float64(): "float8", pa.int64(): "int8", pa.string(): "text"}


class Case(NamedTuple):
    name: str
    rows: pa.Table
    source: Source
    library: str
    bare: Callable[[], object]


def measure(folder: Path) -> Iterator[Row]:
    """A slower source gets a part of the rows."""
    table = population(scaled(MILLION), 1).drop_columns(["id", "bad"])
    for cases in (_files, _bucket, _tables, _databases):
        for case in cases(folder, table):
            ours, bare = fastest(timed(partial(_read, case)), timed(case.bare))
            cells = {
                "Source": case.name,
                "Rows": f"{len(case.rows):,}",
                "Scorewatch": duration(ours),
                "Its library": f"{duration(bare)}, {case.library}",
                "Ratio": times(ours / bare),
            }
            yield Row("sources", cells)


def _read(case: Case) -> None:
    levels = _levels(case.rows)
    columns = [Column(it, "level" if it in levels else "number") for it in case.rows.schema.names]
    read = scan(case.source, find_parts(case.source), columns, lambda batch: batch.rows)
    assert sum(read) == len(case.rows)


def _files(folder: Path, table: pa.Table) -> Iterator[Case]:
    path = str(write(table, folder / "scores.parquet"))
    bare = partial(pq.read_table, path, read_dictionary=_levels(table))
    yield Case("Parquet", table, Source(path=path), "PyArrow", bare)

    csv.write_csv(rows := _part(table, 2), path := str(folder / "scores.csv"))
    yield Case("CSV", rows, _settled(path), "PyArrow", partial(csv.read_csv, path))

    with gzip.open(path := f"{path}.gz", "wb", compresslevel=1) as file:
        csv.write_csv(rows := _part(table, 10), file)
    yield Case("CSV, gzip", rows, _settled(path), "PyArrow", partial(csv.read_csv, path))

    with xlsxwriter.Workbook(path := str(folder / "scores.xlsx")) as book:
        sheet, rows = book.add_worksheet(), _part(table, 100)
        for index, row in enumerate([table.column_names, *_tuples(rows)]):
            sheet.write_row(index, 0, row)

    def read_workbook() -> object:
        book = CalamineWorkbook.from_path(path)
        return book.get_sheet_by_index(0, load_merged_cells=False).to_python()

    yield Case("xlsx", rows, Source(path=path), "calamine", read_workbook)


def _bucket(folder: Path, table: pa.Table) -> Iterator[Case]:
    with s3_server() as variables, mock.patch.dict(os.environ, variables):
        url, rows = f"{new_bucket(variables)}/scores.parquet", _part(table, 5)
        filesystem, path = open_filesystem(url)
        pq.write_table(rows, path, filesystem=filesystem, row_group_size=100_000)
        bare = partial(pq.read_table, path, filesystem=filesystem, read_dictionary=_levels(rows))
        yield Case("Parquet in S3", rows, Source(path=url), "PyArrow", bare)


def _tables(folder: Path, table: pa.Table) -> Iterator[Case]:
    delta, iceberg = Delta(folder / "delta"), Iceberg(folder / "iceberg")
    delta.append(table)
    source = Source(path=delta.location)
    yield Case("Delta", table, source, "deltalake", lambda: delta.table.to_pyarrow_table())
    iceberg.append(table)
    source = Source(path=iceberg.location)
    yield Case("Iceberg", table, source, "PyIceberg", lambda: iceberg.table.scan().to_arrow())


def _databases(folder: Path, table: pa.Table) -> Iterator[Case]:
    columns = [f"{it.name} {_SQL_TYPES[it.type]}" for it in table.schema]
    create, source = (
        f"create table scores ({', '.join(columns)})",
        Source(sql=SELECT, url_env=URL_ENV),
    )

    with postgres_server() as server:
        os.environ[URL_ENV] = server.new_database()
        url, text = os.environ[URL_ENV].replace("+psycopg", ""), pa.BufferOutputStream()
        csv.write_csv(rows := _part(table, 2), text)
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute(create)
            with connection.cursor().copy("copy scores from stdin (format csv, header)") as copy:
                copy.write(text.getvalue().to_pybytes())
            connection.execute("vacuum scores")
        yield Case("PostgreSQL", rows, source, "ADBC", partial(_fetch_with_adbc, url))

    with closing(sqlite3.connect(folder / "scores.db")) as lite:
        lite.execute(create)
        insert = f"insert into scores values ({', '.join('?' * len(columns))})"
        lite.executemany(insert, _tuples(rows := _part(table, 20)))
        lite.commit()
        os.environ[URL_ENV] = f"sqlite:///{folder}/scores.db"
        yield Case("SQLite", rows, source, "sqlite3", lambda: lite.execute(SELECT).fetchall())


def _fetch_with_adbc(url: str) -> pa.Table:
    with adbc.connect(url) as connection, connection.cursor() as cursor:
        cursor.execute(SELECT)
        return cursor.fetch_arrow_table()


def _settled(path: str) -> Source:
    return Source(path=str(settled(Path(path))))


def _levels(table: pa.Table) -> list[str]:
    return [it.name for it in table.schema if it.type == pa.string()]


def _part(table: pa.Table, one_in: int) -> pa.Table:
    return table[: len(table) // one_in]


def _tuples(table: pa.Table) -> Iterator[tuple[object, ...]]:
    return zip(*table.to_pydict().values(), strict=True)
