"""The rule for stored outcome rows that the file which succeeds theirs no longer holds."""

from collections.abc import Mapping
from datetime import date
from enum import Enum, IntEnum, auto
from typing import NamedTuple

from scorewatch.common.periods import DateRange

# A removal is a correction up to this share of the rows that the new file spans,
MAX_CORRECTED_SHARE = 0.1
# or up to this many rows, if most rows are repeated.
MAX_CORRECTED_ROWS = 10


class RowAction(IntEnum):
    KEEP = 0
    DISPUTE = 1
    REMOVE = 2


class Succession(Enum):
    """How the newer rows relate to the stored ones."""

    # A later state of a Delta or Iceberg table, whose log proves that it is complete.
    TABLE = auto()
    # The same file or query, read again.
    REWRITE = auto()
    # A file that appeared in the reading in which the stored one vanished.
    RENAME = auto()
    # Any other file.
    OVERLAP = auto()


class RowCounts(NamedTuple):
    stored: int
    missing: int


def classify_missing_rows(
    counts: Mapping[date, RowCounts], span: DateRange, succession: Succession
) -> dict[date, RowAction]:
    """Return the action for the missing rows of each day. Those of any other day are kept.

    `counts` describes the stored rows, and `span` the dates of the newer ones. Dates alone tell
    archiving from correction. Counts decide only whether a correction is applied or disputed.
    """
    stored_count = sum(count.stored for day, count in counts.items() if span.holds(day))
    missing = {day: count.missing for day, count in counts.items() if count.missing}
    inside = [day for day in missing if span.holds(day)]
    missing_count = sum(missing[day] for day in inside)
    is_mostly_repeated = missing_count < stored_count / 2
    is_other_file = succession in (Succession.RENAME, Succession.OVERLAP)
    if not stored_count or (is_other_file and not is_mostly_repeated):
        return {}
    if succession is Succession.OVERLAP:
        return dict.fromkeys(inside, RowAction.DISPUTE)
    # A file that ends sooner than it did was either truncated or corrected.
    ambiguous = [day for day in missing if day > span.last]
    missing_count += sum(missing[day] for day in ambiguous)
    if min(counts) < span.first:
        # A rolling window may begin in the middle of a day.
        ambiguous += [day for day in inside if day == span.first]
        # A file that was corrected and has not moved on may have lost its first rows likewise.
        if inside and span.last <= max(counts):
            ambiguous += [day for day in missing if day < span.first]
    is_correction = (
        succession is Succession.TABLE
        or missing_count <= MAX_CORRECTED_SHARE * stored_count
        or (missing_count <= MAX_CORRECTED_ROWS and is_mostly_repeated)
    )
    actions = dict.fromkeys(inside, RowAction.REMOVE if is_correction else RowAction.DISPUTE)
    return actions | dict.fromkeys(ambiguous, RowAction.DISPUTE)
