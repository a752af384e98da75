"""Load and store alerts, their events, and users' acknowledgements and closures."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import date

import sqlalchemy as sa

from scorewatch.common.errors import UsageError
from scorewatch.schemas.alert import Acknowledgement, Alert, Change, Closure, Event
from scorewatch.schemas.incident import Incident, incidents_of
from scorewatch.schemas.signature import Signature
from scorewatch.store.database import get_utc_now
from scorewatch.store.tables import alert_events, alerts, versions
from scorewatch.store.versions import Version

MAX_NOTE_LENGTH = 2_000


def load_alerts(version: Version, *, since: date | None = None) -> list[Alert]:
    """Return the version's alerts in id order, excluding any resolved before `since`."""
    resolved_on = alerts.c.resolved_on
    return _load_matching_alerts(
        version, resolved_on.is_(None) | (resolved_on >= since) if since else sa.true()
    )


def load_current_incidents(version: Version) -> list[Incident]:
    """Return the incidents with an unresolved alert or unsent resolution, with all their alerts."""
    return load_current_incidents_by_version([version])[version.id]


def load_current_incidents_by_version(
    model_versions: Sequence[Version],
) -> dict[int, list[Incident]]:
    """Return the `load_current_incidents` of each version, keyed by version id, in one query."""
    columns = alerts.c
    alerts_by_version: dict[int, list[Alert]] = {version.id: [] for version in model_versions}
    is_current = columns.resolved_on.is_(None) | columns.is_notified_open
    is_selected_version = columns.version_id.in_(alerts_by_version)
    incident_ids = (
        sa.select(columns.incident).where(is_selected_version, is_current).correlate(None)
    )
    query = sa.select(columns.version_id, columns.id, columns.body).where(
        is_selected_version, columns.incident.in_(incident_ids)
    )
    if model_versions:
        with model_versions[0].database.reading() as connection:
            for version_id, alert_id, body in connection.execute(query.order_by(columns.id)):
                alerts_by_version[version_id].append(_parse_alert(alert_id, body))
    return {
        version_id: incidents_of(version_alerts)
        for version_id, version_alerts in alerts_by_version.items()
    }


def _load_matching_alerts(version: Version, condition: sa.ColumnElement[bool]) -> list[Alert]:
    query = sa.select(alerts.c.id, alerts.c.body).where(
        alerts.c.version_id == version.id, condition
    )
    with version.database.reading() as connection:
        return [_parse_alert(*row) for row in connection.execute(query.order_by(alerts.c.id))]


def _parse_alert(alert_id: int, body: str) -> Alert:
    alert = Alert.model_validate_json(body)
    alert.id = alert_id
    return alert


def load_alerts_as_of(version: Version, run_date: date) -> list[Alert]:
    """Return each alert in the state recorded by its last event on or before `run_date`."""
    columns = alert_events.c
    recency = sa.func.row_number().over(
        partition_by=columns.alert_id, order_by=(columns.day.desc(), columns.id.desc())
    )
    ranked = sa.select(columns.id, recency.label("recency"))
    visible_events = ranked.where(
        columns.version_id == version.id, columns.day <= run_date
    ).subquery()
    is_latest_event = columns.id.in_(
        sa.select(visible_events.c.id).where(visible_events.c.recency == 1)
    )
    query = (
        sa.select(columns.alert_id, columns.body).where(is_latest_event).order_by(columns.alert_id)
    )
    with version.database.reading() as connection:
        return [_parse_alert(*row) for row in connection.execute(query)]


def load_events(version: Version, as_of: date | None = None) -> list[Event]:
    """Return the events dated up to `as_of` in insertion order, except those named "updated"."""
    columns = alert_events.c
    query = sa.select(
        columns.name, columns.day, columns.alert_id, columns.body, columns.recorded_at
    ).where(
        columns.version_id == version.id,
        columns.name != "updated",
        columns.day <= (as_of or date.max),
    )
    with version.database.reading() as connection:
        rows = connection.execute(query.order_by(columns.id)).all()
    return [
        Event(name, day, _parse_alert(alert_id, body), recorded_at)
        for name, day, alert_id, body, recorded_at in rows
    ]


def was_ever_red(version: Version, incident: Incident) -> bool:
    """Return True if any stored event of the incident's alerts has a red finding."""
    columns, alert_ids = alert_events.c, [alert.id for alert in incident.alerts]
    query = sa.select(columns.alert_id, columns.body).where(
        columns.version_id == version.id, columns.alert_id.in_(alert_ids)
    )
    with version.database.reading() as connection:
        return any(
            _parse_alert(*row).finding.severity == "red" for row in connection.execute(query).all()
        )


@contextmanager
def lock_alerts(version: Version) -> Iterator[None]:
    """Open a transaction that locks the version's row, serialising runs and users' decisions."""
    with version.database.transaction() as connection:
        connection.execute(versions.select().where(versions.c.id == version.id).with_for_update())
        yield


