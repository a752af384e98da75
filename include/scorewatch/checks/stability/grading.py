"""Grade the stability records that are due, for every segment and column."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import batched, groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scorewatch.checks.base import BatchEvaluator, PendingRecord
from scorewatch.checks.context import CheckContext
from scorewatch.checks.deliveries.monthly_parts import MonthlyParts
from scorewatch.checks.stability.column_roles import find_delivery_constants
from scorewatch.checks.stability.grades import (
    Grades,
    build_psi_thresholds,
    grade_psi,
    is_breach,
    mask_partial_month,
)
from scorewatch.common.periods import Period
from scorewatch.queries.period_views import View, group_by_quarter, read_view_counts
from scorewatch.queries.stability_records import has_result, records_of_segment
from scorewatch.schemas.snapshot import ALL
from scorewatch.schemas.stability import PsiGrade, Stability
from scorewatch.store.records import Record

# The PSI values in one run of the suite, which bounds a long backfill's memory.
MAX_BATCH_SIZE = 2_000_000
# After one of these faults, a delivery says nothing about any column.
_INVALIDATING_METRICS = ("delivered_rows", "identical_days", "misdated_share")


class _SegmentRecord(NamedTuple):
    pending_index: int
    segment_index: int
    record: Record


def grade_records(evaluator: BatchEvaluator, pending: Sequence[PendingRecord]) -> None:
    """Set each `encoded_verdict` to the grades of the whole book, or of all the segments."""
    snapshot = pending[0].context.snapshot
    shape = len(snapshot.segments), len(snapshot.columns)
    for batch in batched(pending, max(1, MAX_BATCH_SIZE // (shape[0] * shape[1])), strict=False):
        records = sorted(_split_by_segment(batch), key=lambda item: item[:2])
        tables = np.zeros((len(batch), *shape), np.uint8)
        indexes = np.array([item[:2] for item in records]).T
        tables[*indexes] = _grade_segment_records(evaluator, batch, records)
        for item, table in zip(batch, tables, strict=True):
            item.encoded_verdict = (table[0] if item.record.segment == ALL else table[1:]).tobytes()


def _split_by_segment(pending: Sequence[PendingRecord]) -> Iterator[_SegmentRecord]:
    history = pending[0].context.history
    snapshot = history.snapshot
    for index, item in enumerate(pending):
        if item.record.segment == ALL:
            yield _SegmentRecord(index, 0, item.record)
    for segment_index, segment in enumerate(snapshot.segments[1:], 1):
        indexes = {
            View(item.context.run_date, item.record.period): index
            for index, item in enumerate(pending)
            if has_result(item.record, snapshot, segment)
        }
        for views in group_by_quarter(indexes):
            stored = [pending[indexes[view]].record for view in views]
            counts = read_view_counts(history, segment, views)
            records = records_of_segment(stored, snapshot, segment, counts)
            for view, record in zip(views, records, strict=True):
                yield _SegmentRecord(indexes[view], segment_index, record)


def _grade_segment_records(
    evaluator: BatchEvaluator, pending: Sequence[PendingRecord], items: list[_SegmentRecord]
) -> Grades:
    snapshot, limits = pending[0].context.snapshot, pending[0].context.model.limits.stability
    has_no_limit = np.outer(
        [item.record.period.grain == "day" for item in items],
        [not limits.of(subject).daily for subject in snapshot.subjects],
    )
    results = [Stability.decode(item.record.body, None) for item in items]
    thresholds = build_psi_thresholds(limits, snapshot)
    grades = grade_psi(evaluator, thresholds, snapshot.subjects, results, has_no_limit)
    start = 0
    for _, group in groupby(items, lambda item: pending[item.pending_index].context.run_date):
        indexes, _, records = zip(*group, strict=True)
        _qualify_grades(pending[indexes[0]].context, records, grades[start : start + len(records)])
        start += len(records)
    return grades


def _qualify_grades(context: CheckContext, records: Sequence[Record], grades: Grades) -> None:
    """Overwrite the `grades` of one night that its deliveries cannot support."""
    history, periods = context.history, [record.period for record in records]
    first_end = min(min(periods).last, context.run_date)
    months = MonthlyParts.of(history, first_end, context.run_date)
    for period, row in zip(periods, grades, strict=True):
        mask_partial_month(row, period, months)
    if (breached := is_breach(grades)).any():
        grades[breached & find_delivery_constants(history)] = PsiGrade.EXPECTED_PATTERN
    is_passing = np.isin(grades, (PsiGrade.GREEN, PsiGrade.EXPECTED_PATTERN))
    grades[is_passing & _find_suspect_columns(context, periods)] = PsiGrade.SUSPECT


def _find_suspect_columns(context: CheckContext, periods: list[Period]) -> NDArray[np.bool_]:
    """Return, by period and column, whether its latest delivery is stale or unreadable there."""
    subjects = context.snapshot.subjects
    first_day = min(period.first for period in periods)
    verdicts = context.history.judged_days(first_day, max(periods).last)
    days = list(verdicts)

    @cache
    def find_suspects(day_count: int) -> list[bool]:
        findings = verdicts[days[day_count - 1]][1].findings if day_count else []
        is_invalid = any(finding.metric in _INVALIDATING_METRICS for finding in findings)
        unreadable = {
            finding.subject
            for finding in findings
            if finding.suite == "deliveries" and finding.is_column and finding.severity == "red"
        }
        return [is_invalid or subject in unreadable for subject in subjects]

    return np.array([find_suspects(bisect_right(days, period.last)) for period in periods])
