"""Calendar periods and their names in exports."""

import calendar
import re
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal, NamedTuple, SupportsInt

from scorewatch.common.errors import UsageError

Grain = Literal["day", "trailing", "month", "quarter", "year", "development"]
TRAILING_DAYS = 30
DAY = timedelta(days=1)
EPOCH = date(1970, 1, 1)


def add_months(day: date, months: int) -> date:
    """Return `day` shifted by `months` calendar months.

    A month end maps to a month end. Any other day of the month is kept, clamped to the length of
    the target month.
    """
    year, month = divmod(to_month_number(day) + months, 12)
    days_in_month = calendar.monthrange(year, month + 1)[1]
    is_month_end = day.day == calendar.monthrange(day.year, day.month)[1]
    return date(year, month + 1, days_in_month if is_month_end else min(day.day, days_in_month))


def list_days_between(first: date, last: date) -> list[date]:
    """Return every date from `first` to `last`, inclusive."""
    return [first + DAY * offset for offset in range((last - first).days + 1)]


def to_day_number(day: date) -> int:
    """Return the number of days since 1970-01-01, as Arrow and NumPy represent dates."""
    return (day - EPOCH).days


def from_day_number(number: SupportsInt) -> date:
    return EPOCH + DAY * int(number)


def format_day_ranges(days: list[date], max_ranges: int = 5) -> str:
    """Format sorted `days` as up to `max_ranges` ranges: '2026-03-01 to 2026-03-04, ...'."""
    ranges: list[list[date]] = []
    for day in days:
        if ranges and ranges[-1][1] + DAY == day:
            ranges[-1][1] = day
        else:
            ranges.append([day, day])
    labels = [str(first) if first == last else f"{first} to {last}" for first, last in ranges]
    return ", ".join(labels[:max_ranges]) + (" and more" if len(labels) > max_ranges else "")


class DateRange(NamedTuple):
    """A date range that includes both `first` and `last`."""

    first: date
    last: date

    def __str__(self) -> str:
        is_whole_months = self.first.day == (self.last + DAY).day == 1
        endpoints = (str(day)[:7] if is_whole_months else str(day) for day in self)
        return " to ".join(dict.fromkeys(endpoints))

    @property
    def length(self) -> int:
        return (self.last - self.first).days + 1

    def holds(self, day: date) -> bool:
        """Return True if `day` is within the range."""
        return self.first <= day <= self.last

    def meets(self, other: DateRange) -> bool:
        """Return True if the two ranges have at least one day in common."""
        return self.first <= other.last and other.first <= self.last


def to_month_number(day: date) -> int:
    """Return the index of the month of `day`, counting from January of year 0."""
    return day.year * 12 + day.month - 1


def from_month_number(number: int) -> Period:
    """Return the month whose `to_month_number` is `number`."""
    return Period.month(date(number // 12, number % 12 + 1, 1))


@dataclass(frozen=True, order=True)
class Period:
    """Whole days from `first` to `last`. A `year` is any twelve calendar months."""

    last: date
    first: date
    grain: Grain

    @classmethod
    def day(cls, day: date) -> Period:
        return cls(day, day, "day")

    @classmethod
    def trailing(cls, day: date) -> Period:
        return cls(day, day - DAY * (TRAILING_DAYS - 1), "trailing")

    @classmethod
    def month(cls, day: date) -> Period:
        return cls._from_months(day.replace(day=1), 1, "month")

    @classmethod
    def quarter(cls, day: date) -> Period:
        return cls._from_months(date(day.year, (day.month - 1) // 3 * 3 + 1, 1), 3, "quarter")

    @classmethod
    def year(cls, day: date) -> Period:
        """Return the twelve calendar months that end with the month of `day`."""
        return cls._from_months(add_months(day.replace(day=1), -11), 12, "year")

    @classmethod
    def _from_months(cls, first: date, month_count: int, grain: Grain) -> Period:
        return cls(add_months(first, month_count) - DAY, first, grain)

    @classmethod
    def ending(cls, grain: Grain, last: date) -> Period:
        """Return the period of `grain` that ends on `last`."""
        return DEVELOPMENT if grain == "development" else getattr(cls, grain)(last)

    @classmethod
    def parse(cls, name: str) -> Period:
        """Parse a period's `name`, as formatted by `str`. Raise UsageError if it is invalid."""
        end = name.rpartition("/")[2]
        try:
            if name == "development":
                period = DEVELOPMENT
            elif quarter := re.fullmatch(r"(\d{4})-Q([1-4])", name):
                period = cls.quarter(date(int(quarter[1]), int(quarter[2]) * 3, 1))
            elif len(end) == len("2026-03"):
                period = (cls.month if end == name else cls.year)(date.fromisoformat(f"{end}-01"))
            else:
                period = (cls.day if end == name else cls.trailing)(date.fromisoformat(end))
            if str(period) == name:
                return period
        except ValueError, OverflowError:
            pass
        raise UsageError(f"{name!r} is not a period. Write one like 2026-03 or 2026-Q1.")

    def __str__(self) -> str:
        match self.grain:
            case "day":
                return str(self.last)
            case "trailing":
                return f"{self.first}/{self.last}"
            case "month":
                return f"{self.last:%Y-%m}"
            case "quarter":
                return f"{self.last.year}-Q{self.last.month // 3}"
            case "year":
                return f"{self.first:%Y-%m}/{self.last:%Y-%m}"
        return "development"

    @property
    def before(self) -> Period:
        """Return the period of the same grain that ends on the day before `first`."""
        return Period.ending(self.grain, self.first - DAY)

    def __contains__(self, day: date) -> bool:
        return self.first <= day <= self.last

    def days(self) -> list[date]:
        return list_days_between(self.first, self.last)

    def months(self) -> list[Period]:
        return [
            *map(
                from_month_number,
                range(to_month_number(self.first), to_month_number(self.last) + 1),
            )
        ]


# Sorts before every real period.
DEVELOPMENT = Period(date(1900, 1, 1), date(1900, 1, 1), "development")
