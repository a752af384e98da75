"""The ledger's Parquet files, which are the only persistent storage of account-level rows."""

import hashlib
import os
import posixpath
import re
import secrets
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import date
from pathlib import Path
from typing import Self
from urllib.parse import quote

import pyarrow as pa
import pyarrow.parquet as pq
import xxhash
from pyarrow import fs

from scorewatch.common import environment
from scorewatch.common.concurrency import map_parallel
from scorewatch.common.errors import DataError
from scorewatch.common.hashing import compute_digest
from scorewatch.config.model import Model
from scorewatch.sources.filesystems import is_local, open_filesystem, unreachable

# A prefix is flushed above this size, so that writing overlaps reading and reuses its memory.
FILE_BYTES = 1 << 23
# All prefixes are flushed whenever this many bytes have been added. Bytes already flushed count
# too, because a small buffered slice keeps its whole parent table in memory.
BUFFER_BYTES = 1 << 26
# Ids and scores barely compress, so compression only costs time.
_PARQUET_OPTIONS = {
    "compression": "none",
    "use_dictionary": False,
    "write_statistics": False,
    "write_batch_size": 1 << 16,
    "max_rows_per_page": 1 << 17,
}

# The model's subdirectory for outcome files, and the prefix of their base names.
OUTCOMES_DIRECTORY = "outcomes"

# Sizes in bytes, by file name.
FileSizes = dict[str, int]


def get_amount_column(model: Model) -> str | None:
    """Return the ledger's amount column, or None if the model has no exposure.

    The name includes the source column, so a change of `revenue.per` cannot reuse old amounts.
    """
    return f"amount:{model.exposure}" if model.exposure else None


def get_probability_columns(model: Model) -> list[str]:
    """Return the class probability columns that a multi-column score has besides `score`."""
    return [f"chance_{index}" for index in range(len(model.score.columns))]


def get_cash_column(model: Model) -> str:
    return f"cash:{model.revenue.realised if model.revenue else None}"


def parse_scoring_day(name: str) -> date | None:
    """Return the scoring day in a file's name, or None if it is not a daily score file."""
    return date.fromisoformat(name[:10]) if re.match(r"\d{4}-\d\d-\d\d\.", name) else None


def qualify_name(model: Model, name: str) -> str:
    """Return the name by which every version of the model can read a file of this version."""
    return name if "/" in name else f"{_get_version_directory(model)}/{name}"


def is_outcome_file(name: str) -> bool:
    """Return True if the file holds outcome rows."""
    return posixpath.basename(name).startswith(OUTCOMES_DIRECTORY)


def _get_version_directory(model: Model) -> str:
    return f"v{quote(model.version, safe='')}"


def has_checksum(name: str) -> bool:
    return bool(get_checksum(name))


def get_checksum(name: str) -> str:
    """Return the checksum in a file's name, which is empty in ledger revision 1."""
    return name.split(".")[-2].partition("-")[2]


def get_segment_column(name: str) -> str:
    return f"segment:{name}"


def get_group_columns(model: Model) -> list[str]:
    """Return the ledger column of each fairness attribute.

    The name includes a digest of the band edges, so new edges cannot reuse old codes.
    """
    bands = {name: model.get_binning(name, attribute) for name, attribute in model.fairness.items()}
    return [
        f"group:{name}:{compute_digest(banding and (banding.edges, banding.special))[:8]}"
        for name, banding in bands.items()
    ]


def get_segment_aliases(model: Model) -> dict[str, str]:
    """Map each SQL alias (segment_0, segment_1, ...) to its ledger column."""
    return {
        f"segment_{index}": get_segment_column(name) for index, name in enumerate(model.segments)
    }


def get_group_aliases(model: Model) -> dict[str, str]:
    """Map each SQL alias (group_0, group_1, ...) to its ledger column."""
    return {f"group_{index}": column for index, column in enumerate(get_group_columns(model))}


def concatenate_ledger_tables(tables: list[pa.Table]) -> pa.Table:
    """Concatenate `tables`, casting all ids to text if their types differ."""
    if len({table["id"].type for table in tables if "id" in table.schema.names}) > 1:
        tables = [_cast_ids_to_text(table) for table in tables]
    return pa.concat_tables(tables, promote_options="default")


def _cast_ids_to_text(table: pa.Table) -> pa.Table:
    index = table.schema.get_field_index("id")
    return table if index < 0 else table.set_column(index, "id", table["id"].cast(pa.string()))


