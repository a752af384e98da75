"""Track which deliveries are short or disputed, until they are corrected or accepted."""

from collections import defaultdict
from datetime import date, timedelta

from scorewatch.checks.deliveries.volume import is_short_delivery
from scorewatch.common.periods import DAY, DEVELOPMENT
from scorewatch.config.model import Model
from scorewatch.pipeline.night import Night
from scorewatch.pipeline.runner import Changes
from scorewatch.queries.judged_cohorts import verdict_of
from scorewatch.schemas.day import Day
from scorewatch.schemas.delivery_issues import DeliveryIssues, ShortDelivery
from scorewatch.schemas.snapshot import ALL
from scorewatch.schemas.verdict import Verdict
from scorewatch.store.alerts import load_alerts
from scorewatch.store.records import Record, RecordEntry

# Short deliveries at most this far apart share an alert. It spans a weekend.
_MAX_EPISODE_GAP = timedelta(days=3)
# Longer than a delivery's finding can keep an alert open.
_ACCEPTED_RETENTION = timedelta(days=100)


def update_delivery_issues(
    night: Night, changes: Changes, first_day: date
) -> dict[date, set[date]]:
    """Store each night's issues, from the verdicts of the days from `first_day` on.

    Return, by night, the days that became unsettled or were settled.
    """
    records_by_night: dict[date, list[Record]] = defaultdict(list, {changes.last_night: []})
    for record in night.records.every("day", ALL, ["day"], first_day, withdrawn=True):
        if record.as_of >= changes.first_night:
            records_by_night[record.as_of].append(record)
    previous = night.history.during(min(records_by_night) - DAY).load_delivery_issues()
    entries, changed_days = [], {}
    for run_date, records in sorted(records_by_night.items()):
        issues = previous.model_copy(deep=True)
        for record in records:
            _apply_record(night.model, issues, record)
        if run_date == changes.last_night:
            _apply_closures(night, issues)
            # An earlier run of the same night may have stored other issues.
            previous_run = night.history.load_delivery_issues()
            changed_days[run_date] = _find_changed_days(previous_run, issues)
        changed_days.setdefault(run_date, set()).update(_find_changed_days(previous, issues))
        if issues != previous or run_date == changes.last_night:
            body = None if issues == DeliveryIssues() else issues
            entries.append(RecordEntry("delivery issues", DEVELOPMENT, ALL, body, run_date))
        previous = issues
    night.records.store(entries)
    return changed_days


def _find_changed_days(previous: DeliveryIssues, current: DeliveryIssues) -> set[date]:
    return set(previous.list_unsettled_days()) ^ set(current.list_unsettled_days())


def _apply_record(model: Model, issues: DeliveryIssues, record: Record) -> None:
    day = record.period.last
    findings = (verdict_of(record) or Verdict()).findings if record.body else []
    is_disputed = bool(findings and Day.model_validate_json(record.body).dispute)
    issues.disputed = sorted({*issues.disputed, day} if is_disputed else {*issues.disputed} - {day})
    # Without outcomes there is no cohort, and a short delivery's alert may end by itself.
    is_short = model.outcomes is not None and any(map(is_short_delivery, findings))
    if is_short and day not in issues.short:
        episode = (
            delivery.onset
            for other, delivery in issues.short.items()
            if day - _MAX_EPISODE_GAP <= other < day
        )
        issues.short[day] = ShortDelivery(next(episode, day))
    elif not is_short:
        issues.short.pop(day, None)
    if model.scores.is_monthly and record.body and not is_short:
        # A month's volume is evaluated on its last day with rows, which a late part can move.
        month_start = day.replace(day=1)
        issues.short = {
            other: delivery
            for other, delivery in issues.short.items()
            if not month_start <= other < day
        }


def _apply_closures(night: Night, issues: DeliveryIssues) -> None:
    if not issues.short:
        return
    closed_onsets = {
        alert.finding.onset
        for alert in load_alerts(night.version, since=min(issues.short))
        if alert.closure and alert.finding.metric == "volume_ratio"
    }
    issues.short = {
        day: ShortDelivery(onset, is_accepted or onset in closed_onsets)
        for day, (onset, is_accepted) in sorted(issues.short.items())
        if not is_accepted or day >= night.as_of - _ACCEPTED_RETENTION
    }
