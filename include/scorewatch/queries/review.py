"""The versions and the incidents that the review of a month or a quarter is about."""

from dataclasses import dataclass
from datetime import date
from itertools import pairwise

from scorewatch.common.errors import DataError, UsageError
from scorewatch.common.periods import DAY, Period
from scorewatch.config.model import Model
from scorewatch.queries.reader import History, histories
from scorewatch.schemas.incident import Incident


@dataclass(frozen=True)
class Review:
    model: Model
    period: Period
    # The versions that had scores, maturing cohorts or alerts in the period, the newest first.
    # Each is as of the last night on which the period's limits were in force.
    versions: list[History]

    def incidents(self) -> list[tuple[History, Incident]]:
        """Those that were unresolved at some time in the period, the most urgent first."""
        found = [
            (history, incident)
            for history in self.versions
            for incident in _incidents_in(history, self.period)
        ]
        return sorted(found, key=lambda pair: pair[1].urgency)


class NotMonitoredError(DataError):
    """The period ended before the model's first night."""


def refuse_wrong_period(period: Period, today: date) -> None:
    if period.grain not in ("month", "quarter"):
        raise UsageError(f"A pack is for a month or a quarter, like 2026-Q1, and not for {period}.")
    if period.first > today:
        raise UsageError(f"{period} has not begun.")


def review(model: Model, period: Period | None = None) -> Review:
    """By default, of the month of the last night run."""
    if period:
        refuse_wrong_period(period, model.today())
    stored = histories(model.name)
    last_night = max(
        (history.version.as_of for history in stored if history.version.as_of), default=None
    )
    if last_night is None:
        return Review(model, period or Period.month(model.today()), [])
    period = period or Period.month(last_night)
    cut = [
        _under_the_limits_of(period, history)
        for history in reversed(stored)
        if history.version.as_of
    ]
    begun = [history for history in cut if _had_begun(history, period)]
    if not begun and period.last < last_night:
        raise NotMonitoredError(f"{model.name} was not monitored in or before {period}.")
    active = [history for history in begun[1:] if _was_active(history, period)]
    return Review(model, period, (begun or cut)[:1] + active)


def _under_the_limits_of(period: Period, history: History) -> History:
    """The history as it stood just before the limits first changed after the period."""
    for before, after in pairwise(history.records.latest("settings")):
        old, new = (Model.model_validate_json(record.body) for record in (before, after))
        judging = [(model.limits, model.score, model.revenue) for model in (old, new)]
        if (night := after.as_of) > period.last and judging[0] != judging[1]:
            earlier = History(history.version, night - DAY)
            then, now = (each.days(period.first, period.last) for each in (earlier, history))
            if then.keys() == now.keys():
                return earlier
    return history


def _incidents_in(history: History, period: Period) -> list[Incident]:
    incidents = History(history.version, period.last).incidents()
    return [incident for incident in incidents if (incident.ended_on or date.max) >= period.first]


def _had_begun(history: History, period: Period) -> bool:
    # The last week nearly always settles it, which spares reading years of days.
    has_days = any(history.days(first, period.last) for first in (period.last - DAY * 7, None))
    return has_days or bool(_incidents_in(history, period))


def _was_active(history: History, period: Period) -> bool:
    cohorts = history.cohorts(last=period.last)
    maturing = any((each.cohort.matures_on or date.min) >= period.first for each in cohorts)
    return maturing or bool(
        history.days(period.first, period.last) or _incidents_in(history, period)
    )
