"""An incident: one cause, with all the alerts that it explains."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from functools import cached_property

from scorewatch.common.hashing import compute_digest
from scorewatch.config.section import Duration
from scorewatch.schemas.alert import (
    ADVICE,
    Acknowledgement,
    Alert,
    AlertState,
    Closure,
    Gravity,
    Notification,
    NotificationState,
    precedence,
    severity_since,
)
from scorewatch.schemas.snapshot import ALL
from scorewatch.schemas.verdict import SHIFT_KINDS, Action, Finding, Severity, gravest

# By the metric of the alert that leads, or else by its kind.
_CAUSES = {
    "delivered_rows": "Missing or unreadable delivery",
    "identical_days": "Stale delivery",
    "misdated_share": "Stale delivery",
    "volume_ratio": "Unusual number of rows",
    "vanished_share": "Rows have stopped arriving",
    "baseline_rows": "Lost baseline",
    "run": "Failed run",
    "stability": "Shift in {}",
    "relationship": "{} no longer fits the other columns",
    "past_cutoff_odds": "Change in the share past the cut-off",
    "decisions": "More {}",
    "calibration": "Bads are not spread as predicted",
    "early_warning": "Early warning of too many bads",
    "ranking": "Weaker ranking",
    "revenue": "Lower revenue",
    "custom": "Suite {} failed",
}


@dataclass(frozen=True)
class Incident:
    """It is never stored: each alert holds the id of its incident, and all else follows."""

    id: int
    alerts: list[Alert]
    # What recipients have yet to be sent. Only `notifications.deduplication` sets it.
    notification: Notification | None = None

    @cached_property
    def current(self) -> list[Alert]:
        """The alerts that still hold, or all once none does. The nearest to the cause is first."""
        holding = [alert for alert in self.alerts if not alert.resolved_on]
        return sorted(holding or self.alerts, key=nearness_to_cause)

    @property
    def lead(self) -> Alert:
        return self.current[0]

    @property
    def others(self) -> list[Alert]:
        return self.current[1:]

    @property
    def _leading_changes(self) -> list[Alert]:
        """Return the change points, resolved or not, of an incident that a shift leads."""
        is_shift = self.lead.finding.kind in SHIFT_KINDS
        return [alert for alert in self.alerts if is_shift and alert.finding.kind == "change_point"]

    @property
    def cause(self) -> str:
        finding = self.lead.finding
        if changes := self._leading_changes:
            # It keeps its name when the first change point ends before the shifts that followed.
            finding = min(changes, key=nearness_to_cause).finding
        where = "" if finding.segment == ALL else f" ({finding.segment})"
        return _name_of_cause(finding) + where

    @property
    def severity(self) -> Severity:
        return gravest(alert.finding.severity for alert in self.current)

    @property
    def action(self) -> Action:
        """The gravest that its alerts call for in the whole book or in the lead's segment."""
        findings = [alert.finding for alert in self.current]
        near = [found.action for found in findings if found.segment in (ALL, findings[0].segment)]
        return min(near, key=list(ADVICE).index)

    @property
    def advice(self) -> str:
        return "Fix the run" if self.lead.finding.suite == "run" else ADVICE[self.action]

    @property
    def gravity(self) -> Gravity:
        scores = [alert.finding.severity for alert in self.current if alert.is_score_drift]
        return Gravity(
            severity=self.severity,
            action=self.action,
            # A suite's single incident is the whole model's, so it cannot spread.
            is_everywhere=any(
                alert.finding.segment == ALL or alert.grouping == "by_suite"
                for alert in self.current
            ),
            score_severity=gravest(scores) if scores else None,
        )

    @property
    def opened_on(self) -> date:
        return min(alert.opened_on for alert in self.alerts)

    @property
    def severity_since(self) -> date:
        """When an open incident took its colour. It may have opened earlier with the other."""
        return severity_since(self.alerts)

    @property
    def age(self) -> str:
        if self.ended_on:
            return f"opened on {self.opened_on}"
        if self.severity_since == self.opened_on:
            return f"open since {self.opened_on}"
        return f"opened on {self.opened_on}, {self.severity} since {self.severity_since}"

    @property
    def edition(self) -> str:
        """Changes with whatever someone who acknowledges it should have seen first."""
        seen = self.acknowledgement
        return compute_digest(
            self.cause, self.gravity.model_dump_json(), seen and seen.model_dump_json()
        )

    @property
    def began_on(self) -> date:
        """The first day whose accounts it touched, as far as the figures show."""
        # A change point has an estimated onset, whereas drift has only its window's first day.
        onsets = [alert.began_on for alert in self._leading_changes or [self.lead]]
        return min([*filter(None, onsets), self.opened_on])

    @property
    def is_over(self) -> bool:
        """Whether every check passes. One that was closed may have ended long before that."""
        return self.lead.resolved_on is not None

    @property
    def ended_on(self) -> date | None:
        ends = [alert.ended_on for alert in self.current]
        if not all(ends):
            return None
        return self.closure.on if self.closure else max(filter(None, ends))

    @property
    def closure(self) -> Closure | None:
        return next((alert.closure for alert in self.current if alert.closure), None)

    @property
    def acknowledgement(self) -> Acknowledgement | None:
        first = next((alert for alert in self.current if alert.acknowledgement), self.lead)
        is_covered = self.is_over or all(alert.acknowledgement for alert in self.current)
        return first.acknowledgement if is_covered else None

    @property
    def state(self) -> AlertState:
        if self.ended_on:
            return self.closure.state if self.closure else "resolved"
        return "acknowledged" if self.acknowledgement else "open"

    def is_overdue(self, day: date, allowed: Duration) -> bool:
        """Whether nobody has taken it on in the time allowed, or the date that they set is past."""
        if self.ended_on:
            return False
        if self.acknowledgement:
            return any(alert.has_lapsed(day) for alert in self.current)
        # Back through alerts that have since ended, as far as it has been open without a break.
        since = day
        for alert in sorted(
            self.alerts, key=lambda alert: alert.ended_on or date.max, reverse=True
        ):
            if (alert.ended_on or date.max) >= since:
                since = min(since, alert.reopened_on or alert.opened_on)
        has_lapsed = any(since <= alert.lapsed_on for alert in self.current if alert.lapsed_on)
        return has_lapsed or allowed.after(since) < day

    @property
    def monthly_cost(self) -> float | None:
        return self.lead.impact.monthly_cost if self.lead.impact else None

    @property
    def ending(self) -> str:
        """The lead's resolution or, if that only passed, that of the alert that ended last."""
        alert = self.lead
        if alert.ending and alert.ending.reason in ("passed", "superseded"):
            alert = max(self.current, key=lambda member: member.resolved_on or date.min)
        return str(self.closure or alert.ending or "")

    @property
    def episode(self) -> date:
        return max(alert.finding.episode for alert in self.current)

    @property
    def last_sent(self) -> NotificationState | None:
        return next((alert.last_sent for alert in self.current if alert.last_sent), None) or next(
            (alert.last_sent for alert in self.alerts if alert.last_sent), None
        )

    @property
    def urgency(self) -> tuple[object, ...]:
        """Sorts the incident to act on first to the front."""
        is_quiet = bool(self.ended_on), self.state == "acknowledged"
        return (*is_quiet, self.severity != "red", *precedence(self.lead.finding), self.id)


