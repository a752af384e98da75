"""Read Iceberg tables. PyIceberg plans the scan and reads each data file."""

import logging
import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import pyarrow as pa
from pyarrow import fs
from pyiceberg.conversions import from_bytes
from pyiceberg.expressions import AlwaysTrue
from pyiceberg.io.pyarrow import ArrowScan, PyArrowFile, PyArrowFileIO, schema_to_pyarrow
from pyiceberg.manifest import DataFile, FileFormat
from pyiceberg.serializers import FromInputFile
from pyiceberg.table import DataScan, FileScanTask
from pyiceberg.table.metadata import TableMetadata
from pyiceberg.types import NestedField, PrimitiveType

from scorewatch.common.errors import DataError
from scorewatch.common.hashing import compute_digest
from scorewatch.config.source import Source
from scorewatch.sources.filesystems import open_filesystem
from scorewatch.sources.lakehouse.formats import ICEBERG
from scorewatch.sources.lakehouse.table_file import TableFile, translate_table_errors
from scorewatch.sources.non_data_rows import normalize_name
from scorewatch.sources.parquet import ParquetTable
from scorewatch.sources.table import ChunkReader, ReadRequest, SourceTable

# 00012-UUID.metadata.json under a catalogue, and v12.metadata.json without one.
_METADATA_FILE_NAME = re.compile(r"v?(\d+)[-.].*metadata\.json")
_VERSION_HINT = "version-hint.text"

# PyIceberg warns for each column read as a dictionary, which is twice as fast.
logging.getLogger("pyiceberg.io.pyarrow").addFilter(
    lambda record: "does not have a dictionary type" not in record.getMessage()
)


def list_current_files(source: Source, location: str) -> list[TableFile]:
    """Return the data files of the table's current snapshot."""
    io = _RelocatingFileIO(location, source.connection)
    metadata = _load_current_metadata(io, location)
    io.original_location = _normalize_uri(metadata.location)
    metadata_path = metadata.properties.get("write.metadata.path")
    if metadata_path and _normalize_uri(metadata_path) != f"{io.original_location}/metadata":
        raise DataError(
            f"{location} is an Iceberg table whose 'write.metadata.path' is another directory, "
            "so its own 'metadata' directory may be out of date. Read it with 'sql'"
        )
    try:
        tasks = DataScan(metadata, io).plan_files()
    except ValueError as error:
        if "equality deletes" not in str(error):
            raise
        raise DataError(
            f"{location} is an Iceberg table with equality deletes, which cannot be applied. "
            "Compact it with rewrite_data_files, or read it with 'sql'"
        ) from None
    columns = metadata.schema().columns
    date = next(
        (
            item
            for item in columns
            if normalize_name(item.name) == normalize_name(source.date or "")
        ),
        None,
    )
    schema = compute_digest(str(metadata.schema()))[:12]
    files: list[TableFile] = []
    for task in tasks:
        records = sorted((item.file_path, item.record_count) for item in task.delete_files)
        deletes = compute_digest(records) if records else ""
        file = _IcebergFile(
            io.resolve_path(task.file.file_path),
            f"{task.file.file_size_in_bytes}-{schema}-{deletes}",
            task.file.file_size_in_bytes,
            connection=source.connection,
            bounds=_get_date_bounds(task.file, date) if date else None,
            deletes=deletes,
            metadata=metadata,
            io=io,
            task=task,
        )
        files.append(file)
    return files


def _normalize_uri(uri: str) -> str:
    """Give one spelling to the URIs that engines write differently. Iceberg escapes none."""
    return re.sub("^s3[an]://", "s3://", re.sub("^file:(//localhost)?/+", "/", uri)).rstrip("/")


class _RelocatingFileIO(PyArrowFileIO):
    """Opens files as other sources do, under the table's present location if it was moved."""

    def __init__(self, location: str, connection: str | None) -> None:
        super().__init__()
        self._location, self.original_location, self.connection = location, location, connection

    def resolve_path(self, path: str) -> str:
        """Return where a file that the metadata names is now."""
        path = _normalize_uri(path)
        if path.startswith(f"{self.original_location}/"):
            return self._location + path.removeprefix(self.original_location)
        return path

    def new_input(self, location: str) -> PyArrowFile:
        filesystem, path = open_filesystem(self.resolve_path(location), self.connection)
        return PyArrowFile(location, path, filesystem)


