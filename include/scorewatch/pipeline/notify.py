"""End the night: report a failed step, and tell each recipient once of what changed."""

from collections.abc import Sequence
from datetime import date
from email.message import EmailMessage

from scorewatch.alerting.policy import ends_without_email
from scorewatch.checks.external import RunCheck
from scorewatch.checks.registry import get_checks
from scorewatch.common import environment
from scorewatch.common.errors import describe_error
from scorewatch.common.hashing import compute_digest
from scorewatch.config.model import Model
from scorewatch.notifications.deduplication import load_incidents_to_notify, record_notifications
from scorewatch.notifications.dispatcher import Dispatcher
from scorewatch.notifications.heartbeat import beat
from scorewatch.notifications.transport import Transport
from scorewatch.pipeline.alert_records import process_alerts
from scorewatch.pipeline.night import Night, refuse_wrong_dates
from scorewatch.queries.reader import History
from scorewatch.schemas.incident import Incident
from scorewatch.store.alerts import load_alerts
from scorewatch.store.database import open_database
from scorewatch.store.outbox import count_outbox_messages
from scorewatch.store.versions import Version, load_model_versions, register_version


def record_night(
    model: Model,
    day: date,
    failures: Sequence[str],
    transport: Transport,
    airflow_url: str | None = None,
) -> None:
    """Put its news in the outbox. `failures` are those of steps that could not finish."""
    refuse_wrong_dates(model, day, None)
    database = open_database()
    with database.transaction():
        version = register_version(database, model)
        if (version.as_of or day) <= day:
            version = version.updated(as_of=day)
            _report_failures(Night(model, version, day), failures)
            if not failures:
                version.updated(finished_on=day)
        version.add_run(day, " ".join(failures))
    if version.as_of == day:
        write_news(model, day, load_model_versions(database, model.name), transport, airflow_url)


def send_news(model: Model, is_finished: bool, transport: Transport) -> list[str]:
    """Returns what became of each message. A night whose news is stuck gives no heartbeat."""
    notes = Dispatcher(open_database(), model.name, model.alerts, transport).send_pending()
    return notes + beat(model.name) if is_finished else notes


def _report_failures(night: Night, failures: Sequence[str]) -> None:
    """Open or resolve the alert that a step failed."""
    unresolved = load_alerts(night.version, since=date.max)
    if failures or any(alert.finding.suite == "run" for alert in unresolved):
        process_alerts(night.history, night.day, [RunCheck(failures)])


def write_news(
    model: Model, day: date, versions: list[Version], transport: Transport, airflow_url: str | None
) -> None:
    incidents = [
        (History(version), incident)
        for version in versions
        for incident in load_incidents_to_notify(version)
    ]
    incidents.sort(key=lambda pair: pair[1].urgency)
    news = [
        (incident.id, incident.notification) for _, incident in incidents if incident.notification
    ]
    if not news:
        for version in versions if incidents else ():
            record_notifications(version, day)
        return
    database = versions[0].database
    dispatcher = Dispatcher(database, model.name, model.alerts, transport)
    name, occasion = (
        f"{model.name}.{day}",
        compute_digest(count_outbox_messages(database, model.name), news),
    )
    mailed = [
        pair for pair in incidents if not ends_without_email(pair[1], get_checks(pair[0].model))
    ]
    has_email = model.alerts.uses_email and any(incident.notification for _, incident in mailed)
    email = _email(model, day, mailed, airflow_url) if has_email else None
    notices = {}
    for least in sorted({channel.severity for channel in model.alerts.channels}):
        from scorewatch.pipeline.notices import notice_for

        notices[least] = notice_for(least, model, day, incidents, airflow_url)
    with database.transaction():
        if email:
            dispatcher.add_email(email, name, occasion)
        for least, notice in notices.items():
            if notice:
                dispatcher.add_notice(notice, least, name, occasion)
        for version in versions:
            record_notifications(version, day)


def _email(
    model: Model, day: date, incidents: list[tuple[History, Incident]], airflow_url: str | None
) -> EmailMessage:
    try:
        # Charts are slow to import and to draw, so only a night with news does either.
        from scorewatch.reports.email import alert_email

        return alert_email(model, day, incidents, airflow_url)
    except Exception as error:
        if environment.is_debugging():
            raise
        return _plain_email(
            model, day, [incident for _, incident in incidents], describe_error(error)
        )


def _plain_email(model: Model, day: date, incidents: list[Incident], cause: str) -> EmailMessage:
    """For when the usual one cannot be made. It uses nothing but the alerts themselves."""
    paragraphs = [
        f"Incident {incident.id}, {incident.severity}, {incident.notification or 'still open'}: "
        f"{incident.cause}. {incident.ending or incident.advice + '.'} "
        f"{' '.join(incident.lead.diagnosis)}"
        for incident in incidents
    ]
    severities = {incident.severity for incident in incidents if not incident.ended_on}
    state = next((worst for worst in ("red", "amber") if worst in severities), "resolved")
    message = EmailMessage()
    message["Subject"] = f"[{state}] {model.name}: alerts changed on {day}"
    message.set_content("\n\n".join([*paragraphs, f"The usual email could not be made. {cause}"]))
    return message
