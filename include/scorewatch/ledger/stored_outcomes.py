"""An index, by date, of the outcome rows stored in the ledger."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Collection, Iterable
from datetime import date
from itertools import pairwise
from typing import NamedTuple

from scorewatch.common.periods import DateRange
from scorewatch.ledger.files import FileSizes
from scorewatch.schemas.outcomes import OutcomeDelivery

_AT_SOURCE_RANK = 2**31 - 1


class StoredOutcomePart(NamedTuple):
    """One delivery's rows of one month."""

    days: DateRange
    files: FileSizes
    # Of two rows for one account and day, that of the delivery which left the source last counts.
    rank: int
    is_disputed: bool


class StoredOutcomes:
    def __init__(self, deliveries: Iterable[OutcomeDelivery], lost: Collection[str] = ()) -> None:
        """Index `deliveries`. `lost` names missing or corrupt files that cannot be rebuilt."""
        self._parts: list[StoredOutcomePart] = []
        self.lost: list[DateRange] = []
        self._row_counts: Counter[date] = Counter()
        self.has_deliveries = False
        for delivery in deliveries:
            self.has_deliveries = True
            rank = delivery.archived_in or _AT_SOURCE_RANK
            self._row_counts.update(delivery.rows_by_day)
            for part in delivery.ledger:
                if part.files.keys().isdisjoint(lost):
                    self._parts.append(
                        StoredOutcomePart(part.days, part.files, rank, bool(delivery.dispute))
                    )
                else:
                    self.lost.append(part.days)
        self._days = sorted(self._row_counts)

    def select_parts(self, days: DateRange) -> list[StoredOutcomePart]:
        """Return the parts that have rows on any of `days`, or rows without dates."""
        return [part for part in self._parts if part.days.meets(days)]

    def files(self, days: DateRange) -> dict[str, int]:
        """Return the files of `select_parts`, each with its rank."""
        return {name: part.rank for part in self.select_parts(days) for name in part.files}

    def has_overlap(self, days: DateRange) -> bool:
        """Return True if two deliveries may have rows for the same one of `days`."""
        spans = sorted(part.days for part in self.select_parts(days))
        return any(earlier.meets(later) for earlier, later in pairwise(spans))

    def rows_by_day(self, days: DateRange) -> dict[date, int]:
        """Return the row count of each date in `days` that has rows, in date order."""
        start, stop = bisect_left(self._days, days.first), bisect_right(self._days, days.last)
        return {day: self._row_counts[day] for day in self._days[start:stop]}

    def latest(self, run_date: date) -> date | None:
        """Return the latest row date on or before `run_date`, or None."""
        stop = bisect_right(self._days, run_date)
        return self._days[stop - 1] if stop else None

    def next_day(self, run_date: date) -> date | None:
        """Return the earliest row date after `run_date`, or None."""
        return next(iter(self._days[bisect_right(self._days, run_date) :][:1]), None)
