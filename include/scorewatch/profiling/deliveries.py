"""Map business days to the files or query that contain their scores."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import date
from itertools import groupby

import numpy as np

from scorewatch.common.errors import ScorewatchError, UsageError
from scorewatch.common.hashing import compute_digest
from scorewatch.common.periods import DAY, to_day_number
from scorewatch.config.feeds import Scores
from scorewatch.config.model import Model
from scorewatch.sources.batch import Part
from scorewatch.sources.lakehouse.table_file import TableFile
from scorewatch.sources.parts import find_parts, render
from scorewatch.sources.ready import has_finer_markers
from scorewatch.sources.shares import SourceRows
from scorewatch.sources.spans import day_spans


@dataclass(frozen=True)
class Delivery:
    place: str
    # The days to read from it.
    days: list[date]
    # True if the date column assigns rows to days. Otherwise `days` has one day.
    is_dated: bool
    parts: list[Part]
    problem: str = ""
    # Days that are not read, because their files have not changed.
    unchanged: tuple[date, ...] = ()

    @property
    def fingerprint(self) -> str | None:
        if not self.parts or any(part.fingerprint is None for part in self.parts):
            return None
        return compute_digest([(part.location, part.fingerprint) for part in self.parts])

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts)

    @property
    def source_by_location(self) -> dict[str, str]:
        """Map each part's location to its source.

        A table is one source, since it may rewrite its files at any time.
        """
        return {
            part.location: self.place if isinstance(part, TableFile) else part.location
            for part in self.parts
        }

    def select_sources(self, day: date, sources: Collection[str]) -> Delivery:
        """Return the delivery of `day` alone, from the parts of `sources`."""
        source_by_location = self.source_by_location
        parts = [part for part in self.parts if source_by_location[part.location] in sources]
        return replace(self, days=[day], parts=parts)

    def get_part_indices_by_day(self, model: Model) -> dict[date, tuple[int, ...]]:
        """Return, for each day, the indices in `parts` of the parts that may contain its rows."""
        if not self.is_dated:
            return dict.fromkeys(self.days, tuple(range(len(self.parts))))
        first_days, last_days = day_spans(model.scores, self.parts, model.timezone).T
        numbered_days = zip(self.days, map(to_day_number, self.days), strict=True)
        return {
            day: tuple(np.flatnonzero((first_days <= number) & (number <= last_days)).tolist())
            for day, number in numbered_days
        }

    def narrowed(self, model: Model, days: Collection[date]) -> Delivery:
        """Return a copy restricted to `days` and the parts that may contain them.

        The other days are recorded in `unchanged`.
        """
        indices_by_day = self.get_part_indices_by_day(model)
        selected_days = [day for day in self.days if day in days]
        part_indices = {index for day in selected_days for index in indices_by_day[day]}
        parts = [self.parts[index] for index in sorted(part_indices)]
        unchanged = tuple(sorted({*self.days} - {*selected_days}))
        return replace(self, days=selected_days, parts=parts, unchanged=unchanged)


def get_source_rows(model: Model, delivery: Delivery) -> SourceRows:
    days = (delivery.days[0], delivery.days[-1]) if delivery.is_dated else None
    return SourceRows(model.scores, delivery.parts, days, model.timezone)


def split_day_runs(days: list[date]) -> list[list[date]]:
    """Split sorted `days` into runs, at every gap of more than 7 days."""
    runs: list[list[date]] = []
    for day in days:
        if not runs or day - runs[-1][-1] > 7 * DAY:
            runs.append([])
        runs[-1].append(day)
    return runs


def find_deliveries(scores: Scores, days: list[date]) -> list[Delivery]:
    """Return the deliveries for sorted `days`, grouped by their rendered path or query.

    A delivery that is absent or not ready has no parts. If listing its parts fails, `problem` has
    the error message.
    """
    deliveries = []
    # A query reads a date range, so one old day must not widen the range of the recent days.
    days_by_location = (
        (location, list(group))
        for run in (split_day_runs(days) if scores.sql else [days])
        for location, group in groupby(run, lambda day: render(scores, day))
    )
    for location, delivery_days in days_by_location:
        first, last = delivery_days[0], delivery_days[-1]
        includes_next_day = render(scores, last + DAY) == location
        has_several_days = (
            includes_next_day or first < last or render(scores, first - DAY) == location
        )
        is_dated = has_several_days and scores.date is not None
        if has_several_days and not is_dated:
            # A monthly file without a date column is assigned to the month's last day.
            if includes_next_day and last != scores.until:
                continue
            delivery_days = [last]
        try:
            deliveries += _split_by_readiness(
                scores, Delivery(location, delivery_days, is_dated, [])
            )
        except UsageError:
            raise
        except ScorewatchError as error:
            deliveries.append(Delivery(location, delivery_days, is_dated, [], str(error)))
    return deliveries


def _split_by_readiness(scores: Scores, delivery: Delivery) -> list[Delivery]:
    """Return `delivery` with its parts, if they are ready.

    If each day has a ready marker, the days after the latest marker are split into a second
    delivery with no parts.
    """
    candidate_days = reversed(delivery.days) if has_finer_markers(scores) else delivery.days[-1:]
    for day in candidate_days:
        if parts := find_parts(scores, day):
            ready_count = delivery.days.index(day) + 1
            ready = replace(delivery, days=delivery.days[:ready_count], parts=parts)
            return (
                [ready, replace(delivery, days=pending_days)]
                if (pending_days := delivery.days[ready_count:])
                else [ready]
            )
    return [delivery]
