"""Read Parquet files, a few row groups at a time."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import accumulate
from tempfile import TemporaryFile

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from scorewatch.common.concurrency import split_into_slices
from scorewatch.common.errors import DataError
from scorewatch.config.source import Source
from scorewatch.sources.arrays import from_strings, to_numpy
from scorewatch.sources.batch import Part
from scorewatch.sources.filesystems import is_local, open_filesystem
from scorewatch.sources.lakehouse.table_file import TableFile
from scorewatch.sources.table import (
    BATCH_CELLS,
    ChunkReader,
    ReadRequest,
    SourceTable,
    get_expansion_limit,
    is_text,
)

# The memory limit for decoding a large row group's columns concurrently.
COLUMN_GROUP_BYTES = 500 << 20
WIDE_COLUMNS = 500
_MAX_BUFFERED_FILE_BYTES = 1 << 22
_CELLS_PER_READ = 1 << 17
# Arrow cannot decode these into a dictionary array.
_DELTA_TEXT_ENCODINGS = {"DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"}
# Text of up to this mean length is never refused, however well it compresses.
_ALLOWED_BYTES_PER_ROW = 256
_MEASURED_BATCH_ROWS = 256
# Iceberg's writers put a UUID in each name. So does Spark in a plain export, after "part-".
_ICEBERG_FILE_NAME = re.compile(r"(?!part-).*[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class ParquetTable(SourceTable):
    def __init__(self, source: Source, part: Part, expected: Sequence[str] = ()) -> None:
        super().__init__(source, part, expected)
        filesystem, path = open_filesystem(part.location, part.connection)
        self._file = filesystem.open_input_file(path)
        self._is_remote = not is_local(filesystem)
        if part.size <= _MAX_BUFFERED_FILE_BYTES:
            self._file, self._is_remote = pa.BufferReader(self._file.read_buffer()), False
        reader = pq.ParquetReader()
        reader.open(self._file)
        self._metadata, self._schema = reader.metadata, reader.schema_arrow
        self.names = leaf_columns = self._schema.names
        self.row_groups = range(self._metadata.num_row_groups)
        if self._metadata.num_columns != len(self.names):
            # A nested column is stored as several leaves.
            leaf_columns = [path[0] for path in reader.column_paths]
        self._leaves = {name: leaf for leaf, name in enumerate(leaf_columns)}
        self._text_columns = {field.name for field in self._schema if is_text(field.type)}
        if not isinstance(part, TableFile):
            self._reject_iceberg_data_file()

    def _reject_iceberg_data_file(self) -> None:
        """Detect a table whose metadata is stored elsewhere, by its files' names and field ids."""
        file_name = self.part.location.rpartition("/")[2]
        if (
            _ICEBERG_FILE_NAME.match(file_name)
            and len(self.get_names_by_field_id()) == len(self.names)
            and not (self.source.path or "").endswith(file_name)
        ):
            raise DataError(
                f"{self.part.location} is a data file of an Iceberg table, which cannot be read as "
                "files: those that it has replaced or deleted are still there. Set 'path' to the "
                "directory that holds the table's 'metadata' directory, or read it with 'sql'"
            )

    def _select_dictionary_columns(
        self, names: Collection[str], groups: Sequence[int]
    ) -> list[str]:
        """Return those of `names` that Arrow can decode as dictionary arrays."""
        return [
            name
            for name in names
            if not any(
                _DELTA_TEXT_ENCODINGS.intersection(chunk.encodings)
                for chunk in self._get_chunks(name, groups)
            )
        ]

    def _validate_text_size(self, names: Collection[str], groups: Sequence[int]) -> None:
        """Raise DataError if a text column of these row groups decodes to more than the limit."""
        for name in self._text_columns.intersection(names):
            chunks = self._get_chunks(name, groups)
            max_bytes = max(
                get_expansion_limit(sum(chunk.total_compressed_size for chunk in chunks)),
                _ALLOWED_BYTES_PER_ROW * sum(chunk.num_values for chunk in chunks),
            )
            if self._exceeds_size(name, groups, max_bytes):
                raise DataError(
                    f"{self.part.location}: column {name!r} expands to over {max_bytes >> 20:,} MB"
                )

    def _exceeds_size(self, name: str, groups: Sequence[int], max_bytes: int) -> bool:
        """Decode the column only if upper bounds from the footer and dictionaries do not decide."""
        leaf, chunks = self._leaves[name], self._get_chunks(name, groups)
        if (page_bytes := sum(chunk.total_uncompressed_size for chunk in chunks)) > max_bytes:
            return True
        if sum(chunk.num_values * chunk.total_uncompressed_size for chunk in chunks) <= max_bytes:
            return False
        is_delta = any(_DELTA_TEXT_ENCODINGS.intersection(chunk.encodings) for chunk in chunks)
        reader = self._open_reader(
            [] if is_delta else [name], pre_buffer=False, buffer_size=1 << 16
        )
        if not is_delta:
            upper_bound = page_bytes
            for group, chunk in zip(groups, chunks, strict=True):
                if chunk.has_dictionary_page and chunk.num_values:
                    # The first row comes with the whole dictionary page.
                    first_row = next(reader.iter_batches(1, [group], [leaf], use_threads=False))
                    lengths = pc.binary_length(first_row.column(0).dictionary)
                    upper_bound += chunk.num_values * int(to_numpy(lengths, 0).max(initial=0))
            if upper_bound <= max_bytes:
                return False
            reader = self._open_reader([], pre_buffer=False, buffer_size=1 << 16)
        batches = reader.iter_batches(_MEASURED_BATCH_ROWS, groups, [leaf], use_threads=False)
        sizes = (batch.column(0).cast(pa.large_binary()).nbytes for batch in batches)
        return any(total > max_bytes for total in accumulate(sizes))

    def _get_chunks(self, name: str, groups: Sequence[int]) -> list[pq.ColumnChunkMetaData]:
        return [self._metadata.row_group(group).column(self._leaves[name]) for group in groups]

    def get_names_by_field_id(self) -> dict[int, str]:
        """Return the names of the columns that have a Parquet field id, by that id."""
        ids = ((field.metadata or {}).get(b"PARQUET:field_id") for field in self._schema)
        return {int(id_): name for id_, name in zip(ids, self.names, strict=True) if id_}

    def iter_chunks(self, request: ReadRequest) -> Iterator[ChunkReader]:
        # A wide table gets larger batches, or the overhead for each column would dominate.
        column_count = len(request.names)
        max_rows = max(
            BATCH_CELLS * (2 if column_count > WIDE_COLUMNS else 1) // max(column_count, 8), 1
        )
        pending_groups: list[int] = []
        pending_rows = 0
        for index in self.row_groups:
            group = self._metadata.row_group(index)
            if not (
                group.num_rows and request.is_assigned(index) and self._is_needed(group, request)
            ):
                continue
            if group.num_rows > max_rows:
                yield from self._iter_row_group_slices(request, index, max_rows // 2)
                continue
            pending_groups.append(index)
            pending_rows += group.num_rows
            if pending_rows >= max_rows // 4:
                yield partial(self._read_row_groups, request, pending_groups)
                pending_groups, pending_rows = [], 0
        if pending_groups:
            yield partial(self._read_row_groups, request, pending_groups)

    def prepare_columns(self, request: ReadRequest, groups: Sequence[int]) -> list[str]:
        """Return the columns to decode as dictionaries, and validate the size of the others."""
        dictionary_names = self._select_dictionary_columns(request.levels, groups)
        self._validate_text_size({*request.names} - {*dictionary_names}, groups)
        return dictionary_names

    def _open_reader(self, dictionary_names: list[str], **options: int) -> pq.ParquetReader:
        """Return a reader for one thread. The open file and its footer are shared."""
        reader = pq.ParquetReader()
        reader.open(
            self._file,
            metadata=self._metadata,
            read_dictionary=[self._leaves[name] for name in dictionary_names],
            coerce_int96_timestamp_unit="us",
            page_checksum_verification=True,
            **options,
        )
        return reader

    def _read_row_groups(self, request: ReadRequest, groups: list[int]) -> pa.Table:
        leaves = [self._leaves[name] for name in request.names]
        reader = self._open_reader(
            self.prepare_columns(request, groups), pre_buffer=self._is_remote
        )
        row_count = sum(self._metadata.row_group(group).num_rows for group in groups)
        # Arrow keeps the pages of all the columns of one call, so a few at a time stay in the
        # cache. From a bucket, it is better to fetch them all at once.
        step = len(leaves) if self._is_remote else max(_CELLS_PER_READ // row_count, 1)
        return self._combine_columns(
            [
                reader.read_row_groups(groups, leaves[leaf_slice], use_threads=False)
                for leaf_slice in split_into_slices(len(leaves), step)
            ]
        )

    def _combine_columns(self, tables: Sequence[pa.Table]) -> pa.Table:
        """Join tables of the same rows column-wise, and mark Spark's INT96 timestamps as UTC."""
        rows = tables[0]
        if len(tables) > 1:
            names = [name for table in tables for name in table.schema.names]
            rows = pa.Table.from_arrays(
                [column for table in tables for column in table.columns], names
            )
        # Spark's INT96 timestamps are in UTC, though the type cannot say so.
        if b"org.apache.spark.version" in (self._metadata.metadata or {}):
            for index, name in enumerate(rows.schema.names):
                if self._metadata.schema.column(self._leaves[name]).physical_type == "INT96":
                    rows = rows.set_column(index, name, rows[name].cast(pa.timestamp("us", "UTC")))
        return rows

    def _iter_row_group_slices(
        self, request: ReadRequest, group: int, row_count: int
    ) -> Iterator[ChunkReader]:
        """Decode a row group that is too large for memory, `row_count` rows at a time."""
        column_groups, dictionary_names = (
            self._group_columns(request, group),
            self.prepare_columns(request, [group]),
        )
        buffer_size = 1 << (18 if self._is_remote else 16)

        def decode(leaves: list[int]) -> Iterator[pa.RecordBatch]:
            reader = self._open_reader(dictionary_names, pre_buffer=False, buffer_size=buffer_size)
            return reader.iter_batches(max(row_count, 1), [group], leaves, use_threads=True)

        with ExitStack() as files:
            spilled = [_spill_to_disk(decode(leaves), files) for leaves in column_groups[:-1]]
            for batches in zip(*spilled, decode(column_groups[-1]), strict=True):
                yield partial(
                    self._combine_columns, [pa.Table.from_batches([batch]) for batch in batches]
                )

    def _group_columns(self, request: ReadRequest, group: int) -> list[list[int]]:
        """Group the leaf indices so that each group's decoders fit in `COLUMN_GROUP_BYTES`.

        Each decoder holds its column's dictionary and one page.
        """
        chunks = self._metadata.row_group(group)
        column_groups: list[list[int]] = [[]]
        group_bytes = 0
        for leaf in (self._leaves[name] for name in request.names):
            if group_bytes > COLUMN_GROUP_BYTES:
                column_groups.append([])
                group_bytes = 0
            column_groups[-1].append(leaf)
            group_bytes += 3 * min(chunks.column(leaf).total_uncompressed_size, 1 << 20)
        return column_groups

    def _is_needed(self, group: pq.RowGroupMetaData, request: ReadRequest) -> bool:
        """Return False if the row group's statistics put it outside the requested days."""
        if request.date is None or self._metadata.num_row_groups == 1:
            return True
        statistics = group.column(self._leaves[request.date]).statistics
        if statistics is None or not statistics.has_min_max or statistics.null_count != 0:
            return True
        data_type = self._schema.field(request.date).type
        if is_text(data_type):
            texts = [bound.decode("latin-1") for bound in (statistics.min_raw, statistics.max_raw)]
            return request.overlaps(from_strings(texts))
        if statistics.physical_type not in ("INT32", "INT64"):
            return True
        bounds = from_strings([str(statistics.min_raw), str(statistics.max_raw)]).cast(pa.int64())
        if pa.types.is_date(data_type):
            return request.overlaps(bounds.cast(pa.int32()).cast(pa.date32()))
        if pa.types.is_timestamp(data_type):
            return request.overlaps(bounds.cast(data_type))
        return not pa.types.is_integer(data_type) or request.overlaps(bounds)


def _spill_to_disk(batches: Iterator[pa.RecordBatch], files: ExitStack) -> Iterator[pa.RecordBatch]:
    """Write `batches` to an anonymous temporary file, and return an iterator over it."""
    file = files.enter_context(TemporaryFile())  # noqa: SIM115
    first = next(batches)
    with pa.ipc.new_stream(file, first.schema) as writer:
        writer.write_batch(first)
        for batch in batches:
            writer.write_batch(batch)
    file.seek(0)
    return iter(pa.ipc.open_stream(file))
