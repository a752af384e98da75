"""What a channel is told of a night: a few lines, which fit a chat message or a page."""

from datetime import date
from textwrap import shorten

from scorewatch.config.model import Model
from scorewatch.notifications.notice import Notice, PagerEvent, Tone
from scorewatch.queries.reader import History
from scorewatch.reports.email import MOST_TOLD, subject_line
from scorewatch.reports.views.incident_cards import ShownIncident
from scorewatch.schemas.incident import Incident
from scorewatch.schemas.verdict import Severity
from scorewatch.store.alerts import was_ever_red

_MOST_SUMMARY_CHARACTERS = 200


def notice_for(
    least: Severity,
    model: Model,
    night: date,
    incidents: list[tuple[History, Incident]],
    airflow_url: str | None,
) -> Notice | None:
    """For the channels that hear of this severity and worse. None if they have no news."""
    shown = [
        ShownIncident(history, incident, model.version, airflow_url)
        for history, incident in incidents
        if least in ("amber", incident.severity)
        # Whoever was paged for it hears of its end, though it had eased by then.
        or (incident.ended_on and was_ever_red(history.version, incident))
    ]
    if not (news := [each for each in shown if each.incident.notification]):
        return None
    still_open = [each for each in shown if not each.incident.ended_on]
    paragraphs = [_paragraph(each) for each in news[:MOST_TOLD]]
    more = f" {len(news) - MOST_TOLD} more incidents have news." if news[MOST_TOLD:] else ""
    paragraphs.append(f"Version {model.version}, night of {night}.{more}")
    tone: Tone = "failure" if news[0].incident.severity == "red" else "warning"
    if news[0].incident.ended_on:
        tone = "info" if still_open else "success"
    title = subject_line(model, news[0], still_open)
    return Notice(
        title=title,
        body="\n\n".join(paragraphs),
        tone=tone,
        urls=tuple(filter(None, (each.href for each in news[:MOST_TOLD]))),
        pager_events=tuple(
            event for each in news for event in _build_pager_events(model, each, least, night)
        ),
    )


def _build_pager_events(
    model: Model, shown: ShownIncident, min_severity: Severity, run_date: date
) -> list[PagerEvent]:
    incident = shown.incident
    resolve = PagerEvent(key=f"{model.name}/{incident.id}", action="resolve")
    if incident.ended_on:
        return [resolve]
    trigger = PagerEvent(
        key=resolve.key,
        action="trigger",
        summary=f"{subject_line(model, shown, [shown])}\n{_paragraph(shown)}",
        tone="failure" if incident.severity == "red" else "warning",
        url=shown.href,
    )
    # A trigger on an open key pages nobody, so an escalation resolves the earlier page first.
    is_escalation = incident.notification in ("worsened", "changed", "lapsed")
    was_paged = min_severity == "amber" or incident.severity_since < run_date
    return [resolve, trigger] if is_escalation and was_paged else [trigger]


def _paragraph(shown: ShownIncident) -> str:
    incident = shown.incident
    if incident.ended_on:
        heading, text = str(incident.state), incident.ending
    else:
        heading, text = f"{incident.severity}: {shown.advice}", incident.lead.finding.summary
    lines = [
        f"Incident {incident.id}, {heading}. {shown.cause}.",
        shorten(text, _MOST_SUMMARY_CHARACTERS, placeholder=" …"),
        shown.href,
    ]
    return "\n".join(filter(None, lines))
