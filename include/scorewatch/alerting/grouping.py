"""Assign each alert to an incident."""

from collections.abc import Iterable

from scorewatch.alerting.correlation import AlertCorrelator
from scorewatch.alerting.state_machine import AlertStateMachine
from scorewatch.checks.stability.released_alerts import is_successor
from scorewatch.schemas.alert import Alert
from scorewatch.schemas.incident import Incident, incidents_of

_MODEL_KINDS = ("ranking", "calibration")


def group_alerts(state: AlertStateMachine, correlator: AlertCorrelator) -> None:
    """Give each new alert its incident. It stays there unless a new cause takes it over."""
    alerts = state.get_current()
    for alert in alerts:
        alert.remoteness = correlator.get_causal_rank(alert.finding)
        if not alert.incident:
            alert.began_on = correlator.estimate_onset(alert.finding)
    for incident in _get_incidents(alerts):
        _split_incident(incident, state, correlator)
    if any(alert.finding.kind in _MODEL_KINDS and not alert.incident for alert in alerts):
        _detach_revenue_alerts(alerts)
    incidents = {incident.id: incident for incident in _get_incidents(alerts)}
    ungrouped = [alert for alert in alerts if not alert.incident]
    for alert in sorted(ungrouped, key=lambda alert: (alert.finding.kind == "revenue", alert.id)):
        match = incidents.get(_find_predecessor_incident(alert, state)) or _find_incident(
            alert, incidents.values(), correlator
        )
        alert.incident = match.id if match else alert.id
        members = match.alerts if match else []
        incidents[alert.incident] = Incident(alert.incident, [*members, alert])


def _get_incidents(alerts: list[Alert]) -> list[Incident]:
    return incidents_of(alert for alert in alerts if alert.incident)


def _find_predecessor_incident(alert: Alert, state: AlertStateMachine) -> int:
    """Return the incident of the unresolved alert that `alert` takes over from, or 0."""
    incident_ids = (
        previous.incident
        for previous in state.previous.values()
        if not previous.resolved_on and is_successor(alert.finding, previous.finding)
    )
    return next(incident_ids, 0)


def _find_incident(
    alert: Alert, incidents: Iterable[Incident], correlator: AlertCorrelator
) -> Incident | None:
    """Return the incident that explains `alert`, or else the one that its whole suite shares."""
    candidates = [incident for incident in incidents if _can_join(alert, incident)]
    match = correlator.find_incident(alert, candidates)
    if alert.grouping == "by_cause":
        return match
    alert.follows_change = match is not None
    return match or next(
        (
            incident
            for incident in incidents
            if incident.lead.finding.suite == alert.finding.suite
            and not (incident.lead.follows_change or incident.action == "fix_data")
        ),
        None,
    )


def _can_join(alert: Alert, incident: Incident) -> bool:
    """Return False if `alert` is a new cause, however closely it correlates with `incident`."""
    if any(member.finding.key == alert.finding.key for member in incident.alerts):
        return False
    has_fixed_subject = incident.lead.grouping != "by_cause" or any(
        member.state in ("acknowledged", "closed") or member.acknowledgement
        for member in incident.current
    )
    is_symptom = alert.remoteness > incident.lead.remoteness
    return not has_fixed_subject or is_symptom or alert.identity == incident.lead.identity


def _detach(alert: Alert) -> None:
    alert.acknowledgement, alert.closure, alert.last_sent = None, None, None


def _detach_revenue_alerts(alerts: list[Alert]) -> None:
    """Regroup a fall in revenue that was attributed to a shift, once the model is seen to err."""
    for incident in _get_incidents(alerts):
        if incident.lead.finding.kind in ("stability", "change_point", "decisions"):
            for alert in incident.current:
                if alert.finding.kind == "revenue" and alert.id != incident.id:
                    alert.incident = 0
                    _detach(alert)


def _split_incident(
    incident: Incident, state: AlertStateMachine, correlator: AlertCorrelator
) -> None:
    """Split off the alerts that have a new cause. The id stays with the first alert."""
    changed = [
        alert for alert in incident.current if _has_new_cause(state.previous.get(alert.id), alert)
    ]
    if not changed or incident.state == "remediated":
        return
    faults = {alert.finding.fault for alert in changed}
    rest = [alert for alert in incident.current if alert.finding.fault not in faults]
    onsets = {alert.id: correlator.estimate_onset(alert.finding) for alert in changed}
    renewed = changed[0].model_copy(update={"began_on": onsets[changed[0].id]})
    if correlator.are_linked(rest[0], renewed) if rest else renewed.reopened_on != state.run_date:
        return
    for alert in changed:
        alert.began_on = onsets[alert.id]
        _detach(alert)
    for alert in rest if any(alert.id == incident.id for alert in changed) else changed:
        alert.incident = 0


def _has_new_cause(previous: Alert | None, alert: Alert) -> bool:
    if previous is None or alert.resolved_on or alert.grouping != "by_cause":
        return False
    old, new = previous.finding, alert.finding
    return old.half is not None and new.half is None and new.severity == "red"
