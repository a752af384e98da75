"""Checks whose findings come from the run itself, and not from a stored record."""

from collections.abc import Mapping, Sequence
from typing import Any

from scorewatch.checks.base import (
    AlertContext,
    AlertPolicy,
    Check,
    MetricSpec,
    Selection,
    index_metrics,
)
from scorewatch.common.periods import Period
from scorewatch.schemas.alert import PASSED, Alert, Ending
from scorewatch.schemas.snapshot import ALL
from scorewatch.schemas.verdict import Finding

# By the name of a user's suite: its findings, or None if it had no table to run on.
type SuiteFindings = Mapping[str, list[Finding] | None]


class CustomCheck(Check):
    """The user's own suites. With no `results`, their alerts stay unchanged."""

    suite = "custom"
    metrics = index_metrics(
        MetricSpec(
            "unexpected_count",
            "Rows that fail an expectation of your own",
            "investigate",
            "higher_is_worse",
            advice="This limit is the team's own: see the suite for its purpose.",
        )
    )

    def __init__(self, results: SuiteFindings | None = None) -> None:
        self._results = results

    def select_findings(self, context: AlertContext) -> Selection | None:
        if (results := self._results) is None:
            return None

        def resolve_alert(alert: Alert) -> Ending | None:
            if (name := alert.finding.subject) not in results:
                return Ending(reason="removed")
            findings = results[name]
            # A suite that could not be run gives its name as the expectation, and proves nothing.
            if findings is None or any(finding.expectation == name for finding in findings):
                return None
            return PASSED

        return Selection(
            [item for group in results.values() for item in group or ()], resolve_alert
        )

    def get_priority(self, finding: Finding) -> tuple[Any, ...]:
        return finding.expectation, finding.period.last

    def get_cause_id(self, finding: Finding) -> str:
        return finding.expectation


class RunCheck(Check):
    """Steps that failed. It has no suite, since the failed step may be the evaluator's own."""

    suite = "run"
    metrics = index_metrics(
        MetricSpec(
            "run",
            "Whether a step of the night failed",
            "fix_data",
            "higher_is_worse",
            advice="Nothing newer can be trusted until a run succeeds. "
            "Fix the cause and rerun the night.",
        )
    )
    policy = AlertPolicy(ends_with_scores=True, reopens_on_worse_value=False)

    def __init__(self, failures: Sequence[str] | None = None) -> None:
        """`failures` is None until the run has ended."""
        self._failures = failures

    def select_findings(self, context: AlertContext) -> Selection | None:
        if self._failures is None:
            return None
        finding = Finding(
            suite=self.suite,
            segment=ALL,
            subject="run",
            severity="red",
            action=self.metrics["run"].action,
            period=Period.day(context.run_date),
            metric="run",
            value=None,
            limit="every step finishes",
            summary=f"The run for {context.run_date} failed. {' '.join(self._failures)}",
            expectation="every step of the night finishes",
        )
        return Selection([finding] if self._failures else [], lambda _: PASSED)
