"""Check a delivery's rows against the count that its trailer or `ready` marker states."""

import re
from collections.abc import Callable, Sequence

from scorewatch.common.errors import DataError
from scorewatch.config.source import Source
from scorewatch.sources.batch import Marker, Part
from scorewatch.sources.filesystems import open_filesystem
from scorewatch.sources.non_data_rows import states_row_count
from scorewatch.sources.table import SourceTable

# A longer marker is a job's log, such as Spark writes in S3.
_MAX_MARKER_BYTES = 4096
# An integer that is not part of a name, a date, a time or an amount.
_INTEGER = r"(?<![\w./-])(?<!\d:)(\d{1,3}(?:,\d{3})+|\d{1,15})(?:\.0)?(?![\w/-]|[.:]\d)"
_ROWS = r"(?:rows?|records?|recs?)"
_LABELLED_COUNT = re.compile(
    rf"(?<![a-z_])(?:(?:n|num|total)_?)?(?:{_ROWS}(?:[ _-]?(?:count|cnt))?|count)"
    rf"[\"']?[\s:=,;|]+[\"']?{_INTEGER}|{_INTEGER} {_ROWS}\b",
    re.IGNORECASE,
)
_TIMESTAMP = re.compile(r"(19|20)\d\d[01]\d(\d\d)?|\d{10,}")


def validate_trailer_count(table: SourceTable) -> None:
    """Raise DataError if the trailer disagrees with the rows. Call it after `iter_chunks`."""
    is_required, location = table.source.row_count == "trailer", table.part.location
    lines = [line for line in table.footer if is_required or states_row_count(line)]
    stated = [number for line in lines for cell in line for number in re.findall(_INTEGER, cell)]
    if is_required and not stated:
        raise DataError(f"{location} is cut off: it has no trailer with its row count")
    if is_required or (
        table.source.row_count is None and not all(map(_TIMESTAMP.fullmatch, stated))
    ):
        _validate_count(location, table.count_rows(), "its trailer", _parse_counts(stated))


def validate_marker_count(
    source: Source, marker: Marker, count_rows: Callable[[Part], int]
) -> None:
    """Raise DataError if the marker's count disagrees with the rows of its parts."""
    is_required = source.row_count == "ready"
    if marker.is_checked or not (is_required or source.row_count is None):
        return
    stated = [] if marker.is_shared else _read_marker_counts(source, marker, is_required)
    if stated:
        # The marker may state one count for each file.
        counts = [*stated, sum(stated)]
        name = marker.parts[0].location if len(marker.parts) == 1 else "The delivery"
        _validate_count(name, sum(map(count_rows, marker.parts)), marker.location, counts)
    elif is_required:
        cause = "is not one delivery's own" if marker.is_shared else "states no row count"
        raise DataError(f"{marker.location} {cause}, though 'row_count' is 'ready'")
    marker.is_checked = True


def _read_marker_counts(source: Source, marker: Marker, is_required: bool) -> list[int]:
    """Return the numbers in a marker file that may be row counts."""
    filesystem, path = open_filesystem(marker.location, source.connection)
    if (
        not (info := filesystem.get_file_info(path)).is_file
        or not 0 < info.size <= _MAX_MARKER_BYTES
    ):
        return []
    with filesystem.open_input_stream(path, compression=None) as stream:
        text = stream.read().decode(source.encoding, "replace").strip("\ufeff \t\r\n")
    stated = ["".join(groups) for groups in _LABELLED_COUNT.findall(text)]
    # A bare number may be a date, or a job's exit status.
    is_bare = (
        re.fullmatch(_INTEGER, text) and not _TIMESTAMP.fullmatch(text) and text not in ("0", "1")
    )
    return _parse_counts(stated or (re.findall(_INTEGER, text) if is_required or is_bare else []))


def _parse_counts(texts: list[str]) -> list[int]:
    return [int(text.replace(",", "")) for text in texts]


def _validate_count(name: str, row_count: int, stated_by: str, stated: Sequence[int]) -> None:
    """Raise DataError unless `row_count` is among the counts that `stated_by` gives."""
    if row_count not in stated:
        nearest = min(stated, key=lambda count: abs(count - row_count))
        raise DataError(
            f"{name} has {row_count:,} rows, but {stated_by} states {nearest:,}: it is cut off, or "
            "not the one that was sent. If that is no count of its rows, set 'row_count: ignore'"
        )
