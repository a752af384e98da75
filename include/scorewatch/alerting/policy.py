"""Apply each check's `AlertPolicy`, and people's acknowledgements and closures, to incidents."""

import math
from collections.abc import Iterable, Mapping
from datetime import date, timedelta

from scorewatch.alerting.state_machine import AlertStateMachine
from scorewatch.checks.base import SYMPTOM, Check, Scale
from scorewatch.config.model import Model
from scorewatch.schemas.alert import Alert, Closure
from scorewatch.schemas.incident import Incident, incidents_of
from scorewatch.schemas.snapshot import ALL
from scorewatch.schemas.verdict import Finding, SuiteName

type Checks = Mapping[SuiteName, Check]

# A closed incident reopens if its metric value lies this many times as far from sound.
REOPEN_FACTOR = 1.5
# The resolution of a fault that lasted less than this is not emailed.
TRANSIENT_DURATION = timedelta(days=2)
# No result can be relied on during an outage, so its resolution is always emailed.
_OUTAGE_METRICS = ("delivered_rows", "run")


def label_alerts(alerts: Iterable[Alert], checks: Checks, model: Model) -> None:
    """Set the fields of each alert that follow from its finding and its check."""
    for alert in alerts:
        finding, check = alert.finding, checks[alert.finding.suite]
        alert.grouping, alert.cause_id = check.policy.grouping, check.get_cause_id(finding)
        alert.is_score_drift = (
            alert.grouping == "by_suite"
            and finding.segment == ALL
            and finding.subject in model.score.subjects
        )


def apply_decisions(state: AlertStateMachine, checks: Checks) -> None:
    """Extend each incident's acknowledgement or closure to all of its alerts, or revoke it."""
    stored = {incident.id: incident for incident in incidents_of(state.previous.values())}
    for incident in incidents_of(state.get_current()):
        earlier = [
            previous
            for alert in incident.alerts
            if (previous := state.previous.get(alert.id))
            # An alert that a new cause took over starts afresh.
            if (previous.incident, previous.began_on) == (alert.incident, alert.began_on)
        ]
        if not earlier or incident.is_over:
            continue
        before = Incident(incident.id, earlier)
        closure, acknowledgement = before.closure, before.acknowledgement
        has_new_subject = incident.lead.identity != stored[incident.id].lead.identity
        if closure:
            is_revoked = _should_reopen(closure, incident, state, checks, has_new_subject)
        else:
            is_revoked = has_new_subject or incident.gravity.exceeds(before.gravity)
        for alert in incident.current:
            if is_revoked:
                if not closure and alert.acknowledgement and has_new_subject:
                    state.record_event("lapsed", alert)
                alert.acknowledgement, alert.closure = None, None
                if closure:
                    state.record_event("reopened", alert)
            elif closure:
                state.close(alert, closure)
            elif acknowledgement and not before.lead.has_lapsed(state.run_date):
                state.acknowledge(alert, acknowledgement)


def _should_reopen(
    closure: Closure,
    incident: Incident,
    state: AlertStateMachine,
    checks: Checks,
    has_new_subject: bool,
) -> bool:
    if closure.state == "remediated":
        return False
    lead = incident.lead
    closed_cause_id = checks[closure.finding.suite].get_cause_id(closure.finding)
    is_unseen = lead.opened_on > closure.on or (
        lead.finding.key == closure.finding.key and lead.cause_id not in (SYMPTOM, closed_cause_id)
    )
    has_recurred = any(
        alert.finding.episode > previous.finding.episode
        for alert in incident.current
        if (previous := state.previous.get(alert.id))
    )
    has_worse_value = any(
        is_much_worse(checks[alert.finding.suite], closure.finding, alert.finding)
        for alert in incident.current
        if alert.finding.key == closure.finding.key
    )
    return (
        (has_new_subject and is_unseen)
        or has_recurred
        or has_worse_value
        or incident.gravity.exceeds(closure.gravity)
    )


def is_much_worse(check: Check, baseline: Finding, current: Finding) -> bool:
    """Return whether `current` is at least `REOPEN_FACTOR` times as far from sound."""
    spec = check.metrics.get(current.metric)
    if not (spec and check.policy.reopens_on_worse_value and baseline.metric == current.metric):
        return False
    if baseline.value is None or current.value is None:
        return False
    distance = _compute_distance(baseline.value, spec.scale)
    return 0 < distance < math.inf and (
        _compute_distance(current.value, spec.scale) >= REOPEN_FACTOR * distance
    )


def _compute_distance(value: float, scale: Scale) -> float:
    """Return the distance from sound: from 0 if higher is worse, else from 1 in logarithms."""
    if scale == "higher_is_worse":
        return value
    shortfall = -math.log(value) if value > 0 else math.inf
    return abs(shortfall) if scale == "ratio" else shortfall


def remediate_incidents(state: AlertStateMachine, successor: str, since: date) -> None:
    """Close this version's calibration incidents, since version `successor` is recalibrated."""
    for incident in incidents_of(state.get_current()):
        is_miscalibrated = incident.lead.finding.kind in ("calibration", "early_warning")
        has_lost_ranking = any(alert.finding.kind == "ranking" for alert in incident.current)
        if is_miscalibrated and not (has_lost_ranking or incident.ended_on):
            closure = Closure(
                state="remediated",
                on=state.run_date,
                note=f"Version {successor} has been recalibrated since {since}.",
                gravity=incident.gravity,
                finding=incident.lead.finding,
            )
            for alert in incident.current:
                state.close(alert, closure)


def ends_without_email(incident: Incident, checks: Checks) -> bool:
    """Return whether `incident` has ended, and only the channels are to be notified of that."""
    lead, finding = incident.lead, incident.lead.finding
    is_transient = (
        finding.period.grain == "day"
        and finding.period.last - (lead.reopened_on or lead.opened_on) < TRANSIENT_DURATION
        and finding.metric not in _OUTAGE_METRICS
    )
    # Drift that outlasts a change point shows that the change was not transient.
    has_lasted = any(
        alert.follows_change and (alert.resolved_on or date.max) > (lead.resolved_on or date.max)
        for alert in incident.alerts
    )
    is_silent = not has_lasted and (
        is_transient or not checks[finding.suite].policy.emails_resolution
    )
    return incident.state == "closed" or (incident.state == "resolved" and is_silent)
