"""Stored records of the outcomes: each file or query result as read, and the feed's state."""

from collections.abc import Iterable
from datetime import date
from typing import Literal

from pydantic import BaseModel

from scorewatch.common.addition import added
from scorewatch.common.periods import DateRange
from scorewatch.schemas.signature import Signature
from scorewatch.schemas.verdict import StoredPeriod

# The date range of undated rows, which can affect any cohort.
UNDATED = DateRange(date.min, date.max)


class OutcomeQualityIssues(BaseModel):
    unlisted_labels: int = 0
    # Rows that lack a usable value, by column.
    unreadable: dict[str, int] = {}

    def __bool__(self) -> bool:
        return bool(self.unlisted_labels or self.unreadable)

    def __add__(self, other: OutcomeQualityIssues) -> OutcomeQualityIssues:
        columns = sorted({*self.unreadable, *other.unreadable})
        return OutcomeQualityIssues(
            unlisted_labels=self.unlisted_labels + other.unlisted_labels,
            unreadable={
                name: self.unreadable.get(name, 0) + other.unreadable.get(name, 0)
                for name in columns
            },
        )


class LedgerPart(BaseModel):
    """A delivery's rows of one calendar month, so that a cohort opens only those that it needs."""

    days: DateRange
    # File names and sizes.
    files: dict[str, int]


class OutcomeDelivery(BaseModel):
    """Stored rows from one file or query that share an archive and dispute status."""

    location: str = ""
    # The settings and fingerprint of the last read. None once the file has left the source.
    inputs: str | None = None
    ledger: list[LedgerPart] = []
    rows_by_day: dict[date, int] = {}
    flaws: OutcomeQualityIssues = OutcomeQualityIssues()
    # The outcome set revision in which these rows were first absent from the source.
    archived_in: int | None = None
    # Why the rows may be wrong. They still count, but their cohorts are inconclusive.
    dispute: Literal["missing rows", "other definition"] | None = None
    # Under `retention`, the last cohort whose accounts have been deleted from it.
    pruned_to: date | None = None

    def __add__(self, other: OutcomeDelivery) -> OutcomeDelivery:
        """Merge two parts of a delivery that were just read separately."""
        by_month: dict[date, LedgerPart] = {}
        for part in sorted([*self.ledger, *other.ledger], key=lambda part: part.days):
            first = by_month.get(month := part.days.first.replace(day=1), part)
            days = DateRange(first.days.first, max(first.days.last, part.days.last))
            by_month[month] = LedgerPart(days=days, files=first.files | part.files)
        return OutcomeDelivery(
            ledger=[*by_month.values()],
            rows_by_day=dict(sorted(added(self.rows_by_day, other.rows_by_day).items())),
            flaws=self.flaws + other.flaws,
        )

    @property
    def files(self) -> dict[str, int]:
        return {name: size for part in self.ledger for name, size in part.files.items()}

    @property
    def days(self) -> DateRange | None:
        """Return the date range of the rows, or None if no row is dated."""
        return DateRange(min(self.rows_by_day), max(self.rows_by_day)) if self.rows_by_day else None

    @property
    def is_at_source(self) -> bool:
        return self.inputs is not None and self.archived_in is None

    def select_parts(self, parts: Iterable[LedgerPart]) -> OutcomeDelivery:
        """Return a copy that has only the rows of `parts`."""
        ledger = list(parts)
        days = self._find_days(ledger)
        rows_by_day = {day: count for day, count in self.rows_by_day.items() if day in days}
        return self.model_copy(update={"ledger": ledger, "rows_by_day": rows_by_day})

    def drop_parts(self, parts: list[LedgerPart]) -> OutcomeDelivery:
        """Return a copy without the rows of `parts`."""
        ledger, days = [part for part in self.ledger if part not in parts], self._find_days(parts)
        rows_by_day = {day: count for day, count in self.rows_by_day.items() if day not in days}
        return self.model_copy(update={"ledger": ledger, "rows_by_day": rows_by_day})

    def _find_days(self, parts: list[LedgerPart]) -> set[date]:
        months = {part.days.first.replace(day=1) for part in parts}
        return {day for day in self.rows_by_day if day.replace(day=1) in months}


class CohortInvalidation(BaseModel):
    """The effect of one change to the model's outcomes on the cohorts of one version."""

    # The version's outcome set, and that set's revision after the change.
    definition: str = ""
    revision: int = 0
    # True if the change may affect every cohort.
    is_total: bool = False
    is_reload: bool = False
    # The date range of the rows that were added, removed or changed.
    days: DateRange | None = None
    # For `final` outcomes, the measured months that hold those rows' accounts.
    months: list[StoredPeriod] = []
    # By the last day of such a month: its rescored accounts whose undated value has changed.
    overwritten: dict[date, int] = {}


class Reload(BaseModel):
    """A decision to make the stored outcomes equal to the source's."""

    by: str
    signature: Signature
    note: str
    first_day: date | None
    removed_row_count: int


class OutcomeSetState(BaseModel):
    """The last observed state of an outcome set's source, and the set's metadata."""

    # Incremented on every change to the deliveries.
    revision: int = 0
    problem: str = ""
    # By location, with the first date of the delivery's rows.
    flaws: dict[str, tuple[date, OutcomeQualityIssues]] = {}
    # Ledger files that no delivery refers to any more, until they have been deleted.
    replaced_files: list[str] = []
    reloads: list[Reload] = []


class Feed(BaseModel):
    """The problems of the outcomes feed as a whole, or of the ledger, on one run date."""

    problem: str = ""
    flaws: OutcomeQualityIssues = OutcomeQualityIssues()
    conflicts: int = 0
    # By location: the stored rows whose removal from that file is disputed.
    missing_row_counts: dict[str, int] = {}
    lost_days: list[date] = []
    # The dates of outcome rows whose ledger file is lost and cannot be rebuilt.
    lost_outcome_days: list[DateRange] = []
    # The oldest month that is past its maturity date but lacks outcomes, the last outcome date, and
    # the length in days of the data gap.
    waiting: StoredPeriod | None = None
    latest: date | None = None
    silent_days: int = 0
