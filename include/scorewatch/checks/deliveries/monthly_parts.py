"""A monthly feed may come in parts, such as one billing day at a time. No part is like the book."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date

from scorewatch.common.periods import Period
from scorewatch.config.feeds import Scores
from scorewatch.queries.reader import History
from scorewatch.schemas.day import MIN_SINGLE_DELIVERY_FRACTION, Day


@dataclass(frozen=True)
class MonthlyParts:
    """How a feed's months have come, as far as one night knows. Other cadences have no parts."""

    scores: Scores
    days: Mapping[date, Day]
    night: date
    started: date | None = None

    @classmethod
    def of(cls, history: History, first: date, night: date) -> MonthlyParts:
        """Able to answer for the days from `first` on."""
        scores, days = history.model.scores, {}
        if scores.is_monthly:
            judged = history.judged_days(Period.month(first).before.first, night)
            days = {when: day for when, (day, _) in judged.items()}
        return cls(scores, days, night, history.version.started_on)

    def delivered(self, period: Period) -> dict[date, Day]:
        return {when: day for when in period.days() if (day := self.days.get(when)) and day.rows}

    def is_whole(self, month: Period) -> bool:
        """It is over, and this version watched all of it."""
        is_covered = self.scores.covers(month.first) and self.scores.covers(month.last)
        return is_covered and (self.started or date.min) <= month.first and month.last <= self.night

    def comes_in_parts(self, day: date) -> bool | None:
        """Of this day's month. None until a second day or the month's end tells, in a new feed."""
        if not self.scores.is_monthly:
            return False
        month = Period.month(day)
        own = self._is_spread(month)
        return bool(own) if own or month.last <= self.night else self._is_spread(month.before)

    def judged_with(self, day: date) -> Period | None:
        """The days that stand for the book on this one: itself, its month, or none as yet."""
        if self.comes_in_parts(day) is False:
            return Period.day(day)
        month = Period.month(day)
        return month if self.is_whole(month) and day == max(self.delivered(month)) else None

    def _is_spread(self, month: Period) -> bool | None:
        rows = [day.rows for day in self.delivered(month).values()]
        return max(rows) < MIN_SINGLE_DELIVERY_FRACTION * sum(rows) if rows else None
