"""How far the population has moved: the score over time, and every feature."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scorewatch.common.periods import DEVELOPMENT, Grain, Period
from scorewatch.queries.measurements import stability_table
from scorewatch.queries.score_attribution import ScoreAttribution
from scorewatch.reports.blocks import (
    Card,
    Cell,
    Chart,
    ChartRows,
    Table,
    assessment_cell,
    figure,
)
from scorewatch.reports.charts import grids
from scorewatch.reports.scope import Scope
from scorewatch.reports.views.attribution_cards import (
    build_contribution_cell,
    get_contribution_heading,
)
from scorewatch.reports.views.trends import Trend
from scorewatch.reports.wording import LOOKS
from scorewatch.schemas.alert import severity_since
from scorewatch.schemas.stability import PSI_GRADES, PsiGrade, Stability
from scorewatch.schemas.verdict import SHIFT_KINDS, Finding

Results = dict[Period, Stability]
ROW_HEIGHT = 20
# By stored grade: its status, and how urgently it calls for a look.
_STATUSES = [PSI_GRADES[grade][0] for grade in PsiGrade]
_VERDICTS = [
    ": ".join(filter(None, (LOOKS[PSI_GRADES[grade][0]].word, PSI_GRADES[grade][1])))
    for grade in PsiGrade
]
_URGENCY = np.array([{"red": 2, "amber": 1}.get(status, 0) for status in _STATUSES])


def psi_of(result: Stability, column: int) -> float | None:
    psi = float(result["psi"][column])
    return None if psi != psi else round(psi, 5)


def line_of(scope: Scope, grain: Grain, results: Results) -> tuple[str, Results]:
    """A series with its name. Single days are mostly noise, so their line is of the windows."""
    if grain != "day":
        return "Actual", results
    first, last = min(results).last, max(results).last
    return "Trailing 30 days", scope.history.stability("trailing", scope.segment, first, last)


def worst_first(scope: Scope, results: Sequence[Stability]) -> tuple[list[int], list[int]]:
    """The score's columns; and the features, by their worst status and their highest PSI."""
    first = scope.history.snapshot.first_feature
    urgency = _URGENCY[np.stack([result.grades for result in results])].max(axis=0)
    psi = np.nan_to_num(np.stack([result["psi"] for result in results])).max(axis=0)
    return [*range(first)], (first + np.lexsort((-psi[first:], -urgency[first:]))).tolist()


def rank_columns(
    scope: Scope, result: Stability, attribution: ScoreAttribution | None
) -> tuple[list[int], list[int]]:
    """Return the score's columns, and the features: amber and red ones first, by contribution.

    Without a fit that can rank them, the order is that of `worst_first`.
    """
    score_columns, features = worst_first(scope, [result])
    if attribution and attribution.can_rank:
        subjects, contributions = scope.history.snapshot.subjects, attribution.contributions
        features.sort(
            key=lambda column: (
                not _URGENCY[result.grades[column]],
                -abs(contributions.get(subjects[column], 0)),
            )
        )
    return score_columns, features


def _limit_bands(scope: Scope, column: int, highest: float) -> ChartRows:
    limits = scope.model.limits.stability.of(scope.history.snapshot.subjects[column])
    return [
        {"y": limits.amber, "high": limits.red, "status": "amber"},
        {"y": limits.red, "high": max(limits.red * 1.25, highest * 1.05), "status": "red"},
    ]


def _export(scope: Scope, results: Results, grains: list[Grain], column: int | None) -> pa.Table:
    history = scope.history
    first, last = min(results).last, max(results).last
    records = history.stability_records([scope.segment], grains, first, last)
    table = stability_table(history, records)
    if column is None:
        return table.filter(pc.field("metric") == "psi")
    return table.filter(pc.field("subject") == history.snapshot.subjects[column])


def psi_trend(scope: Scope, column: int, grain: Grain, results: Results) -> Card:
    subject = scope.history.snapshot.subjects[column]
    trend = Trend(".3f", scope.unfinished(grain))
    series, line = line_of(scope, grain, results)
    for period, result in line.items():
        trend.line(series, period, psi_of(result, column))
    for period, result in results.items():
        href = scope.link("feature", column=subject, period=period)
        rows = f"{result['n'][column]:,.0f} rows"
        assessment = scope.psi_assessment(result, column)
        remark = ", ".join(filter(None, (rows, assessment.reason)))
        trend.point(period, psi_of(result, column) or 0, assessment.status, remark, href)
    highest = max(row["y"] or 0 for row in (*trend.lines, *trend.points))
    trend.bands = _limit_bands(scope, column, highest)
    for band in trend.bands:
        trend.limit(band["status"], band["y"])
    # One wild period would otherwise flatten the limits, and every other period, onto the axis.
    is_wild = highest > 5 * trend.bands[1]["y"]
    what = ""
    if grain == "day":
        what = "Each mark is a day; the line is the trailing 30 days."
        if scope.model.scores.is_daily:
            what += " Only the line can open a drift alert."
    if any(point["status"] == "info" for point in trend.points):
        what += " A blue mark is not held to the limits."
    return Card(
        "psi",
        f"PSI of {subject} by {grain}",
        f"{what} The scale is a square root." if is_wild else what,
        trend.chart("~f", "sqrt" if is_wild else "bands"),
        key=trend.statuses,
        export=lambda: _export(
            scope, results, list({period.grain for period in (*results, *line)}), column
        ),
    )


