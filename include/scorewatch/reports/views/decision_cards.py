"""Decisions over time: approvals, the rate behind an alert, and the queue of cases."""

from collections.abc import Collection
from typing import get_args

from scorewatch.common.periods import Grain, Period
from scorewatch.reports.blocks import Card
from scorewatch.reports.scope import Scope
from scorewatch.reports.views.limit_lines import at_odds
from scorewatch.reports.views.psi_cards import Results, line_of
from scorewatch.reports.views.trends import Trend
from scorewatch.schemas.decisions import RATES, compute_decision_rates
from scorewatch.schemas.queue import compute_daily_queues, compute_mean_capacity, sum_queues
from scorewatch.schemas.snapshot import ALL
from scorewatch.schemas.verdict import Finding, Severity

_TITLES = {
    "past_cutoff_odds": "Share of scores past the cut-off",
    "override_odds": "Share of booked accounts that failed the cut-off",
    "decline_odds": "Share of passing rows that were not booked",
}


def rate_trend(scope: Scope, finding: Finding, grain: Grain, results: Results) -> Card | None:
    """On its own scale: beside the approval rate, a move from 0.3% to 1.3% would not show."""
    trend = Trend(".2%", scope.unfinished(grain))
    series, line = line_of(scope, grain, results)
    for period, result in line.items():
        some, rest = RATES[finding.metric].split(result.decisions)
        trend.line(series, period, some / (some + rest) if some + rest else None)
    for period, result in results.items():
        some, rest = RATES[finding.metric].split(result.decisions)
        if rows := some + rest:
            trend.point(period, some / rows, "info", f"{some:,.0f} of {rows:,.0f}")
            trend.export(period, count=some, of=rows, rate=some / rows)
    if "usual" in finding.evidence:
        usual, limits = finding.evidence["usual"], scope.model.limits.decisions
        trend.guide("usual", usual)
        # The limits are multiples of the usual odds, on the side to which the rate has moved.
        side = -1 if finding.value is not None and finding.value < 1 else 1
        for severity in get_args(Severity):
            trend.limit(severity, at_odds(usual, getattr(limits, severity) ** side))
    note = "Each mark is a day; the line is the trailing 30 days." if grain == "day" else ""
    title = f"{_TITLES[finding.metric]}, by {grain}"
    about = {"metric": finding.metric}
    return trend.card("decision-rate", title, note, trend.chart("~%"), about=about)


def decision_rates(scope: Scope, grain: Grain, results: Results) -> Card | None:
    has_decisions = scope.model.scores.decision is not None
    rates = {
        period: compute_decision_rates(result.decisions, has_decisions)
        for period, result in results.items()
    }
    trend = Trend(".1%", scope.unfinished(grain))
    for name, series in (("approval_rate", "Approved"), ("override_rate", "Overridden")):
        if any(name in found for found in rates.values()):
            for period, found in rates.items():
                trend.line(series, period, found.get(name))
                if name in found and name == "approval_rate" and len(rates) <= 100:
                    trend.point(period, found[name], "info", series.lower())
    for period, found in rates.items():
        trend.export(period, **{"approval_rate": None, "override_rate": None} | found)
    title, note = "Pass rate", "The share of rows on the safe side of the cut-off."
    if has_decisions:
        title = "Approval and override rates"
        note = "An override is a decision that went against the cut-off."
    chart = trend.chart("~%", height=140)
    return trend.card("decisions", f"{title} by {grain}", note, chart, across=2)


def queue_trend(scope: Scope, grain: Grain, periods: Collection[Period]) -> Card | None:
    model, capacity = scope.model, scope.model.score.capacity
    if not (capacity and periods and scope.segment == ALL):
        return None
    first = Period.month(Period.trailing(min(periods).first).first).first
    days = scope.history.days(first, Period.month(max(periods).last).last)
    queues, limits = compute_daily_queues(model, days), model.limits.queue
    trend = Trend(",.0f" if capacity >= 100 else ".1f", scope.unfinished(grain))
    capacities: dict[Period, float] = {}
    for period in periods:
        if (queue := sum_queues(period, queues)).places:
            capacities[period] = compute_mean_capacity(model, period, days)
            remark = f"{queue.cases:,} cases for {queue.places:,} places"
            trend.point(period, queue.ratio * capacities[period], "info", remark)
            trend.export(period, **queue._asdict())
            if grain == "day":
                window = Period.trailing(period.last)
                window_capacity = compute_mean_capacity(model, window, days)
                trend.line(
                    "Trailing 30 days", period, sum_queues(window, queues).ratio * window_capacity
                )
            else:
                trend.line("Actual", period, queue.ratio * capacities[period])
    if set(capacities.values()) <= {capacity}:
        trend.guide("capacity", capacity)
        trend.limit("amber", capacity * limits.amber)
        trend.limit("red", capacity * limits.red)
    else:
        for period, places in capacities.items():
            trend.limits(period, {"amber": places * limits.amber, "red": places * limits.red})
    note = "Cases a day that are past the cut-off."
    if grain == "day":
        note += " Each mark is a day; the line is the trailing 30 days, which is judged."
    title = f"The queue against the capacity, by {grain}"
    return trend.card("queue", title, note, trend.chart(",~f"))
