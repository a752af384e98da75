"""The states of an alert: it opens, may worsen or be acknowledged, resolves, and may reopen."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date

from scorewatch.checks.base import SYMPTOM, Check, Selection
from scorewatch.schemas.alert import (
    ESCALATIONS,
    Acknowledgement,
    Alert,
    Change,
    Closure,
    Ending,
    EventName,
    precedence,
)
from scorewatch.schemas.verdict import AlertKey, Finding


class AlertStateMachine:
    """Applies one night's transitions to a version's alerts, and records them as events."""

    def __init__(self, run_date: date, alerts: Sequence[Alert]) -> None:
        """`alerts` are those that are unresolved, or resolved recently enough to reopen."""
        self.run_date = run_date
        # By alert id, as the previous night left them.
        self.previous = {alert.id: alert.model_copy() for alert in alerts}
        # By object identity, since a new alert has no id until it is stored.
        self._changes = {id(alert): Change(alert, []) for alert in alerts}

    def get_unresolved(self) -> list[Alert]:
        return [alert for alert, _ in self._changes.values() if not alert.resolved_on]

    def get_current(self) -> list[Alert]:
        """Return the alerts that are unresolved, or were resolved tonight."""
        return [
            alert for alert, events in self._changes.values() if events or not alert.resolved_on
        ]

    def get_changes(self) -> list[Change]:
        """Return the alerts that need storing, in the order in which they opened."""
        changes = [
            Change(alert, events or ["updated"])
            for alert, events in self._changes.values()
            if events or alert != self.previous[alert.id]
        ]

        def get_sort_key(change: Change) -> tuple[object, ...]:
            finding = change.alert.finding
            return change.alert.opened_on, finding.severity != "red", precedence(finding)

        return sorted(changes, key=get_sort_key)

    def apply_selection(self, check: Check, selection: Selection) -> None:
        """Open, update or resolve the alerts of `check`.

        An alert with no finding stays open unless `selection.resolve_alert` gives a resolution,
        or a finding with another cause has taken its key. Missing data resolves nothing.
        """
        findings_by_key: dict[AlertKey, list[Finding]] = defaultdict(list)
        for finding in selection.findings:
            findings_by_key[finding.key].append(finding)
        alerts_by_key: dict[AlertKey, list[Alert]] = defaultdict(list)
        for alert, _ in self._changes.values():
            if alert.finding.suite == check.suite:
                alerts_by_key[alert.finding.key].append(alert)
        for key in {**alerts_by_key, **findings_by_key}:
            alerts = sorted(alerts_by_key[key], key=lambda item: (bool(item.resolved_on), -item.id))
            *matched, unmatched = _match_findings(check, alerts, findings_by_key[key])
            for alert, findings in zip(alerts, matched, strict=True):
                if findings:
                    self._update(alert, check.choose_finding(findings))
                    _record_causes(check, alert, findings)
                elif not alert.resolved_on:
                    fallback = Ending(reason="superseded") if findings_by_key[key] else None
                    if resolution := selection.resolve_alert(alert) or fallback:
                        alert.resolved_on, alert.ending = self.run_date, resolution
                        self.record_event("resolved", alert)
            if unmatched:
                alert = Alert(finding=check.choose_finding(unmatched), opened_on=self.run_date)
                _record_causes(check, alert, unmatched)
                self._changes[id(alert)] = Change(alert, ["opened"])

    def expire_acknowledgements(self) -> None:
        for alert in self.get_unresolved():
            if alert.has_lapsed(self.run_date):
                alert.acknowledgement, alert.lapsed_on = None, self.run_date
                self.record_event("lapsed", alert)

    def acknowledge(self, alert: Alert, acknowledgement: Acknowledgement) -> None:
        if not alert.acknowledgement:
            alert.acknowledgement = acknowledgement
            self.record_event("acknowledged", alert)

    def close(self, alert: Alert, closure: Closure) -> None:
        if alert.closure is None:
            self.record_event(closure.state, alert)
        alert.close(closure)

    def record_event(self, name: EventName, alert: Alert) -> None:
        if name not in (events := self._changes[id(alert)].events):
            events.append(name)

    def _update(self, alert: Alert, finding: Finding) -> None:
        previous = alert.finding
        severities = previous.severity, finding.severity
        is_worse = (
            severities == ("amber", "red")
            or (previous.action, finding.action) in ESCALATIONS
            or (finding.episode > previous.episode and not alert.acknowledgement)
        )
        if finding.episode < previous.episode:
            finding = finding.model_copy(update={"episode": previous.episode})
        alert.finding = finding
        if alert.resolved_on:
            alert.resolved_on, alert.ending, alert.reopened_on = None, None, self.run_date
            self.record_event("reopened", alert)
        elif is_worse:
            self.record_event("worsened", alert)
        elif severities == ("red", "amber"):
            self.record_event("eased", alert)


def _match_findings(
    check: Check, alerts: Sequence[Alert], findings: Sequence[Finding]
) -> list[list[Finding]]:
    """Return the findings of each of one key's `alerts`, and lastly those that need a new alert.

    A finding belongs to the alert that has its cause, or else to one that has no cause yet.
    Causes that first appear on the same night share an alert.
    """
    groups: list[list[Finding]] = [[] for _ in range(len(alerts) + 1)]
    index_by_cause = {
        cause_id: index
        for index, alert in reversed(list(enumerate(alerts)))
        for cause_id in alert.cause_ids or [SYMPTOM]
    }
    default_index, symptoms = index_by_cause.get(SYMPTOM, len(alerts)), []
    for finding in findings:
        if (cause_id := check.get_cause_id(finding)) == SYMPTOM:
            symptoms.append(finding)
        else:
            groups[index_by_cause.get(cause_id, default_index)].append(finding)
    next(filter(None, groups), groups[0]).extend(symptoms)
    return groups


def _record_causes(check: Check, alert: Alert, findings: Sequence[Finding]) -> None:
    alert.cause_ids = alert.cause_ids or sorted(set(map(check.get_cause_id, findings)) - {SYMPTOM})
