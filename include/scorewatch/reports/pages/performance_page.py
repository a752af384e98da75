"""The page of a model's performance."""

from dataclasses import replace

from scorewatch.common.periods import Grain, Period
from scorewatch.queries.judged_cohorts import JudgedCohort, latest_mature
from scorewatch.reports.blocks import Choice, Option, Section
from scorewatch.reports.kind_views import views_for
from scorewatch.reports.pages.page import NotFoundError, Page, Visit
from scorewatch.reports.scope import Scope
from scorewatch.reports.views import alert_cards
from scorewatch.reports.views import cohort_cards as views
from scorewatch.reports.views.early_cards import early_warning
from scorewatch.schemas.text_formatting import format_period

_TITLE = "Performance"


def performance(visit: Visit) -> Page:
    scope = visit.scope
    if scope is None or not scope.cohorts:
        note = "No cohort has been scored yet. Each is measured once its outcomes have matured."
        if (scope.model if scope else visit.model).outcomes is None:
            note = "The model file names no outcomes, so performance is not measured."
        return Page(_TITLE, [Section("cohorts", _TITLE, note=note)])
    asked = Period.parse(visit.query.cohort) if visit.query.cohort else None
    is_quarterly = "quarter" in (visit.query.grain, asked and asked.grain)
    grain: Grain = "quarter" if is_quarterly else "month"
    cohorts = [judged for judged in scope.cohorts if judged.period.grain in (grain, "year")]
    latest = latest_mature(cohorts, grain)
    trends = Section(
        "trends",
        "From cohort to cohort",
        [
            *views.metric_trends(scope, grain),
            *views.cohort_tables(scope, cohorts),
        ],
        "" if latest else f"No {grain} has matured yet, so there is no final figure.",
        [visit.grain_choice(("month", "quarter"), grain), visit.segment_choice(scope)],
    )
    proposal = alert_cards.proposal_cards(scope, scope.history.unresolved_alerts())
    about_outcomes = [
        shown
        for shown in visit.own_incidents(scope)
        if any(
            alert.finding.kind in ("ranking", "calibration", "early_warning", "revenue")
            and alert.finding.segment == scope.segment
            for alert in shown.incident.current
        )
    ]
    chosen = next((judged for judged in scope.cohorts if judged.period == asked), None)
    if asked and chosen is None:
        raise NotFoundError(f"There is no cohort {asked} in segment {scope.segment}.")
    chosen = chosen or next(iter(latest), scope.baseline)
    sections = [
        trends,
        Section("recalibration", "Recalibration", proposal),
        *([_one_cohort(visit, scope, chosen, cohorts)] if chosen else []),
        early_warning(scope),
        Section(
            "accounts",
            "Completeness",
            [views.reconciliation(scope, cohorts), views.restatements(scope)],
        ),
    ]
    return Page(_TITLE, sections, (), about_outcomes[:2])


def _one_cohort(
    visit: Visit, scope: Scope, chosen: JudgedCohort, cohorts: list[JudgedCohort]
) -> Section:
    listed = {
        judged.period: judged for judged in (*reversed(cohorts), scope.baseline, chosen) if judged
    }
    options = [
        Option(
            format_period(period) + ("" if judged.cohort.performance else " (pending)"),
            visit.here("#cohort", cohort=period),
            period == chosen.period,
        )
        for period, judged in listed.items()
    ]
    section = views_for(scope.model).cohort_section(scope, chosen, [Choice("Cohort", options)])
    about = {"period": chosen.period}
    section.cards = [replace(card, about={**about, **card.about}) for card in section.cards]
    return section
