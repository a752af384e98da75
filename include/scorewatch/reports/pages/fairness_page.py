"""The page of a model's fairness."""

from scorewatch.common.periods import Grain, Period
from scorewatch.queries.fairness import parities
from scorewatch.reports.blocks import Choice, Option, Section
from scorewatch.reports.pages.page import Page, Visit
from scorewatch.reports.views.fairness_cards import fairness_sections

_TITLE = "Fairness"


def fairness(visit: Visit) -> Page:
    scope = visit.scope
    if scope is None or not scope.model.fairness:
        note = "No attribute has been counted. The model file lists them under 'fairness'."
        return Page(_TITLE, [Section("fairness", _TITLE, note=note)])
    asked = Period.parse(visit.query.period) if visit.query.period else None
    grain: Grain = "quarter" if "quarter" in (visit.query.grain, asked and asked.grain) else "month"
    stored = {
        each.period for name in scope.model.fairness for each in parities(scope.history, name)
    }
    periods = sorted((period for period in stored if period.grain == grain), reverse=True)
    options = [
        Option(scope.name(each), visit.here(period=each), each == (asked or periods[0]))
        for each in periods
    ]
    choices = [visit.grain_choice(("month", "quarter"), grain), Choice("Period", options)]
    incidents = [
        shown
        for shown in visit.own_incidents(scope)
        if shown.incident.lead.finding.kind == "fairness"
    ]
    sections = [*fairness_sections(scope, grain, asked, choices)]
    return Page(_TITLE, sections, (), incidents[:2], is_by_segment=False)
