"""Read a source in batches and process them in parallel, in bounded memory."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from itertools import chain, compress, islice

from scorewatch.common.concurrency import THREAD_COUNT
from scorewatch.common.errors import DataError
from scorewatch.common.periods import to_day_number
from scorewatch.config.source import Source
from scorewatch.sources import ready
from scorewatch.sources.batch import Batch, Column, Part
from scorewatch.sources.concatenation import DecodedChunk, convert_and_concatenate
from scorewatch.sources.convert import Converter
from scorewatch.sources.delimited import DelimitedTable
from scorewatch.sources.filesystems import open_filesystem
from scorewatch.sources.lakehouse.table_file import TableFile
from scorewatch.sources.non_data_rows import normalize_name
from scorewatch.sources.parquet import ParquetTable
from scorewatch.sources.parts import get_partition_values, validate_unchanged
from scorewatch.sources.read_errors import translate_read_errors
from scorewatch.sources.row_counts import validate_marker_count, validate_trailer_count
from scorewatch.sources.spans import day_spans
from scorewatch.sources.table import BATCH_CELLS, ChunkReader, SourceTable

Chunks = Iterable[tuple[Converter, ChunkReader]]

_SMALL_FILE_BYTES = 1 << 20
_BUNDLE_BYTES = 1 << 22
_BUNDLE_FILES = 64
_UNSUPPORTED_SUFFIXES = (
    *("xls", "xlsb", "ods", "json", "jsonl", "ndjson", "xml", "avro", "orc", "feather", "arrow"),
    *("xpt", "rds", "rda", "rdata", "dta", "sav", "pkl", "pickle", "tar", "tgz", "7z"),
)


def scan[T](
    source: Source,
    parts: Sequence[Part],
    columns: Sequence[Column],
    work: Callable[[Batch], T],
    *,
    timezone: str = "UTC",
    days: tuple[date, date] | None = None,
    share: tuple[int, int] = (0, 1),
) -> Iterator[T]:
    """Yield `work(batch)` for batches that together hold each row once, in no set order.

    `days` lets rows be skipped that `source.date` puts outside them; others may still come.
    `share=(i, k)` reads the i-th of k disjoint shares. Results count only if the scan ends
    without an error, since a file is known to be whole only then.
    """
    scanner = _Scan(source, list(dict.fromkeys(columns)), timezone, days, share)
    tasks = scanner.iter_tasks(parts)
    first_tasks = list(islice(tasks, 2))

    def run(task: Chunks) -> list[T]:
        return [work(batch) for batch in scanner.iter_batches(task)]

    if len(first_tasks) < 2:
        yield from chain.from_iterable(map(run, first_tasks))
    else:
        running: deque[Future[list[T]]] = deque()
        with ThreadPoolExecutor(THREAD_COUNT, "scan") as pool:
            for task in chain((first_tasks.pop(0) for _ in range(2)), tasks):
                running.append(pool.submit(run, task))
                if len(running) > THREAD_COUNT + 1:
                    yield from running.popleft().result()
            while running:
                yield from running.popleft().result()
    scanner.validate_complete(parts)


def header(source: Source, part: Part) -> list[str]:
    """Return the names of a part's columns, including those of its partition directories."""
    with translate_read_errors(source, part):
        names = [name.strip() for name in _open_table(source, part).names if name.strip()]
    normalized_names = set(map(normalize_name, names))
    return names + [
        key for key in get_partition_values(part) if normalize_name(key) not in normalized_names
    ]


