"""What has changed since a pack's period, without which its alerts and figures would disagree."""

from collections.abc import Callable, Iterator
from datetime import date

from scorewatch.common.periods import Period, format_day_ranges
from scorewatch.queries.judged_cohorts import deciding_cohorts, mature_by
from scorewatch.queries.reader import History
from scorewatch.queries.review import Review
from scorewatch.schemas.alert import ADVICE, REOPEN_WITHIN, Event
from scorewatch.schemas.snapshot import ALL
from scorewatch.schemas.verdict import SHIFT_KINDS, AlertKey


def hindsight(review: Review) -> list[str]:
    return [
        ("" if history is review.versions[0] else f"Version {history.version.version}: ") + said
        for history in review.versions
        for said in (*_alerts(history, review.period), *_data(history, review.period))
    ]


def _data(history: History, period: Period) -> Iterator[str]:
    restated = [after for _, after in History(history.version).restatements()]
    changes = mature_by(restated, period.last)
    known = history.as_of or date.max
    if shown := {
        str(judged.period): None for judged in changes if period.last < judged.as_of <= known
    }:
        yield (
            f"Restated since the period ended: {', '.join(shown)}. "
            "Figures here are the restated ones, and alerts are as they stood."
        )
    if left_out := {str(judged.period): None for judged in changes if known < judged.as_of}:
        yield (
            f"Restated after the settings changed: {', '.join(left_out)}. "
            "Figures here are from before that."
        )
    days = history.days(period.first, period.last).items()
    if revised := [when for when, day in days if (day.revised_on or date.min) > period.last]:
        yield f"Deliveries that came late or changed afterwards: {format_day_ranges(revised)}."


def _alerts(history: History, period: Period) -> Iterator[str]:
    today = History(history.version)
    then = {each.id: each for each in History(history.version, period.last).unresolved_alerts()}
    incidents = {alert.id: each for each in today.incidents() for alert in each.alerts}
    is_relevant = _test_of_relevance(history, period)
    named = set()
    for event in today.events():
        finding, incident = event.alert.finding, incidents[event.alert.id]
        known = then.get(event.alert.id)
        is_news = known is None or (known.finding.severity, finding.severity) == ("amber", "red")
        is_raised = event.on > period.last and event.name in ("opened", "reopened", "worsened")
        key = incident.id, finding.kind, finding.severity
        if is_raised and is_news and key not in named and is_relevant(event):
            named.add(key)
            yield (
                f"Raised on {event.on} ({ADVICE[finding.action].lower()}): {finding.summary} "
                f"This {finding.severity} alert is in incident {incident.id}, {incident.cause}"
                + (f", {incident.state} on {incident.ended_on}." if incident.ended_on else ".")
            )
    if resolved := then.keys() - {alert.id for alert in today.unresolved_alerts()}:
        yield f"Of the alerts then open, {len(resolved)} of {len(then)} resolved later."


def _test_of_relevance(history: History, period: Period) -> Callable[[Event], bool]:
    """Whether a later alert is about the pack's days or cohorts, or a breach that it shows."""
    mature = mature_by(history.cohorts(), period.last)
    breached = {found.key for judged in deciding_cohorts(mature, []) for found in judged.findings}
    result = history.stability_in(period)
    breached |= {
        AlertKey(kind, ALL, subject, is_column=True)
        for column, subject in enumerate(history.snapshot.subjects)
        if result and result.status(column) in ("red", "amber")
        for kind in SHIFT_KINDS
    }

    def is_relevant(event: Event) -> bool:
        finding = event.alert.finding
        if finding.segment != ALL and finding.kind != "fairness":
            return False
        key = finding.key._replace(onset=None)
        if key in breached and event.on <= period.last + REOPEN_WITHIN:
            return True
        if finding.suite in ("calibration", "ranking", "revenue", "outcomes", "early_warning"):
            return any(judged.period == finding.period for judged in mature)
        return finding.period.last in period

    return is_relevant
