"""Count the accounts of a month that drop out of its outcomes, in parts that add up."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from scorewatch.common.periods import DAY, Period, to_day_number, to_month_number
from scorewatch.config.model import Model
from scorewatch.ledger.book import Book, get_day_numbers, look_up_by_scoring_day
from scorewatch.ledger.dated_rows import get_first_bitmask_month
from scorewatch.ledger.outcome_status import OutcomeStatus
from scorewatch.ledger.windows import Windows
from scorewatch.metrics.score_counts import ScoreCounts, count_unlabelled_scores

# Reporting a final label can take this much longer than `lag` says.
_GRACE = DAY * 92


class Reported(NamedTuple):
    """In one month's statuses."""

    goods: int
    goods_due: int
    bads: int


class Thinning(NamedTuple):
    unknowns: ScoreCounts | None
    # Goods whose statuses stop before their window closes.
    leavers: ScoreCounts | None
    # By months after the cohort's.
    reported: dict[int, Reported]
    # Whose `final` rows are dated long after their window.
    late_goods: int
    late_bads: int


@dataclass(frozen=True)
class MonthCalendar:
    model: Model
    month: Period
    windows: Windows
    scored_on: Sequence[date]
    # The days that have statuses.
    reported_on: Sequence[date]

    def thinning(self, part: pa.Table, book: Book) -> Thinning:
        """Of some of the cohort query's rows, and the same accounts as a book."""
        unknowns, leavers = (
            count_unlabelled_scores(book.score[chosen], self.model.score)
            for chosen in (book.has_outcome_status(OutcomeStatus.UNKNOWN), book.has_left_early())
        )
        reported = self._reported(part, book) if self.reported_on else {}
        return Thinning(unknowns, leavers, reported, *self._late(part, book))

    def _reported(self, part: pa.Table, book: Book) -> dict[int, Reported]:
        windows, is_good, is_bad = self.windows, book.is_good(), book.is_bad()
        seen, first_bit = (
            part["months_seen"].to_numpy(),
            get_first_bitmask_month(windows, self.month),
        )
        closes = {day: windows.window(day) for day in self.scored_on}
        counts = {}
        for number in sorted({windows.get_snapshot_month(day) for day in self.reported_on}):
            snapshot = windows.snapshot(number)
            holds = {
                day: day < snapshot.first
                and snapshot.last <= window.closes_on
                and (not windows.has_billing_cycles or snapshot.last <= window.closes_sooner_on)
                for day, window in closes.items()
            }
            if number >= first_bit and any(holds.values()):
                is_due = look_up_by_scoring_day(part, holds)
                was_seen = (seen & (1 << number - first_bit)).astype(bool) & is_due
                marked = was_seen & is_good, is_due & is_good, was_seen & is_bad
                age = number - to_month_number(self.month.first)
                counts[age] = Reported(*(int(np.count_nonzero(rows)) for rows in marked))
        return counts

    def _late(self, part: pa.Table, book: Book) -> tuple[int, int]:
        outcomes = self.model.outcomes
        if not (outcomes and outcomes.layout == "final" and outcomes.date):
            return 0, 0
        due = {
            day: to_day_number(outcomes.lag.after(outcomes.window.after(day)) + _GRACE)
            for day in self.scored_on
        }
        is_late = get_day_numbers(part, "outcome_on") > look_up_by_scoring_day(part, due)
        is_late &= book.is_measurable()
        return int((is_late & book.is_good()).sum()), int((is_late & book.is_bad()).sum())