def grid_params(scope: Scope, names: list[str], periods: list[Period]) -> dict[str, object]:
    step = 7 if len(periods) > 24 else 2 if len(periods) > 16 else 1
    starred = scope.unfinished(periods[0].grain)
    return {
        "row_names": names,
        "column_names": [
            f"{period.last:%-d %b}"
            if period.grain == "day"
            else f"{period}{'*' * (period == starred)}"
            for period in periods
        ],
        "period_names": list(map(scope.name, periods)),
        "named_columns": list(range(len(periods)))[::-step][::-1],
        "periods": list(map(str, periods)),
        "show_figures": len(periods) <= 24,
    }


def grid_footnote(scope: Scope, periods: list[Period]) -> str:
    last = periods[-1]
    return f" *{scope.name(last)}." if last == scope.unfinished(last.grain) else ""


def heat_map(scope: Scope, grain: Grain, results: Results, columns: list[int]) -> Card:
    subjects, limits = scope.history.snapshot.subjects, scope.model.limits.stability
    cells: ChartRows = []
    for row, column in enumerate(columns):
        bands = limits.of(subjects[column])
        for place, result in enumerate(results.values()):
            psi, status = psi_of(result, column), _STATUSES[result.grades[column]]
            nearness = min(1, (psi or 0) / (bands.amber if status == "green" else 2 * bands.red))
            depth = {"green": 0.1, "amber": 0.75, "red": 0.75}.get(status, 0.3) + 0.25 * nearness
            cells.append(
                {
                    "row": row,
                    "column": place,
                    "value": psi,
                    "status": status,
                    "grade": int(result.grades[column]),
                    "depth": round(depth, 2),
                }
            )
    names = [subjects[column] for column in columns]
    params = grid_params(scope, names, list(results))
    params["verdicts"] = _VERDICTS
    params["row_links"] = [scope.link("feature", column=name) for name in names]
    drawn, features = (
        len(names) - scope.history.snapshot.first_feature for names in (columns, subjects)
    )
    some = f" ({drawn} of {features})" if drawn < features else ""
    span = " to ".join(dict.fromkeys(map(str, (min(results), max(results)))))
    shown = {cell["status"] for cell in cells}
    return Card(
        "heat-map",
        f"PSI of the features by {grain}",
        f"{span}. The score, then the features{some}, worst first."
        + grid_footnote(scope, list(results)),
        Chart(grids.status_map(), {"cells": cells}, ROW_HEIGHT * len(columns), params),
        key=[status for status in LOOKS if status in shown],
        export=lambda: _export(scope, results, [grain], None),
    )


def feature_table(
    scope: Scope, period: Period, result: Stability, attribution: ScoreAttribution | None
) -> Card:
    snapshot = scope.history.snapshot
    development = snapshot.development(scope.segment)
    psi, p_value, missing = (
        result[name].tolist() for name in ("psi", "psi_p_value", "missing_rate")
    )
    # A change point need not show in the period's PSI. Of a column's alerts, a red one is named.
    alerts = sorted(
        scope.then.unresolved_alerts(), key=lambda alert: alert.finding.severity == "red"
    )
    alerted = {
        alert.finding.subject: f"{alert.finding.severity} alert since {severity_since([alert])}"
        for alert in alerts
        if alert.finding.kind in SHIFT_KINDS and alert.finding.segment == scope.segment
        if alert.opened_on <= period.last
    }
    rows = []
    columns = [*chain(*rank_columns(scope, result, attribution))]
    for column in columns:
        subject, then = snapshot.subjects[column], development[snapshot.spans[column]]
        href = scope.link("feature", column=subject, period=period)
        rows.append(
            [
                Cell(subject, href=href, note=alerted.get(subject, "")),
                assessment_cell(scope.psi_assessment(result, column)),
                figure(psi[column], ".3f"),
                figure(p_value[column], "p"),
                figure(missing[column], ".1%"),
                figure(then[-1] / then.sum() if then.any() else None, ".1%"),
            ]
        )
    header = ["Column", "Status", "PSI", "p-value", "Missing", "Missing in development"]
    order = "The score comes first."
    if attribution and attribution.can_rank:
        effects = {effect.feature: effect for effect in attribution.features}
        header.append(get_contribution_heading(attribution))
        for row, column in zip(rows, columns, strict=True):
            row.append(build_contribution_cell(attribution, effects.get(snapshot.subjects[column])))
        order = (
            "The score comes first, then amber and red features and then the rest, "
            "each by their contribution to the change in the mean score."
        )
    baseline = f", against {development[snapshot.spans[0]].sum():,.0f} in development"
    if scope.history.small_groups.is_segment_withheld(scope.segment, DEVELOPMENT):
        baseline = ""
    return Card(
        "features",
        f"Every column in {scope.name(period)}",
        f"{result['n'][0]:,.0f} rows{baseline}. {order}",
        table=Table(header, rows),
        is_long=True,
        about={"period": period},
    )


def volume(
    scope: Scope, grain: Grain, results: Results, alerted: Finding | None = None
) -> Card | None:
    trend = Trend(",.0f", scope.unfinished(grain))
    rows = {period: int(result["n"][0]) for period, result in results.items()}
    for period, count in rows.items():
        # A line down to the first days of a month would look like a collapse.
        trend.line("Actual", period, None if period == trend.unfinished else count)
        trend.export(period, rows=count)
        if not count or len(rows) <= 100:
            trend.point(period, count, "info" if count else "no_data")
    if alerted and alerted.metric == "volume_ratio" and alerted.value and alerted.period in rows:
        usual = rows[alerted.period] / alerted.value
        trend.guide("usual", usual)
        trend.limit(alerted.severity, usual * scope.model.limits.data.volume[alerted.value > 1])
    but = ", but for those in default" if scope.model.score.has_default_grade else ""
    note = f"Every row that was scored, booked or not{but}."
    return trend.card("volume", f"Rows by {grain}", note, trend.chart(",~f", height=140), across=2)
