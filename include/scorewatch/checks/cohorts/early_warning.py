"""The early warning check: do young cohorts have more bads than expected so far?"""

from collections.abc import Iterable, Iterator
from typing import Any

from scorewatch.checks.base import (
    AlertContext,
    Check,
    Evaluation,
    MetricSpec,
    Observation,
    Selection,
    Threshold,
    index_metrics,
)
from scorewatch.checks.context import CheckContext, DiagnosisContext, OpenFindings
from scorewatch.config.limits import CalibrationLimits
from scorewatch.config.model import Model
from scorewatch.metrics.correlated_defaults import compute_correlated_p
from scorewatch.queries.reader import History
from scorewatch.queries.young_vintages import young_vintages
from scorewatch.schemas.alert import PASSED, Alert, Ending
from scorewatch.schemas.snapshot import ALL, Snapshot
from scorewatch.schemas.verdict import Assessment, Finding, Verdict
from scorewatch.store.records import Record

_EARLY_RATIO = "early_actual_to_expected"
EARLY_RATIO_LOW = f"{_EARLY_RATIO}_low"


class EarlyWarningCheck(Check):
    suite = "early_warning"
    metrics = index_metrics(
        MetricSpec(
            _EARLY_RATIO, "Young cohorts' bads, over those expected so far", "investigate", "ratio"
        )
    )
    record_kinds = ("early warning",)
    evidence_columns = (EARLY_RATIO_LOW,)

    def is_enabled(self, model: Model, snapshot: Snapshot) -> bool:
        return model.outcomes is not None and model.has_vintages

    def build_thresholds(self, model: Model, snapshot: Snapshot) -> list[Threshold]:
        return _build_thresholds(model.limits.calibration)

    def compute_observations(self, context: CheckContext, record: Record) -> Iterable[Observation]:
        return _compute_observations(context.history)

    def build_assessments(
        self, context: CheckContext, record: Record, evaluation: Evaluation
    ) -> dict[str, Assessment]:
        """Return the status of each young month."""
        return {
            str(month): Assessment(status="pending", is_worrying=bool(group.inconclusive))
            for month, group in evaluation.group_by(lambda item: item.period).items()
        }

    def select_findings(self, context: AlertContext) -> Selection | None:
        history = context.history
        if history.model.outcomes is None:
            return Selection([], lambda _: Ending(reason="removed"))
        if not (history.model.has_vintages or context.get_unresolved_alerts(self.suite)):
            return None
        stored = history.only("early warning", Verdict) if history.model.has_vintages else None
        verdict = stored or Verdict()

        def resolve_alert(alert: Alert) -> Ending | None:
            assessment = verdict.assessments.get(str(alert.finding.period))
            if assessment and not assessment.is_worrying:
                return PASSED
            if any(map(is_mature_excess, context.get_active_findings("calibration"))):
                return Ending(reason="matured")
            judged = None if assessment else history.cohort(alert.finding.period)
            return Ending(reason="matured") if judged and judged.figures else None

        return Selection(verdict.findings, resolve_alert)

    def get_priority(self, finding: Finding) -> tuple[Any, ...]:
        """Rank the most significant finding first."""
        return -finding.evidence["p_value"], finding.period.last

    def explain_finding(self, context: DiagnosisContext, finding: Finding) -> Iterable[str]:
        return _explain_finding(context.history, context.open_findings, finding)


def is_mature_excess(calibration: Finding) -> bool:
    """Return whether a calibration finding shows too many bads in the whole book."""
    return calibration.segment == ALL and (calibration.value or 0) > 1


def _build_thresholds(limits: CalibrationLimits) -> list[Threshold]:
    """Too few bads are no warning, as outcomes may only be late.

    A figure that has just become significant is overstated, so red asks it of the whole interval.
    """
    return [
        Threshold(_EARLY_RATIO, None, high=limits.amber[1]),
        Threshold(
            _EARLY_RATIO,
            "amber",
            high=limits.amber[1],
            significance=limits.significance,
            style=".2f",
        ),
        Threshold(
            EARLY_RATIO_LOW,
            "red",
            high=limits.red[1],
            significance=limits.significance,
            style=".2f",
        ),
    ]


def _compute_observations(history: History) -> Iterator[Observation]:
    young, runs = young_vintages(history)
    months = [*young]
    for run in runs:
        first, last = months[run.first], months[run.last]
        who = f"{first}, {len(young[first].bads)} months on book,"
        if first != last:
            who = f"the cohorts of {first} to {last}"
        elif len(young[first].bads) == 1:
            who = f"{first}, a month on book,"
        usual = "expected over the whole window" if run.is_whole_window else "expected by this age"
        summary = (
            f"Early figure: {who} had {run.bads:,} bads so far, "
            f"{run.bads / run.due:.1f} times the {run.due:,.1f} {usual}."
        )
        evidence = {
            "p_value": run.p_value,
            EARLY_RATIO_LOW: run.low,
            "cohorts": run.last - run.first + 1,
        }
        evidence["accounts"] = sum(
            young[each].accounts for each in months[run.first : run.last + 1]
        )
        if correlation := history.model.score.correlation:
            accounts = evidence["accounts"]
            in_a_bad_year = compute_correlated_p(
                accounts, run.bads, run.due / accounts, correlation
            )
            evidence["p_value"] = max(run.p_value, in_a_bad_year)
        score = history.model.score.column
        yield Observation(
            _EARLY_RATIO,
            run.bads / run.due,
            score,
            first,
            summary,
            ALL,
            evidence,
            is_column=True,
        )


def _explain_finding(
    history: History, open_findings: OpenFindings, finding: Finding
) -> Iterator[str]:
    outcomes = history.model.outcomes
    assert outcomes
    mix = "That allows for these accounts' own scores, so a riskier intake does not explain it. "
    sooner = "Bads that only come sooner than they used to would look the same."
    yield mix + sooner if history.model.score.gives_probability else sooner
    if broken := open_findings.broken_columns():
        yield f"Fix the feed of {broken[0]} first: wrong scores may be the whole cause."
    yield (
        f"Find out what changed from {finding.period} in policy, channels, fraud or the reporting "
        f"of bads. Leave any recalibration to the mature figures, due on "
        f"{outcomes.matures_on(finding.period)}."
    )
