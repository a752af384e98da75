"""Select the findings of the latest deliveries, for the detectors' alerts."""

from datetime import date, timedelta

from scorewatch.common.periods import DAY, Period
from scorewatch.metrics.noise import get_detector_parameters
from scorewatch.queries.reader import History
from scorewatch.schemas.verdict import Finding, SuiteName

# A delivery that arrives or changes later than this after its date raises no detector's alert.
MAX_DELIVERY_AGE = timedelta(days=100)
# How long a late or corrected delivery counts as recent.
_REVISION_MEMORY = timedelta(days=7)


def read_findings(history: History, suite: SuiteName, last_day: date) -> list[Finding]:
    """Return the stored findings of `suite` from `MAX_DELIVERY_AGE` before `last_day`, in order."""
    days = history.judged_days(last_day - MAX_DELIVERY_AGE, last_day)
    return [
        finding
        for _, verdict in days.values()
        for finding in verdict.findings
        if finding.suite == suite
    ]


def get_recent_periods(history: History, last_day: date) -> set[Period]:
    """Return the deliveries of the last block and the recently revised ones, as days and as months.

    Findings age with later deliveries and not with time, so an outage resolves no alert.
    """
    scores = history.model.scores
    days = history.judged_days(last_day - MAX_DELIVERY_AGE, last_day)
    block_length = get_detector_parameters(scores).block_length
    first_day = scores.get_delivery_period(last_day - DAY * (block_length - 1)).first
    revised_from = (history.as_of or last_day) - _REVISION_MEMORY
    return {
        period
        for when, (day, _) in days.items()
        if when >= first_day or (day.revised_on or date.min) >= revised_from
        for period in (Period.day(when), scores.get_delivery_period(when))
    }
