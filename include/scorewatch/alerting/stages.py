"""The alert pipeline of one night. `ALERT_STAGES` is the only definition of its order."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property

from scorewatch.alerting import diagnosis, grouping, inhibition, policy
from scorewatch.alerting.correlation import AlertCorrelator
from scorewatch.alerting.state_machine import AlertStateMachine
from scorewatch.checks.base import AlertContext, Check, Selection
from scorewatch.schemas.alert import Change
from scorewatch.schemas.verdict import Finding, SuiteName
from scorewatch.store.alerts import save_alerts


@dataclass
class AlertRun:
    """The state that the stages pass on."""

    context: AlertContext
    # Every check of the model, including those that do not report on this night.
    checks: Mapping[SuiteName, Check]
    state: AlertStateMachine
    # Returns the recalibrated version that follows this one, and its first day.
    find_successor: Callable[[], tuple[str, date] | None]
    selections: dict[SuiteName, Selection] = field(default_factory=dict)
    dropped_findings: list[Finding] = field(default_factory=list)

    @cached_property
    def correlator(self) -> AlertCorrelator:
        return AlertCorrelator(self.context.history)


def select_findings(run: AlertRun) -> None:
    for suite in run.context.checks:
        if (selection := run.context.get_selection(suite)) is not None:
            run.selections[suite] = selection


def apply_inhibitions(run: AlertRun) -> None:
    run.selections, run.dropped_findings = inhibition.apply_inhibitions(run.context, run.selections)


def update_alerts(run: AlertRun) -> None:
    for suite, selection in run.selections.items():
        run.state.apply_selection(run.checks[suite], selection)
    run.state.expire_acknowledgements()
    unresolved = run.state.get_unresolved()
    policy.label_alerts(unresolved, run.checks, run.context.history.model)
    inhibition.record_inhibitions(unresolved, run.dropped_findings, run.selections)


def assign_ids(run: AlertRun) -> None:
    """Store the new alerts, root causes first, since an incident takes its first alert's id."""
    new_alerts = [alert for alert, _ in run.state.get_changes() if not alert.id]
    new_alerts.sort(key=lambda alert: run.correlator.get_causal_rank(alert.finding))
    changes = [Change(alert, []) for alert in new_alerts]
    save_alerts(run.context.history.version, run.context.run_date, changes)


def group_alerts(run: AlertRun) -> None:
    grouping.group_alerts(run.state, run.correlator)


def apply_decisions(run: AlertRun) -> None:
    policy.apply_decisions(run.state, run.checks)
    if run.state.get_unresolved() and (successor := run.find_successor()):
        policy.remediate_incidents(run.state, *successor)


def diagnose_alerts(run: AlertRun) -> None:
    diagnosis.diagnose_alerts(run.context.history, run.checks, run.state.get_unresolved())


def store_alerts(run: AlertRun) -> None:
    save_alerts(run.context.history.version, run.context.run_date, run.state.get_changes())


# The step `notify` then calls `notifications.deduplication.compute_notification` on each incident.
ALERT_STAGES: tuple[Callable[[AlertRun], None], ...] = (
    select_findings,
    apply_inhibitions,
    update_alerts,
    assign_ids,
    group_alerts,
    apply_decisions,
    diagnose_alerts,
    store_alerts,
)
