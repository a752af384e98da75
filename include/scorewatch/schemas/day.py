"""The stored record of one day's delivery."""

from datetime import date, timedelta
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, field_serializer

from scorewatch.common.periods import DateRange
from scorewatch.config.feeds import Selection
from scorewatch.schemas.snapshot import GroupSums

# The maximum interval between two days for one to count as a duplicate of the other.
MAX_DUPLICATE_INTERVAL = timedelta(days=220)

# Why a row's class probabilities are invalid, although none is missing.
ProbabilityError = Literal["percent", "range", "sum"]
# A month counts as a single delivery if one day has at least this fraction of its rows.
MIN_SINGLE_DELIVERY_FRACTION = 0.9


class DataQualityIssues(BaseModel):
    """The data quality issues of a set of rows. They are additive across batches."""

    absent: list[str] = []
    unreadable: dict[str, int] = {}
    invalid_scores: int = 0
    # For a multiclass score, the counts of invalid scores by cause.
    chance_faults: dict[ProbabilityError, int] = {}
    missing_ids: int = 0
    misdated: int = 0
    # By column, the row count of each level absent from development. Rare levels are not stored.
    new_levels: dict[str, dict[str, int]] = {}

    @field_serializer("unreadable", "chance_faults", "new_levels")
    def _sort_by_key(self, mapping: dict[str, Any]) -> dict[str, Any]:
        return dict(sorted(mapping.items()))


class SourceDigest(NamedTuple):
    """The rows that one file, table or query has for one day."""

    row_count: int
    # The sum of the hashes of their ids, or of their scores without ids. None if never recorded.
    checksum: int | None

    def normalize(self) -> SourceDigest:
        """Reduce the checksum modulo 2**64, after the digests of several batches were added."""
        return self._replace(checksum=self.checksum and self.checksum % 2**64)

    def matches(self, other: SourceDigest) -> bool:
        return self.row_count == other.row_count and self.checksum in (None, other.checksum)


# Keys of `Day.sources` that name no file: stored rows that their source has since dropped, and
# rows that were counted before sources were recorded.
ARCHIVED_ROWS, UNKNOWN_SOURCE = "(archived)", "(unknown)"


class Day(BaseModel):
    state: Literal["counted", "missing", "empty", "failed", "disputed"]
    rows: int = 0
    booked: int | None = None
    # Why the delivery is missing or unreadable. A failure does not discard earlier counts.
    problem: str = ""
    flaws: DataQualityIssues = DataQualityIssues()
    repeated_ids: int = 0
    empty_columns: list[str] = []
    # Segment columns in which no row has one of the frozen levels.
    unsegmented: list[str] = []
    cutoff: float | None = None
    # The 'score.capacity' that it was first counted with. None means the model's current value.
    capacity: int | None = None
    # For each segment that has rows, the decision cells of its counts.
    decisions: dict[str, list[int]] = {}
    # For each attribute's groups: the decision cells, and the count, sum and squares of scores.
    groups: dict[str, GroupSums] = {}
    # By segment, the count of scored rows and their sum on the scale of score attribution.
    score_sums: dict[str, tuple[int, float]] = {}
    # 16-bit hashes of a sample of ids, which show whether days score the same accounts.
    id_marks: list[int] = []
    # Sums for the correlations of the monitored pairs, in the layout of `Relationships.sums`.
    pair_sums: list[int] = []
    # The 'scores.booked' that it was last read for.
    booked_by: Selection | None = None
    # Its delivery is gone or lacks that column, so its bookings follow the previous setting.
    keeps_bookings: bool = False
    # Digests of all of its counts, and of the bin counts of the whole portfolio only.
    content: str = ""
    histograms: str = ""
    # An identifier that is equal for days with the same accounts and scores.
    identity: str = ""
    # File names and sizes.
    ledger: dict[str, int] = {}
    ledger_columns: list[str] = []
    # The last run date on which it arrived late, changed or became unreadable.
    revised_on: date | None = None
    # By the location of each file, table or query that its rows came from.
    sources: dict[str, SourceDigest] = {}
    # Why its rows are disputed. Unlike `problem`, it persists across a failed read.
    dispute: str = ""

    def get_segment_row_count(self, segment: str) -> int:
        return sum(self.decisions.get(segment, ()))

    def has_same_content(self, other: Day) -> bool:
        """Return True if `other` has the same content, even if different columns were stored."""
        if self.booked_by == other.booked_by and self.content != other.content:
            return False
        if self.pair_sums and other.pair_sums and self.pair_sums != other.pair_sums:
            return False
        compared_fields = {"histograms", "flaws", "repeated_ids"}
        return self.model_dump(include=compared_fields) == other.model_dump(include=compared_fields)


class Backlog(BaseModel):
    """The days that every run rechecks, however old, so that no run has to read all days."""

    # Missing, unreadable or disputed.
    days: list[date] = []
    # Counted, but with data quality issues severe enough to expect a corrected file.
    faulty: list[date] = []
    # Days that recently arrived late, changed or became unreadable, each with that run date.
    revised: dict[date, date] = {}
    # A digest of the settings that the ledger was written for. If they change, all days are due.
    ledger_settings: str = ""
    # The dates that each source spanned when last read, unless its stored days span the same.
    source_spans: dict[str, DateRange] = {}
