"""Alerts, their lives, and the evidence that goes with one."""

from dataclasses import dataclass, replace
from datetime import timedelta

import pyarrow as pa

from scorewatch.common.periods import Grain
from scorewatch.metrics.fairness import RATIO
from scorewatch.queries.reader import History
from scorewatch.queries.relationships import PairSeries
from scorewatch.reports.blocks import NO_SEGMENT, Card, Cell, Line, Table, figure, status_cell
from scorewatch.reports.kind_views import MONTH_END_PAGE, views_for
from scorewatch.reports.scope import Scope
from scorewatch.reports.views import (
    cohort_cards,
    decision_cards,
    early_cards,
    psi_cards,
)
from scorewatch.reports.views.bins import Histograms
from scorewatch.reports.views.decision_cards import queue_trend
from scorewatch.reports.views.fairness_cards import ratio_trend
from scorewatch.reports.wording import against_limit, topic
from scorewatch.schemas.alert import Alert, Event, severity_since
from scorewatch.schemas.groups import BEST_GROUP_RATIO
from scorewatch.schemas.queue import QUEUE
from scorewatch.schemas.snapshot import ALL
from scorewatch.schemas.verdict import MONTH_END_SUITES, SHIFT_KINDS, Finding

_EXPORTED = {"segment", "subject", "period", "metric", "value", "limit"}


@dataclass(frozen=True)
class ShownAlert:
    """An alert with the version that it belongs to."""

    scope: Scope
    alert: Alert

    @classmethod
    def of(cls, history: History, alert: Alert, own: str, airflow_url: str | None) -> ShownAlert:
        """`own` is the model file's version."""
        version = None if history.version.version == own else history.version.version
        # A group of an attribute is no segment, and has no pages of its own.
        segment = ALL if alert.finding.kind == "fairness" else alert.finding.segment
        return cls(Scope(history, segment, airflow_url, version), alert)

    @property
    def topic(self) -> str:
        version = self.scope.version
        return topic(self.alert) + (f" (version {version})" if version else "")

    @property
    def against_limit(self) -> str:
        return against_limit(self.alert)

    @property
    def diagnosis(self) -> list[str]:
        return self.alert.diagnosis or [self.alert.finding.summary]

    @property
    def href(self) -> str | None:
        return self.link_to(self.alert.id)

    def link_to(self, alert_id: int) -> str | None:
        return self.scope.link(f"alerts/{alert_id}", segment=ALL, version=None)

    @property
    def evidence_href(self) -> str | None:
        finding = self.alert.finding
        if finding.kind in SHIFT_KINDS:
            return self.scope.link("feature", column=finding.subject, period=finding.period)
        if finding.suite in MONTH_END_SUITES:
            return self.scope.link(MONTH_END_PAGE, period=finding.period)
        if finding.kind == "early_warning":
            return self.scope.link("performance")
        if finding.kind == "fairness":
            return self.scope.link("fairness", period=finding.period)
        if finding.period.grain in ("month", "quarter", "year") and finding.suite in (
            *views_for(self.scope.model).evidence,
            "outcomes",
        ):
            return self.scope.link("performance", cohort=finding.period)
        return None

    def evidence(self) -> Card | None:
        """The chart that shows it best."""
        card = self._chart()
        return card and replace(card, segment=self.scope.segment)

    def _chart(self) -> Card | None:
        scope, finding = self.scope, self.alert.finding
        if finding.suite in MONTH_END_SUITES and (month_ends := views_for(scope.model).month_ends):
            return month_ends.evidence(scope, finding)
        if finding.kind == "early_warning":
            return early_cards.warning_chart(scope, self.alert)
        if finding.kind == "fairness":
            metric = BEST_GROUP_RATIO if finding.metric == BEST_GROUP_RATIO else RATIO
            return ratio_trend(
                scope, finding.subject, finding.segment, finding.period.grain, metric
            )
        if finding.kind in (charts := views_for(scope.model).evidence):
            metric = charts.get(finding.metric, charts[finding.kind])
            is_quarter = finding.period.grain != "month"
            grain: Grain = "quarter" if is_quarter else "month"
            own = views_for(scope.model).own_evidence.get(finding.kind)
            card = own(scope, finding, grain) if own else None
            return card or cohort_cards.metric_trend(scope, metric, grain, finding)
        if finding.kind == "custom" or finding.suite == "run" or scope.last_day is None:
            return None
        if finding.kind == "relationship":
            return partners(scope.history, finding)
        grain, opened = scope.usual_grain, min(self.alert.opened_on, scope.last_day)
        # From well before it began, so that the change shows.
        first = opened - timedelta(days=60 if grain == "day" else 730)
        grain = "month" if scope.last_day - first > timedelta(days=400) else grain
        if not (results := scope.history.stability(grain, scope.segment, first)):
            return None
        if finding.metric == QUEUE:
            return queue_trend(scope, grain, results)
        if finding.kind == "decisions":
            return decision_cards.rate_trend(scope, finding, grain, results)
        if finding.kind not in SHIFT_KINDS:
            is_about_rows = finding.metric in ("delivered_rows", "volume_ratio", "vanished_share")
            return psi_cards.volume(scope, grain, results, finding) if is_about_rows else None
        column = scope.history.snapshot.subjects.index(finding.subject)
        card = None
        if finding.kind == "change_point":
            histograms = Histograms.of(scope, column, finding.period)
            card = histograms.build_change_card(grain, list(results), finding)
        return card or psi_cards.psi_trend(scope, column, grain, results)


