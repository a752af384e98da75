"""Bring the alerts, events and verdicts of revision 1 to the format of revision 2."""

import json
from collections.abc import Iterator
from datetime import date, datetime, time
from typing import Any

import sqlalchemy as sa
from alembic import op

Json = dict[str, Any]
# The version, period, metric and subject of each finding in a current verdict.
Standing = set[tuple[int, str, str, str]]

# Revision 1 told a data alert's suite, and whether its subject was a column, by the metric alone.
_OF_A_WHOLE_DELIVERY = ("delivered_rows", "identical_days", "misdated_share", "volume_ratio")
_OF_A_COLUMN = (
    "absent_columns",
    "filled_rows",
    "booked_rows",
    "unreadable_share",
    "repeated_id_share",
    "missing_id_share",
    "invalid_score_share",
)


def convert(connection: sa.Connection) -> None:
    op.add_column("scorewatch_alerts", sa.Column("news", sa.Text))
    incident = sa.Column("incident", sa.BigInteger, nullable=False, server_default="0")
    op.add_column("scorewatch_alerts", incident)
    alert_id = sa.Column("alert_id", sa.BigInteger, nullable=False, server_default="0")
    op.add_column("scorewatch_alert_events", alert_id)
    alerts, events, records = (
        sa.Table(f"scorewatch_{name}", sa.MetaData(), autoload_with=connection)
        for name in ("alerts", "alert_events", "records")
    )
    standing = _convert_verdicts(connection, records)
    rows = connection.execute(alerts.select().order_by(alerts.c.id)).all()
    converted = {row.id: _alert(row, standing) | {"id": row.id} for row in rows}
    incidents: dict[int, int] = {}
    for version_id in {row.version_id for row in rows}:
        incidents |= _incidents([converted[row.id] for row in rows if row.version_id == version_id])
    lives: dict[int, list[tuple[date, Json]]] = {}
    for row in connection.execute(events.select().order_by(events.c.id)).all():
        alert = _alert(row, standing)
        alert["incident"] = incidents[alert["id"]]
        life = lives.setdefault(alert["id"], [])
        alert["turns"] = _turns(life[-1][1]["turns"] if life else [], row.day, alert)
        life.append((row.as_of, alert))
        values = {"body": json.dumps(alert), "alert_id": alert["id"]}
        connection.execute(events.update().where(events.c.id == row.id), values)
    for row in rows:
        turns = lives[row.id][-1][1]["turns"]
        alert = converted[row.id] | {"incident": incidents[row.id], "turns": turns}
        values = {"body": json.dumps(alert), "news": alert["news"], "incident": alert["incident"]}
        connection.execute(alerts.update().where(alerts.c.id == row.id), values)
    is_wording = records.c.kind == "wording"
    for row in connection.execute(records.select().where(is_wording).order_by(records.c.id)).all():
        if updates := list(_updates(row, lives)):
            connection.execute(events.insert(), updates)
    connection.execute(records.delete().where(is_wording))
    op.drop_column("scorewatch_alert_events", "as_of")
    _keep_progress(connection)


def _turns(earlier: list[Any], night: date, alert: Json) -> list[Any]:
    severity = None if alert["resolved_on"] else alert["finding"]["severity"]
    return earlier if earlier and earlier[-1][1] == severity else [*earlier, [str(night), severity]]


def _incidents(alerts: list[Json]) -> dict[int, int]:
    """Each alert's incident, from what the alerts themselves say, since no count is read here."""
    incidents: dict[int, int] = {}
    unresolved: list[Json] = []
    for alert in sorted(alerts, key=lambda alert: (alert["opened_on"], alert["id"])):
        night = alert["opened_on"]
        unresolved = [other for other in unresolved if (other["resolved_on"] or night) >= night]
        host = next((other for other in unresolved if _share_a_cause(other, alert)), None)
        incidents[alert["id"]] = incidents[host["id"]] if host else alert["id"]
        unresolved.append(alert)
    return incidents


def _share_a_cause(earlier: Json, later: Json) -> bool:
    one, other = earlier["finding"], later["finding"]
    suites, is_same_subject = {one["suite"], other["suite"]}, one["subject"] == other["subject"]
    is_same_night = earlier["opened_on"] == later["opened_on"]
    if suites == {"stability"}:
        is_alike = (one["action"] == "fix_data") == (other["action"] == "fix_data")
        return is_same_subject or (is_same_night and is_alike)
    if suites == {"stability", "deliveries"}:
        return bool(is_same_subject and is_same_night)
    too_few = [found["suite"] == "calibration" and found["value"] < 1 for found in (one, other)]
    is_of_cohorts = suites <= {"calibration", "ranking", "revenue"}
    is_told_apart = suites == {"calibration", "ranking"} and not is_same_night
    return is_of_cohorts and not is_told_apart and too_few[0] == too_few[1]


