"""The matrices of one month, and migration and concentration over time."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from scorewatch.common.periods import Period
from scorewatch.metrics.metric_values import Undefined
from scorewatch.metrics.migration import compute_concentration_p, compute_herfindahl_index
from scorewatch.model_types.rating.graded_month import (
    HORIZONS,
    GradedMonth,
    closing_names,
    development_by_grade,
    opening_month,
)
from scorewatch.model_types.rating.tables import CELL_COLUMNS, cells
from scorewatch.model_types.rating.watch import MOVES, PAST_MONTHS, move_rates
from scorewatch.queries.judged_cohorts import verdict_of
from scorewatch.queries.tables import typed_table
from scorewatch.reports.blocks import Card, Cell, Chart, Choice, Line, Section, Table, Tile, figure
from scorewatch.reports.charts import grids
from scorewatch.reports.kind_views import MONTH_END_PAGE
from scorewatch.reports.scope import Scope
from scorewatch.reports.views.limit_lines import at_odds
from scorewatch.reports.views.trends import Trend
from scorewatch.reports.wording import LOOKS
from scorewatch.schemas.verdict import Assessment, Finding

# The level of the ECB's tests of cells.
_MARKED_BELOW = 0.05
_ROW_HEIGHT = 30
_CHARTED_MONTHS = 36
_TITLES = {name: noun.capitalize() for name, (_, noun) in MOVES.items()} | {"exit": "Exits"}


class GradedMonths:
    """One segment's months, each decoded once."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self._decoded: dict[Period, GradedMonth] = {}

    def __getitem__(self, month: Period) -> GradedMonth:
        if month not in self._decoded:
            body = self.scope.month_ends[month].body
            self._decoded[month] = GradedMonth.model_validate_json(body)
        return self._decoded[month]

    def charted(self) -> list[Period]:
        return [*self.scope.month_ends][-_CHARTED_MONTHS:]

    def assessment(self, month: Period, metric: str) -> Assessment:
        return self[month].assessment(metric, verdict_of(self.scope.month_ends[month]))

    def usual(self, month: Period, move: str) -> float | None:
        earlier = {ago: opening_month(month, ago) for ago in range(PAST_MONTHS + 1)}
        known = {ago: self[each] for ago, each in earlier.items() if each in self.scope.month_ends}
        rate = move_rates(self.scope.model, month, known, [move]).get(move)
        return rate and rate.usual


def sections(scope: Scope, month: Period, choices: Iterable[Choice]) -> list[Section]:
    months = GradedMonths(scope)
    note = (
        "Each row is an opening grade with its number of accounts, and shows what percentage of "
        "them ended in each grade. Blue is an upgrade and orange a downgrade. A star marks a move "
        "that is significantly commoner than the next shorter one."
    )
    if months.assessment(month, "exit_rate").status == "amber":
        note = f"Far more accounts are gone than usual, so the delivery may not be whole. {note}"
    matrices = [_matrix(scope, month, months[month], each) for each in HORIZONS]
    trends = [_move_trend(months, move) for move in _TITLES]
    return [
        Section("migration", f"Migration to the end of {month}", matrices, note, choices),
        Section("moves", "From month to month", trends),
        Section(
            "concentration",
            "Concentration",
            [_spread(scope, month, months[month]), _concentration_trend(months)],
        ),
    ]


def _matrix(scope: Scope, month: Period, graded: GradedMonth, months: int) -> Card:
    score, name = scope.model.score, f"matrix-{months}"
    title = (
        f"{'One month' if months == 1 else 'Twelve months'}, from {opening_month(month, months)}"
    )
    across = 2 if len(score.grades) <= 10 else 1
    if (matrix := graded.shown(months)) is None:
        why = f"There is no matrix: {graded.matrices[months].why_not}."
        return Card(name, title, why, across=across)
    names, counts = closing_names(score), np.array(matrix.counts)
    rows = np.flatnonzero(counts.any(axis=1)).tolist()
    columns = [at for at in range(len(names)) if at < len(score.grades) or counts[:, at].any()]
    p_values = {(start, end): p for start, end, _, p in cells(score, matrix)}

    def cell(i: int, j: int) -> dict[str, Any]:
        share, p_value = counts[i, j] / counts[i].sum(), p_values.get((names[i], names[j]))
        text = "" if not share else f"{share:.0%}" if share >= 0.0995 else f"{share:.1%}"
        tip = f"{names[i]} to {names[j]} · {counts[i, j]:,} accounts, {share:.2%}"
        is_marked = p_value is not None and p_value < _MARKED_BELOW
        return {
            "row": rows.index(i),
            "column": columns.index(j),
            "side": int(np.sign(j - i)) if j < len(score.grades) else 0,
            "depth": round(0.04 + 0.6 * share**0.5, 2),
            "text": text.replace("0.0%", "<0.1%") + ("*" if is_marked else ""),
            "tip": tip if p_value is None else f"{tip} · p {figure(p_value, 'p').text}",
        }

    params = {
        "row_names": [f"{names[i]}  ({counts[i].sum():,})" for i in rows],
        "column_names": [
            names[j].strip("()") if j >= len(score.grades) else names[j] for j in columns
        ],
        "named_columns": [*range(len(columns))],
    }
    drawn = {"cells": [cell(i, j) for i in rows for j in columns]}
    return Card(
        name,
        title,
        _about_matrix(graded, months),
        Chart(grids.moves_map(), drawn, _ROW_HEIGHT * len(rows), params),
        across=across,
        export=lambda: typed_table(CELL_COLUMNS, cells(score, matrix)),
        about={"period": month, "months": months},
    )


