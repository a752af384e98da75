"""Check whether the population has drifted from development, by the PSI of the latest window."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from functools import cache, cached_property

import numpy as np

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
    index_metrics,
)
from scorewatch.checks.context import DiagnosisContext
from scorewatch.checks.deliveries.volume import is_short_delivery
from scorewatch.checks.segment_diagnosis import explain_by_segment
from scorewatch.checks.stability.change_points import FAULT_RATIO
from scorewatch.checks.stability.drift_diagnosis import DriftExplainer
from scorewatch.checks.stability.grades import build_psi_thresholds, is_breach
from scorewatch.checks.stability.grading import grade_records
from scorewatch.checks.stability.released_alerts import is_successor
from scorewatch.common.periods import DAY, Period
from scorewatch.config.model import Model
from scorewatch.metrics.change_points import compute_distance, convert_psi_to_distance
from scorewatch.metrics.noise import Floats
from scorewatch.queries.reader import History
from scorewatch.queries.score_attribution import compute_score_attribution
from scorewatch.schemas.alert import PASSED, Alert, Ending
from scorewatch.schemas.snapshot import ALL, Snapshot
from scorewatch.schemas.stability import PsiGrade
from scorewatch.schemas.text_formatting import format_period, format_segment_suffix
from scorewatch.schemas.verdict import AlertKey, Finding, Severity

# A daily feed's drift must still show in this span, and is over once absent for this span.
RECENT_SPAN = timedelta(days=14)
# The share of a limit that the recent span must reach.
RECENT_LIMIT_SHARE = 0.5
# The recent span ends an alert only if it has this share of the rows that raised it.
MIN_RECENT_ROW_SHARE = 0.25
# In a finding's evidence: the feature's contribution to the change in the mean score.
SCORE_EFFECT = "score_effect"


class DriftCheck(Check):
    suite = "stability"
    metrics = index_metrics(
        MetricSpec("psi", "PSI against development", "investigate", "higher_is_worse")
    )
    policy = AlertPolicy(grouping="by_suite", ends_with_scores=True)
    record_kinds = ("stability",)

    def build_thresholds(self, model: Model, snapshot: Snapshot) -> list[Threshold]:
        return build_psi_thresholds(model.limits.stability, snapshot)

    def evaluate_records(self, evaluator: BatchEvaluator, pending: Sequence[PendingRecord]) -> None:
        grade_records(evaluator, pending)

    def select_findings(self, context: AlertContext) -> Selection | None:
        """Select as of the last day that had rows, so that an outage resolves nothing."""
        history = context.history
        if (last_day := history.last_day_with_rows()) is None:
            return None
        state = _DriftState(
            history, last_day, self.build_thresholds(history.model, history.snapshot)
        )
        red_keys = {
            alert.finding.key
            for alert in context.get_unresolved_alerts(self.suite)
            if alert.finding.severity == "red"
        }
        findings = [
            finding
            for segment in history.snapshot.tested_segments
            for finding in state.find_breaches(segment, red_keys)
        ]
        changes = context.get_active_findings("change_point")

        def resolve_alert(alert: Alert) -> Ending | None:
            if any(is_successor(change, alert.finding) for change in changes):
                return Ending(reason="superseded")
            return state.resolve_alert(alert)

        return Selection(findings, resolve_alert)

    def explain_finding(self, context: DiagnosisContext, finding: Finding) -> Iterator[str]:
        yield from explain_by_segment(context, finding, context.get_explainer(DriftExplainer))


class _DriftState:
    """The windows that end in the recent span, and the deliveries of that span."""

    def __init__(self, history: History, last_day: date, thresholds: list[Threshold]) -> None:
        scores = history.model.scores
        self._history, self._thresholds = history, thresholds
        self._window = scores.get_evaluation_window(last_day)
        self._recent = self._window
        first_end = self._window.last
        if scores.is_daily:
            first_end = last_day - RECENT_SPAN + DAY
            self._recent = Period(last_day, first_end, "trailing")
        # A few days are not like the book: they lack some weekdays.
        self._has_enough_days = not scores.is_daily or (
            (history.version.started_on or last_day) <= self._recent.first
        )
        self._grades = history.stability_grades([self._window.grain], first_end, self._window.last)
        self._get_recent = cache(self._pool_recent)
        self._get_result = cache(history.stability_in)
        self._get_attribution = cache(
            lambda segment: compute_score_attribution(history, self._window, segment)
        )

    def find_breaches(self, segment: str, red_keys: set[AlertKey]) -> Iterator[Finding]:
        """Yield a finding for each column whose latest window is in breach, and still shows it."""
        windows, snapshot = self._grades[segment], self._history.snapshot
        if not self._has_enough_days or self._window not in windows:
            return
        for column in np.flatnonzero(is_breach(windows[self._window])).tolist():
            subject = snapshot.subjects[column]
            if not self._shows_recently(segment, column, "amber"):
                continue
            red_windows = [period for period in windows if windows[period][column] == PsiGrade.RED]
            is_red = self._window in red_windows and self._shows_recently(segment, column, "red")
            if is_red or (
                red_windows and AlertKey("stability", segment, subject, True) in red_keys
            ):
                yield self._build_finding(segment, column, red_windows[-1], "red")
            else:
                yield self._build_finding(segment, column, self._window, "amber")

    def resolve_alert(self, alert: Alert) -> Ending | None:
        finding, snapshot = alert.finding, self._history.snapshot
        column, windows = snapshot.subjects.index(finding.subject), self._grades[finding.segment]
        if self._window not in windows:
            return None
        grades = np.array([window[column] for window in windows.values()])
        if (
            grades[-1] in (PsiGrade.GREEN, PsiGrade.EXPECTED_PATTERN)
            and not is_breach(grades).any()
        ):
            return PASSED
        if grades[-1] in (PsiGrade.UNJUDGED, PsiGrade.SUSPECT, PsiGrade.PART_OF_A_MONTH):
            return None
        row_count = self._history.counts(finding.period, finding.segment)[
            snapshot.spans[column]
        ].sum()
        has_evidence = (
            self._get_recent(finding.segment)[column].sum() > MIN_RECENT_ROW_SHARE * row_count
        )
        is_over = has_evidence and not self._shows_recently(finding.segment, column, "amber")
        return PASSED if is_over else None

    def _shows_recently(self, segment: str, column: int, severity: Severity) -> bool:
        snapshot = self._history.snapshot
        limits = self._history.model.limits.stability.of(snapshot.subjects[column])
        recent = self._get_recent(segment)[column]
        development = snapshot.by_column(snapshot.development(segment))[column]
        limit = RECENT_LIMIT_SHARE * (limits.red if severity == "red" else limits.amber)
        return bool(
            compute_distance(recent, development) >= convert_psi_to_distance(np.array(limit))
        )

    def _pool_recent(self, segment: str) -> Floats:
        """Return the recent counts by column and bin, less those that a fault has changed."""
        history, snapshot = self._history, self._history.snapshot
        pooled = snapshot.by_column(np.zeros(snapshot.width))
        deliveries = history.delivery_counts(segment, self._recent.first, self._recent.last)
        for day, counts in deliveries.items():
            findings = [item for item in self._findings[day] if item.segment in (ALL, segment)]
            has_fault = any(
                item.metric == FAULT_RATIO or is_short_delivery(item) for item in findings
            )
            changed = [item.subject for item in findings if item.suite == "change_point"]
            is_faulty = np.isin(snapshot.subjects, changed) if has_fault else np.array([False])
            pooled += snapshot.by_column(counts) * ~is_faulty[:, None]
        return pooled

    @cached_property
    def _findings(self) -> dict[date, list[Finding]]:
        """The findings of each recent delivery, by its first day."""
        history, findings = self._history, defaultdict[date, list[Finding]](list)
        for day, (_, verdict) in history.judged_days(self._recent.first, self._recent.last).items():
            findings[history.model.scores.get_delivery_period(day).first] += verdict.findings
        return findings

    def _build_finding(
        self, segment: str, column: int, period: Period, severity: Severity
    ) -> Finding:
        snapshot, result = self._history.snapshot, self._get_result(period, segment)
        assert result
        subject, psi = snapshot.subjects[column], float(result["psi"][column])
        threshold = next(
            threshold
            for threshold in self._thresholds
            if threshold.severity == severity
            and subject in (threshold.subjects or [subject])
            and subject not in threshold.except_subjects
        )
        is_score = column < snapshot.first_feature
        attribution = self._get_attribution(segment)
        evidence = {}
        if attribution and attribution.can_rank and subject in attribution.contributions:
            evidence[SCORE_EFFECT] = attribution.contributions[subject]
        when = f"{'in' if period.grain == 'month' else 'over'} {format_period(period)}"
        observation = Observation(
            "psi",
            psi,
            subject,
            period,
            f"The PSI of {subject}{format_segment_suffix(segment)} is {psi:.3f} {when}.",
            segment,
            evidence,
            is_column=True,
            cause="Drift from development",
            action="review_calibration" if is_score and severity == "red" else None,
            priority=abs(evidence.get(SCORE_EFFECT, psi)),
        )
        return observation.build_finding("stability", DriftCheck.metrics["psi"], threshold)
