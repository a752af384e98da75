"""Check whether a column has just changed, against its own recent deliveries."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import date
from functools import cache
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scorewatch.checks.base import (
    AlertContext,
    AlertPolicy,
    BatchEvaluator,
    Check,
    MetricSpec,
    Observation,
    PendingRecord,
    Selection,
    Threshold,
    build_data_resolution,
    index_metrics,
)
from scorewatch.checks.context import DiagnosisContext
from scorewatch.checks.deliveries.volume import is_short_delivery
from scorewatch.checks.segment_diagnosis import explain_by_segment
from scorewatch.checks.stability.change_diagnosis import ChangeExplainer, pool_around_onset
from scorewatch.checks.stability.column_roles import build_bin_roles, find_delivery_constants
from scorewatch.checks.stability.episodes import (
    assign_onsets,
    get_column_key,
    get_fault_sign,
    get_onset,
)
from scorewatch.checks.stability.recent_findings import get_recent_periods, read_findings
from scorewatch.common.periods import Period, from_day_number
from scorewatch.config.model import Model
from scorewatch.metrics.change_points import (
    compute_distance,
    convert_psi_to_distance,
    measure_changes,
    screen_columns,
)
from scorewatch.metrics.fault_signs import BinRoles, FaultSign
from scorewatch.metrics.noise import STRICT_NOISE_FACTOR, get_detector_parameters
from scorewatch.queries.delivery_series import CountSeries, CountSeriesReader, read_count_series
from scorewatch.queries.psi_assessments import shift_significance
from scorewatch.queries.reader import History
from scorewatch.schemas.alert import PASSED, Alert, Ending
from scorewatch.schemas.snapshot import ALL, Snapshot
from scorewatch.schemas.text_formatting import format_segment_suffix
from scorewatch.schemas.verdict import Finding

# Each is a window's distance from its reference, divided by the greatest that would be normal.
FAULT_RATIO, SCORE_CHANGE_RATIO, CHANGE_RATIO = "fault_ratio", "score_change_ratio", "change_ratio"


class ChangePointCheck(Check):
    suite = "change_point"
    metrics = index_metrics(
        MetricSpec(
            FAULT_RATIO, "Sudden change with a sign of a broken feed", "fix_data", "higher_is_worse"
        ),
        MetricSpec(
            SCORE_CHANGE_RATIO,
            "Sudden change of the score by its red limit",
            "investigate",
            "higher_is_worse",
        ),
        MetricSpec(CHANGE_RATIO, "Any other sudden change", "investigate", "higher_is_worse"),
    )
    policy = AlertPolicy(ends_with_scores=True, emails_resolution=False)
    record_kinds = ("day",)

    def build_thresholds(self, model: Model, snapshot: Snapshot) -> list[Threshold]:
        level = shift_significance(model.limits.stability, snapshot)
        return [
            Threshold(name, "amber" if name == CHANGE_RATIO else "red", high=1, significance=level)
            for name in self.metrics
        ]

    def evaluate_records(self, evaluator: BatchEvaluator, pending: Sequence[PendingRecord]) -> None:
        """Evaluate each delivery that stands for the book, reading each segment's counts once."""
        due = [
            (item, period)
            for item in pending
            if item.context.recent_deliveries.delivered(item.record.period)
            if (period := item.context.recent_deliveries.judged_with(item.record.period.last))
        ]
        if not due:
            return
        history = due[0][0].context.history
        days = [item.record.period.last for item, _ in due]
        groups: list[list[Observation]] = [[] for _ in due]
        roles = build_bin_roles(history.snapshot)
        find_constants = cache(lambda run_date: find_delivery_constants(history.during(run_date)))
        for segment in history.snapshot.tested_segments:
            reader = CountSeriesReader(history, segment, min(days), max(days))
            detector = _SegmentDetector(history, segment, roles, find_constants)
            for group, day, (item, period) in zip(groups, days, due, strict=True):
                if item.context.recent_deliveries.days[day].get_segment_row_count(segment):
                    run_date = item.context.run_date
                    group += detector.observe(reader.get_series(day, run_date), period, run_date)
        thresholds = self.build_thresholds(history.model, history.snapshot)
        evaluations = self.evaluate_observations(evaluator, thresholds, groups)
        for (item, _), evaluation in zip(due, evaluations, strict=True):
            by_key = groupby(evaluation.findings, get_column_key)
            # A file that was cut off changes whatever it was sorted by.
            is_short = any(map(is_short_delivery, item.verdict.findings))
            update = {"action": "fix_data", "severity": "red"} if is_short else {}
            item.verdict.findings += [
                self.choose_finding(windows).model_copy(update=update) for _, windows in by_key
            ]

    def get_priority(self, finding: Finding) -> tuple[Any, ...]:
        """Prefer a fault's latest delivery. Any other change fades as its reference absorbs it."""
        is_fault = finding.metric == FAULT_RATIO
        return is_fault, finding.period.last if is_fault else date.min, finding.priority

    def select_findings(self, context: AlertContext) -> Selection | None:
        history = context.history
        if (last_day := history.last_day_with_rows()) is None:
            return None
        stored = read_findings(history, self.suite, last_day)
        recent_periods = get_recent_periods(history, last_day) if stored else set()
        alerts = [alert for alert in context.alerts if alert.finding.suite == self.suite]

        def resolve_alert(alert: Alert) -> Ending | None:
            finding = alert.finding
            # A looser limit or a corrected file may have withdrawn all of them.
            remaining = [
                other
                for other in stored
                if get_column_key(other) == get_column_key(finding)
                and other.period.last >= get_onset(finding)
            ]
            if get_fault_sign(finding):
                return build_data_resolution([*filter(get_fault_sign, remaining)])
            has_ended = not remaining or _has_change_ended(history, finding, last_day)
            return PASSED if has_ended else None

        return Selection(assign_onsets(stored, recent_periods, alerts), resolve_alert)

    def explain_finding(self, context: DiagnosisContext, finding: Finding) -> Iterator[str]:
        yield from explain_by_segment(context, finding, context.get_explainer(ChangeExplainer))


