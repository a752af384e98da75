"""The ranking, calibration and revenue checks, whose metrics each model type supplies."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import date

from scorewatch.checks.base import (
    SYMPTOM,
    AlertContext,
    BatchEvaluator,
    Check,
    Evaluation,
    Observation,
    PendingRecord,
    Selection,
    Threshold,
)
from scorewatch.checks.cohorts.cohort_alerts import select_performance_findings
from scorewatch.checks.cohorts.falls import within_months
from scorewatch.checks.cohorts.settling import what_would_settle
from scorewatch.checks.cohorts.suites import (
    KEPT_AT_MIX,
    UNPROVEN_EXCESS,
    Case,
    CohortSuite,
)
from scorewatch.checks.context import CheckContext, DiagnosisContext, OpenFindings
from scorewatch.checks.segment_diagnosis import Explainer, explain_by_segment
from scorewatch.common.periods import DEVELOPMENT, format_day_ranges
from scorewatch.config.model import Model
from scorewatch.queries.judged_cohorts import JudgedCohort
from scorewatch.queries.reader import History
from scorewatch.schemas.alert import PASSED, Alert, Ending
from scorewatch.schemas.cohort import Cohort
from scorewatch.schemas.snapshot import ALL, Snapshot
from scorewatch.schemas.verdict import (
    EVERY_FIGURE,
    Assessment,
    Finding,
    gravest,
)
from scorewatch.store.records import Record


class PerformanceCheck(Check):
    record_kinds = ("cohort",)

    def __init__(
        self, definition: CohortSuite, build_explainer: Callable[[History, OpenFindings], Explainer]
    ) -> None:
        self.suite, self.metrics = definition.kind, definition.metrics
        self.evidence_columns = definition.evidence_columns
        self._definition, self._build_explainer = definition, build_explainer

    def is_enabled(self, model: Model, snapshot: Snapshot) -> bool:
        return model.outcomes is not None and (self.suite != "revenue" or bool(model.revenue))

    def build_thresholds(self, model: Model, snapshot: Snapshot) -> list[Threshold]:
        return self._definition.build_thresholds(model, len(snapshot.tested_segments))

    def evaluate_records(self, evaluator: BatchEvaluator, pending: Sequence[PendingRecord]) -> None:
        """Evaluate the cohorts that the outcomes check has not invalidated."""
        valid = [item for item in pending if EVERY_FIGURE not in item.verdict.assessments]
        super().evaluate_records(evaluator, valid)

    def compute_observations(self, context: CheckContext, record: Record) -> Iterable[Observation]:
        period, segment, cohort = record.period, record.segment, context.get_cohort(record).cohort
        if not cohort.performance or period == DEVELOPMENT:
            return ()
        baseline = context.baselines.get(segment, Cohort()).baseline_for(cohort)
        case = Case(
            context.model, period, segment, cohort.performance, baseline, cohort.stops_short
        )
        observations = self._definition.compute_observations(case)
        if self.suite != "ranking":
            return observations

        def load_months(_: Case) -> list[JudgedCohort]:
            return context.history.cohorts([segment], ["month"], period.first, period.last)

        return [within_months(observation, case, load_months) for observation in observations]

    def build_assessments(
        self, context: CheckContext, record: Record, evaluation: Evaluation
    ) -> dict[str, Assessment]:
        thresholds = self.build_thresholds(context.model, context.snapshot)
        cohort, definition = context.get_cohort(record).cohort, self._definition
        delivery_issue = context.delivery_issues.describe_period(record.period)
        return {
            figure: _build_assessment(
                context.model, definition, thresholds, evaluation, figure, cohort, delivery_issue
            )
            for figure, metrics in definition.verdicts.items()
            if evaluation.observations.keys() & metrics
        }

    def select_findings(self, context: AlertContext) -> Selection:
        history = context.history
        if history.model.outcomes is None:
            return Selection([], lambda _: Ending(reason="removed"))
        # A segment may have had no accounts since its breach.
        alerts = context.get_unresolved_alerts(self.suite)
        since = min((alert.finding.period.last for alert in alerts), default=date.max)
        by_segment: dict[str, list[JudgedCohort]] = defaultdict(list)
        for judged in history.recent_cohorts(history.snapshot.segments, since):
            by_segment[judged.segment].append(judged)
        findings: list[Finding] = []
        sound_until: dict[str, date] = {}
        for segment, cohorts in by_segment.items():
            breaches, sound_until[segment] = select_performance_findings(
                history.model, self._definition, cohorts
            )
            findings += breaches
        if self.suite == "calibration":
            findings = _apply_failed_proposal(findings, history)

        def resolve_alert(alert: Alert) -> Ending | None:
            # An older or an inconclusive cohort resolves nothing.
            latest_sound = sound_until.get(alert.finding.segment, date.min)
            return PASSED if latest_sound >= alert.finding.period.last else None

        return Selection(findings, resolve_alert)

    def get_cause_id(self, finding: Finding) -> str:
        """Give each class or grade its own cause. Too few in one class is too many in another."""
        cause_id = super().get_cause_id(finding)
        if self.suite != "calibration" or not finding.of_class or cause_id == SYMPTOM:
            return cause_id
        return f"{cause_id}:{finding.of_class}" if (finding.value or 0) > 1 else SYMPTOM

    def explain_finding(self, context: DiagnosisContext, finding: Finding) -> Iterable[str]:
        return explain_by_segment(context, finding, context.get_explainer(self._build_explainer))


def _apply_failed_proposal(findings: list[Finding], history: History) -> list[Finding]:
    """Replace the action `recalibrate` if the proposed recalibration failed its trial."""
    whole_book_faults = {finding.fault for finding in findings if finding.segment == ALL}
    proposal = history.proposal() if whole_book_faults else None
    if not (proposal and proposal.has_failed):
        return findings
    return [
        finding.model_copy(update={"action": "investigate"})
        if finding.fault in whole_book_faults
        else finding
        for finding in findings
    ]


def _build_assessment(
    model: Model,
    suite: CohortSuite,
    thresholds: list[Threshold],
    evaluation: Evaluation,
    figure: str,
    cohort: Cohort,
    delivery_issue: str,
) -> Assessment:
    metrics, is_unproven = suite.verdicts[figure], UNPROVEN_EXCESS in evaluation.inconclusive
    main = evaluation.observations.get(metrics[0])
    if failed := [found.severity for found in evaluation.findings if found.metric in metrics]:
        return Assessment(status=gravest(failed))
    if cohort.missing_days:
        reason = f"it lacks {format_day_ranges(cohort.missing_days)}"
    elif delivery_issue:
        reason = delivery_issue
    elif cohort.stops_short:
        reason = "no status is dated near the end of its window"
    elif main and main.reservation:
        reason = main.reservation
    elif KEPT_AT_MIX in evaluation.inconclusive:
        reason = "its scores are too alike to show how well the model ranks"
    elif not (main and main.metric in evaluation.inconclusive):
        return Assessment(status="green", reason=main.remark if main else "")
    elif suite.kind == "calibration" and _may_be_the_economy(model, main):
        reason = "outside its limits, but no further than correlated defaults may take it"
    else:
        reason = suite.why_unproven if is_unproven else "too few accounts to rule out red"
        accounts = cohort.performance.n if cohort.performance else 0
        reason += f"; {what_would_settle(main, thresholds, accounts)}"
    return Assessment(status="inconclusive", reason=reason, is_worrying=is_unproven)


def _may_be_the_economy(model: Model, level: Observation) -> bool:
    """Whether correlated defaults alone leave it in doubt, which no more accounts would settle."""
    low, high = model.limits.calibration.amber
    return bool(model.score.correlation) and not low <= level.value <= high
