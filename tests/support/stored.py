"""What a reader of a home's files could find there."""

import sqlite3
import zlib
from contextlib import closing
from pathlib import Path


def uncompressed_records(home: Path) -> bytes:
    with closing(sqlite3.connect(home / "scorewatch.db")) as store:
        rows = store.execute("SELECT body, verdict FROM scorewatch_records").fetchall()
    return b"".join(zlib.decompress(value) for row in rows for value in row if value)


def everything_stored(home: Path) -> bytes:
    files = [file.read_bytes() for file in home.rglob("*") if file.is_file()]
    return b"".join([*files, uncompressed_records(home)])