class _SegmentDetector:
    """Turns one segment's series into observations."""

    def __init__(
        self,
        history: History,
        segment: str,
        roles: BinRoles,
        find_constants: Callable[[date], NDArray[np.bool_]],
    ) -> None:
        self._find_constants = find_constants
        snapshot, limits = history.snapshot, history.model.limits.stability
        self._snapshot, self._segment, self._roles = snapshot, segment, roles
        self._significance = shift_significance(limits, snapshot)
        self._parameters = get_detector_parameters(history.model.scores)
        if segment != ALL:
            self._parameters = replace(self._parameters, noise_factor=STRICT_NOISE_FACTOR)
        # Weighted counts are scaled to the rows that they are worth.
        development = snapshot.by_column(snapshot.development(segment))
        totals = development.sum(axis=-1, keepdims=True).clip(1e-300)
        self._development = development / totals * snapshot.sample_size(segment)[:, None]
        bands = [limits.of(subject) for subject in snapshot.subjects]
        self._is_monitored = np.array([band.daily for band in bands])
        amber, self._red_distances = convert_psi_to_distance(
            np.array([[band.amber, band.red] for band in bands]).T
        )
        # Where longer windows follow, one odd delivery must reach the red limit.
        lengths = self._parameters.window_lengths
        self._min_distances = np.array(
            [self._red_distances if length == 1 < max(lengths) else amber for length in lengths]
        )

    def observe(self, series: CountSeries, period: Period, run_date: date) -> Iterator[Observation]:
        """Yield an observation for each window of each column that passes the screen."""
        parameters, snapshot = self._parameters, self._snapshot
        latest = series.counts[-parameters.reference_length - parameters.block_length :]
        live_length = len(series.day_numbers)
        # A window holds no delivery of development.
        lengths = tuple(min(length, live_length) for length in parameters.window_lengths)
        parameters = replace(parameters, window_lengths=lengths)
        columns = screen_columns(
            snapshot.by_column(latest),
            self._development,
            self._roles,
            parameters,
            self._min_distances,
            self._significance,
        )
        columns = columns[self._is_monitored[columns]]
        if not len(columns):
            return
        is_constant = self._find_constants(run_date)
        changes = measure_changes(
            snapshot.by_column(series.counts)[:, columns],
            self._development[columns],
            series.development_length,
            self._roles.mark_constants(is_constant).select(columns),
            parameters,
        )
        limits = np.maximum(changes.normal_distance, self._min_distances[:, columns])
        for index, window in np.argwhere(np.isfinite(changes.distance).T).tolist():
            column, cell = columns[index], (window, index)
            distance, limit, sign = changes.distance[cell], limits[cell], changes.sign[cell]
            if is_constant[column] and sign != FaultSign.MISSING:
                # One new value of a rate is a single observation, and no evidence of a fault.
                sign = FaultSign.NONE
            is_large_score_change = (
                column < snapshot.first_feature and distance >= self._red_distances[column]
            )
            metric = SCORE_CHANGE_RATIO if is_large_score_change else CHANGE_RATIO
            subject, length = snapshot.subjects[column], lengths[window]
            when = f"{length} deliveries to" if length > 1 else "delivery for"
            yield Observation(
                FAULT_RATIO if sign else metric,
                float(distance / limit),
                subject,
                period,
                f"The distribution of {subject}{format_segment_suffix(self._segment)} "
                "changed suddenly: in "
                f"the {when} {period}, it moved {distance / limit:.1f} times as far as its limit "
                "allows.",
                self._segment,
                evidence={
                    "p_value": float(changes.p_value[cell]),
                    "distance": float(distance),
                    "sign": int(sign),
                    "bin": int(changes.share_changes[cell].argmax()),
                },
                is_column=True,
                cause=f"{'Fault in the feed of' if sign else 'Sudden change in'} {subject}",
                onset=from_day_number(series.day_numbers[-changes.duration[cell]]),
                priority=float(distance),
            )


def _has_change_ended(history: History, finding: Finding, last_day: date) -> bool:
    """Return True if the column is halfway back, or the drift window now holds the whole change."""
    if history.model.scores.get_evaluation_window(last_day).first > get_onset(finding):
        return True
    series = read_count_series(history, finding.segment, last_day)
    before, after = pool_around_onset(history, series, finding)
    return not compute_distance(after, before) >= finding.evidence["distance"] / 2
