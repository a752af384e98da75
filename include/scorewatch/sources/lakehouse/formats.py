"""The table formats, and the log directory that identifies each."""

from importlib import import_module
from typing import NamedTuple

from scorewatch.config.source import Source
from scorewatch.sources.lakehouse.table_file import TableFile, translate_table_errors


class TableFormat(NamedTuple):
    description: str
    # Its module here, which is imported only for a table of its own, as the libraries are an
    # extra. None for a format that is only recognised.
    reader: str | None


DELTA = TableFormat("a Delta table", "delta")
ICEBERG = TableFormat("an Iceberg table", "iceberg")
# By the directory in which a table records which of its files are current.
FORMATS_BY_LOG = {
    "_delta_log": DELTA,
    ".hoodie": TableFormat("a Hudi table", None),
    "metadata": ICEBERG,
}


def list_table_files(source: Source, location: str, table_format: TableFormat) -> list[TableFile]:
    """Return the data files of the table's current version, sorted by location."""
    with translate_table_errors(location, table_format.description):
        module = import_module(f"{__package__}.{table_format.reader}")
        return sorted(module.list_current_files(source, location), key=lambda file: file.location)
