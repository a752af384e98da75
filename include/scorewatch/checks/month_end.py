"""The checks of the book at each month's end, whose metrics a model type supplies."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING, Any, NamedTuple

from scorewatch.checks.base import (
    AlertContext,
    AlertPolicy,
    BatchEvaluator,
    Check,
    Evaluation,
    MetricSpec,
    Observation,
    PendingRecord,
    Selection,
    Threshold,
)
from scorewatch.checks.context import CheckContext, DiagnosisContext, OpenFindings
from scorewatch.common.periods import Period
from scorewatch.config.model import Model
from scorewatch.queries.judged_cohorts import verdict_of
from scorewatch.queries.reader import History
from scorewatch.schemas.alert import PASSED, Alert, Ending
from scorewatch.schemas.day import Day
from scorewatch.schemas.month_end import MonthEnd
from scorewatch.schemas.snapshot import ALL, Snapshot
from scorewatch.schemas.verdict import Assessment, Finding, SuiteName, Verdict
from scorewatch.store.records import Record

if TYPE_CHECKING:
    from scorewatch.ledger.sql_engine import SqlEngine


@dataclass(frozen=True)
class ClosingMonth:
    """A month that has ended, and whose accounts the ledger holds."""

    history: History
    month: Period
    space: SqlEngine
    # Of any month: its days, and whether the ledger still holds all of its accounts.
    days: Callable[[Period], dict[date, Day]]
    is_kept: Callable[[Period], bool]
    # By segment, what was stored for this month before.
    stored: dict[str, bytes]

    def scored(self, month: Period) -> dict[date, Day]:
        return {when: day for when, day in self.days(month).items() if day.rows}


class MonthEndSuite(NamedTuple):
    name: SuiteName
    metrics: Mapping[str, MetricSpec]
    # Given the model and the number of segments tested.
    build_thresholds: Callable[[Model, int], list[Threshold]]
    # Given the history on its night, the month and the segment.
    compute_observations: Callable[[History, Period, str], Iterable[Observation]]
    policy: AlertPolicy = AlertPolicy(ends_with_scores=True)


class KindWatch(NamedTuple):
    # How many months before it lie those that a month is compared with.
    months_back: tuple[int, ...]
    # By segment.
    measure: Callable[[ClosingMonth], Mapping[str, MonthEnd]]
    # In the order of evaluation.
    suites: tuple[MonthEndSuite, ...]
    diagnosis: Callable[[History, OpenFindings, Finding], Iterator[str]]
    # By the metric of a reading, the figure that carries its verdict.
    assessed: Mapping[str, str]
    # Why a figure that has limits was not held against them.
    unjudged: str


def watch_for(model: Model) -> KindWatch:
    return model.kind.part("watch")


def latest_month_ends(history: History) -> list[Record]:
    """Those of each segment, for the latest month that has any."""
    last = history.records.last_day("month end", ALL, "month")
    return history.records.latest("month end", first=last) if last else []


class MonthEndCheck(Check):
    record_kinds = ("month end",)

    def __init__(self, definition: MonthEndSuite, watch: KindWatch) -> None:
        self.suite, self.metrics, self.policy = (
            definition.name,
            definition.metrics,
            definition.policy,
        )
        self._definition, self._watch = definition, watch

    def build_thresholds(self, model: Model, snapshot: Snapshot) -> list[Threshold]:
        return self._definition.build_thresholds(model, len(snapshot.tested_segments))

    def evaluate_records(self, evaluator: BatchEvaluator, pending: Sequence[PendingRecord]) -> None:
        """Evaluate the months that have no data finding. A partial book may not be typical."""
        invalid_months = {
            (item.context.run_date, item.record.period)
            for item in pending
            if any(finding.kind == "data" for finding in item.verdict.findings)
        }
        valid = []
        for item in pending:
            if (item.context.run_date, item.record.period) in invalid_months:
                item.verdict.assessments |= self.build_assessments(
                    item.context, item.record, Evaluation([])
                )
            else:
                valid.append(item)
        super().evaluate_records(evaluator, valid)

    def compute_observations(self, context: CheckContext, record: Record) -> Iterable[Observation]:
        if record.segment not in context.snapshot.tested_segments:
            return ()
        return self._definition.compute_observations(context.history, record.period, record.segment)

    def build_assessments(
        self, context: CheckContext, record: Record, evaluation: Evaluation
    ) -> dict[str, Assessment]:
        by_metric = (
            dict.fromkeys(self.metrics, Assessment(status="info", reason=self._watch.unjudged))
            | dict.fromkeys(evaluation.observations, Assessment(status="green"))
            | {item.metric: Assessment(status=item.severity) for item in evaluation.findings}
        )
        return {self._watch.assessed[metric]: status for metric, status in by_metric.items()}

    def select_findings(self, context: AlertContext) -> Selection:
        """Return the latest month's findings. A month that was not evaluated resolves nothing."""
        records = latest_month_ends(context.history)
        verdicts = {record.segment: verdict_of(record) or Verdict() for record in records}
        findings = [
            finding
            for verdict in verdicts.values()
            for finding in verdict.findings
            if finding.suite == self.suite
        ]

        def resolve_alert(alert: Alert) -> Ending | None:
            # A segment that has lost all its accounts follows the whole book.
            verdict = verdicts.get(alert.finding.segment) or verdicts.get(ALL, Verdict())
            assessment = verdict.assessments.get(self._watch.assessed[alert.finding.metric])
            return PASSED if assessment and assessment.status != "info" else None

        return Selection(findings, resolve_alert)

    def get_priority(self, finding: Finding) -> tuple[Any, ...]:
        """Rank the finding that affects the most accounts first."""
        return (finding.evidence["accounts"],)

    def explain_finding(self, context: DiagnosisContext, finding: Finding) -> Iterable[str]:
        return self._watch.diagnosis(context.history, context.open_findings, finding)
