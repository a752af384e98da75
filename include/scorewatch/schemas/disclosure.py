"""Which groups of an attribute are withheld in a period, given each day's rows by group."""

import math
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import date
from functools import cached_property

from scorewatch.common.periods import Period
from scorewatch.config.groups import MIN_GROUP_SIZE
from scorewatch.metrics.fairness import Disclosure, select_suppressed_groups
from scorewatch.schemas.day import Day


def estimate_repeats(days: Collection[Day]) -> float:
    """Return the rows per account over `days`, rounded, since two ids can share a hash."""
    id_hashes = [id_hash for day in days for id_hash in day.id_marks]
    return round(len(id_hashes) / len(set(id_hashes)), 1) if id_hashes else 1


@dataclass(frozen=True)
class DailyGroupSizes:
    # By day, the rows of each group that has any.
    row_counts: Mapping[date, Mapping[str, float]]
    days: Mapping[date, Day]
    # The group of the rows that lack the attribute.
    missing_group: str
    # True if single days are reported too, as they are for a segment or a feature.
    are_days_reported: bool

    def compute_disclosure(self, period: Period) -> Disclosure:
        """Withhold small groups, and any group from which their metrics could be derived.

        Subtracting a period's reported parts from it reveals its withheld parts, so the period
        withholds the groups of those parts too.
        """
        dates = [day for day in period.days() if day in self.row_counts]
        match period.grain:
            case "quarter" | "year":
                parts = [self.compute_disclosure(month) for month in period.months()]
            case "trailing":
                # Consecutive windows differ by single days.
                parts = [self._daily_disclosures[day] for day in dates]
            case "month" if self.are_days_reported:
                parts = self._find_derivable_days(dates)
            case _:
                parts = []
        totals: Counter[str] = Counter()
        for day in dates:
            totals.update(self.row_counts[day])
        repeats = math.ceil(estimate_repeats([self.days[day] for day in dates]))
        sizes = {group: row_count / repeats for group, row_count in totals.items()}
        return select_suppressed_groups(sizes, self.missing_group, parts)

    @cached_property
    def _daily_disclosures(self) -> dict[date, Disclosure]:
        return {
            day: select_suppressed_groups(sizes, self.missing_group)
            for day, sizes in self.row_counts.items()
        }

    def _find_derivable_days(self, dates: list[date]) -> list[Disclosure]:
        """Return the days on which some group is withheld for too few rows in all of `dates`."""
        protected_rows: dict[str, float] = {}
        for day in dates:
            sizes, (hidden, unsized) = self.row_counts[day], self._daily_disclosures[day]
            small_groups = hidden - {self.missing_group}
            small_rows = sum(sizes[group] for group in small_groups)
            for group in small_groups | unsized:
                protected_rows[group] = protected_rows.get(group, 0) + min(sizes[group], small_rows)
        derivable = {group for group, count in protected_rows.items() if count < MIN_GROUP_SIZE}
        disclosures = (self._daily_disclosures[day] for day in dates)
        return [daily for daily in disclosures if daily.withheld & derivable]