def alert_table(name: str, title: str, alerts: list[ShownAlert]) -> Card | None:
    header = ["Incident", "Alert", "Severity", "Finding", "Opened", "Ended"]
    width = None if any(shown.alert.ended_on for shown in alerts) else -1
    rows: list[Line] = [
        [
            str(alert.incident),
            Cell(shown.topic, href=shown.href),
            severity_cell(alert.finding.severity, [alert]),
            Cell(alert.finding.summary, note=shown.against_limit),
            *(str(alert.opened_on), str(alert.ended_on or "")),
        ]
        for shown in alerts
        for alert in [shown.alert]
    ]
    table = Table(header[:width], [row[:width] for row in rows])
    return listing(name, title, table, [(shown, shown.alert) for shown in alerts])


def severity_cell(severity: str, alerts: list[Alert]) -> Cell:
    """With the date on which the alerts took this severity, if they opened with another."""
    since, opened = severity_since(alerts), min(alert.opened_on for alert in alerts)
    is_plain = since == opened or all(alert.ended_on for alert in alerts)
    return status_cell(severity, "" if is_plain else f"since {since}")


def listing(
    name: str, title: str, table: Table, alerts: list[tuple[ShownAlert, Alert]]
) -> Card | None:
    """A table with a row for each of these alerts, as it stood. Its download says which it is."""

    def export() -> pa.Table:
        keys = pa.Table.from_pylist(
            [
                {"version": shown.scope.history.version.version}
                | {"incident_id": shown.alert.incident, "alert_id": alert.id}
                | alert.finding.model_dump(mode="json", include=_EXPORTED)
                for shown, alert in alerts
            ]
        )
        said = table.to_arrow()
        return pa.table([*said.columns, *keys.columns], [*said.column_names, *keys.column_names])

    card = Card(name, title, table=table, export=export, is_long=True, segment=NO_SEGMENT)
    return card if alerts else None


def event_table(alerts: list[ShownAlert]) -> Card | None:
    """What happened to these alerts, the latest first, even after a pack's period."""
    by_id = {shown.alert.id: shown for shown in alerts}
    versions = {shown.scope.history.version.id: shown.scope.history.version for shown in alerts}
    events = [
        (event, by_id[event.alert.id])
        for version in versions.values()
        for event in History(version).events()
        if event.alert.id in by_id
    ]
    events = sorted(events, key=lambda pair: pair[0].on)[::-1]
    rows: list[Line] = [
        [
            str(event.on),
            Cell(shown.topic, href=shown.href),
            event.name.capitalize(),
            status_cell(event.alert.finding.severity),
            _what_happened(event),
        ]
        for event, shown in events
    ]
    table = Table(["Night", "Alert", "Event", "Severity", "Detail"], rows)
    return listing("events", "History", table, [(shown, event.alert) for event, shown in events])


def _what_happened(event: Event) -> str:
    alert = event.alert
    details = {
        "acknowledged": alert.acknowledgement,
        "lapsed": "The acknowledgement ran out.",
        "resolved": alert.ending,
        "closed": alert.closure,
        "remediated": alert.closure,
    }
    return str(details.get(event.name) or alert.finding.summary)


def proposal_cards(scope: Scope, unresolved: list[Alert]) -> list[Card]:
    """Only while a calibration alert is open."""
    findings = (alert.finding for alert in unresolved)
    is_due = any((finding.kind, finding.segment) == ("calibration", ALL) for finding in findings)
    if not is_due or (proposal := scope.then.proposal()) is None:
        return []
    style = ",.0f" if scope.model.score.kind == "points" else ".4f"
    rows = [
        [figure(old, style), figure(new, style), figure(new - old, f"+{style}")]
        for old, new in proposal.table
    ]
    held = {True: "Held in trial", False: "No gain in trial", None: "Untried"}[proposal.held]
    effects: list[Line] = [
        [effect.heading, figure(effect.before, effect.style), figure(effect.after, effect.style)]
        for effect in proposal.effects()
        if effect.before is not None
    ]
    header = [f"On {proposal.tried_on}", "As it is", "Recalibrated"]
    table = Table(header, effects) if effects else None
    return [
        Card(
            "proposal",
            "Proposed recalibration",
            "Scorewatch proposes; it never changes a model.",
            table=table,
            sentences=proposal.sentences(),
            across=2,
            tag="Did not hold" if proposal.has_failed else held,
            segment=ALL,
            about={"tried_on": proposal.tried_on},
        ),
        Card(
            "new-scores",
            "Old and new scores",
            proposal.formula,
            table=Table(["Old", "New", "Change"], rows),
            across=2,
            segment=ALL,
            about={"formula": proposal.formula},
        ),
    ]


def partners(history: History, finding: Finding) -> Card | None:
    """How a column moved with others in development, and how it does now."""
    subjects = history.snapshot.subjects
    column = subjects.index(finding.subject)
    rows: list[Line] = [
        [
            subjects[change.partner],
            figure(change.reference, ".2f"),
            figure(change.current, ".2f"),
            figure(change.lost_share, ".0%"),
        ]
        for change in PairSeries(history, finding.period.last).compare_with_development(column)
    ]
    table = Table(["With", "In development", str(finding.period), "Lost"], rows)
    note = "Correlations of the columns' bins, on a sample of each day's rows."
    title = f"How {finding.subject} moves with other columns"
    about = {"subject": finding.subject, "period": finding.period}
    return Card("relationships", title, note, table=table, about=about) if rows else None
