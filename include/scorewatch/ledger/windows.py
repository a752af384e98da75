"""Compute when an account's outcome window closes, given how the outcomes are dated."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from itertools import accumulate, pairwise
from typing import NamedTuple

from scorewatch.common.periods import DAY, Period, add_months, from_month_number, to_month_number
from scorewatch.config.feeds import Outcomes

# A window can close this long after its nominal end, to include a late snapshot.
MAX_CLOSING_DELAY = DAY * 10
# The lookback from a month's start that includes the preceding snapshot.
SNAPSHOT_LOOKBACK = DAY * 40
_MEAN_MONTH_DAYS = 30.44
# Weekends and holidays move a snapshot's date by up to this many days.
_TOLERANCE_DAYS = 6
# One snapshot's rows may have several dates, within this many days.
_MAX_SNAPSHOT_DAYS = 5
# The fraction of a feed's rows that must be in snapshots for it to count as a snapshot feed.
_MIN_SNAPSHOT_FRACTION = 0.8
# A feed's only candidate snapshot is rejected if it has fewer rows.
_MIN_SNAPSHOT_ROWS = 10


class StatusDates(NamedTuple):
    """The first and last dates of one month's statuses."""

    first: date
    last: date


class Window(NamedTuple):
    closes_on: date
    # An account with a status after its score and by this date has had its first snapshot,
    # so its window closes on `closes_sooner_on`.
    first_snapshot_by: date
    closes_sooner_on: date


@dataclass(frozen=True)
class Windows:
    outcomes: Outcomes
    # Keyed by month number. Empty unless the statuses form monthly snapshots.
    snapshots: dict[int, StatusDates] = field(default_factory=dict)
    # Shifts the expected snapshot date to mid-month, so that an early or late one keeps its month.
    shift_days: int = 0
    # True if each account reports once a month, on an account-specific day.
    has_billing_cycles: bool = False

    @classmethod
    def of(cls, outcomes: Outcomes, rows_by_day: Mapping[date, int]) -> Windows:
        """Build the windows, detecting monthly snapshots from the row count of each date."""
        if outcomes.layout != "statuses" or not (snapshots := _detect_snapshots(rows_by_day)):
            return cls(outcomes)
        shift_days = 15 - snapshots[0].last.day
        return cls(
            outcomes,
            {to_month_number(dates.last + DAY * shift_days): dates for dates in snapshots},
            shift_days,
        )

    def get_snapshot_month(self, day: date) -> int:
        """Return the number of the snapshot month that `day` belongs to."""
        return to_month_number(day + DAY * self.shift_days)

    def snapshot(self, month: int) -> StatusDates:
        """Return the status dates of month number `month`, inferred if it has no snapshot."""
        if not self.snapshots:
            calendar_month = from_month_number(month)
            return StatusDates(calendar_month.first, calendar_month.last)
        if month in self.snapshots:
            return self.snapshots[month]
        nearest_month = min(self.snapshots, key=lambda known_month: abs(known_month - month))
        return StatusDates(
            *(add_months(day, month - nearest_month) for day in self.snapshots[nearest_month])
        )

    def window(self, scored_on: date, months: int | None = None) -> Window:
        """Return the window of `months` months from `scored_on`, by default `outcomes.window`.

        With monthly snapshots, a window of N months contains exactly N of them.
        """
        length = self.outcomes.window
        nominal_end = length.after(scored_on) if months is None else add_months(scored_on, months)
        if months is None and length.unit == "month":
            months = length.count
        if not (months and (self.snapshots or self.has_billing_cycles)):
            return Window(nominal_end, scored_on, nominal_end)

        def get_closing_date(month: int) -> date:
            day_before_next = self.snapshot(month + 1).first - DAY
            return max(self.snapshot(month).last, min(nominal_end, day_before_next))

        month = self.get_snapshot_month(scored_on)
        scoring_month_dates = self.snapshot(month)
        later_end, earlier_end = (
            get_closing_date(month + months),
            get_closing_date(month + months - 1),
        )
        # A date that is only inferred may really have been the scoring day.
        is_inferred = self.snapshots and month not in self.snapshots
        if scored_on + DAY * (_TOLERANCE_DAYS if is_inferred else 0) < scoring_month_dates.first:
            return Window(earlier_end, scored_on, earlier_end)
        return Window(later_end, scoring_month_dates.last, earlier_end)

    def is_window_covered(self, scored_on: date, latest: date, months: int | None = None) -> bool:
        """Return True if outcomes dated up to `latest` cover the whole window."""
        closes_on = self.window(scored_on, months).closes_on
        if not self.snapshots or latest >= closes_on:
            return latest >= closes_on
        # The window is also covered if no further snapshot is due before it closes.
        next_snapshot = self.snapshot(max(self.snapshots) + 1)
        return (
            closes_on < next_snapshot.first and latest >= self.snapshots[max(self.snapshots)].first
        )

    def closes_between_statuses(self, scored_on: date, months: int | None = None) -> bool:
        """Return True if the last monthly snapshot due by the window's end is absent.

        With quarterly statuses, for example, the window's last months are then unobserved.
        """
        if not self.snapshots:
            return False
        closes_on = self.window(scored_on, months).closes_on
        month = self.get_snapshot_month(closes_on)
        return month - (self.snapshot(month).last > closes_on) not in self.snapshots

    def last_status_from(self, window: Window, reported_on: Sequence[date]) -> date:
        """Return the date from which an account needs a status, or else counts as leaving early."""
        closes_on = window.closes_sooner_on if self.has_billing_cycles else window.closes_on
        last_reported_on = max((day for day in reported_on if day <= closes_on), default=closes_on)
        return last_reported_on - DAY * (15 if self.snapshots else 31)

    def last_day(self, month: Period) -> date:
        """Return the latest date of an outcome row that can affect the month's accounts."""
        return self.window(month.last).closes_on


def _detect_snapshots(rows_by_day: Mapping[date, int]) -> list[StatusDates]:
    """Return the snapshots' dates, or [] unless most rows fall on a few days whole months apart."""
    days = sorted(rows_by_day)
    cumulative_counts = [0, *accumulate(rows_by_day[day] for day in days)]

    def count_rows_between(first: date, last: date) -> int:
        return (
            cumulative_counts[bisect_right(days, last)]
            - cumulative_counts[bisect_left(days, first)]
        )

    snapshots: list[StatusDates] = []
    for day in days:
        # Rows dated off the cycle, such as closures, are too few to belong to a snapshot.
        if rows_by_day[day] < count_rows_between(day - DAY * 13, day + DAY * 13) / 10:
            continue
        if snapshots and (day - snapshots[-1].first).days < _MAX_SNAPSHOT_DAYS:
            snapshots[-1] = StatusDates(snapshots[-1].first, day)
        else:
            snapshots.append(StatusDates(day, day))
    months_apart = [
        (later.last - earlier.last).days / _MEAN_MONTH_DAYS
        for earlier, later in pairwise(snapshots)
    ]
    is_monthly = all(
        months > 0.5 and abs(months - round(months)) * _MEAN_MONTH_DAYS <= _TOLERANCE_DAYS
        for months in months_apart
    )
    snapshot_row_count = sum(count_rows_between(*snapshot) for snapshot in snapshots)
    has_enough_evidence = len(snapshots) > 1 or snapshot_row_count >= _MIN_SNAPSHOT_ROWS
    return (
        snapshots
        if is_monthly
        and has_enough_evidence
        and snapshot_row_count >= _MIN_SNAPSHOT_FRACTION * cumulative_counts[-1]
        else []
    )
