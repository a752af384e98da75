"""What every source is read into."""

import datetime as dt
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

ColumnKind = Literal["number", "level", "id", "date", "raw"]
LEVELS = pa.dictionary(pa.int32(), pa.string())
NO_DATE = np.iinfo(np.int32).min


class Column(NamedTuple):
    """A column to read, named as in the model file. One name may be asked for as several kinds."""

    name: str
    kind: ColumnKind


@dataclass(frozen=True)
class Part:
    """One file, or one query."""

    location: str
    # Changes whenever the content may have. None where that cannot be told without reading.
    fingerprint: str | None
    size: int
    # The business date to bind, for a query that holds :date.
    day: dt.date | None = None
    # The AWS connection that reaches a file in S3.
    connection: str | None = None
    # The minimum and maximum of its date column, from its partition or table statistics.
    bounds: tuple[Any, Any] | None = None
    # In seconds since 1970. None if a marker or a table's log shows that it is complete.
    written_at: float | None = field(default=None, compare=False)
    marker: Marker | None = field(default=None, compare=False)


@dataclass
class Marker:
    """A `ready` file, which may state how many rows its parts have together."""

    location: str
    parts: list[Part]
    # True if it marks several deliveries, so that its row count is no single one's.
    is_shared: bool
    is_checked: bool = False


class Origin(NamedTuple):
    """Consecutive rows of a batch that come from one part."""

    location: str
    row_count: int


@dataclass
class Batch:
    """Some rows, by column name. A column that the source lacks is left out."""

    rows: int
    # Any integer or float type, with NaN for a missing or unreadable value.
    numbers: dict[str, NDArray[Any]] = field(default_factory=dict)
    # Dictionaries of strings, with null for an empty cell. 7.0 is "7" and true is "1".
    levels: dict[str, pa.DictionaryArray] = field(default_factory=dict)
    # int64 or string, with null for an empty cell. Cast to string, the ids of one account are
    # equal in every batch and source: no surrounding spaces, whole numbers in plain digits, and
    # UUIDs in lower case.
    ids: dict[str, pa.Array] = field(default_factory=dict)
    # How many leading zeros each id lost, for the columns in which any did: 2 for "007".
    id_zeros: dict[str, NDArray[np.uint8]] = field(default_factory=dict)
    # Business days since 1970, with NO_DATE for a missing or unreadable one.
    dates: dict[str, NDArray[np.int32]] = field(default_factory=dict)
    # In the source's own type, or the one that its text suggests.
    raw: dict[str, pa.Array] = field(default_factory=dict)
    # Marks the cells whose text is no number or date, for the columns that have any.
    unreadable: dict[str, NDArray[np.bool_]] = field(default_factory=dict)
    # Whether a level such as "NA" may stand for a missing value.
    from_text: bool = False
    # Whether a column of numbers holds "NA", which shows that it does. R writes files so.
    writes_na: bool = False
    # In row order. Set by `scan`.
    origins: list[Origin] = field(default_factory=list)