@dataclass(frozen=True)
class _Scan:
    source: Source
    columns: list[Column]
    timezone: str
    days: tuple[date, date] | None
    share: tuple[int, int]
    # The text files read so far. A half-written one looks complete, so they must settle.
    _text_parts: list[Part] = field(default_factory=list)

    def iter_tasks(self, parts: Sequence[Part]) -> Iterator[Chunks]:
        """Yield one chunk a task, or a bundle of small files that the worker opens."""
        needed = self._select_parts(parts)
        if parts and not needed and self._is_assigned(0, 0):
            with translate_read_errors(self.source, parts[0]):
                converter = self._create_converter(parts[0])
            yield [(converter, converter.create_empty_table)]
        bundle: list[Part] = []
        for index, part in enumerate(needed):
            if self.source.sql:
                if self._is_assigned(index, 0):
                    yield from ([chunk] for chunk in self._iter_part_chunks(part))
            elif len(needed) == 1 or part.size > _SMALL_FILE_BYTES:
                yield from (
                    [chunk]
                    for chunk in self._iter_part_chunks(part, partial(self._is_assigned, index))
                )
            elif self._is_assigned(index, 0):
                bundle.append(part)
                if (
                    len(bundle) == _BUNDLE_FILES
                    or sum(bundled.size for bundled in bundle) >= _BUNDLE_BYTES
                ):
                    yield chain.from_iterable(map(self._iter_part_chunks, bundle))
                    bundle = []
        if bundle:
            yield chain.from_iterable(map(self._iter_part_chunks, bundle))

    def iter_batches(self, chunks: Chunks) -> Iterator[Batch]:
        remaining = iter(chunks)
        while batches := convert_and_concatenate(self._decode_one_batch(remaining)):
            yield from batches

    def _decode_one_batch(self, chunks: Chunks) -> Iterator[DecodedChunk]:
        """Decode chunks until they fill a batch: even a small file may not fit in memory."""
        cell_count = 0
        for converter, read_chunk in chunks:
            with translate_read_errors(self.source, converter.table.part):
                rows = read_chunk()
            yield DecodedChunk(converter, rows)
            if (cell_count := cell_count + len(rows) * len(self.columns)) >= BATCH_CELLS // 4:
                return

    def validate_complete(self, parts: Sequence[Part]) -> None:
        """Raise DataError if a part changed while it was read, or its marker's count is wrong."""
        settle = ready.SETTLE_WHEN_READ if self.source.settle is None else self.source.settle
        time.sleep(ready.seconds_unsettled(self._text_parts, settle))
        for part in parts:
            validate_unchanged(part)
            if part.marker and self._is_assigned(0, 0):
                with translate_read_errors(self.source, part):
                    validate_marker_count(self.source, part.marker, self._count_rows)

    def _count_rows(self, part: Part) -> int:
        with translate_read_errors(self.source, part):
            return self._create_converter(part).table.count_rows()

    def _iter_part_chunks(
        self, part: Part, is_assigned: Callable[[int], bool] = lambda _: True
    ) -> Chunks:
        """Yield the part's assigned chunks, or one empty chunk so that its columns are known."""
        with translate_read_errors(self.source, part):
            converter = self._create_converter(part)
            is_empty = True
            for read_chunk in converter.table.iter_chunks(
                converter.build_request(self.days, is_assigned)
            ):
                is_empty = False
                yield converter, read_chunk
            if is_assigned(0):
                validate_trailer_count(converter.table)
        if isinstance(converter.table, DelimitedTable):
            self._text_parts.append(part)
        if is_empty and is_assigned(0):
            yield converter, converter.create_empty_table

    def _create_converter(self, part: Part) -> Converter:
        expected = list({column.name for column in self.columns})
        table = _open_table(self.source, part, expected, self.days, self.timezone)
        return Converter(table, self.columns, self.timezone)

    def _is_assigned(self, part_index: int, chunk_index: int) -> bool:
        """Return True if this shard reads the given chunk of the given part."""
        return (part_index + chunk_index) % self.share[1] == self.share[0]

    def _select_parts(self, parts: Sequence[Part]) -> list[Part]:
        """Return the parts whose date bounds overlap `days`."""
        if not self.days:
            return list(parts)
        first, last = day_spans(self.source, parts, self.timezone).T
        overlap = (first <= to_day_number(self.days[1])) & (last >= to_day_number(self.days[0]))
        return list(compress(parts, overlap))


def _open_table(
    source: Source,
    part: Part,
    expected: Sequence[str] = (),
    days: tuple[date, date] | None = None,
    timezone: str = "UTC",
) -> SourceTable:
    """Open `part` with the reader for its database or file format."""
    if source.is_in_catalogue:
        from scorewatch.sources.databases.catalogue import CatalogueTable

        return CatalogueTable(source, part, days, timezone)
    if source.sql:
        from scorewatch.sources.databases.drivers import DriverTable
        from scorewatch.sources.databases.query import Query
        from scorewatch.sources.databases.vendors import POSTGRES

        query = Query.from_source(source, part, days, timezone)
        if query.warehouse.vendor is not POSTGRES:
            return DriverTable(source, part, query)
        from scorewatch.sources.databases.postgres import PostgresTable

        return PostgresTable(source, part, query)
    if isinstance(part, TableFile):
        return part.open(source)
    suffix = part.location.rpartition(".")[2].lower()
    if suffix in ("xlsx", "xlsm"):
        from scorewatch.sources.workbook import WorkbookTable

        return WorkbookTable(source, part, expected)
    if suffix == "sas7bdat":
        from scorewatch.sources.sas import SasTable

        return SasTable(source, part, expected)
    if suffix in _UNSUPPORTED_SUFFIXES:
        raise DataError(
            f"{part.location} cannot be read, being a .{suffix} file; "
            "save it as Parquet, CSV or .xlsx"
        )
    if suffix in ("parquet", "parq", "pq") or (suffix != "csv" and _has_parquet_signature(part)):
        return ParquetTable(source, part, expected)
    return DelimitedTable(source, part, expected)


def _has_parquet_signature(part: Part) -> bool:
    """Check the file's first bytes, since Hive and Athena give their files no extension."""
    filesystem, path = open_filesystem(part.location, part.connection)
    with filesystem.open_input_file(path) as file:
        return file.read(5) == b"PAR1\x15"
