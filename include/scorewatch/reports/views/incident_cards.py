"""Incidents, as the email, the pages and the pack show them."""

from dataclasses import dataclass
from functools import cached_property

from scorewatch.queries.reader import History
from scorewatch.reports.blocks import Card, Cell, Line, Table
from scorewatch.reports.views.alert_cards import ShownAlert, listing, severity_cell
from scorewatch.reports.wording import extent, symptoms, why_its_colour
from scorewatch.schemas.incident import Incident, nearness_to_cause


@dataclass(frozen=True)
class ShownIncident:
    history: History
    incident: Incident
    # The model file's version.
    own_version: str
    airflow_url: str | None

    @cached_property
    def alerts(self) -> list[ShownAlert]:
        """The lead first, and those that have ended last."""
        ordered = sorted(
            self.incident.alerts,
            key=lambda alert: (bool(alert.resolved_on), nearness_to_cause(alert)),
        )
        return [
            ShownAlert.of(self.history, alert, self.own_version, self.airflow_url)
            for alert in ordered
        ]

    @property
    def lead(self) -> ShownAlert:
        return self.alerts[0]

    @property
    def cause(self) -> str:
        version = self.lead.scope.version
        return self.incident.cause + (f" (version {version})" if version else "")

    @property
    def headline(self) -> str:
        """Return the cause and, for drift, the leading column, which its cause does not name."""
        finding, alerts = self.incident.lead.finding, self.incident.alerts
        has_change_point = any(alert.finding.kind == "change_point" for alert in alerts)
        # An alert of an earlier release has no `cause`, and is named after its column.
        if finding.kind != "stability" or has_change_point or not finding.cause:
            return self.cause
        return f"{self.cause}, led by {finding.subject}"

    @property
    def advice(self) -> str:
        return self.incident.advice

    @property
    def extent(self) -> str:
        return extent(self.incident)

    @property
    def why_its_colour(self) -> str:
        return why_its_colour(self.incident)

    @property
    def symptoms(self) -> str:
        return symptoms(self.incident)

    @property
    def href(self) -> str | None:
        return self.lead.link_to(self.incident.id)


def alerts_of(incidents: list[ShownIncident]) -> list[ShownAlert]:
    return [alert for shown in incidents for alert in shown.alerts]


def incident_table(name: str, title: str, incidents: list[ShownIncident]) -> Card | None:
    header = ["Incident", "Cause", "Severity", "Action", "Extent", "Alerts", "Opened", "Ended"]
    width = None if any(shown.incident.ended_on for shown in incidents) else -1
    rows: list[Line] = [
        [
            str(incident.id),
            Cell(shown.cause, href=shown.href, note=str(incident.acknowledgement or "")),
            severity_cell(incident.severity, incident.alerts),
            "None" if incident.ended_on else shown.advice,
            *(shown.extent, str(len(incident.alerts)), str(incident.opened_on)),
            Cell(str(incident.ended_on or ""), note=incident.ending),
        ]
        for shown in incidents
        for incident in [shown.incident]
    ]
    table = Table(header[:width], [row[:width] for row in rows])
    return listing(name, title, table, [(shown.lead, shown.lead.alert) for shown in incidents])
