"""Explain each unresolved alert, and measure the impact of its incident."""

from collections.abc import Mapping, Sequence

from scorewatch.alerting.impact import impact_of
from scorewatch.checks.base import Check
from scorewatch.checks.context import DiagnosisContext, OpenFindings
from scorewatch.common import environment
from scorewatch.common.errors import describe_error
from scorewatch.queries.reader import History
from scorewatch.schemas.alert import Alert
from scorewatch.schemas.incident import incidents_of
from scorewatch.schemas.verdict import Finding, SuiteName


def diagnose_alerts(
    history: History, checks: Mapping[SuiteName, Check], unresolved: Sequence[Alert]
) -> None:
    """Set the `diagnosis` of each alert, and the `impact` of each incident's lead."""
    context = DiagnosisContext(history, OpenFindings(alert.finding for alert in unresolved))
    for incident in incidents_of(unresolved):
        for alert in incident.alerts:
            alert.diagnosis = [alert.finding.summary]
            # Advice on a closed incident would only invite acting on it twice.
            if not alert.closure:
                alert.diagnosis += _explain(checks[alert.finding.suite], context, alert.finding)
        incident.lead.impact = impact_of(incident, history)


def _explain(check: Check, context: DiagnosisContext, finding: Finding) -> list[str]:
    try:
        return list(check.explain_finding(context, finding))
    except Exception as error:
        # The alert must be sent even if its explanation fails.
        if environment.is_debugging():
            raise
        return [f"It could not be explained further. {describe_error(error)}"]
