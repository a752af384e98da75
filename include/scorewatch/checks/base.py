"""The check framework: metrics, thresholds, observations, and the base class of a family."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property, partial
from typing import Any, Literal, NamedTuple, Protocol

from numpy.typing import ArrayLike

from scorewatch.checks.context import CheckContext, DiagnosisContext
from scorewatch.common.periods import Period
from scorewatch.config.model import Model
from scorewatch.queries.reader import History
from scorewatch.schemas.alert import PASSED, Alert, Ending, Grouping
from scorewatch.schemas.snapshot import ALL, Snapshot
from scorewatch.schemas.verdict import (
    Action,
    AlertKey,
    Assessment,
    Finding,
    Half,
    Severity,
    SuiteName,
    Verdict,
)
from scorewatch.store.records import Record, RecordKind

type Scale = Literal["ratio", "higher_is_worse", "lower_is_worse"]
# A replaced version's cohorts still mature. A closed version has no further results.
type VersionState = Literal["active", "replaced", "closed"]

# The cause of a metric that only accompanies other causes, and so is never a new one.
SYMPTOM = ""
# The column of a batch that holds every row's metric value.
VALUE_COLUMN = "figure"


@dataclass(frozen=True)
class MetricSpec:
    """A metric that a check compares with thresholds."""

    name: str
    # Completes the manual's table of checks.
    title: str
    action: Action
    # "ratio": 1 is sound, and each side of it is a different cause.
    scale: Scale
    # A finding makes all of its cohort's metrics inconclusive.
    invalidates_cohort: bool = False
    # Metrics that detect the same fault share a cause. None: the metric is its own cause.
    cause: str | None = None
    # The last sentences of the diagnosis, unless the check overrides `explain_finding`.
    advice: str = ""


def index_metrics(*metrics: MetricSpec) -> dict[str, MetricSpec]:
    """Return `metrics` by name. Pass them in descending priority: see `Check.get_priority`."""
    return {metric.name: metric for metric in metrics}


@dataclass(frozen=True)
class AlertPolicy:
    """How the alert pipeline treats a check's alerts."""

    grouping: Grouping = "by_cause"
    # Resolve the alerts once the version is replaced, since no more scores will arrive.
    ends_with_scores: bool = False
    # Reopen a closed incident when the metric value moves much further from sound.
    reopens_on_worse_value: bool = True
    # If False, only the channels are notified that an incident has resolved.
    emails_resolution: bool = True


@dataclass(frozen=True)
class Threshold:
    """Values of `column` must lie between `low` and `high`. With neither, they must be non-null."""

    column: str
    # None: a failure raises no alert, but the metric cannot be green.
    severity: Severity | None
    low: float | None = None
    high: float | None = None
    # Whether `high` itself fails.
    below_high: bool = False
    # Evaluate only rows whose `p_value` is under this.
    significance: float | None = None
    subjects: tuple[str, ...] = ()
    except_subjects: tuple[str, ...] = ()
    # The format specification of the bounds.
    style: str = "g"

    @property
    def limit(self) -> str:
        low, high = (
            None if bound is None else f"{bound:{self.style}}" for bound in (self.low, self.high)
        )
        if low and high:
            return f"{low} to {high}"
        if high:
            return f"below {high}" if self.below_high else f"at most {high}"
        return f"at least {low}" if low else "any value"

    def __str__(self) -> str:
        level = self.significance
        condition = "" if level is None else f", where p_value < {level:.3g}"
        return f"expect_column_values_to_be_between({self.column}: {self.limit}{condition})"


def build_loss_thresholds(
    column: str, amber: float, red: float, significance: float
) -> list[Threshold]:
    """Return the thresholds of a lost share, which fails at the limit itself and above."""
    build = partial(Threshold, column, below_high=True, significance=significance, style=".0%")
    return [build("amber", high=amber), build("red", high=red)]