def _convert_verdicts(connection: sa.Connection, records: sa.Table) -> Standing:
    c = records.c
    query = sa.select(c.id, c.version_id, c.kind, c.segment, c.grain, c.ends_on, c.verdict)
    latest = {}
    judged = query.where(c.kind.in_(["day", "cohort"])).order_by(c.id)
    for record_id, version_id, *key, old in connection.execute(judged).all():
        verdict = json.loads(old or b'{"findings": []}')
        verdict["findings"] = latest[version_id, *key] = list(map(_finding, verdict["findings"]))
        if verdict["findings"]:
            text = json.dumps(verdict, ensure_ascii=False, separators=(",", ":"))
            connection.execute(
                records.update().where(c.id == record_id), {"verdict": text.encode()}
            )
    return {
        (key[0], finding["period"], finding["metric"], finding["subject"])
        for key, findings in latest.items()
        for finding in findings
    }


def _alert(row: sa.Row[Any], standing: Standing) -> Json:
    alert: Json = json.loads(row.body)
    finding = alert["finding"] = _finding(alert["finding"])
    period, metric = finding["period"], finding["metric"]
    is_standing = (row.version_id, period, metric, finding["subject"]) in standing
    if alert.pop("is_retired", False) and alert["resolved_on"]:
        alert["ending"] = {"reason": "replaced"}
    elif alert["resolved_on"] and is_standing and finding["suite"] in ("deliveries", "outcomes"):
        reason = "still_missing" if metric == "delivered_rows" else "uncorrected"
        alert["ending"] = {"reason": reason, "periods": [period]}
    elif alert["resolved_on"]:
        alert["ending"] = {"reason": "passed"}
    return alert


def _updates(wording: sa.Row[Any], lives: dict[int, list[tuple[date, Json]]]) -> Iterator[Json]:
    """What the open alerts said after a night was a record of its own, and is now their event."""
    night = wording.as_of
    for alert_id, (finding, diagnosis) in json.loads(wording.body)["alerts"].items():
        before = [alert for as_of, alert in lives[int(alert_id)] if as_of <= night][-1]
        yield {
            "version_id": wording.version_id,
            "alert_id": int(alert_id),
            "name": "updated",
            "day": night,
            "as_of": night,
            "recorded_at": datetime.combine(night, time()),
            "body": json.dumps(before | {"finding": _finding(finding), "diagnosis": diagnosis}),
        }


def _keep_progress(connection: sa.Connection) -> None:
    """So that nothing is judged or replayed into a night that was really run."""
    alerted = "value" if connection.dialect.name == "sqlite" else "CAST(value AS DATE)"
    insert = "INSERT INTO scorewatch_job_progress (version_id, job, night, last_record, settings)"
    op.execute(f"{insert} SELECT id, 'verdicts', as_of, 0, '' FROM scorewatch_versions")
    op.execute(
        f"{insert} SELECT version_id, 'alerts', {alerted}, 0, '' "
        "FROM scorewatch_marks WHERE name = 'alerted'"
    )


def _finding(old: Json) -> Json:
    kind, metric = old["kind"], old["metric"]
    if kind != "data":
        suite, is_column = kind, kind != "custom"
    elif metric in (*_OF_A_WHOLE_DELIVERY, *_OF_A_COLUMN):
        suite, is_column = "deliveries", metric in _OF_A_COLUMN
    else:
        suite, is_column = "run" if metric == "run" else "outcomes", False
    half = None
    if metric == "half_actual_to_expected":
        half = "safer" if old["summary"].startswith("The safer") else "riskier"
    # In the order of revision 2, so that a verdict which is given again has the same bytes.
    return {
        **{"suite": suite, "segment": old["segment"], "subject": old["subject"]},
        "is_column": is_column,
        **{
            name: old[name] for name in ("severity", "action", "period", "metric", "value", "limit")
        },
        **{"evidence": {}, "half": half, "summary": old["summary"]},
        **{"expectation": old["expectation"], "episode": old.get("episode") or "0001-01-01"},
    }
