"""Run the alert pipeline on a version's stored alerts, as of one night."""

from collections.abc import Iterable
from datetime import date
from functools import partial

from scorewatch.alerting.policy import label_alerts
from scorewatch.alerting.stages import ALERT_STAGES, AlertRun
from scorewatch.alerting.state_machine import AlertStateMachine
from scorewatch.checks.base import AlertContext, Check, VersionState
from scorewatch.checks.registry import get_checks
from scorewatch.pipeline.handover import recalibrated_successor
from scorewatch.queries.reader import History
from scorewatch.schemas.alert import REOPEN_WITHIN, Alert
from scorewatch.store.alerts import load_alerts, lock_alerts


def process_alerts(
    history: History,
    run_date: date,
    reporting_checks: Iterable[Check],
    version_state: VersionState = "active",
) -> list[Alert]:
    """Update the alerts of `reporting_checks` in one transaction, and return all unresolved."""
    version, checks = history.version, get_checks(history.model)
    with lock_alerts(version):
        alerts = load_alerts(version, since=run_date - REOPEN_WITHIN)
        label_alerts(alerts, checks, history.model)
        state = AlertStateMachine(run_date, alerts)
        by_suite = {check.suite: check for check in reporting_checks}
        context = AlertContext(
            history, run_date, [*state.previous.values()], by_suite, version_state
        )
        run = AlertRun(context, checks, state, partial(recalibrated_successor, version, run_date))
        for stage in ALERT_STAGES:
            stage(run)
    return state.get_unresolved()
