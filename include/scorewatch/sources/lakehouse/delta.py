"""Read Delta tables. deltalake replays the log, and each data file is read as Parquet."""

import errno
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
from deltalake import DeltaTable
from numpy.typing import NDArray

from scorewatch.common.errors import DataError
from scorewatch.common.hashing import compute_digest
from scorewatch.config.source import Source
from scorewatch.sources.arrays import from_numpy, to_numpy
from scorewatch.sources.filesystems import s3_settings
from scorewatch.sources.lakehouse.formats import DELTA
from scorewatch.sources.lakehouse.table_file import TableFile, translate_table_errors
from scorewatch.sources.non_data_rows import normalize_name
from scorewatch.sources.parquet import ParquetTable
from scorewatch.sources.table import ChunkReader, ReadRequest, SourceTable

# Any other feature may change what the files mean.
_READER_FEATURES = {
    *("columnMapping", "deletionVectors", "timestampNtz", "typeWidening", "typeWidening-preview"),
    *("v2Checkpoint", "vacuumProtocolCheck", "variantType", "variantType-preview"),
}


def list_current_files(source: Source, location: str) -> list[TableFile]:
    """Return the data files of the table's latest commit."""
    try:
        return _DeltaSnapshot(source, location).list_files()
    except OSError as error:
        # Without an errno, a denied request would be retried as an outage.
        if re.search("40[13] (Forbidden|Unauthorized)", str(error)):
            raise OSError(errno.EACCES, "") from None
        raise


class _DeltaSnapshot:
    def __init__(self, source: Source, location: str) -> None:
        self._source, self._location = source, location
        options = _build_storage_options(source.connection) if "://" in location else None
        self._table = DeltaTable(location, storage_options=options)
        if unknown := set(self._table.protocol().reader_features or ()) - _READER_FEATURES:
            raise DataError(
                f"{location} is a Delta table that uses {', '.join(sorted(unknown))}, which "
                "is not supported. Read it with 'sql'"
            )
        self.schema = pa.schema(self._table.schema().to_arrow())
        mode = self._table.metadata().configuration.get("delta.columnMapping.mode", "none")
        mapped = (
            {}
            if mode == "none"
            else {column.name: column.metadata for column in self._table.schema().fields}
        )
        # What the data files call each column, which stays the same when it is renamed.
        self.stored_names = {name: name for name in self.schema.names} | {
            name: metadata["delta.columnMapping.physicalName"] for name, metadata in mapped.items()
        }
        self.field_ids = {
            name: int(metadata["delta.columnMapping.id"])
            for name, metadata in mapped.items()
            if mode == "id"
        }

    def list_files(self) -> list[TableFile]:
        actions = pa.table(self._table.get_add_actions(flatten=True))
        if not len(actions):
            return []
        date = next(
            (
                name
                for name in self.schema.names
                if normalize_name(name) == normalize_name(self._source.date or "")
            ),
            "",
        )
        bounds = [f"{end}.{self.stored_names.get(date)}" for end in ("min", "max")]
        if f"partition.{date}" in actions.schema.names:
            bounds = [f"partition.{date}"] * 2
        prefixes = ("path", "size_bytes", "modification_time", "partition.", "deletion_vector.")
        names = [
            name for name in actions.schema.names if name.startswith(prefixes) or name in bounds
        ]
        schema = compute_digest(self._table.schema().to_json())[:12]
        return [
            self._create_file(action, bounds, schema)
            for action in actions.select(names).to_pylist()
        ]

    def _create_file(self, action: dict[str, Any], bounds: list[str], schema: str) -> TableFile:
        deletes = ""
        if vector := action.get("deletion_vector.pathOrInlineDv"):
            deletes = compute_digest(vector, action["deletion_vector.offset"])
        minimum, maximum = map(action.get, bounds)
        return _DeltaFile(
            self._resolve_uri(action["path"]),
            f"{action['size_bytes']}-{action['modification_time']}-{schema}-{deletes}",
            action["size_bytes"],
            connection=self._source.connection,
            bounds=None if minimum is None or maximum is None else (minimum, maximum),
            deletes=deletes,
            version=self,
            partition={
                name.removeprefix("partition."): value
                for name, value in action.items()
                if name.startswith("partition.")
            },
        )

    def _resolve_uri(self, uri: str) -> str:
        """Return a data file's location. A shallow clone's files lie outside its directory."""
        # deltalake has resolved any links and dots in the table's own path.
        uri = uri.removeprefix(f"{self._table.table_uri.rstrip('/')}/")
        if uri.startswith(("file:", "/")):
            return "/" + unquote(uri.removeprefix("file:")).lstrip("/")
        return unquote(uri) if "://" in uri else f"{self._location}/{unquote(uri)}"

    def get_deleted_rows(self, location: str) -> NDArray[np.intp]:
        """Return the indices of the rows that the file's deletion vector removes."""
        with translate_table_errors(self._location, DELTA.description):
            return self._deleted_rows[location]

    @cached_property
    def _deleted_rows(self) -> dict[str, NDArray[np.intp]]:
        return {
            self._resolve_uri(uri.as_py()): np.flatnonzero(~to_numpy(is_kept.values))
            for batch in pa.RecordBatchReader.from_stream(self._table.deletion_vectors())
            for uri, is_kept in zip(batch["filepath"], batch["selection_vector"], strict=True)
        }