def _join_path(version_directory: str, name: str) -> str:
    parent = posixpath.dirname(version_directory) if "/" in name else version_directory
    return f"{parent}/{name}"


class DamagedLedgerError(DataError):
    def __init__(self, directory: str, files: list[str]) -> None:
        super().__init__(f"The ledger file {_join_path(directory, files[0])} is lost or damaged.")
        self.folder, self.files = directory, files

    def __reduce__(self) -> tuple[type[Self], tuple[str, list[str]]]:
        return type(self), (self.folder, self.files)


class Ledger:
    """One model version's files, each named PREFIX.TAG-CHECKSUM.parquet.

    The prefix is a day for scores. Files of ledger revision 1 have no checksum. A name with a
    directory, as every outcome file has, is relative to the directory of the model.
    """

    def __init__(self, model: Model) -> None:
        self._location = environment.get_ledger_url(), environment.get_ledger_connection()
        root = open_filesystem(*self._location)[1]
        self.folder = f"{root}/{model.name}/{_get_version_directory(model)}"

    def _get_path(self, name: str) -> str:
        return _join_path(self.folder, name)

    @property
    def filesystem(self) -> fs.FileSystem:
        """Return the filesystem, resolved on each access: a run can outlast role credentials."""
        return open_filesystem(*self._location)[0]

    def listing(self) -> FileSizes:
        """Return the size in bytes of each file in the version's directory, by name."""
        with self._translate_errors():
            entries = self.filesystem.get_file_info(fs.FileSelector(self.folder, True))
        return {info.base_name: info.size for info in entries if info.is_file}

    def list_outcome_files(self) -> set[str]:
        """Return the names of the model's outcome files, in whichever directory."""
        selector = fs.FileSelector(posixpath.dirname(self.folder), True, recursive=True)
        with self._translate_errors():
            entries = self.filesystem.get_file_info(selector)
        names = ("/".join(entry.path.split("/")[-2:]) for entry in entries if entry.is_file)
        return set(filter(is_outcome_file, names))

    def sizes(self, files: Iterable[str]) -> list[int | None]:
        """Return the size in bytes of each file, or None where it is missing."""
        with self._translate_errors():
            entries = self.filesystem.get_file_info([self._get_path(name) for name in files])
        return [info.size for info in entries]

    def lacking(self, files: FileSizes) -> list[str]:
        """Return the files that are missing or have an unexpected size, without reading any."""
        sizes = zip(files, self.sizes(files), strict=True)
        return [name for name, size in sizes if size != files[name]]

    def damaged(self, files: Iterable[str]) -> list[str]:
        """Return the files that are missing, have no checksum, or do not match their checksum."""
        return [name for name in files if not (has_checksum(name) and self._verify_checksum(name))]

    def write(self, prefix: str, table: pa.Table, tag: str | None = None) -> FileSizes:
        """Write `table` as one Parquet file, and return {name: size in bytes}.

        `tag` distinguishes files of equal content, and is random by default.
        """
        buffer = pa.BufferOutputStream()
        # With PLAIN encoding, a one-byte code would take four bytes.
        code_columns = [
            column.name for column in table.schema if column.type in (pa.int8(), pa.uint8())
        ]
        encodings = dict.fromkeys(code_columns, "DELTA_BINARY_PACKED")
        # A non-nullable column is written and read without a validity flag for each row.
        fields = [field.with_nullable(table[field.name].null_count > 0) for field in table.schema]
        table = pa.Table.from_arrays(table.columns, schema=pa.schema(fields, table.schema.metadata))
        pq.write_table(table, buffer, column_encoding=encodings, **_PARQUET_OPTIONS)
        content = buffer.getvalue()
        name = f"{prefix}.{tag or secrets.token_hex(6)}-{xxhash.xxh3_64_hexdigest(content)}.parquet"
        with self._translate_errors():
            try:
                with self._open_output_stream(name) as sink:
                    sink.write(content)
            except OSError:
                self.remove([name])
                raise
        return {name: len(content)}

    def touch(self, name: str) -> None:
        """Create an empty file, or truncate an existing one."""
        with self._translate_errors():
            self._open_output_stream(name).close()

    def _open_output_stream(self, name: str) -> pa.NativeFile:
        path = self._get_path(name)
        if is_local(self.filesystem):
            for directory in reversed(Path(path).parents[:3]):
                directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
        return self.filesystem.open_output_stream(path, compression=None)

    def read(self, files: Iterable[str]) -> pa.Table:
        """Read and concatenate `files`. Raise `DamagedLedgerError` if one is missing or corrupt."""

        def read_table(name: str) -> pa.Table:
            if (content := self._read_verified_bytes(name)) is not None:
                with suppress(pa.ArrowException, OSError):
                    return pq.ParquetFile(content).read(use_threads=len(content) > 1_000_000)
            raise DamagedLedgerError(self.folder, [name])

        tables = map_parallel(read_table, files)
        return tables[0] if len(tables) == 1 else concatenate_ledger_tables(tables)

    def checked(
        self, files: list[str], local_directory: Path | None = None
    ) -> dict[str, pa.Schema]:
        """Verify `files` and return their schemas by name, or raise `DamagedLedgerError`.

        If `local_directory` is given, also symlink each local file there, or download a remote one.
        """

        def read_schema(name: str) -> pa.Schema | None:
            path = self._get_path(name)
            if local_directory:
                (local_directory / name).parent.mkdir(exist_ok=True)
                (local_directory / name).unlink(missing_ok=True)
            with self._translate_errors(), suppress(pa.ArrowInvalid):
                if local_directory and not is_local(self.filesystem):
                    if (content := self._read_verified_bytes(name)) is not None:
                        (local_directory / name).write_bytes(content)
                        return pq.read_schema(content)
                elif self._verify_checksum(name):
                    if local_directory:
                        (local_directory / name).symlink_to(Path(path).absolute())
                    return pq.read_schema(path, filesystem=self.filesystem)
            return None

        schemas = dict(zip(files, map_parallel(read_schema, files), strict=True))
        if damaged_files := [name for name, schema in schemas.items() if schema is None]:
            raise DamagedLedgerError(self.folder, damaged_files)
        return schemas

    def _verify_checksum(self, name: str) -> bool:
        """Return True if the file exists and matches the checksum in its name, if it has one.

        The file is streamed, which is far faster than allocating memory for all of it.
        """
        with self._translate_errors(), suppress(FileNotFoundError):
            with self.filesystem.open_input_file(self._get_path(name)) as file:
                checksum = hashlib.file_digest(file, xxhash.xxh3_64).hexdigest()
            return get_checksum(name) in ("", checksum)
        return False

    def _read_verified_bytes(self, name: str) -> pa.Buffer | None:
        """Return the file's content, or None if it is missing or does not match its checksum."""
        with self._translate_errors():
            try:
                with self.filesystem.open_input_file(self._get_path(name)) as file:
                    content = file.read_buffer()
            except FileNotFoundError:
                return None
        return content if get_checksum(name) in ("", xxhash.xxh3_64_hexdigest(content)) else None

    def remove(self, files: Iterable[str]) -> None:
        with self._translate_errors():
            for name in files:
                try:
                    self.filesystem.delete_file(self._get_path(name))
                except FileNotFoundError:
                    continue

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise unreachable(f"the ledger in {self.folder}", error) from None


