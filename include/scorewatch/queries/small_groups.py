"""Withhold what would reveal a small fairness group whose attribute is a segment or a feature.

The results are stored and checked as usual. Only readers are refused them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, override

import numpy as np
from numpy.typing import NDArray

from scorewatch.common.periods import DEVELOPMENT, Period
from scorewatch.config.groups import MIN_GROUP_SIZE
from scorewatch.metrics.fairness import select_suppressed_groups
from scorewatch.schemas.disclosure import DailyGroupSizes
from scorewatch.schemas.groups import is_split_into_groups
from scorewatch.schemas.snapshot import ALL, MISSING, Bins, format_segment_names
from scorewatch.store.records import Record, RecordKind, Records

if TYPE_CHECKING:
    from scorewatch.queries.reader import History


@dataclass(frozen=True)
class ReportedRecords(Records):
    """The records that readers may see."""

    is_withheld: Callable[[RecordKind, Record], bool] = field(kw_only=True, compare=False)

    @override
    def latest(self, kind: RecordKind, **filters: Any) -> list[Record]:
        records = super().latest(kind, **filters)
        if kind not in ("cohort", "month end"):
            return records
        return [record for record in records if not self.is_withheld(kind, record)]


class SmallGroups:
    """Decides what is withheld, from a `history` that withholds nothing."""

    def __init__(self, history: History) -> None:
        self._history, self._snapshot = history, history.snapshot
        self._splits = {
            segment: bins
            for bins in self._snapshot.segment_columns
            for segment in format_segment_names(bins)
        }
        self._segment_sizes: dict[tuple[str, Period], DailyGroupSizes] = {}
        self._withheld: dict[tuple[str, Period], set[str]] = {}
        self._withheld_cohorts: dict[tuple[str, Period], set[str]] = {}

    def is_segment_withheld(self, segment: str, period: Period) -> bool:
        bins = self._get_attribute_split(segment)
        return bins is not None and segment in self._find_withheld_segments(bins, period)

    def is_record_withheld(self, kind: RecordKind, record: Record) -> bool:
        if self.is_segment_withheld(record.segment, record.period):
            return True
        bins = self._get_attribute_split(record.segment) if kind == "cohort" else None
        return bins is not None and record.segment in self._find_withheld_cohorts(
            bins, record.period
        )

    def find_withheld_bins(self, segment: str, periods: Sequence[Period]) -> NDArray[np.bool_]:
        """Return the withheld counts, as a mask of shape (period_count, snapshot.width).

        A bin is withheld in all segments of a column if it is in one, since they add up to the
        whole book. `periods` may hold `DEVELOPMENT`.
        """
        snapshot = self._snapshot
        mask = np.zeros((len(periods), snapshot.width), bool)
        siblings = format_segment_names(self._splits[segment]) if segment != ALL else []
        for bins, span in zip(snapshot.columns, snapshot.spans, strict=True):
            if is_split_into_groups(self._history.model, bins):
                for other in (ALL, *siblings):
                    withheld = self._find_withheld_labels(bins, span, other, periods)
                    for row, labels in zip(mask, withheld, strict=True):
                        row[span] |= [label in labels for label in bins.labels]
        mask[[self.is_segment_withheld(segment, period) for period in periods]] = True
        return mask

    def _get_attribute_split(self, segment: str) -> Bins | None:
        bins = self._splits.get(segment)
        return bins if bins and bins.column in self._history.model.fairness else None

    def _find_withheld_labels(
        self, bins: Bins, span: slice, segment: str, periods: Sequence[Period]
    ) -> list[set[str]]:
        """Return the withheld bins of a feature for each of `periods`, within one segment."""

        def get_sizes(counts: NDArray[Any]) -> dict[str, float]:
            sizes = zip(bins.labels, counts[span].tolist(), strict=True)
            # The missing rate is reported anyway, so that bin can protect no other.
            return {label: size for label, size in sizes if size and label != MISSING}

        baseline = select_suppressed_groups(get_sizes(self._snapshot.development(segment)), MISSING)
        if not (dated := [period for period in periods if period != DEVELOPMENT]):
            return [baseline.withheld for _ in periods]
        first, last = min(period.first for period in dated), max(dated).last
        daily_counts = self._history.daily_counts(segment, first, last)
        sizes = DailyGroupSizes(
            {day: get_sizes(counts) for day, counts in daily_counts.items()},
            self._history.days(first, last),
            MISSING,
            are_days_reported=True,
        )
        return [
            (baseline if period == DEVELOPMENT else sizes.compute_disclosure(period)).withheld
            for period in periods
        ]

    def _find_withheld_segments(self, bins: Bins, period: Period) -> set[str]:
        if (key := (bins.column, period)) not in self._withheld:
            if period == DEVELOPMENT:
                result = select_suppressed_groups(
                    self._count_rows(bins, period), format_segment_names(bins)[-1]
                )
            else:
                result = self._load_segment_sizes(bins, period).compute_disclosure(period)
            self._withheld[key] = result.withheld
        return self._withheld[key]

    def _load_segment_sizes(self, bins: Bins, period: Period) -> DailyGroupSizes:
        """Return sizes that cover `period`. They are read by quarter, to serve many periods."""
        span = Period(Period.quarter(period.last).last, Period.quarter(period.first).first, "year")
        if (key := (bins.column, span)) not in self._segment_sizes:
            names, days = format_segment_names(bins), self._history.days(span.first, span.last)
            row_counts = {
                day: {
                    name: count for name in names if (count := record.get_segment_row_count(name))
                }
                for day, record in days.items()
            }
            self._segment_sizes[key] = DailyGroupSizes(
                row_counts, days, names[-1], are_days_reported=True
            )
        return self._segment_sizes[key]

    def _count_rows(self, bins: Bins, period: Period) -> dict[str, float]:
        """Return the rows of each segment of `bins` that has any in `period`."""
        names = format_segment_names(bins)
        if period == DEVELOPMENT:
            counts = [self._snapshot.sample_size(name)[0] for name in names]
        else:
            daily = self._load_segment_sizes(bins, period).row_counts
            own_days = [sizes for day, sizes in daily.items() if day in period]
            counts = [sum(sizes.get(name, 0) for sizes in own_days) for name in names]
        return {name: count for name, count in zip(names, counts, strict=True) if count}

    def _find_withheld_cohorts(self, bins: Bins, period: Period) -> set[str]:
        """Return the segments to withhold where a group has enough rows, but too few outcomes."""
        if (key := (bins.column, period)) in self._withheld_cohorts:
            return self._withheld_cohorts[key]
        sizes = {
            judged.segment: judged.cohort.performance.n
            for judged in self._history.cohorts(
                [ALL, *format_segment_names(bins)], [period.grain], period.last, period.last
            )
            if judged.cohort.performance
        }
        missing_group = format_segment_names(bins)[-1]
        residual = sizes.pop(ALL, 0) - sum(sizes.values())
        withheld: set[str] = set()
        unreported = self._count_rows(bins, period).keys() - sizes.keys() - {missing_group}
        if residual > 0 and unreported:
            withheld = unreported
            if residual < MIN_GROUP_SIZE:
                withheld |= select_suppressed_groups(
                    sizes | dict.fromkeys(unreported, 0), missing_group
                ).withheld
        if period.grain in ("quarter", "year"):
            withheld = withheld.union(
                *(self._find_withheld_cohorts(bins, month) for month in period.months())
            )
        self._withheld_cohorts[key] = withheld
        return withheld