def nearness_to_cause(alert: Alert) -> tuple[int, float, int]:
    """Return a sort key. Drifting features are ranked by their effect on the score."""
    priority = alert.finding.priority if alert.grouping == "by_suite" else 0
    return alert.remoteness, -priority, alert.id


def joint_cost(incidents: Iterable[Incident]) -> float | None:
    """The largest of one model's costs. Each is its cohort's whole shortfall, so none add up."""
    return max(filter(None, (incident.monthly_cost for incident in incidents)), default=None)


def incidents_of(alerts: Iterable[Alert]) -> list[Incident]:
    """In the order of their ids."""
    members: dict[int, list[Alert]] = defaultdict(list)
    for alert in alerts:
        members[alert.incident].append(alert)
    return [Incident(number, members[number]) for number in sorted(members)]


def _name_of_cause(finding: Finding) -> str:
    if finding.cause:
        return finding.cause
    if finding.suite == "outcomes":
        return "Fault in the outcomes"
    if finding.kind == "calibration" and finding.half is None:
        return f"{'More' if (finding.value or 0) > 1 else 'Fewer'} bads than predicted"
    is_of_a_column = finding.metric not in _CAUSES and finding.kind != "relationship"
    if is_of_a_column and finding.action == "fix_data":
        return f"Fault in the feed of {finding.subject}"
    default = f"{finding.kind.replace('_', ' ').capitalize()} in {{}}"
    return _CAUSES.get(finding.metric, _CAUSES.get(finding.kind, default)).format(finding.subject)
