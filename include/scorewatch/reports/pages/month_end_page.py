"""The page of what a kind of model measures at each month's end."""

from scorewatch.common.periods import Period
from scorewatch.reports.blocks import Choice, Option, Section
from scorewatch.reports.kind_views import MONTH_END_PAGE, views_for
from scorewatch.reports.pages.page import NotFoundError, Page, Visit
from scorewatch.schemas.verdict import MONTH_END_SUITES

_TITLE = MONTH_END_PAGE.capitalize()


def month_ends(visit: Visit) -> Page:
    scope = visit.scope
    if (views := views_for(scope.model if scope else visit.model).month_ends) is None:
        raise NotFoundError(f"{visit.model.name} has no grades, and so no {MONTH_END_PAGE}.")
    if scope is None or not scope.month_ends:
        return Page(
            _TITLE, [Section("month-end", _TITLE, note="No month of scores has ended yet.")]
        )
    month = Period.parse(visit.query.period) if visit.query.period else max(scope.month_ends)
    if month not in scope.month_ends:
        raise NotFoundError(f"There is no month {month} in segment {scope.segment}.")
    options = [
        Option(str(each), visit.here(period=each), each == month)
        for each in reversed(scope.month_ends)
    ]
    choices = Choice("Month", options), visit.segment_choice(scope)
    incidents = [
        shown
        for shown in visit.own_incidents(scope)
        if any(alert.finding.suite in MONTH_END_SUITES for alert in shown.incident.current)
    ]
    return Page(_TITLE, views.sections(scope, month, choices), (), incidents[:1])
