"""A model's overview, and one feature's page."""

from dataclasses import replace
from datetime import date, timedelta

from scorewatch.common.periods import DAY, Grain, Period
from scorewatch.queries.score_attribution import compute_score_attribution
from scorewatch.reports.blocks import Card, Choice, Option, Section
from scorewatch.reports.pages.page import GRAINS, NotFoundError, Page, Visit
from scorewatch.reports.scope import Scope
from scorewatch.reports.views import alert_cards, bins, psi_cards, segment_cards
from scorewatch.reports.views.attribution_cards import (
    build_attribution_card,
    build_characteristics_card,
)
from scorewatch.reports.views.decision_cards import decision_rates, queue_trend
from scorewatch.reports.views.incident_cards import incident_table
from scorewatch.reports.views.overview_tiles import gone_stale, tiles
from scorewatch.reports.views.psi_cards import Results
from scorewatch.reports.wording import LOOKS
from scorewatch.schemas.verdict import SHIFT_KINDS, AlertKey

# More would not be legible, and would be slow to draw.
MAP_PERIODS = {"day": 60, "month": 24, "quarter": 12}
_FEATURES_AT_ONCE = 25
LEADING_INCIDENTS = 2
DAYS_CHARTED = timedelta(days=365)


def overview(visit: Visit) -> Page:
    incidents = visit.incidents(unresolved=True)
    if visit.is_earlier_version:
        incidents = [each for each in incidents if each.lead.scope.version == visit.query.version]
    leading = incidents[:LEADING_INCIDENTS]
    others = incident_table("unresolved", "Also open", incidents[LEADING_INCIDENTS:])
    if (scope := visit.scope) is None or scope.last_day is None:
        return Page("Overview", [Section("alerts", "", [others]), _nothing_counted()], (), leading)
    own = scope.history.unresolved_alerts()
    grain, results = _results(visit, scope)
    choices = [visit.grain_choice(GRAINS, grain, "#drift"), visit.segment_choice(scope, "#drift")]
    withheld = segment_cards.describe_withheld_segments(
        scope, [scope.segment], _window(grain, scope.last_day)
    )
    note = withheld.lstrip() or "It has no rows by this date."
    drift = Section("drift", "Population", note=note, choices=choices)
    if results:
        drift = Section("drift", "Population", _drift(visit, scope, grain, results), "", choices)
    actions = [others, *alert_cards.proposal_cards(scope, own)]
    found = tiles(scope, _window(scope.usual_grain, scope.last_day), own)
    tables = [_one_period(visit, scope, grain, results)] if results else []
    sections = [drift, *tables, Section("alerts", "Incidents and proposals", actions)]
    return Page(
        "Overview", sections, gone_stale(found) if visit.status.has_stopped else found, leading
    )


def _nothing_counted() -> Section:
    note = (
        "No scores have been counted for this version. Its first night freezes the development "
        "snapshot and counts that day: wait for the schedule, or trigger the DAG. "
        "Give the run a 'from' date to count earlier days too."
    )
    return Section("drift", "Population", note=note)


def _window(grain: Grain, last: date) -> Period:
    """One day is mostly noise, so days are summed up by the trailing window."""
    return Period.ending("trailing" if grain == "day" else grain, last)


def _results(visit: Visit, scope: Scope) -> tuple[Grain, Results]:
    asked = Period.parse(visit.query.period).grain if visit.query.period else None
    grain = visit.query.grain or (asked if asked in GRAINS else None) or scope.usual_grain
    until = visit.query.until
    first = None
    if grain == "day" and scope.last_day:
        first = min(until or date.max, scope.last_day) - DAYS_CHARTED
    last = until and Period.ending(grain, until).last
    return grain, scope.history.stability(grain, scope.segment, first, last)


def _periods(visit: Visit, grain: Grain, results: Results) -> tuple[Period, list[Period]]:
    """The one to show in detail, by default the latest with rows; and those to choose from."""
    last = max(
        (period for period, result in results.items() if result["n"][0]), default=max(results)
    )
    window = _window(grain, last.last)
    chosen = Period.parse(visit.query.period) if visit.query.period else window
    listed = list(reversed(results))
    return chosen, [window, *listed[: MAP_PERIODS[grain]]] if grain == "day" else listed


