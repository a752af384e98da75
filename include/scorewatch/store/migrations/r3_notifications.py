"""Replace each alert's `news` and `announced` with its incident's state as last sent."""

import json
from collections import defaultdict
from typing import Any

import sqlalchemy as sa
from alembic import op

type Body = dict[str, Any]

# In descending gravity.
_ACTIONS = ("fix_data", "redevelop", "recalibrate", "review_calibration", "investigate")
_LOWEST_GRAVITY = {"severity": "amber", "action": "investigate", "is_everywhere": False}
# Revision 2's `remoteness` of a shift in the whole book's score.
_SCORE_REMOTENESS = 22

_versions = sa.table("scorewatch_versions", sa.column("id"), sa.column("settings"))
_alerts = sa.table(
    "scorewatch_alerts",
    *map(sa.column, ("id", "version_id", "incident", "body")),
    sa.column("is_notified_open", sa.Boolean),
)


def add_notification_state() -> None:
    op.add_column(
        "scorewatch_alerts",
        sa.Column("is_notified_open", sa.Boolean, nullable=False, server_default=sa.false()),
    )
    op.drop_column("scorewatch_alerts", "news")
    connection = op.get_bind()
    for version_id, settings in connection.execute(sa.select(_versions)).all():
        score_column = json.loads(settings or "{}").get("score", {}).get("column")
        incidents: dict[int, dict[int, Body]] = defaultdict(dict)
        query = sa.select(_alerts.c.id, _alerts.c.incident, _alerts.c.body)
        for alert_id, incident_id, body in connection.execute(
            query.where(_alerts.c.version_id == version_id).order_by(_alerts.c.id)
        ):
            incidents[incident_id][alert_id] = json.loads(body)
        for alerts in incidents.values():
            last_sent = _convert_incident(list(alerts.values()), score_column)
            is_open = bool(last_sent and last_sent["state"] in ("open", "acknowledged"))
            for alert_id, alert in alerts.items():
                kept = {key: alert[key] for key in alert if key not in ("news", "announced")}
                values = {"body": json.dumps(kept | {"last_sent": last_sent})}
                update = _alerts.update().where(_alerts.c.id == alert_id)
                connection.execute(update.values(**values, is_notified_open=is_open))


def _convert_incident(alerts: list[Body], score_column: str | None) -> Body | None:
    """Return the state last sent, and add the new fields of gravity to any closure in `alerts`."""
    unresolved = [alert for alert in alerts if not alert.get("resolved_on")]
    current = sorted(unresolved or alerts, key=lambda alert: alert.get("remoteness", 0))
    findings = [alert["finding"] for alert in current]
    score_severities = [
        finding["severity"]
        for alert, finding in zip(current, findings, strict=True)
        if (finding["suite"], finding["segment"]) == ("stability", "all")
        and (finding["subject"] == score_column or alert.get("remoteness") == _SCORE_REMOTENESS)
    ]
    # "red" sorts after "amber".
    drift_gravity: Body = {"score_severity": max(score_severities, default=None)}
    if any(finding["suite"] == "stability" for finding in findings):
        drift_gravity["is_everywhere"] = True
    closures = [alert["closure"] for alert in current if alert.get("closure")]
    for closure in closures:
        closure["gravity"] |= drift_gravity
    gravity = {
        "severity": max(finding["severity"] for finding in findings),
        "action": min(
            (
                item["action"]
                for item in findings
                if item["segment"] in ("all", findings[0]["segment"])
            ),
            key=_ACTIONS.index,
        ),
        "is_everywhere": any(finding["segment"] == "all" for finding in findings),
    } | drift_gravity
    pending = {alert.get("news") for alert in alerts}
    if closures or not unresolved:
        state = closures[0]["state"] if closures else "resolved"
        state = "open" if "resolved" in pending else state
    elif not any(alert.get("announced") for alert in alerts):
        if pending - {None}:
            return None
        # It reopened under an acknowledgement, which is not sent.
        state = "resolved"
    else:
        # An incident that was acknowledged when last sent, and now is not, is sent again.
        is_acknowledged = all(alert.get("acknowledgement") for alert in current)
        has_pending = bool(pending - {None, "resolved"})
        state = "acknowledged" if is_acknowledged or has_pending else "open"
        gravity = _LOWEST_GRAVITY if "worsened" in pending else gravity
    episode = max(finding.get("episode", "0001-01-01") for finding in findings)
    return {"state": state, "gravity": gravity, "episode": episode}