@dataclass(frozen=True)
class Observation:
    """One metric value, with the fields of the finding that it becomes if it fails."""

    metric: str
    value: float
    subject: str
    period: Period
    summary: str
    segment: str = ALL
    # Further columns for thresholds: `p_value`, or the bounds of an interval.
    evidence: dict[str, float] = field(default_factory=dict)
    # Whether `subject` is a column of the scores, and not the name of a check.
    is_column: bool = False
    half: Half | None = None
    # The reason shown beside a green status.
    remark: str = ""
    # The title of an incident that the finding leads.
    cause: str = ""
    # Why the metric cannot be green, where more accounts would not help.
    reservation: str = ""
    # Overrides `MetricSpec.action`.
    action: Action | None = None
    of_class: str = ""
    onset: date | None = None
    priority: float = 0

    def build_finding(self, suite: SuiteName, spec: MetricSpec, threshold: Threshold) -> Finding:
        """Return the finding for a failure of `threshold`, which must have a severity."""
        assert threshold.severity
        is_high = threshold.high is not None and self.value >= threshold.high
        return Finding(
            suite=suite,
            segment=self.segment,
            subject=self.subject,
            is_column=self.is_column,
            severity=threshold.severity,
            action=self.action or spec.action,
            period=self.period,
            metric=self.metric,
            value=self.value,
            limit=threshold.limit,
            bound=threshold.high if is_high else threshold.low,
            evidence={name: value for name, value in self.evidence.items() if math.isfinite(value)},
            half=self.half,
            cause=self.cause,
            of_class=self.of_class,
            summary=self.summary,
            expectation=str(threshold),
            onset=self.onset,
            priority=self.priority,
        )


# Equally long columns by name. NaN marks a row that has no value in a column.
type ObservationBatch = Mapping[str, ArrayLike]


def build_batch(observations: Sequence[Observation]) -> dict[str, list[Any]]:
    """Return one row for each observation, with its value in the column named by its metric."""
    columns: dict[str, list[Any]] = defaultdict(lambda: [math.nan] * len(observations))
    for index, observation in enumerate(observations):
        values = dict.fromkeys((VALUE_COLUMN, observation.metric), observation.value)
        for name, value in (values | observation.evidence).items():
            columns[name][index] = value
        columns["subject"][index] = observation.subject
    return dict(columns)


class BatchEvaluator(Protocol):
    """`checks.evaluator.Evaluator`, which is slow to import."""

    def evaluate_batch(
        self, suite: str, thresholds: Sequence[Threshold], batch: ObservationBatch
    ) -> list[tuple[Threshold, list[int]]]: ...


@dataclass
class ObservationResult:
    observation: Observation
    # For the most severe threshold that it failed.
    finding: Finding | None = None
    # The columns of the failed thresholds that have no severity.
    inconclusive_columns: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class Evaluation:
    """The results of one record's observations."""

    results: list[ObservationResult]

    @cached_property
    def findings(self) -> list[Finding]:
        return [result.finding for result in self.results if result.finding]

    @cached_property
    def observations(self) -> dict[str, Observation]:
        """The last observation of each metric."""
        return {result.observation.metric: result.observation for result in self.results}

    @cached_property
    def inconclusive(self) -> set[str]:
        """The metrics and columns that failed a threshold with no severity."""
        return {
            name
            for result in self.results
            if result.inconclusive_columns
            for name in (result.observation.metric, *result.inconclusive_columns)
        }

    def group_by[Key](self, get_key: Callable[[Observation], Key]) -> dict[Key, Evaluation]:
        """Partition the results by `get_key` of their observations."""
        groups: dict[Key, list[ObservationResult]] = defaultdict(list)
        for result in self.results:
            groups[get_key(result.observation)].append(result)
        return {key: Evaluation(results) for key, results in groups.items()}


@dataclass
class PendingRecord:
    """A record that is due for evaluation. All checks of its kind add to one verdict."""

    context: CheckContext
    record: Record
    verdict: Verdict = field(default_factory=Verdict)
    # If set, it is stored in place of `verdict`: a stability record keeps an array of grades.
    encoded_verdict: bytes | None = None


class Selection(NamedTuple):
    """What a check reports on one night."""

    findings: list[Finding]
    # Called for an unresolved alert with no finding. None leaves it open.
    resolve_alert: Callable[[Alert], Ending | None]