class LedgerWriter:
    """Buffers rows by file prefix, and flushes them at `FILE_BYTES` or `BUFFER_BYTES`."""

    def __init__(self, ledger: Ledger, tag: str | None = None) -> None:
        self._ledger, self._tag = ledger, tag
        self._buffers: dict[str, list[pa.Table]] = defaultdict(list)
        self._buffered_bytes: Counter[str] = Counter()
        self._added_bytes = 0
        self.files: dict[str, FileSizes] = defaultdict(dict)

    def add(self, prefix: str, table: pa.Table) -> None:
        self._buffers[prefix].append(table)
        self._buffered_bytes[prefix] += table.nbytes
        self._added_bytes += table.nbytes
        if self._added_bytes > BUFFER_BYTES:
            self._flush_buffers([*self._buffers])
            self._added_bytes = 0
        elif self._buffered_bytes[prefix] > FILE_BYTES:
            self._flush_buffers([prefix])

    def _flush_buffers(self, prefixes: list[str]) -> None:
        for prefix in prefixes:
            tag = self._tag and f"{self._tag}{len(self.files[prefix])}"
            self.files[prefix] |= self._ledger.write(
                prefix, concatenate_ledger_tables(self._buffers.pop(prefix)), tag
            )
            del self._buffered_bytes[prefix]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, exception_type: type[BaseException] | None, *_: object) -> None:
        if exception_type:
            self._discard_files()
            return
        try:
            self._flush_buffers([*self._buffers])
        except BaseException:
            self._discard_files()
            raise

    def _discard_files(self) -> None:
        # With a fixed tag, an earlier read of the same rows may own a file of the same name.
        if self._tag is None:
            self._ledger.remove(name for files in self.files.values() for name in files)
