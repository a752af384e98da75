"""Each refusal runs in a process with a cap on its memory and its processor time."""

import gzip
import subprocess
import sys
import zipfile
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
from scorewatch.config.source import Source
from scorewatch.common.errors import DataError
from scorewatch.sources.batch import Column
from scorewatch.sources.parts import find_parts
from scorewatch.sources.scan import scan
source = Source(path=sys.argv[1])
try:
    sum(scan(source, find_parts(source), [Column("x", "number")], lambda batch: batch.rows))
except DataError as error:
    print(error)
"""


def write_many_rows(path):
    path.write_bytes(
        gzip.compress(b"x,y\n") + gzip.compress((b"1," + b"a" * 999 + b"\n") * 10**4) * 999
    )


def write_long_row(path):
    path.write_bytes(gzip.compress(b"x,y\n1,2\n") + gzip.compress(b"1" * 10**7) * 999)


def write_wide_header(path):
    path.write_text("x" + ",y" * 10**6)


def write_distant_cell(path):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "x")
        sheet.write("XFD1048576", 1)


def write_repeated_text(path):
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet().write_column("A1", ["x", *["a" * 32000] * 20_000])


def write_padded_sheet(path):
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("xl/worksheets/sheet1.xml", "w") as sheet,
    ):
        for _ in range(30):
            sheet.write(b" " * 10**7)


def write_long_values(path, row_count=2400, **options):
    """Write a few KB that hold `row_count` values of 1 MB, after 10 short ones."""
    values = pa.DictionaryArray.from_arrays([0] * 10 + [1] * row_count, ["1", "a" * 10**6])
    pq.write_table(pa.table({"x": values}), path, compression="zstd", **options)


@pytest.mark.parametrize(
    ("name", "write", "cause"),
    [
        ("a.csv.gz", write_many_rows, "expands to over 200 times"),
        ("a.csv.gz", write_long_row, "a row of over 4 MB"),
        ("a.csv", write_wide_header, "more than 20,000 columns"),
        ("a.xlsx", write_distant_cell, "empty cells"),
        ("a.xlsx", write_repeated_text, "expands to over"),
        ("a.xlsx", write_padded_sheet, "expands to over"),
        ("a.parquet", write_long_values, "column 'x' expands to over 256 MB"),
        ("a.parquet", partial(write_long_values, store_schema=False), "column 'x' expands"),
        (
            "a.parquet",
            partial(
                write_long_values,
                row_count=300,
                use_dictionary=False,
                column_encoding="DELTA_BYTE_ARRAY",
                store_schema=False,
            ),
            "column 'x' expands",
        ),
    ],
)
def test_file_past_a_limit_is_rejected(tmp_path, name, write, cause):
    write(tmp_path / name)
    command = [sys.executable, "-c", CAPPED, tmp_path / name]
    done = subprocess.run(command, capture_output=True, text=True)
    assert cause in done.stdout, done.stderr
