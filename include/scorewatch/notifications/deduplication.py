"""Decide what to send of an incident, by comparing it with the state that was last sent."""

from dataclasses import replace
from datetime import date

from scorewatch.schemas.alert import Change, Notification, NotificationState
from scorewatch.schemas.incident import Incident
from scorewatch.store.alerts import load_current_incidents, lock_alerts, save_alerts
from scorewatch.store.versions import Version


def compute_notification(incident: Incident) -> Notification | None:
    """Return what recipients have yet to be sent of `incident`, or None if nothing."""
    last_sent, is_acknowledged = incident.last_sent, incident.state == "acknowledged"
    if incident.ended_on:
        return "resolved" if last_sent and last_sent.is_open else None
    if last_sent is None:
        return "opened"
    if not last_sent.is_open:
        if is_acknowledged:
            return None
        return "worsened" if last_sent.state == "closed" else "opened"
    if incident.gravity.exceeds(last_sent.gravity):
        return "worsened"
    if is_acknowledged:
        return None
    if last_sent.state == "acknowledged":
        return "lapsed" if any(alert.lapsed_on for alert in incident.current) else "changed"
    if incident.episode > last_sent.episode:
        return "worsened"
    sent_identities = {alert.identity for alert in incident.alerts if alert.last_sent}
    return None if incident.lead.identity in sent_identities else "changed"


def load_incidents_to_notify(version: Version) -> list[Incident]:
    """Return the incidents that are open or have a notification, with `notification` set."""
    incidents = [
        replace(incident, notification=compute_notification(incident))
        for incident in load_current_incidents(version)
    ]
    return [incident for incident in incidents if incident.notification or not incident.ended_on]


def record_notifications(version: Version, run_date: date) -> None:
    """Store each incident's state as the one last sent, in the outbox's transaction.

    An improvement is not sent, but is stored too, so that a relapse is sent. Drift rises and falls
    with the seasons, so an unacknowledged drift incident sends each level only once.
    """
    with lock_alerts(version):
        changes = []
        for incident in load_current_incidents(version):
            last_sent = incident.last_sent
            if not (compute_notification(incident) or (last_sent and last_sent.is_open)):
                continue
            gravity = incident.gravity
            is_drift = incident.lead.grouping == "by_suite"
            if is_drift and last_sent and last_sent.state == incident.state == "open":
                gravity = gravity.combine(last_sent.gravity)
            state = NotificationState(
                state=incident.state, gravity=gravity, episode=incident.episode
            )
            for alert in incident.alerts:
                if alert.last_sent != state:
                    alert.last_sent = state
                    changes.append(Change(alert, []))
        save_alerts(version, run_date, changes)
