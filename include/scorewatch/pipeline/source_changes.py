"""Classify what has happened to each source that a stored day's rows came from.

A source is one file, one lakehouse table or one query. It is evidence only about the dates that
it spans, so rows that are missing elsewhere have been archived.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import date
from enum import Enum, auto
from functools import cached_property

from scorewatch.common.periods import DateRange
from scorewatch.schemas.day import ARCHIVED_ROWS, UNKNOWN_SOURCE, SourceDigest

SourcesByDay = Mapping[date, Mapping[str, SourceDigest]]


class SourceChange(Enum):
    # It has the same accounts for the day, under any name.
    UNCHANGED = auto()
    # The file no longer exists.
    VANISHED = auto()
    # It exists, but is empty or has rolled past the day.
    DROPPED = auto()
    # It is a rolling window that now starts within the day.
    TRIMMED = auto()
    # It spans the day, and is evidence that missing accounts were removed.
    REWRITTEN = auto()
    # It spans the day, but missing accounts may have been either removed or archived.
    AMBIGUOUS = auto()


@dataclass(frozen=True)
class SourceHistory:
    """The sources of the days that a run has examined, as stored and as they are now."""

    stored: SourcesByDay
    current: SourcesByDay
    # The sources that exist now, including those without rows.
    existing: Collection[str]
    # The dates that sources spanned on the previous run, where `stored` does not imply them.
    previous_spans: Mapping[str, DateRange]
    # `previous_spans` says nothing about days before this one.
    recheck_start: date

    def classify_dated_source(self, day: date, source: str) -> SourceChange:
        """Return what happened to a stored source of `day` whose rows have their own dates."""
        if self.is_unchanged(day, source):
            return SourceChange.UNCHANGED
        if source in self.existing:
            return self._classify_rewrite(day, source, source)
        if source == UNKNOWN_SOURCE:
            return SourceChange.VANISHED
        # A new file that continues the vanished one may be that file, renamed and rewritten.
        for successor in self._new_sources:
            if not (span := self._current_spans[successor]).holds(day):
                continue
            if self._has_intact_earlier_day(day, source, successor):
                return SourceChange.AMBIGUOUS
            if (
                span.last > self._get_previous_span(day, source).last
                and self._classify_rewrite(day, source, successor) is SourceChange.TRIMMED
            ):
                return SourceChange.TRIMMED
        return SourceChange.VANISHED

    def is_unchanged(self, day: date, source: str) -> bool:
        return any(map(self.stored[day][source].matches, self.current[day].values()))

    def compute_next_spans(self, next_stored: SourcesByDay) -> dict[str, DateRange]:
        """Return `previous_spans` for the run that will find `next_stored` in the store."""
        spans = {**self.previous_spans, **self._current_spans}
        return {
            source: spans[source]
            for source, stored_span in sorted(_compute_spans(next_stored).items())
            if spans.get(source, stored_span) != stored_span
        }

    def _classify_rewrite(self, day: date, source: str, successor: str) -> SourceChange:
        span, previous_span = (
            self._current_spans.get(successor),
            self._get_previous_span(day, source),
        )
        if span is None or not span.holds(day) or day < previous_span.first:
            return SourceChange.DROPPED
        if day > previous_span.last:
            return SourceChange.AMBIGUOUS
        if self._has_intact_earlier_day(day, source, successor):
            return SourceChange.REWRITTEN
        dropped_days = [
            other
            for other in self._list_earlier_days(day, source)
            if successor not in self.current[other]
        ]
        has_new_days = span.last > previous_span.last
        if dropped_days and (has_new_days or dropped_days[-1] >= previous_span.first):
            window_start = min(
                other for other in self._current_days[successor] if other > dropped_days[-1]
            )
            return SourceChange.TRIMMED if day == window_start else SourceChange.DROPPED
        # A source that gains days while its first day loses accounts may have begun to roll.
        return SourceChange.AMBIGUOUS if has_new_days else SourceChange.REWRITTEN

    def _has_intact_earlier_day(self, day: date, source: str, successor: str) -> bool:
        """Return True if `successor` still has all that `source` had for a day before `day`."""
        first_day = self._get_previous_span(day, source).first
        return any(
            self.stored[other][source].matches(self.current[other][successor])
            for other in self._list_earlier_days(day, source)
            if other >= first_day and successor in self.current[other]
            if ARCHIVED_ROWS not in self.stored[other]
        )

    def _list_earlier_days(self, day: date, source: str) -> list[date]:
        return [other for other in self._stored_days[source] if other < day]

    def _get_previous_span(self, day: date, source: str) -> DateRange:
        days = self._stored_days[source]
        stored_span = DateRange(days[0], days[-1])
        return (
            self.previous_spans.get(source, stored_span)
            if day >= self.recheck_start
            else stored_span
        )

    @cached_property
    def _stored_days(self) -> dict[str, list[date]]:
        return _group_days_by_source(self.stored)

    @cached_property
    def _current_days(self) -> dict[str, list[date]]:
        return _group_days_by_source(self.current)

    @cached_property
    def _current_spans(self) -> dict[str, DateRange]:
        return _compute_spans(self.current)

    @cached_property
    def _new_sources(self) -> list[str]:
        return sorted(self._current_days.keys() - self._stored_days.keys())


def _group_days_by_source(sources_by_day: SourcesByDay) -> dict[str, list[date]]:
    days_by_source = defaultdict(list)
    for day in sorted(sources_by_day):
        for source in sources_by_day[day]:
            days_by_source[source].append(day)
    return dict(days_by_source)


def _compute_spans(sources_by_day: SourcesByDay) -> dict[str, DateRange]:
    days_by_source = _group_days_by_source(sources_by_day)
    return {source: DateRange(days[0], days[-1]) for source, days in days_by_source.items()}
