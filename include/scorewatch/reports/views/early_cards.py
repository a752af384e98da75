"""Cohorts that have yet to mature. Each figure here is marked as early or estimated."""

import pyarrow as pa

from scorewatch.common.periods import DAY
from scorewatch.metrics.young_cohorts import MIN_INFORMATIVE_BADS
from scorewatch.queries.vintages import vintage_points
from scorewatch.queries.young_vintages import young_vintages
from scorewatch.reports.blocks import (
    Card,
    Chart,
    ChartRows,
    Line,
    Section,
    Table,
    figure,
    status_cell,
)
from scorewatch.reports.charts import lines
from scorewatch.reports.scope import Scope
from scorewatch.reports.views.cohort_cards import style_of
from scorewatch.reports.views.trends import Trend
from scorewatch.schemas.alert import Alert
from scorewatch.schemas.snapshot import ALL
from scorewatch.schemas.text_formatting import format_month_range

VINTAGES_SHOWN = 24
_ESTIMATED = {
    "auc": "Estimated AUC",
    "bad_rate": "Estimated bad rate",
    "net_revenue_per_account": "Estimated revenue per account",
}


def early_warning(scope: Scope) -> Section:
    title = "Early warning" if scope.model.has_bads else "Still to mature"
    return Section("early-warning", title, [*_vintages(scope), _pending(scope)])


def warning_chart(scope: Scope, alert: Alert) -> Card | None:
    """Each young cohort against what was due of it, on the last night that the warning stood."""
    latest = min(scope.until, scope.history.version.counted_to or alert.opened_on)
    night = max(alert.opened_on, alert.ended_on - DAY if alert.ended_on else latest)
    young, runs = young_vintages(scope.history.during(night))
    months, finding, trend = [*young], alert.finding, Trend(".2f")
    for run in runs:
        ratio, own = run.bads / run.due, months[run.first : run.last + 1]
        is_warned = own[0] == finding.period and len(own) == finding.evidence["cohorts"]
        # Later cohorts that are too young to have shown bads would look like a recovery.
        if own[0] > finding.period and run.bads < MIN_INFORMATIVE_BADS:
            continue
        if len(own) == 1:
            trend.line("Actual", own[0], ratio)
            counts = f"{run.bads:,} bads, for {run.due:,.1f} expected"
            trend.point(own[0], ratio, finding.severity if is_warned else "info", counts)
        elif is_warned:
            for month in own:
                trend.line("Together", month, ratio)
        else:
            continue
        trend.export(format_month_range(own), bads=run.bads, expected=run.due)
    limits = scope.model.limits.calibration
    trend.guide("expected", 1)
    trend.limit("amber", limits.amber[1])
    trend.limit("red", limits.red[1])
    title = "Bads so far over those expected by that age, by month scored"
    note = (
        f"As of {night}. Blue marks are not warned of alone. Red needs the whole 90% interval "
        "above its limit."
    )
    chart = trend.chart(".1f")
    return trend.card("early-bads", title, note, chart, tag="Early", about={"as_of": night})


def _pending(scope: Scope) -> Card | None:
    pending = [
        judged
        for judged in scope.cohorts
        if judged.period.grain == "month" and not judged.cohort.performance
    ]
    if not pending:
        return None
    estimates = scope.then.estimates() if scope.segment == ALL else {}
    metrics = [
        name
        for name in _ESTIMATED
        if any(name in estimate.figures for estimate in estimates.values())
    ]
    rows: list[Line] = []
    for each in pending:
        figures = estimates[each.period].figures if each.period in estimates else {}
        cells = [
            figure(figures.get(metric), style_of(metric, figures.get(metric))) for metric in metrics
        ]
        rows.append([str(each.period), status_cell("pending"), each.cohort.pending_reason, *cells])
    return Card(
        "pending",
        "Pending cohorts",
        "Estimates are true only if the model is still calibrated. Early warnings rest on real "
        "bads, and never on these."
        if metrics
        else "",
        table=Table(
            ["Cohort", "Status", "When", *(_ESTIMATED[metric] for metric in metrics)], rows
        ),
        tag="Estimated" if metrics else "",
        is_long=True,
    )


def _vintages(scope: Scope) -> list[Card]:
    points = vintage_points(scope.then) if scope.segment == ALL else []
    recent = set(sorted({point.cohort for point in points})[-VINTAGES_SHOWN:])
    # In a window of one month, there is no curve to follow.
    if all(point.months_on_book == 1 and not point.is_early for point in points):
        return []
    shown = [point for point in points if point.cohort in recent]
    rows: ChartRows = [
        {
            "series": "Early" if point.is_early else "Mature",
            "line": str(point.cohort),
            "x": age,
            "y": round(rate, 5),
            "tip": f"{point.cohort}{' (early)' if point.is_early else ''}",
        }
        for point in shown
        for age, rate in [(0, 0.0), (point.months_on_book, point.bad_rate)][
            point.months_on_book > 1 :
        ]
    ]
    ends = {point.cohort: point for point in shown if point.is_early}
    marks = [
        {
            "x": point.months_on_book,
            "y": point.bad_rate,
            "tip": f"{month} (early) · {point.bad_rate:.2%}",
            "label": f"{month.last:%b}",
        }
        for month, point in ends.items()
    ]
    series = tuple(dict.fromkeys(row["series"] for row in rows))
    definition = lines.curves(("Months on book", "d"), ("Bad so far", "~%"), series)
    curves = Card(
        "vintages",
        "Vintages",
        f"One line for each of the latest {len(recent)} cohorts. An early rate is not a final one.",
        Chart(definition, {"lines": rows, "points": marks, "intervals": []}, 220),
        across=2 if ends else 1,
        tag="Early" if ends else "",
        export=lambda: pa.Table.from_pylist(
            [point._asdict() | {"cohort": str(point.cohort)} for point in points]
        ),
    )
    table = Table(
        ["Cohort", "Months on book", "Bads so far", "Early bad rate", "Earlier cohorts"],
        [
            [
                *(str(month), figure(point.months_on_book, ".0f"), figure(point.bads, ",.0f")),
                *(figure(point.bad_rate, ".2%"), figure(point.earlier_bad_rate, ".2%")),
            ]
            for month, point in ends.items()
        ],
    )
    note = (
        "Each pending cohort against the twelve before it, at the same age. One that is well ahead"
        " of its expected bads raises an early warning."
    )
    early = Card("early", "Early bad rates", note, table=table, across=2, tag="Early", is_long=True)
    return [curves, early] if ends else [curves]
