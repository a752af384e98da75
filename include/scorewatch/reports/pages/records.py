"""The pages of a model's alerts, and of its limits and packs."""

from dataclasses import replace

from scorewatch.common.periods import Period
from scorewatch.reports.blocks import Card, Cell, Section, Table
from scorewatch.reports.pages.page import NotFoundError, Page, Visit
from scorewatch.reports.scope import page_url
from scorewatch.reports.views import alert_cards, setup
from scorewatch.reports.views.expectation_card import expectation_card
from scorewatch.reports.views.incident_cards import ShownIncident, alerts_of, incident_table


def alert_list(visit: Visit) -> Page:
    incidents = visit.incidents(unresolved=False)
    still_open = [shown for shown in incidents if not shown.incident.ended_on]
    ended = sorted(incidents[len(still_open) :], key=lambda shown: str(shown.incident.ended_on))
    cards = [
        incident_table("unresolved", "Open incidents", still_open),
        alert_cards.alert_table("open-alerts", "Their alerts", alerts_of(still_open)),
        incident_table("resolved", "Past incidents", ended[::-1]),
        alert_cards.event_table(alerts_of(incidents)),
    ]
    note = "" if still_open else "No alert is open." if incidents else "No alert has been raised."
    return Page("Alerts", [Section("alerts", "Incidents", cards, note)], is_by_segment=False)


def one_alert(visit: Visit, alert_id: int) -> Page:
    """Under its incident. The first alert's page is the incident's own, and charts its cause."""
    for incident in visit.incidents(unresolved=False):
        for shown in incident.alerts:
            if shown.alert.id == alert_id:
                return _alert_page(incident, shown)
    raise NotFoundError(f"{visit.model.name} has no alert {alert_id}.")


def _alert_page(incident: ShownIncident, shown: alert_cards.ShownAlert) -> Page:
    alert, finding = shown.alert, shown.alert.finding
    is_first = alert.id == incident.incident.id
    charted = incident.lead if is_first else shown
    # Advice on an alert that has ended is out of date.
    told = [finding.summary, str(alert.ending)] if alert.ending else shown.diagnosis
    said = [" ".join(told)]
    cards = [
        charted.evidence(),
        *alert_cards.proposal_cards(
            charted.scope, [] if charted.alert.ended_on else [charted.alert]
        ),
        None if shown is incident.lead else Card("finding", shown.topic, sentences=said),
        expectation_card(shown.scope.history.version, finding),
        alert_cards.alert_table("alerts", "The incident's alerts", incident.alerts),
        alert_cards.event_table(incident.alerts if is_first else [shown]),
    ]
    section = Section("evidence", "Evidence", cards)
    about = {"version": incident.history.version.version, "alert_id": alert.id}
    section.cards = [replace(card, about={**card.about, **about}) for card in section.cards]
    title = f"{'Incident' if is_first else 'Alert'} {alert.id}"
    return Page(title, [section], (), [incident], is_by_segment=False)


def limits_and_packs(visit: Visit) -> Page:
    title = "Limits and packs"
    if (scope := visit.scope) is None:
        note = "From the model file. No run has used them yet."
        return Page(
            title, [Section("setup", title, [setup.limits(visit.model)], note)], is_by_segment=False
        )
    history = scope.history
    cards = [
        setup.limits(history.model),
        setup.limit_changes(history),
        setup.definitions(history),
        _packs(visit),
        setup.recent_runs(history),
    ]
    return Page(
        title, [Section("setup", title, cards, "As the latest run used them.")], is_by_segment=False
    )


def _packs(visit: Visit) -> Card | None:
    ends = [history.version.as_of for history in visit.versions if history.version.as_of]
    starts = [day for history in visit.versions if (day := history.version.started_on)]
    if not (starts and ends):
        return None
    months = Period(max(ends), min(starts), "year").months()
    periods = {*months, *(Period.quarter(month.last) for month in months)}
    rows = [
        [
            Cell(str(period), note="unfinished" if period.last > max(ends) else ""),
            *(
                Cell(label, href=page_url(visit.airflow_url, visit.model.name, file, period=period))
                for label, file in (("Document", "pack.html"), ("Workbook", "pack.xlsx"))
            ),
        ]
        for period in sorted(periods, reverse=True)
    ]
    table = Table(["Period", "To read or print", "To recompute"], rows)
    return Card("packs", "Review packs", table=table, is_long=True)