class Check:
    """A family of checks: one suite, and the alerts that it raises.

    `validate` calls `evaluate_records` once with the due records of all nights. It then calls
    `select_findings` and `explain_finding` night by night.
    """

    suite: SuiteName
    metrics: Mapping[str, MetricSpec]
    policy: AlertPolicy = AlertPolicy()
    record_kinds: tuple[RecordKind, ...] = ()
    # Keys of `Observation.evidence` that thresholds may name.
    evidence_columns: Collection[str] = ()

    def is_enabled(self, model: Model, snapshot: Snapshot) -> bool:
        """Return whether the suite runs. `select_findings` is called either way."""
        return True

    def build_thresholds(self, model: Model, snapshot: Snapshot) -> list[Threshold]:
        """Return the thresholds of the suite. A change in them re-evaluates stored records."""
        return []

    def compute_observations(self, context: CheckContext, record: Record) -> Iterable[Observation]:
        """Return the observations of `record`, from what was known on `context.run_date`."""
        return ()

    def build_assessments(
        self, context: CheckContext, record: Record, evaluation: Evaluation
    ) -> dict[str, Assessment]:
        """Return the statuses to add to the verdict of `record`."""
        return {}

    def evaluate_records(self, evaluator: BatchEvaluator, pending: Sequence[PendingRecord]) -> None:
        """Add findings and assessments to each pending verdict, in one run of the suite."""
        if not pending:
            return
        history = pending[0].context.history
        evaluations = self.evaluate_observations(
            evaluator,
            self.build_thresholds(history.model, history.snapshot),
            [list(self.compute_observations(item.context, item.record)) for item in pending],
        )
        for item, evaluation in zip(pending, evaluations, strict=True):
            item.verdict.findings += evaluation.findings
            item.verdict.assessments |= self.build_assessments(
                item.context, item.record, evaluation
            )

    def evaluate_observations(
        self,
        evaluator: BatchEvaluator,
        thresholds: Sequence[Threshold],
        groups: Sequence[Sequence[Observation]],
    ) -> list[Evaluation]:
        """Return one evaluation for each of `groups`, from one run of the suite."""
        evaluations = [Evaluation([*map(ObservationResult, group)]) for group in groups]
        results = [result for evaluation in evaluations for result in evaluation.results]
        observations = [result.observation for result in results]
        self._validate_columns(thresholds, observations)
        batch = build_batch(observations)
        # A range expectation passes a null, so one more threshold requires each value to exist.
        applicable = [
            threshold
            for threshold in (*thresholds, Threshold(VALUE_COLUMN, None))
            if threshold.column in batch
        ]
        failures = evaluator.evaluate_batch(self.suite, applicable, batch) if results else []
        for threshold, row_indices in failures:
            for result in (results[index] for index in row_indices):
                if threshold.severity is None:
                    result.inconclusive_columns.add(threshold.column)
                elif result.finding is None or threshold.severity == "red":
                    spec = self.metrics[result.observation.metric]
                    result.finding = result.observation.build_finding(self.suite, spec, threshold)
        return evaluations

    def select_findings(self, context: AlertContext) -> Selection | None:
        """Return the findings that hold on `context.run_date`. None leaves the alerts unchanged.

        By default these are the findings of the latest delivery that has rows.
        """
        day = context.history.last_day_with_rows(context.run_date)
        if day is None:
            return None
        findings = [
            finding
            for _, verdict in context.history.judged_days(day, day).values()
            for finding in verdict.findings
            if finding.suite == self.suite
        ]
        return Selection(findings, lambda _: PASSED)

    def get_priority(self, finding: Finding) -> tuple[Any, ...]:
        """Return a sort key. Of an alert's equally severe findings, it shows the greatest.

        The latest period is greatest, then the shortest, then the first entry in `metrics`, and
        then the highest `Finding.priority`.
        """
        names = list(self.metrics)
        metric_index = names.index(finding.metric) if finding.metric in names else len(names)
        return finding.period.last, finding.period.first, -metric_index, finding.priority

    def choose_finding(self, findings: Iterable[Finding]) -> Finding:
        """Return the one of `findings` that their alert shows."""
        return sorted(findings, key=lambda item: (item.severity == "red", self.get_priority(item)))[
            -1
        ]

    def get_cause_id(self, finding: Finding) -> str:
        """Return the identifier of the fault. A new one on a known key opens a new alert."""
        if finding.onset:
            return finding.onset.isoformat()
        # A stored finding may name a metric that a later release has removed.
        if (spec := self.metrics.get(finding.metric)) is None:
            return finding.metric
        cause = spec.name if spec.cause is None else spec.cause
        if cause == SYMPTOM or spec.scale != "ratio":
            return cause
        return f"{cause}:{'high' if (finding.value or 0) > 1 else 'low'}"

    def filter_findings(self, alert: Alert, findings: Iterable[Finding]) -> list[Finding]:
        """Return those of `findings` that have the key of `alert`, and one of its causes."""
        return [
            finding
            for finding in findings
            if finding.key == alert.finding.key
            and (not alert.cause_ids or self.get_cause_id(finding) in (SYMPTOM, *alert.cause_ids))
        ]

    def explain_finding(self, context: DiagnosisContext, finding: Finding) -> Iterable[str]:
        """Return the sentences of the diagnosis that follow `finding.summary`."""
        spec = self.metrics.get(finding.metric)
        return [spec.advice] if spec and spec.advice else []

    def _validate_columns(
        self, thresholds: Sequence[Threshold], observations: Sequence[Observation]
    ) -> None:
        """Raise ValueError if a threshold could see no value, since it would always pass."""
        known_columns = {*self.metrics, *self.evidence_columns}
        if unknown := {threshold.column for threshold in thresholds} - known_columns:
            raise ValueError(f"suite {self.suite}: thresholds on unknown columns {sorted(unknown)}")
        if unknown := {observation.metric for observation in observations} - {*self.metrics}:
            raise ValueError(f"suite {self.suite}: no MetricSpec for {sorted(unknown)}")
        tested = {item.column for item in thresholds if item.significance is not None}
        for observation in observations:
            if observation.metric in tested and "p_value" not in observation.evidence:
                raise ValueError(f"suite {self.suite}: {observation.metric} has no p_value")


