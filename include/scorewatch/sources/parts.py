"""Find the files, or the query, that hold a source's rows for a day."""

import fnmatch
import hashlib
import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from urllib.parse import unquote

from pyarrow import fs

from scorewatch.common.errors import DataError, ServiceError
from scorewatch.config.source import Source
from scorewatch.sources.batch import Marker, Part
from scorewatch.sources.filesystems import is_local, open_filesystem, unreachable
from scorewatch.sources.lakehouse.formats import list_table_files
from scorewatch.sources.lakehouse.table_file import TableFile
from scorewatch.sources.listing import FileEntry, find_matching_files, stat_path
from scorewatch.sources.non_data_rows import normalize_name
from scorewatch.sources.path_templates import fill_date
from scorewatch.sources.ready import MarkerSearch, has_finer_markers

_WILDCARD = re.compile(r"[*?\[]")
_PART_OF_TOTAL = re.compile(r"(?<!\d)(\d{1,5})[-_ ]?of[-_ ]?(\d{1,5})(?!\d)", re.IGNORECASE)
_PART_NUMBER = re.compile(r"(?<![a-z])part[-_.]?(0\d{1,4}|\d{1,3})(?![\da-z])", re.IGNORECASE)


def find_parts(source: Source, day: date | None = None) -> list[Part]:
    """Return a delivery's parts, or [] until it is there. With `day=None`, {date} matches any."""
    if source.path is None:
        return [Part(render(source, day), None, 0, day if source.has_date_parameter else None)]
    location = fill_date(source.path, day)
    filesystem, pattern = open_filesystem(location, source.connection)
    scheme = "" if is_local(filesystem) else "s3://"
    try:
        root, wildcards = _split_at_wildcard(filesystem, pattern)
        entries = find_matching_files(filesystem, root, wildcards)
        if not entries and scheme and not _exists(filesystem, bucket := pattern.partition("/")[0]):
            raise ServiceError(f"cannot reach {location}: there is no bucket {bucket!r}")
        if source.ready:
            any_marker = fill_date(source.ready, None if has_finer_markers(source) else day)
            for name in fnmatch.filter(entries, f"*/{any_marker}"):
                del entries[name]
            template = open_filesystem(source.path, source.connection)[1]
            search = MarkerSearch(filesystem, source.ready, template, root, day)
            # A table's marker lies inside its directory.
            paths = {path + "/" * entry.is_directory: path for path, entry in entries.items()}
            markers = {paths[path]: marker for path, marker in search.find_markers(paths).items()}
            entries = {path: entries[path] for path in markers}
        if list(entries) != [root]:
            files = [path for path, entry in entries.items() if not entry.is_directory]
            _validate_part_numbers(filesystem, sorted(files), location)
    except OSError as error:
        raise unreachable(location, error) from None
    parts: list[Part] = []
    markers_by_name: dict[str, Marker] = {}
    for path in sorted(entries):
        entry_parts = _create_parts(source, scheme, entries[path])
        if source.ready:
            name = markers[path]
            marker = markers_by_name.setdefault(
                name, Marker(scheme + name, [], search.is_shared(name))
            )
            entry_parts = [replace(part, marker=marker, written_at=None) for part in entry_parts]
            marker.parts += entry_parts
        parts += entry_parts
    return parts


def _create_parts(source: Source, scheme: str, entry: FileEntry) -> Sequence[Part]:
    """Return the part for a file, or the parts of a table's current version."""
    location = scheme + entry.path
    if entry.table_format:
        return list_table_files(source, location, entry.table_format)
    keys = {normalize_name(key): value for key, value in _parse_partition_values(location).items()}
    day = keys.get(normalize_name(source.date or ""))
    part = Part(
        location,
        entry.fingerprint,
        entry.size,
        connection=source.connection,
        bounds=(day, day) if day else None,
        written_at=entry.modified if scheme else entry.modified / 1e9,
    )
    return [part]


def render(source: Source, day: date | None) -> str:
    """Describe where a day's rows are looked for. Days with equal text share a delivery."""
    if source.path is not None:
        return fill_date(source.path, day)
    query = f"the query on {source.connection or source.url_env or 'Spark'}"
    return f"{query} for {day}" if day and source.has_date_parameter else query