def _drift(visit: Visit, scope: Scope, grain: Grain, results: Results) -> list[Card | None]:
    shown = dict(list(results.items())[-MAP_PERIODS[grain] :])
    score, features = psi_cards.worst_first(scope, list(shown.values()))
    skip = visit.query.skip
    heat_map = psi_cards.heat_map(
        scope, grain, shown, [*score, *features[skip:][:_FEATURES_AT_ONCE]]
    )
    paging = _paging(visit, "#heat-map", list(results), list(shown))
    if skip:
        paging.append(
            Option("↑ Worse", visit.here("#heat-map", skip=max(0, skip - _FEATURES_AT_ONCE)))
        )
    if skip + _FEATURES_AT_ONCE < len(features):
        paging.append(
            Option("↓ More features", visit.here("#heat-map", skip=skip + _FEATURES_AT_ONCE))
        )
    return [
        psi_cards.psi_trend(scope, 0, grain, results),
        replace(heat_map, options=paging) if features or score[1:] else None,
        psi_cards.volume(scope, grain, results),
        decision_rates(scope, grain, results),
        queue_trend(scope, grain, results),
    ]


def _one_period(visit: Visit, scope: Scope, grain: Grain, results: Results) -> Section:
    period, listed = _periods(visit, grain, results)
    choices = [visit.period_choice(scope, listed, period, "#period")]
    if (result := scope.stability_in(period)) is None:
        return Section("period", "One period", (), _describe_no_result(scope, period), choices)
    attribution = compute_score_attribution(scope.history, period, scope.segment)
    cards = [
        build_attribution_card(scope, period, result, attribution),
        psi_cards.feature_table(scope, period, result, attribution),
        build_characteristics_card(scope, period),
        segment_cards.stability_by_segment(scope, period),
    ]
    return Section("period", "One period", cards, "", choices)


def _paging(visit: Visit, anchor: str, known: list[Period], shown: list[Period]) -> list[Option]:
    earlier = Option("← Earlier", visit.here(anchor, until=shown[0].first - DAY))
    latest = Option("Latest →", visit.here(anchor, until=None))
    return [earlier][: known[0] < shown[0]] + [latest][: visit.query.until is not None]


def feature(visit: Visit) -> Page:
    query, scope = visit.query, visit.scope
    if scope is None or query.column not in scope.history.snapshot.subjects:
        raise NotFoundError(f"{visit.model.name} has no results for a column {query.column}.")
    subjects = scope.history.snapshot.subjects
    column = subjects.index(query.column)
    grain, results = _results(visit, scope)
    columns = [
        Option(subject, visit.here(column=subject, bin=None), subject == query.column)
        for subject in subjects
    ]
    choices = [Choice("Column", columns), visit.segment_choice(scope)]
    if not results:
        note = "No rows have been counted for it."
        return Page(query.column, [Section("now", query.column, (), note, choices)])
    period, listed = _periods(visit, grain, results)
    histograms = bins.Histograms.of(scope, column, period)
    chosen = histograms.largest_term if query.bin is None else query.bin
    if chosen >= len(histograms.bins.labels):
        raise NotFoundError(f"{query.column} has no bin {chosen}.")
    shown = list(results)[-MAP_PERIODS[grain] :]
    every_bin = histograms.every_bin(grain, shown)
    now = Section(
        "now",
        query.column,
        [histograms.shares_against_development(), histograms.bin_table()],
        _verdict(scope, column, histograms.period),
        [*choices, visit.period_choice(scope, listed, period)],
    )
    over_time = [
        psi_cards.psi_trend(scope, column, grain, results),
        replace(every_bin, options=_paging(visit, "#bins-over-time", list(results), shown)),
        histograms.one_bin(grain, list(results), chosen),
    ]
    by = [visit.grain_choice(GRAINS, grain, "#over-time")]
    keys = {AlertKey(kind, scope.segment, query.column, is_column=True) for kind in SHIFT_KINDS}
    incidents = [
        shown
        for shown in visit.own_incidents(scope)
        if any(alert.finding.key._replace(onset=None) in keys for alert in shown.incident.current)
    ]
    sections = [now, Section("over-time", "Over time", over_time, choices=by)]
    return Page(query.column, sections, (), incidents)


def _describe_no_result(scope: Scope, period: Period) -> str:
    withheld = segment_cards.describe_withheld_segments(scope, [scope.segment], period)
    return withheld.lstrip() or f"No data in {scope.name(period)}."


def _verdict(scope: Scope, column: int, period: Period) -> str:
    if (result := scope.stability_in(period)) is None:
        return _describe_no_result(scope, period)
    assessment = scope.psi_assessment(result, column)
    said = f"{LOOKS[assessment.status].word} in {scope.name(period)}"
    said += f" ({assessment.reason})" if assessment.reason else ""
    if psi_cards.psi_of(result, column) is None:
        return f"{said}."
    psi, n, chance = (result[name][column] for name in ("psi", "n", "psi_critical"))
    return (
        f"{said}: PSI {psi:.3f} on {n:,.0f} rows. "
        f"Chance alone stays under {chance:.3f} nineteen times in twenty."
    )
