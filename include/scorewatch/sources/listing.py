"""List the data files of a path, a directory or a glob."""

import fnmatch
import os
import posixpath
import re
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from pyarrow import fs

from scorewatch.common.errors import DataError
from scorewatch.sources.filesystems import is_local
from scorewatch.sources.lakehouse.formats import FORMATS_BY_LOG, TableFormat

_HIDDEN_PREFIXES = (".", "_", "~$")
_HIDDEN_PARTITION = re.compile(r"_\w+=")
_NON_DATA_SUFFIXES = (
    *(".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", ".inprogress"),
    *("._copying_", ".swp", ".bak", ".lock", ".crc", ".md5", ".sha256", ".done", ".ok", ".ready"),
    *(".json", ".md", ".log", ".pdf", ".yaml", ".yml", "~", "_$folder$"),
)
_TABLE_FILE_SUFFIXES = (".parquet", ".orc", ".avro")


class FileEntry(NamedTuple):
    path: str
    is_directory: bool
    size: int
    # In nanoseconds, or in a bucket in seconds: its listing may give finer times than its reply
    # about one object.
    modified: int
    # Set for the directory of a table in a supported format.
    table_format: TableFormat | None = None

    @property
    def fingerprint(self) -> str:
        return f"{self.size}-{self.modified}"


def stat_path(filesystem: fs.FileSystem, path: str) -> FileEntry | None:
    """Return the file or directory at `path`, or None if there is none."""
    if not is_local(filesystem):
        return _from_file_info(filesystem.get_file_info(path))
    try:
        status = os.stat(path)  # noqa: PTH116 (a Path takes longer to make than the call does)
    except FileNotFoundError, NotADirectoryError:
        return None
    is_directory = stat.S_ISDIR(status.st_mode)
    if not (is_directory or stat.S_ISREG(status.st_mode)):
        return None
    return FileEntry(path, is_directory, status.st_size, status.st_mtime_ns)


def find_matching_files(
    filesystem: fs.FileSystem, root: str, wildcards: list[str]
) -> dict[str, FileEntry]:
    """Return files and whole tables by path. `wildcards` has a pattern per level under `root`."""
    walker = _DirectoryWalker(filesystem)
    entries = {file.path: file for file in walker.iter_matches(root, wildcards)}
    if root not in entries and (
        table_file_paths := [path for path in entries if path.endswith(_TABLE_FILE_SUFFIXES)]
    ):
        _reject_table_files(
            filesystem, walker.logs + _find_parent_table_logs(filesystem, root), table_file_paths
        )
    return entries


@dataclass
class _DirectoryWalker:
    filesystem: fs.FileSystem
    # The visited directories that are named like a table's log.
    logs: list[str] = field(default_factory=list)

    def iter_matches(self, path: str, wildcards: list[str]) -> Iterator[FileEntry]:
        """Yield the files and tables under `path` that match `wildcards`."""
        if not wildcards:
            yield from self._expand_entries([stat_path(self.filesystem, path)])
            return
        first, rest = wildcards[0], wildcards[1:]
        if first == "**" and rest:
            yield from self.iter_matches(path, rest)
            rest = wildcards
        children = self._list_children(path, first)
        if not rest:
            yield from self._expand_entries(children)
            return
        for child in children:
            if child and child.is_directory:
                yield from self.iter_matches(child.path, rest)

    def _expand_entries(self, entries: list[FileEntry | None]) -> Iterator[FileEntry]:
        """Yield a readable table's directory as one entry, and any other directory's files."""
        for entry in filter(None, entries):
            previous_log_count = len(self.logs)
            children = self._list_children(entry.path, "*") if entry.is_directory else [entry]
            logs = (
                log for log in self.logs[previous_log_count:] if _is_table_log(self.filesystem, log)
            )
            table_format = FORMATS_BY_LOG.get(posixpath.basename(next(logs, "")))
            if table_format and table_format.reader:
                yield entry._replace(table_format=table_format)
            else:
                yield from self._iter_files(children)

    def _iter_files(self, entries: Sequence[FileEntry | None]) -> Iterator[FileEntry]:
        """Yield the files among `entries`, recursing into directories."""
        for entry in filter(None, entries):
            if entry.is_directory:
                yield from self._iter_files(self._list_children(entry.path, "*"))
            else:
                yield entry

    def _list_children(self, directory: str, pattern: str) -> list[FileEntry | None]:
        if is_local(self.filesystem):
            # Filter names before calling stat: this directory is listed once for each day.
            try:
                names = self._filter_names(directory, os.listdir(directory or "/"), pattern)  # noqa: PTH208
            except FileNotFoundError, NotADirectoryError:
                return []
            return [stat_path(self.filesystem, f"{directory}/{name}") for name in names]
        listing = self.filesystem.get_file_info(fs.FileSelector(directory, allow_not_found=True))
        by_name = {info.base_name: info for info in listing}
        return [
            _from_file_info(by_name[name])
            for name in self._filter_names(directory, list(by_name), pattern)
        ]

    def _filter_names(self, directory: str, names: list[str], pattern: str) -> list[str]:
        """Return the data names that match `pattern`, and record any table log among `names`."""
        self.logs += [f"{directory}/{log}" for log in FORMATS_BY_LOG if log in names]
        return [
            name
            for name in (names if pattern == "*" else fnmatch.filter(names, pattern))
            if not (name.startswith(_HIDDEN_PREFIXES) or name.lower().endswith(_NON_DATA_SUFFIXES))
            or _HIDDEN_PARTITION.match(name)
        ]


def _from_file_info(info: fs.FileInfo) -> FileEntry | None:
    if info.type == fs.FileType.NotFound:
        return None
    return FileEntry(info.path, not info.is_file, info.size, (info.mtime_ns or 0) // 10**9)


def _find_parent_table_logs(filesystem: fs.FileSystem, root: str) -> list[str]:
    """Return the logs of the table that `root` is a partition or the `data` directory of."""
    table = re.sub(r"(/data)?(/[^/]*=[^/]*)*$", "", root, count=1)
    logs = [f"{table}/{log}" for log in FORMATS_BY_LOG if table != root]
    with suppress(OSError):  # the reader's rights may end at `root`
        return [log for log in logs if stat_path(filesystem, log)]
    return []


def _reject_table_files(filesystem: fs.FileSystem, logs: list[str], files: list[str]) -> None:
    """Raise DataError if any of `files` belongs to the table of one of `logs`."""
    for log in logs:
        table, name = posixpath.split(log)
        if any(file.startswith(f"{table}/") for file in files) and _is_table_log(filesystem, log):
            table_format = FORMATS_BY_LOG[name]
            advice = "Export its current rows as Parquet, or read it with 'sql'"
            if table_format.reader:
                advice = "Give the table's own folder as the 'path'"
            raise DataError(
                f"{'' if is_local(filesystem) else 's3://'}{table} is {table_format.description}, "
                "which cannot be read as files: those that it has replaced or deleted are still "
                f"there. {advice}"
            )


def _is_table_log(filesystem: fs.FileSystem, path: str) -> bool:
    """Return True unless `path` is a `metadata` directory without Iceberg's metadata files."""
    if not path.endswith("/metadata"):
        return True
    entry = stat_path(filesystem, path)
    listing = (
        filesystem.get_file_info(fs.FileSelector(path)) if entry and entry.is_directory else []
    )
    return any(".metadata.json" in info.base_name for info in listing)