def _load_current_metadata(io: _RelocatingFileIO, location: str) -> TableMetadata:
    """Load the metadata file with the highest number. Raise DataError if that is ambiguous.

    Only a catalogue knows the current version for certain.
    """
    filesystem, directory = open_filesystem(f"{location}/metadata", io.connection)
    listing = {
        info.base_name: info for info in filesystem.get_file_info(fs.FileSelector(directory))
    }
    numbers = {
        name: int(match[1]) for name in listing if (match := _METADATA_FILE_NAME.fullmatch(name))
    }
    highest = max(numbers.values())
    latest = [name for name, number in numbers.items() if number == highest]
    # A file named v12 is committed by being there, and its hint may lag.
    if _VERSION_HINT in listing and not latest[0].startswith("v"):
        with filesystem.open_input_stream(posixpath.join(directory, _VERSION_HINT)) as stream:
            hint = stream.read().decode().strip()
        latest = [name for name in latest if name.startswith(hint) or hint == str(highest)]
    # A table that was dropped and made again in one directory counts from 0 a second time.
    repeated = [number for number, count in Counter(numbers.values()).items() if count > 1]
    other_candidates = [
        name for name, number in numbers.items() if number == max(repeated, default=-1)
    ]
    other_candidates.append(max(numbers, key=lambda name: listing[name].mtime_ns or 0))
    metadata_by_name = {
        name: FromInputFile.table_metadata(io.new_input(f"{location}/metadata/{name}"))
        for name in {*latest, *other_candidates}
    }
    if len(latest) != 1 or len({metadata.table_uuid for metadata in metadata_by_name.values()}) > 1:
        raise DataError(
            f"{location} is an Iceberg table whose folder does not show which version is current. "
            "Remove the metadata files of failed commits and of dropped tables (remove_orphan_"
            f"files), correct {_VERSION_HINT} if it has one, or read it with 'sql'"
        )
    return metadata_by_name[latest[0]]


def _get_date_bounds(file: DataFile, date: NestedField) -> tuple[Any, Any] | None:
    """Return the minimum and maximum of the column `date` in the file, if it records them."""
    ends = [(bounds or {}).get(date.field_id) for bounds in (file.lower_bounds, file.upper_bounds)]
    if not (all(ends) and isinstance(date.field_type, PrimitiveType)):
        return None
    values = [from_bytes(date.field_type, end) for end in filter(None, ends)]
    minimum, maximum = pa.array(values, schema_to_pyarrow(date.field_type)).to_pylist()
    return minimum, maximum


@dataclass(frozen=True, kw_only=True)
class _IcebergFile(TableFile):
    metadata: TableMetadata = field(compare=False)
    io: _RelocatingFileIO = field(compare=False)
    task: FileScanTask = field(compare=False)

    def open(self, source: Source) -> SourceTable:
        return _IcebergFileTable(source, self)


class _IcebergFileTable(SourceTable):
    part: _IcebergFile

    def __init__(self, source: Source, part: _IcebergFile) -> None:
        super().__init__(source, part)
        self.names = [column.name for column in part.metadata.schema().columns]

    def iter_chunks(self, request: ReadRequest) -> Iterator[ChunkReader]:
        if not request.is_assigned(0):
            return
        metadata = self.part.metadata
        columns = metadata.schema().select(*request.names)
        with translate_table_errors(self.part.location, f"a file of {ICEBERG.description}"):
            levels = self._prepare_columns(request)
            scan = ArrowScan(
                metadata, self.part.io, columns, AlwaysTrue(), dictionary_columns=levels
            )
            for batch in scan.to_record_batches([self.part.task]):
                yield partial(pa.table, batch)

    def _prepare_columns(self, request: ReadRequest) -> tuple[str, ...]:
        """Return the file's names of the columns to decode as dictionaries. Validate the rest."""
        if self.part.task.file.file_format != FileFormat.PARQUET:
            return ()
        parquet, schema = ParquetTable(self.source, self.part), self.part.metadata.schema()
        names_by_id = parquet.get_names_by_field_id()
        # A file that was added to the table as it was has no field ids.
        stored_names = {
            name: names_by_id.get(schema.find_field(name).field_id, "") if names_by_id else name
            for name in request.names
        }
        stored_names = {
            name: stored for name, stored in stored_names.items() if stored in parquet.names
        }
        levels = [stored_names[name] for name in request.levels if name in stored_names]
        stored_request = ReadRequest(list(stored_names.values()), levels)
        return tuple(parquet.prepare_columns(stored_request, parquet.row_groups))
