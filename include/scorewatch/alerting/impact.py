"""How many accounts an incident touches, and what it costs a month."""

from datetime import timedelta

import numpy as np

from scorewatch.common.periods import DEVELOPMENT, Period
from scorewatch.queries.reader import History
from scorewatch.schemas.alert import Impact
from scorewatch.schemas.incident import Incident
from scorewatch.schemas.queue import QUEUE
from scorewatch.schemas.snapshot import ALL
from scorewatch.schemas.verdict import MONTH_END_SUITES, SHIFT_KINDS, Finding

_FAULTS_COUNTED = timedelta(days=100)
_OF_COHORTS = ("ranking", "calibration", "revenue")


def impact_of(incident: Incident, history: History) -> Impact | None:
    finding = incident.lead.finding
    if finding.suite in ("run", "custom") or (last := history.last_day_with_rows()) is None:
        return None
    if finding.suite == "deliveries":
        return _of_deliveries(incident, history)
    if finding.suite in MONTH_END_SUITES:
        accounts = int(finding.evidence["accounts"])
        first, last = finding.period.first, finding.period.last
    elif finding.kind == "fairness" or finding.metric == QUEUE:
        accounts = int(finding.evidence.get("accounts", 0))
        first = max(finding.period.first, history.version.started_on or finding.period.first)
        last = min(last, finding.period.last)
    elif finding.kind in _OF_COHORTS or finding.suite == "outcomes":
        judged = history.cohort(finding.period, finding.segment)
        if not (judged and judged.cohort.reconciliation):
            return None
        accounts = judged.cohort.reconciliation.booked
        first, last = finding.period.first, finding.period.last
    else:
        first = max(history.model.scores.get_evaluation_window(last).first, incident.began_on)
        if finding.kind == "early_warning":
            first, last = finding.period.first, finding.period.last
        if finding.metric == "fault_ratio":
            first, last = incident.began_on, min(finding.period.last, last)
        counts = history.counts(Period(last, min(first, last), "trailing"), finding.segment)
        accounts = int(counts[history.snapshot.spans[0]].sum())
        if finding.kind in SHIFT_KINDS:
            accounts = _displaced(history, finding, counts)
    priced = [alert.finding for alert in incident.current if alert.finding.kind in _OF_COHORTS]
    cost = _monthly_cost(history, priced[0]) if priced else None
    return Impact(accounts=accounts, first=min(first, last), last=last, monthly_cost=cost)


def _displaced(history: History, shift: Finding, counts: np.ndarray) -> int:
    """The fewest rows that would have to change bins to restore development's shares."""
    snapshot = history.snapshot
    span = snapshot.get_column_slice(shift.subject)
    then, now = snapshot.development(shift.segment)[span], counts[span]
    return round(float(np.abs(now - now.sum() * then / then.sum()).sum() / 2))


def _of_deliveries(incident: Incident, history: History) -> Impact | None:
    """The rows of the faulty deliveries. A missing one's are not known."""
    finding = incident.lead.finding
    last = finding.period.last
    days = history.judged_days(max(incident.began_on, last - _FAULTS_COUNTED), last)
    rows = {
        when: day.rows * (fault.value or 0) if fault.metric.endswith("_share") else day.rows
        for when, (day, verdict) in days.items()
        for fault in verdict.findings
        if fault.key == finding.key and fault.metric != "baseline_rows"
    }
    if not any(rows.values()) or finding.metric in ("volume_ratio", "delivered_rows"):
        return None
    return Impact(accounts=round(sum(rows.values())), first=min(rows), last=max(rows))


def _monthly_cost(history: History, finding: Finding) -> float | None:
    """The cohort's revenue short of what its accounts would have earned at development's rate."""
    judged, development = (
        history.cohort(period, finding.segment) for period in (finding.period, DEVELOPMENT)
    )
    baseline = judged and development and development.cohort.baseline_for(judged.cohort)
    revenue = "book_revenue" if history.model.has_book_revenue else "net_revenue"
    rate = f"{revenue}_per_account"
    if not (judged and baseline and rate in judged.figures and rate in baseline.figures):
        return None
    if not (earned := judged.figures[rate]):
        return None
    accounts = judged.figures[revenue] / earned
    months = history.cohorts([ALL], ["month"], finding.period.first, finding.period.last)
    shortfall = (baseline.figures[rate] - earned) * accounts / max(len(months), 1)
    return shortfall if shortfall > 0 else None