def _build_storage_options(connection: str | None) -> dict[str, str]:
    """Return deltalake's options for the same S3 settings that other sources use."""
    settings = s3_settings(connection)
    has_keys = settings.access_key or os.getenv("AWS_ACCESS_KEY_ID")
    options = {
        "AWS_ACCESS_KEY_ID": settings.access_key,
        "AWS_SECRET_ACCESS_KEY": settings.secret_key,
        "AWS_SESSION_TOKEN": settings.session_token,
        "AWS_REGION": settings.region,
        "AWS_ENDPOINT_URL": settings.endpoint,
        "AWS_ENDPOINT_URL_S3": settings.endpoint,
        "certificate_path": settings.ca_file,
        "AWS_ALLOW_HTTP": "true" if (settings.endpoint or "").startswith("http:") else None,
        # With an endpoint, deltalake would skip the credentials file and ask instance metadata.
        "AWS_FORCE_CREDENTIAL_LOAD": None if has_keys else "true",
    }
    # deltalake would pair a connection's keys with the environment's token.
    has_foreign_token = settings.access_key and os.getenv("AWS_SESSION_TOKEN")
    masked = {"AWS_SESSION_TOKEN": ""} if has_foreign_token else {}
    return masked | {name: value for name, value in options.items() if value}


@dataclass(frozen=True, kw_only=True)
class _DeltaFile(TableFile):
    version: _DeltaSnapshot = field(compare=False)
    partition: dict[str, Any] = field(compare=False)

    def open(self, source: Source) -> SourceTable:
        return _DeltaFileTable(source, self)


class _DeltaFileTable(SourceTable):
    part: _DeltaFile

    def __init__(self, source: Source, part: _DeltaFile) -> None:
        super().__init__(source, part)
        self._parquet, version = ParquetTable(source, part), part.version
        self.names = version.schema.names
        file_names = self._parquet.names
        by_id, by_name = (
            self._parquet.get_names_by_field_id(),
            {name.lower(): name for name in file_names},
        )
        # A file lacks the partition columns, and those that the table has gained since.
        self._stored_names = {
            name: by_id.get(version.field_ids[name])
            if version.field_ids
            else by_name.get(stored.lower())
            for name, stored in version.stored_names.items()
            if name not in part.partition
        }

    def iter_chunks(self, request: ReadRequest) -> Iterator[ChunkReader]:
        names = [
            stored_name for name in request.names if (stored_name := self._stored_names.get(name))
        ]
        names = names or self._parquet.names[:1]
        levels = {self._stored_names.get(name) or "" for name in request.levels}.intersection(names)
        if not self.part.deletes:
            date = self._stored_names.get(request.date or "")
            stored = replace(request, names=names, levels=levels, date=date)
            for read_chunk in self._parquet.iter_chunks(stored):
                yield partial(self._apply_table_schema, read_chunk, request.names)
        elif request.is_assigned(0):
            # Deleted rows are known by their positions, so no row before them may be skipped.
            deleted, start = self.part.version.get_deleted_rows(self.part.location), 0
            for read_chunk in self._parquet.iter_chunks(ReadRequest(names, levels)):
                rows = read_chunk()
                is_kept = ~np.isin(np.arange(start, start := start + len(rows)), deleted)
                kept = partial(rows.filter, from_numpy(is_kept))
                yield partial(self._apply_table_schema, kept, request.names)

    def _apply_table_schema(self, read_chunk: ChunkReader, names: list[str]) -> pa.Table:
        """Decode a chunk with the table's current names and types, and its partition values."""
        rows, columns = read_chunk(), []
        for name in names:
            data_type = self.part.version.schema.field(name).type
            if not (stored := self._stored_names.get(name)):
                columns.append(
                    pa.repeat(pa.scalar(self.part.partition.get(name), data_type), len(rows))
                )
            elif pa.types.is_dictionary(rows[stored].type):
                columns.append(rows[stored])
            else:
                # The cast gives INT96 times their zone, and widens a type that has been widened.
                columns.append(rows[stored].cast(data_type, safe=False))
        return pa.Table.from_arrays(columns, names)