def _about_matrix(graded: GradedMonth, months: int) -> str:
    def shown(metric: str, style: str) -> str:
        return figure(graded.figures.get(metric), style).text

    if months == 1:
        down, up = (shown(f"{move}_rate", ".1%") for move in ("downgrade", "upgrade"))
        return f"Of the performing accounts rated again, {down} went down and {up} went up."
    upper, lower = (shown(f"mwb_{side}", ".3f") for side in ("upper", "lower"))
    return f"The weighted bandwidth is {upper} for downgrades and {lower} for upgrades."


def _move_trend(months: GradedMonths, move: str, finding: Finding | None = None) -> Card | None:
    scope, metric, trend = months.scope, f"{move}_rate", Trend(".1%")
    for month in months.charted():
        if (share := months[month].figures.get(metric)) is None:
            continue
        assessment = months.assessment(month, metric)
        usual = months.usual(month, move) if move in MOVES else None
        trend.line("Actual", month, share)
        if usual is not None:
            trend.line("Usual", month, usual)
        href = scope.link(MONTH_END_PAGE, period=month)
        trend.point(month, share, assessment.status, assessment.reason, href)
        trend.export(month, **{metric: share}, usual=usual, status=assessment.status)
        if finding and usual and month == finding.period:
            times = getattr(scope.model.limits.migration, finding.severity)
            trend.limit(finding.severity, at_odds(usual, times ** np.sign(share - usual)))
    if not any(point["y"] for point in trend.points) and finding is None:
        return None
    note = "The share of last month's accounts that are gone."
    if move in MOVES:
        note = f"The share of performing accounts that {MOVES[move][0]} in the month."
        if any(point["status"] == "info" for point in trend.points):
            note += " Blue marks are not judged."
    return trend.card(f"{move}s", _TITLES[move], note, trend.chart(".1%"), across=2)


def _spread(scope: Scope, month: Period, graded: GradedMonth) -> Card:
    score, then = scope.model.score, development_by_grade(scope.history, scope.segment)
    now = np.array(graded.by_grade[: len(then)])
    columns = {"Share": now, "Development": then}
    if graded.exposure_by_grade:
        columns["Of exposure"] = np.array(graded.exposure_by_grade[: len(then)])
    shares = [each / (each.sum() or np.nan) for each in columns.values()]
    rows: list[Line] = [
        [grade.name, figure(float(now[at]), ",.0f"), *(figure(each[at], ".1%") for each in shares)]
        for at, grade in enumerate(score.performing)
    ]
    indices = (compute_herfindahl_index(each) for each in columns.values())
    rows.append(
        [
            "Herfindahl index",
            Cell("", is_figure=True),
            *(figure(None if isinstance(each, Undefined) else each, ".3f") for each in indices),
        ]
    )
    rise = figure(compute_concentration_p(now, then), "p").text
    note = f"{graded.accounts - now.sum():,} more are in default. " * score.has_default_grade
    note += f"Against development, the ECB's p-value of a rise is {rise}."
    table = Table(["Grade", "Accounts", *columns], rows, is_matrix=True)
    title = f"Accounts by grade in {month}"
    return Card("spread", title, note, table=table, across=2, about={"period": month})


def _concentration_trend(months: GradedMonths) -> Card | None:
    scope, trend = months.scope, Trend(".3f")
    metrics = {"By accounts": "herfindahl", "By exposure": "herfindahl_exposure"}
    for month in months.charted():
        figures = months[month].figures
        trend.export(month, **{metric: figures.get(metric) for metric in metrics.values()})
        for series, metric in metrics.items():
            if metric in figures:
                trend.line(series, month, figures[metric])
    then = compute_herfindahl_index(development_by_grade(scope.history, scope.segment))
    if not isinstance(then, Undefined):
        trend.guide("dev.", then)
    note = "0 is an even spread over the performing grades, and 1 is all in one. It has no limit."
    return trend.card("herfindahl", "Herfindahl index", note, trend.chart(".2f"), across=2)


def evidence(scope: Scope, finding: Finding) -> Card | None:
    move = finding.metric.removesuffix("_odds") if finding.suite == "migration" else "exit"
    return _move_trend(GradedMonths(scope), move, finding) if scope.month_ends else None


def tile(scope: Scope) -> Tile:
    """The latest month's gravest kind of move, or else its downgrades."""
    if not scope.month_ends:
        return Tile("Downgrades", "–", "pending", "no month has ended yet")
    months, month = GradedMonths(scope), max(scope.month_ends)
    assessments = {move: months.assessment(month, f"{move}_rate") for move in MOVES}
    move = min(assessments, key=lambda each: [*LOOKS].index(assessments[each].status))
    share, usual = months[month].figures.get(f"{move}_rate"), months.usual(month, move)
    note = str(month) if usual is None else f"{month}, usual {usual:.1%}"
    note = assessments[move].reason if share is None else note
    text, href = figure(share, ".1%").text, scope.link(MONTH_END_PAGE)
    return Tile(_TITLES[move], text, assessments[move].status, note, href)
