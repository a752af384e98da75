"""The interface of a reader of one file or query. A new format is a subclass, added to scan.py."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import pyarrow as pa

from scorewatch.common.errors import DataError
from scorewatch.config.source import Source
from scorewatch.sources.batch import Part
from scorewatch.sources.cells import MIXED
from scorewatch.sources.non_data_rows import (
    Row,
    is_declared_trailer,
    is_footer,
    is_separator_row,
    looks_like_data_row,
    normalize_name,
)

# Rows times columns in a batch: enough to hide Python's overhead, few enough to hold several.
BATCH_CELLS = 8_000_000
# The number of rows searched for the header.
HEADER_SEARCH_ROWS = 40
# The further rows searched, only to report a header that is too far down.
_EXTENDED_SEARCH_ROWS = 1000
# The number of rows above the last that are used to tell a total from data.
FOOTER_CONTEXT_ROWS = 200
# A compressed file may expand to the larger of this size and this multiple of its own.
MAX_EXPANDED_BYTES = 1 << 28
MAX_EXPANSION = 200

_TEXT_TYPE_IDS = {
    text_type.id
    for text_type in (
        pa.string(),
        pa.large_string(),
        pa.string_view(),
        pa.binary(),
        pa.large_binary(),
    )
}

# Decodes one chunk of rows. Readers are created in order on one thread, and called on any.
ChunkReader = Callable[[], pa.Table]


@dataclass(frozen=True)
class ReadRequest:
    """What to read from a table, by the table's own column names."""

    names: list[str]
    # The columns to decode as dictionary arrays, if possible.
    levels: Collection[str] = ()
    # The id and level columns, which must not be rounded.
    exact: Collection[str] = ()
    # Whether a chunk is needed, given the minimum and maximum of `date` in it.
    date: str | None = None
    overlaps: Callable[[pa.Array], bool] = lambda _: True
    # Whether the chunk with this index is in this worker's shard.
    is_assigned: Callable[[int], bool] = lambda _: True


class SourceTable(ABC):
    names: list[str]
    # Whether a level such as "NA" may stand for a missing value.
    from_text = False
    # Whether 1.234 may be a thousand and more, as in the exports of much of Europe.
    may_group_by_points = False
    # What a plain number in a date column counts from, where the format says so.
    date_format: str | None = None
    # How many digits of a number the format keeps, where that is fewer than a float's.
    exact_digits: int | None = None
    # The trailing non-data rows. Set once `iter_chunks` is exhausted.
    footer: Sequence[Row] = ()

    def __init__(self, source: Source, part: Part, expected: Sequence[str] = ()) -> None:
        """`expected` has column names, which help to find a header below title rows."""
        self.source, self.part, self.expected = source, part, expected

    @abstractmethod
    def iter_chunks(self, request: ReadRequest) -> Iterator[ChunkReader]:
        """Yield, in order, a function that decodes each chunk of the requested rows."""

    @cached_property
    def _name_counts(self) -> Counter[str]:
        return Counter(self.names)

    def find_column(self, name: str) -> str | None:
        """Return the column called `name`, or else the one that differs only in case or spaces."""
        matches = [name] * self._name_counts[name] or [
            candidate
            for candidate in self.names
            if normalize_name(candidate) == normalize_name(name)
        ]
        if len(matches) > 1:
            raise DataError(f"{self.part.location} has {len(matches)} columns named like {name!r}")
        return matches[0] if matches else None

    def reject_missing_header(self, later_rows: Iterable[Row]) -> None:
        """Raise DataError if the header is below the searched rows, or seems to be data.

        Call it when no expected name was found. The error never quotes a row.
        """
        expected_names = set(map(normalize_name, self.expected))
        numbered_rows = enumerate(
            islice(later_rows, _EXTENDED_SEARCH_ROWS if expected_names else 0),
            HEADER_SEARCH_ROWS + 1,
        )
        for number, row in numbered_rows:
            if len(expected_names.intersection(map(normalize_name, row))) >= min(
                len(expected_names), 2
            ):
                raise DataError(
                    f"{self.part.location} has no header in its first {HEADER_SEARCH_ROWS} rows. "
                    f"It seems to be on row {number}: remove the rows above it"
                )
        if looks_like_data_row(self.names):
            raise DataError(
                f"{self.part.location} has no header: none of its first {HEADER_SEARCH_ROWS} rows "
                "names its columns"
            )

    def is_footer_row(self, row: Row, above: Iterable[Row], below: Sequence[Row] = ()) -> bool:
        """Return True if `row`, below which there is no data, is no data either."""
        expects_trailer = self.source.row_count == "trailer" and all(map(is_separator_row, below))
        return is_footer(row, above) or (
            expects_trailer and is_declared_trailer(row, len(self.names))
        )

    def count_rows(self) -> int:
        """Count the rows by reading one column again."""
        return sum(
            len(read_chunk()) for read_chunk in self.iter_chunks(ReadRequest(self.names[:1]))
        )

    def iter_text_arrays(self, names: list[str]) -> Iterator[pa.Array]:
        """Read the columns again, and yield the arrays that hold text."""
        for read_chunk in self.iter_chunks(ReadRequest(names)):
            for column in read_chunk().columns:
                for chunk in column.chunks:
                    if chunk.type == MIXED:
                        yield chunk.field("text")
                    elif is_text(chunk.type):
                        yield chunk.cast(pa.string())


def get_expansion_limit(compressed_bytes: int) -> int:
    """Return the most bytes that `compressed_bytes` may expand to."""
    return max(MAX_EXPANDED_BYTES, MAX_EXPANSION * compressed_bytes)


def is_text(data_type: pa.DataType) -> bool:
    """Return True for a string or binary type, also as a dictionary's values."""
    if pa.types.is_dictionary(data_type):
        return is_text(data_type.value_type)
    return data_type.id in _TEXT_TYPE_IDS
