"""Report an outage, which is a failed store or a broken model file, without the outbox."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import date
from email.message import EmailMessage
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from scorewatch.common.errors import ScorewatchError, ServiceError, UsageError
from scorewatch.config.alerts import Address, Alerts, Channel
from scorewatch.config.broken_file import guess_model_name, iter_section_texts
from scorewatch.config.load import load_model
from scorewatch.config.model import Model
from scorewatch.notifications.channels import build_requests, load_services
from scorewatch.notifications.dispatcher import Dispatcher, build_message_id, serialise_email
from scorewatch.notifications.notice import Notice, PagerEvent
from scorewatch.notifications.outage_markers import (
    OutageMarker,
    load_markers,
    remove_marker,
    save_marker,
)
from scorewatch.notifications.transport import Transport
from scorewatch.queries.reader import histories, last_settings
from scorewatch.store.database import get_utc_now, open_database

_ADDRESS = TypeAdapter(Address)


def report_lost_night(model: Model, day: date, causes: Sequence[str], transport: Transport) -> str:
    """Returns what became of the message. Raises if nobody got it."""
    paragraphs = [
        f"The run of {model.name} for {day} failed, and its alerts could not be recorded or sent. "
        "Until this is fixed, the pages show older results.",
        *dict.fromkeys(causes),
        "Fix the cause, then run it again, or clear it in Airflow. "
        "The next run also counts the missed days.",
    ]
    subject = f"{model.name} red: the run for {day} failed"
    marker = OutageMarker(model_name=model.name, reported_at=get_utc_now())
    return _send_outage(marker, day, subject, paragraphs, model.alerts, transport)


def report_broken_file(file: Path, fault: str, day: date, transport: Transport) -> str:
    """To whoever the file still names, else to those of the model's last run."""
    name, section = guess_model_name(file), " ".join(iter_section_texts(file, "alerts"))
    to, senders = _addresses(section, "to"), _addresses(section, "from")
    channels = _channels(section)
    sender = next(iter(senders), None)
    alerts = Alerts.model_validate({"to": to, "from": sender, "channels": [*channels.values()]})
    if not (to or channels) and (stored := last_settings(name)):
        alerts = stored.alerts
    if not (alerts.to or alerts.channels):
        raise UsageError("Nobody was told: neither the file nor the store names a recipient.")
    return report_unmonitored(name, alerts, fault, file, day, transport)


def report_unmonitored(
    name: str, alerts: Alerts, fault: str, file: Path | str, day: date, transport: Transport
) -> str:
    paragraphs = [
        f"{name} is not being monitored, because its model file cannot be used.",
        fault,
        f"Correct it and run: scorewatch check {file}",
        "Monitoring then resumes, and counts the missed days. Until then this message comes daily.",
    ]
    subject = f"{name} red: fix the model file"
    model_file = file.absolute() if isinstance(file, Path) else None
    marker = OutageMarker(model_name=name, model_file=model_file, reported_at=get_utc_now())
    return _send_outage(marker, day, subject, paragraphs, alerts, transport)


def _addresses(section: str, key: str) -> list[str]:
    """Those that follow the key, up to the next key."""
    pieces = re.split(r"\b(\w{1,20}) *:", section)
    text = " ".join(it for name, it in zip(pieces[1::2], pieces[2::2], strict=True) if name == key)
    found = []
    for word in re.split(r"[\s,;\[\]{}<>\"]+", text):
        with suppress(ValidationError):
            found.append(_ADDRESS.validate_python(word.strip("'")))
    return list(dict.fromkeys(found))


def _channels(section: str) -> dict[str, Channel]:
    """By name."""
    found = re.findall(r"""\b(url_env|connection) *: *["']?([\w.-]+)""", section)
    return {name: Channel.model_validate({key: name}) for key, name in found}


def _send_outage(
    marker: OutageMarker,
    run_date: date,
    subject: str,
    paragraphs: list[str],
    alerts: Alerts,
    transport: Transport,
) -> str:
    """Send to `alerts.to` and to every channel, whatever its severity. Raise if nobody got it."""
    text, notes, errors = "\n\n".join(paragraphs), [], []

    @contextmanager
    def collect_errors() -> Iterator[None]:
        try:
            yield
        except ScorewatchError as error:
            errors.append(error)

    if alerts.uses_email:
        with collect_errors():
            name = f"{marker.model_name}.{run_date}"
            notes.append(_send_email(name, subject, text, alerts, transport))
    event = PagerEvent(key=_get_outage_key(marker), action="trigger", summary=f"{subject}\n{text}")
    notice = Notice(title=subject, body=text, tone="failure", pager_events=(event,))
    for channel in alerts.channels:
        with collect_errors():
            for name, service in load_services(channel).items():
                with collect_errors():
                    notes += [send() for send in build_requests(name, service, notice).values()]
    if not notes:
        raise errors[0]
    if alerts.channels:
        try:
            save_marker(marker)
        except ScorewatchError as error:
            notes.append(f"The channels will not be told when this ends. {error}")
    return " ".join([*notes, *map(str, errors)])


def _send_email(name: str, subject: str, text: str, alerts: Alerts, transport: Transport) -> str:
    message, sender = EmailMessage(), alerts.sender or transport.sender
    message["Subject"] = subject
    message.set_content(text)
    content = serialise_email(message, build_message_id(name, text), alerts.to, sender)
    refused, note = transport.send(content, alerts.to)
    if refused and set(refused) == set(alerts.to):
        raise ServiceError(note)
    return note


def enqueue_recovery(model: Model, run_date: date, transport: Transport) -> list[str]:
    """Add a notice to the outbox for each reported outage that this run shows to be over.

    Return the error's message if the markers cannot be read. The next run then tries again.
    """
    if not model.alerts.channels:
        return []
    try:
        for marker in load_markers():
            if _is_outage_over(marker, model):
                dispatcher = Dispatcher(open_database(), model.name, model.alerts, transport)
                notice = _build_recovery_notice(marker, model, run_date)
                for severity in sorted({channel.severity for channel in model.alerts.channels}):
                    dispatcher.add_notice(notice, severity, model.name, marker.model_dump_json())
                remove_marker(marker)
    except ScorewatchError as error:
        return [str(error)]
    return []


def _is_outage_over(marker: OutageMarker, model: Model) -> bool:
    if marker.model_file is None or not marker.model_file.exists():
        return marker.model_name == model.name
    try:
        return load_model(marker.model_file).name == model.name
    except ScorewatchError:
        return False


def _build_recovery_notice(marker: OutageMarker, model: Model, run_date: date) -> Notice:
    has_incidents = any(history.open_incidents() for history in histories(model.name))
    return Notice(
        title=f"[resolved] {model.name}: monitoring has resumed",
        body=f"The run for {run_date} read the model file and reached the store.",
        tone="info" if has_incidents else "success",
        pager_events=(PagerEvent(key=_get_outage_key(marker), action="resolve"),),
    )


def _get_outage_key(marker: OutageMarker) -> str:
    return f"{marker.model_name}/outage"