@dataclass(frozen=True)
class AlertContext:
    """The input of `Check.select_findings` on one night."""

    # As of `run_date`.
    history: History
    run_date: date
    # As the previous night left them: unresolved, or resolved recently enough to reopen.
    alerts: Sequence[Alert]
    # The checks that report on this night.
    checks: Mapping[SuiteName, Check]
    version_state: VersionState = "active"
    _selections: dict[SuiteName, Selection | None] = field(default_factory=dict)

    def get_unresolved_alerts(self, suite: SuiteName) -> list[Alert]:
        """Return the unresolved alerts of `suite`, as the previous night left them."""
        return [
            alert for alert in self.alerts if alert.finding.suite == suite and not alert.resolved_on
        ]

    def get_selection(self, suite: SuiteName) -> Selection | None:
        """Return what `suite` reports. It is computed on first use, so no call order matters."""
        if suite not in self._selections:
            self._selections[suite] = self._select_findings(suite)
        return self._selections[suite]

    def get_active_findings(self, suite: SuiteName) -> list[Finding]:
        """Return the findings of the alerts of `suite` that hold tonight, before inhibition."""
        alerts = self.get_unresolved_alerts(suite)
        if (selection := self.get_selection(suite)) is None:
            return [alert.finding for alert in alerts]
        by_key: dict[AlertKey, list[Finding]] = defaultdict(list)
        for finding in selection.findings:
            by_key[finding.key].append(finding)
        return [*map(self.checks[suite].choose_finding, by_key.values())] + [
            alert.finding
            for alert in alerts
            if alert.finding.key not in by_key and not selection.resolve_alert(alert)
        ]

    def _select_findings(self, suite: SuiteName) -> Selection | None:
        if (check := self.checks.get(suite)) is None:
            return None
        state = self.version_state
        if state == "closed" or (state == "replaced" and check.policy.ends_with_scores):
            return Selection([], lambda _: Ending(reason="replaced"))
        return check.select_findings(self)


def build_data_resolution(uncorrected: Sequence[Finding]) -> Ending:
    """Return how a data alert ends once later data are sound, given its remaining findings."""
    missing = [finding.period for finding in uncorrected if finding.metric == "delivered_rows"]
    if missing:
        return Ending(reason="still_missing", periods=missing)
    periods = sorted({finding.period for finding in uncorrected})
    return Ending(reason="uncorrected", periods=periods) if periods else PASSED