def sha256(parts: Sequence[Part]) -> str | None:
    """Return the digest of a file, or of several files' digests in order. None for a query."""
    if any(part.fingerprint is None for part in parts):
        return None
    digests = []
    for part in parts:
        filesystem, path = open_filesystem(part.location, part.connection)
        digest = hashlib.sha256()
        try:
            with filesystem.open_input_stream(path, compression=None) as stream:
                while block := stream.read_buffer(min(part.size + 1, 1 << 23)):
                    digest.update(block)
        except OSError as error:
            raise unreachable(part.location, error) from None
        if isinstance(part, TableFile):
            digest.update(part.deletes.encode())
        digests.append(digest.hexdigest())
    if len(digests) == 1:
        return digests[0]
    return hashlib.sha256("".join(digests).encode()).hexdigest()


def validate_unchanged(part: Part) -> None:
    """Raise DataError if the file has changed or gone since it was listed."""
    if part.fingerprint is None or isinstance(part, TableFile):
        return
    filesystem, path = open_filesystem(part.location, part.connection)
    try:
        entry = stat_path(filesystem, path)
    except OSError as error:
        raise unreachable(part.location, error) from None
    if entry is None or entry.fingerprint != part.fingerprint:
        raise DataError(f"{part.location} changed while it was read: it is still being written")


def get_partition_values(part: Part) -> dict[str, str | None]:
    """Return the columns that Hive-style directories, like channel=web/, give a plain file."""
    return {} if isinstance(part, TableFile) else _parse_partition_values(part.location)


def _parse_partition_values(location: str) -> dict[str, str | None]:
    partitions = (
        directory.partition("=") for directory in location.split("/")[:-1] if "=" in directory
    )
    return {
        unquote(key): None if value in ("", "__HIVE_DEFAULT_PARTITION__") else unquote(value)
        for key, _, value in partitions
    }


def _exists(filesystem: fs.FileSystem, path: str) -> bool:
    return stat_path(filesystem, path) is not None


def _split_at_wildcard(filesystem: fs.FileSystem, pattern: str) -> tuple[str, list[str]]:
    """Split `pattern` at its first wildcard. Brackets in an existing name are no wildcard."""
    names = pattern.split("/")
    for depth, name in enumerate(names):
        if _WILDCARD.search(name) and (
            "*" in name or not _exists(filesystem, "/".join(names[: depth + 1]))
        ):
            return "/".join(names[:depth]), names[depth:]
    return pattern, []


def _validate_part_numbers(filesystem: fs.FileSystem, files: list[str], location: str) -> None:
    """Raise DataError if the numbers in the files' names show that a part is missing."""
    numbers_by_total: dict[tuple[str, int], set[int]] = defaultdict(set)
    numbers_by_prefix: dict[tuple[str, str], set[int]] = defaultdict(set)
    for path in files:
        directory, _, name = path.rpartition("/")
        # The substring test skips the slower regular expression for most names.
        lowered = name.lower()
        if "of" in lowered and (match := _PART_OF_TOTAL.search(name)):
            numbers_by_total[f"{directory}/{name[: match.start()]}", int(match[2])].add(
                int(match[1])
            )
        elif "part" in lowered and (match := _PART_NUMBER.search(name)):
            numbers_by_prefix[directory, name[: match.start()]].add(int(match[1]))
    for (_, total), numbers in numbers_by_total.items():
        if len(numbers) < total:
            raise DataError(f"{location} is incomplete: it has {len(numbers)} of {total} parts")
    for (directory, _), numbers in numbers_by_prefix.items():
        missing_numbers = set(range(1, max(numbers))) - numbers
        # Spark writes no file for an empty task, and spreads its numbers over partitions.
        if missing_numbers and not _is_spark_output(filesystem, directory):
            raise DataError(f"{location} is incomplete: part {min(missing_numbers)} is missing")


def _is_spark_output(filesystem: fs.FileSystem, directory: str) -> bool:
    return "=" in posixpath.basename(directory) or _exists(filesystem, f"{directory}/_SUCCESS")
