"""Reads a whole source into plain lists."""

import math
from datetime import date, timedelta

from scorewatch.config.source import Source
from scorewatch.sources.batch import NO_DATE, Column
from scorewatch.sources.filesystems import open_filesystem
from scorewatch.sources.parts import find_parts
from scorewatch.sources.scan import scan

UNREADABLE = "<unreadable>"


def read(source, kinds, day=None, **options):
    source = source if isinstance(source, Source) else Source(path=str(source))
    columns = [Column(*column) for column in kinds.items()]
    table = {}
    for lists in scan(source, find_parts(source, day), columns, as_lists, **options):
        for name, values in lists.items():
            table.setdefault(name, []).extend(values)
    return table


def as_lists(batch):
    lists = {name: values.to_pylist() for name, values in (batch.levels | batch.raw).items()}
    for name, ids in batch.ids.items():
        lists[name] = ids.cast("string").to_pylist()
    for name, numbers in batch.numbers.items():
        lists[name] = [None if math.isnan(number) else number for number in numbers.tolist()]
    for name, days in batch.dates.items():
        epoch = date(1970, 1, 1)
        lists[name] = [None if day == NO_DATE else epoch + timedelta(day) for day in days.tolist()]
    for name, marks in batch.unreadable.items():
        lists[name] = [UNREADABLE if m else v for v, m in zip(lists[name], marks, strict=True)]
    assert all(len(values) == batch.rows for values in lists.values())
    return lists


def read_cells(folder, kind, cells, timezone="UTC", **keys):
    """One column of a CSV file that holds these cells."""
    path = folder / "cells.csv"
    path.write_text("row,x\n" + "".join(f'1,"{cell}"\n' for cell in cells), encoding="utf-8")
    return read(Source(path=str(path), **keys), {"row": "id", "x": kind}, timezone=timezone)["x"]


def put(url, content):
    filesystem, path = open_filesystem(url)
    with filesystem.open_output_stream(path, compression=None) as stream:
        stream.write(content)
