"""The alert email."""

import logging
from datetime import date
from email.message import EmailMessage

from scorewatch.common.errors import describe_error
from scorewatch.config.model import Model
from scorewatch.queries.reader import History
from scorewatch.reports.blocks import Card
from scorewatch.reports.rendering import render
from scorewatch.reports.scope import page_url
from scorewatch.reports.views.incident_cards import ShownIncident
from scorewatch.schemas.incident import Incident

# Mail clients cut a long message short, and nobody reads a longer table.
MOST_LISTED = 15
# So many incidents with news are told in full.
MOST_TOLD = 3
CHART_WIDTH = 420
_CHART_ID = "chart@scorewatch"
_NEWS = {
    "opened": "new",
    "worsened": "now worse",
    "changed": "it has changed",
    "lapsed": "its acknowledgement ran out",
}


def alert_email(
    model: Model, night: date, incidents: list[tuple[History, Incident]], airflow_url: str | None
) -> EmailMessage:
    """`incidents` are those with news and those still open, the most urgent first."""
    shown = [ShownIncident(*pair, model.version, airflow_url) for pair in incidents]
    shown.sort(key=lambda each: not each.incident.notification)
    lead, *others = shown
    told = [each for each in others if each.incident.notification and not each.incident.ended_on]
    told = told[: MOST_TOLD - 1]
    rows = others[len(told) :]
    still_open = [each for each in shown if not each.incident.ended_on]
    card, image = _chart(lead)
    values = {
        "model": model,
        "night": night,
        "NEWS": _NEWS,
        "told": [lead, *told],
        "still_open": still_open,
        "href": airflow_url and page_url(airflow_url, model.name),
    }
    message = EmailMessage()
    message["Subject"] = subject_line(model, lead, still_open)
    message.set_content(render("alert_email.txt", **values, rows=rows))
    html = render(
        "alert_email.html",
        **values,
        rows=rows[:MOST_LISTED],
        left_out=len(rows[MOST_LISTED:]),
        card=card,
        image=_CHART_ID,
    )
    message.add_alternative(html, subtype="html")
    if image and (body := message.get_body(("html",))):
        body.add_related(
            image, "image", "png", cid=f"<{_CHART_ID}>", disposition="inline", filename="chart.png"
        )
    return message


def subject_line(model: Model, lead: ShownIncident, still_open: list[ShownIncident]) -> str:
    return _one_line(_subject(model, lead, still_open))


def _subject(model: Model, lead: ShownIncident, still_open: list[ShownIncident]) -> str:
    incident, cause = lead.incident, lead.headline[:80]
    reds = sum(each.incident.severity == "red" for each in still_open)
    if incident.ended_on and not still_open:
        how = f", {incident.state}" if incident.closure else ""
        return f"[resolved] {model.name}: {cause}{how}"
    if incident.ended_on:
        worst = "red" if reds else "amber"
        return f"[still {worst}] {model.name}: {len(still_open)} open; {incident.state}: {cause}"
    more = {
        "worsened": ", now worse",
        "changed": ", changed",
        "lapsed": ", acknowledgement ran out",
    }.get(incident.notification or "", "")
    if incident.severity == "amber" and reds:
        more += f", and {reds} red still open"
    elif len(still_open) > 1:
        more += f", and {len(still_open) - 1} more"
    return f"[{incident.severity}] {model.name}: {lead.advice} ({cause}{more})"


def _one_line(text: str) -> str:
    """Users' names stay text: no line break, and nothing that reads as an encoded word."""
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    return " ".join(printable.split()).replace("=?", "= ?")


def _chart(shown: ShownIncident) -> tuple[Card | None, bytes | None]:
    try:
        from scorewatch.reports.charts.images import as_png

        if (card := shown.lead.evidence()) and card.chart:
            return card, as_png(card.chart, CHART_WIDTH)
    except Exception as error:
        # The words are the alert; a picture is never worth holding them back for.
        logging.getLogger(__name__).warning("The email has no chart. %s", describe_error(error))
    return None, None