def save_alerts(version: Version, run_date: date, changes: Iterable[Change]) -> None:
    """Store the changed alerts and their events, and assign `id` on each new alert."""
    updates, events = [], []
    with version.database.transaction() as connection:
        for alert, event_names in changes:
            alert.note_severity(run_date)
            body = alert.model_dump_json(exclude={"id"})
            row = {
                "resolved_on": alert.resolved_on,
                "is_notified_open": bool(alert.last_sent and alert.last_sent.is_open),
                "body": body,
                "incident": alert.incident,
            }
            if alert.id:
                updates.append(row | {"alert": alert.id})
            else:
                insertion = (
                    alerts.insert().values(version_id=version.id, **row).returning(alerts.c.id)
                )
                alert.id = connection.execute(insertion).scalar_one()
            events += [{"alert_id": alert.id, "name": name, "body": body} for name in event_names]
        if updates:
            connection.execute(alerts.update().where(alerts.c.id == sa.bindparam("alert")), updates)
        if events:
            common_values = {
                "version_id": version.id,
                "day": run_date,
                "recorded_at": get_utc_now(),
            }
            connection.execute(alert_events.insert(), [common_values | event for event in events])


class StaleIncidentError(UsageError):
    """An incident changed after it was displayed and before the user's decision was submitted."""


def acknowledge_incidents(
    model_versions: list[Version],
    alert_ids: list[int],
    acknowledgement: Acknowledgement,
    edition: str | None = None,
) -> list[Incident]:
    """Acknowledge the incidents that contain `alert_ids`, atomically, and return them.

    Repeating an acknowledgement stores nothing. `edition` is the incident's fingerprint when it was
    displayed: if it is given and no longer matches, `StaleIncidentError` is raised.
    """
    with _lock_open_incidents(
        model_versions, alert_ids, acknowledgement.note
    ) as incidents_by_alert:
        incidents = {
            incident.id: (version, incident) for version, incident in incidents_by_alert.values()
        }
        for version, incident in incidents.values():
            assert version.as_of
            if acknowledgement.until and acknowledgement.until <= version.as_of:
                raise UsageError(
                    f"{acknowledgement.until} has passed: the last night run was {version.as_of}."
                )
            existing = incident.acknowledgement
            if existing and (existing.by, existing.note, existing.until) == (
                acknowledgement.by,
                acknowledgement.note,
                acknowledgement.until,
            ):
                continue
            if edition not in (None, incident.edition):
                raise StaleIncidentError(f"Incident {incident.id} has changed since you opened it.")
            for alert in incident.current:
                alert.acknowledgement, alert.lapsed_on = acknowledgement, None
                if alert.last_sent and alert.last_sent.is_open:
                    alert.last_sent = alert.last_sent.model_copy(update={"state": "acknowledged"})
            changes = [Change(alert, ["acknowledged"]) for alert in incident.current]
            save_alerts(version, version.as_of, changes)
        return [incident for _, incident in incidents.values()]


def close_incident(
    model_versions: list[Version], incident_id: int, by: str, note: str, signature: Signature
) -> Incident:
    """Close the open incident `incident_id` on behalf of the user `by`, and return it."""
    with _lock_open_incidents(model_versions, [incident_id], note) as incidents_by_alert:
        version, incident = incidents_by_alert[incident_id]
        assert version.as_of
        if incident_id != incident.id:
            raise UsageError(f"Alert {incident_id} is part of incident {incident.id}. Close that.")
        closure = Closure(
            state="closed",
            on=version.as_of,
            by=by,
            note=note,
            signature=signature,
            gravity=incident.gravity,
            finding=incident.lead.finding,
        )
        for alert in incident.current:
            alert.close(closure)
        changes = [Change(alert, ["closed"]) for alert in incident.current]
        save_alerts(version, version.as_of, changes)
        return incident


@contextmanager
def _lock_open_incidents(
    model_versions: list[Version], alert_ids: list[int], note: str
) -> Iterator[dict[int, tuple[Version, Incident]]]:
    """Validate `note`, lock the versions' alerts, and yield (version, incident) by alert id.

    Raises `UsageError` if an id is unknown or its incident has ended.
    """
    if not 0 < len(note.strip()) <= MAX_NOTE_LENGTH:
        raise UsageError(f"The note must say why, in at most {MAX_NOTE_LENGTH:,} characters.")
    with ExitStack() as transactions:
        incidents_by_alert: dict[int, tuple[Version, Incident]] = {}
        for version in model_versions:
            transactions.enter_context(lock_alerts(version))
            for incident in incidents_of(load_alerts(version)):
                incidents_by_alert |= {alert.id: (version, incident) for alert in incident.alerts}
        for alert_id in alert_ids:
            if alert_id not in incidents_by_alert:
                raise UsageError(f"This model has no alert {alert_id}.")
            if (incident := incidents_by_alert[alert_id][1]).ended_on:
                raise UsageError(
                    f"Incident {incident.id} was {incident.state} on {incident.ended_on}."
                )
        yield {alert_id: incidents_by_alert[alert_id] for alert_id in alert_ids}
