"""What the recent deliveries' faults mean for their alerts."""

from datetime import date, timedelta

from scorewatch.checks.base import (
    AlertContext,
    Check,
    Selection,
    build_data_resolution,
)
from scorewatch.checks.deliveries.volume import format_holiday_hint
from scorewatch.common.periods import format_day_ranges
from scorewatch.config.model import Model
from scorewatch.queries.reader import History
from scorewatch.schemas.alert import REOPEN_WITHIN, Alert, Ending
from scorewatch.schemas.day import Day
from scorewatch.schemas.delivery_issues import DeliveryIssues
from scorewatch.schemas.verdict import Finding, Verdict

# Longer than a delivery's fault is remembered.
_DELIVERY_MEMORY = timedelta(days=100)
# In the evidence of a `delivered_rows` finding whose day is disputed.
IS_DISPUTED = "is_disputed"


def is_dispute(finding: Finding) -> bool:
    return IS_DISPUTED in finding.evidence


def select_delivery_findings(check: Check, context: AlertContext) -> Selection:
    """Return the faults of recent deliveries. An alert resolves once none of its own is recent."""
    history, night, model = context.history, context.run_date, context.history.model
    is_replaced = context.version_state == "replaced"
    first = history.latest_delivery(night) - _DELIVERY_MEMORY
    judged: dict[date, tuple[Day, Verdict]] = {}
    issues = history.load_delivery_issues()
    unsettled_days = issues.list_unsettled_days()
    for day in sorted({*History(history.version).backlog().revised, *unsettled_days}):
        judged |= history.judged_days(day, day) if day < first else {}
    judged |= history.judged_days(first, night)
    findings = _select_recent_findings(model, night, judged)
    if is_replaced:
        # Only what still lacks, or has come since, calls for action, and only for a while.
        last = model.scores.until or night
        late = {when for when, (day, _) in judged.items() if (day.revised_on or last) > last}
        findings = [
            finding
            for finding in findings
            if (finding.metric == "delivered_rows" or finding.period.last in late)
            and finding.metric != "baseline_rows"
            and night <= last + REOPEN_WITHIN
        ]
    # These alerts never end with time, since only a correction or a decision clears their cohorts.
    findings += [
        finding
        for day in unsettled_days
        if day in judged
        for finding in judged[day][1].findings
        if finding.metric == ("delivered_rows" if day in issues.disputed else "volume_ratio")
        if not any(
            (other.period, other.metric) == (finding.period, finding.metric) for other in findings
        )
    ]
    findings = [_set_onset(finding, issues) for finding in findings]

    def resolve_alert(alert: Alert) -> Ending:
        faults = [
            finding
            for when, (day, verdict) in judged.items()
            if max(when, day.revised_on or when) >= alert.opened_on or when in alert.finding.period
            for finding in verdict.findings
        ]
        resolution = build_data_resolution(check.filter_findings(alert, faults))
        if is_replaced and resolution.reason == "uncorrected":
            return Ending(reason="replaced")
        if resolution.periods and all(judged[period.last][0].rows for period in resolution.periods):
            # A correction could not be read, and the earlier counts stand.
            return Ending(reason="uncorrected", periods=resolution.periods)
        return resolution

    return Selection(findings, resolve_alert)


def _set_onset(finding: Finding, issues: DeliveryIssues) -> Finding:
    """Give each run of short deliveries its own alert, so that closing one accepts no other."""
    delivery = issues.short.get(finding.period.last) if finding.metric == "volume_ratio" else None
    return finding.model_copy(update={"onset": delivery.onset}) if delivery else finding


def _select_recent_findings(
    model: Model, night: date, judged: dict[date, tuple[Day, Verdict]]
) -> list[Finding]:
    """Return the faults of recent deliveries. Only later deliveries make them expire."""
    past = [when for when in judged if when <= night]
    if not past:
        return []
    memory = timedelta(days=7 if model.scores.is_daily else 27)
    last_rows = next((when for when in reversed(past) if judged[when][0].rows), None)
    findings = [
        finding
        for when in past
        if when >= past[-1] - memory
        or when == last_rows
        or night - memory <= (judged[when][0].revised_on or date.min) <= night
        for finding in judged[when][1].findings
        if finding.suite == "deliveries"
    ]
    gaps = [
        finding
        for finding in findings
        if finding.metric == "delivered_rows" and not is_dispute(finding)
    ]
    if not gaps:
        return findings
    findings = [finding for finding in findings if finding not in gaps]
    calendar = model.holiday_calendar
    if model.scores.is_daily and all(
        calendar.guess(gap.period.last) and judged[gap.period.last][0].state in ("missing", "empty")
        for gap in gaps
    ):
        # Nothing may have been due, which only the model file's 'calendar' can settle.
        gaps = [
            gap.model_copy(
                update={
                    "severity": "amber",
                    "summary": gap.summary + format_holiday_hint(calendar, gap.period.last),
                }
            )
            for gap in gaps
        ]
    *earlier, latest = gaps
    # A gap that follows a punctual delivery is a new outage, even while the last is remembered.
    punctual = [
        when
        for when in past
        if when < latest.period.last and not (judged[when][0].problem or judged[when][0].revised_on)
    ]
    also = (
        f" Also lacking: {format_day_ranges([gap.period.last for gap in earlier])}."
        if earlier
        else ""
    )
    update = {"summary": latest.summary + also, "episode": max(punctual, default=date.min)}
    return [*findings, *earlier, latest.model_copy(update=update)]
