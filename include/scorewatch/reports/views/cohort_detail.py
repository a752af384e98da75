"""The frame and the common cards of one cohort in detail, which each kind of model fills in."""

from collections.abc import Callable, Iterable

import pyarrow as pa

from scorewatch.metrics.results import Performance
from scorewatch.queries.judged_cohorts import JudgedCohort
from scorewatch.reports.blocks import Card, Cell, Chart, ChartRows, Choice, Section, Table
from scorewatch.reports.charts import lines
from scorewatch.reports.kind_views import Charted, Interval
from scorewatch.reports.scope import Scope
from scorewatch.reports.views import limit_lines
from scorewatch.reports.views.cohort_cards import cell_of
from scorewatch.reports.views.segment_cards import performance_by_segment
from scorewatch.reports.wording import LABELS, revenue_metrics
from scorewatch.schemas.cohort import RESTATEMENT_REASONS
from scorewatch.schemas.text_formatting import capitalise_first, format_period

CurvePoints = Iterable[tuple[float, float]]
Axis = tuple[str, str]
# Given a mature cohort, its performance and the baseline: a sentence on its accounts, and cards.
Detail = Callable[
    [Scope, JudgedCohort, Performance, JudgedCohort | None], tuple[str, list[Card | None]]
]
# The normal quantile of a 90% interval, which is the one that the suites judge.
Z_90 = 1.6448536269514722


def section_of(detail: Detail) -> Callable[[Scope, JudgedCohort, Iterable[Choice]], Section]:
    def section(scope: Scope, judged: JudgedCohort, choices: Iterable[Choice]) -> Section:
        title = f"The {format_period(judged.period)} cohort"
        if (now := judged.cohort.performance) is None:
            return Section(
                "cohort", title, (), f"Pending: {judged.cohort.pending_reason}.", choices
            )
        baseline = scope.baseline_for(judged) if judged.period.grain != "development" else None
        note, cards = detail(scope, judged, now, baseline)
        cards += performance_by_segment(scope, judged.period)
        if judged.doubt:
            note += f" These figures are inconclusive: {judged.doubt.reason}."
        if cause := judged.cohort.restated_because:
            note += f" Its figures have been restated, because {RESTATEMENT_REASONS[cause]}."
        return Section("cohort", title, cards, note, choices)

    return section


def curves_card(
    name: str,
    title: str,
    note: str,
    axes: tuple[Axis, Axis],
    curves: dict[str, CurvePoints],
    *,
    points: ChartRows | None = None,
    intervals: ChartRows | None = None,
    across: int = 2,
) -> Card:
    rows = [
        {"series": series, "x": x, "y": y} for series, curve in curves.items() for x, y in curve
    ]
    series = tuple(dict.fromkeys(str(row["series"]) for row in rows))
    datasets = {"lines": rows, "points": points or [], "intervals": intervals or []}
    return Card(
        name,
        title,
        note,
        Chart(lines.curves(*axes, series), datasets, 210),
        across=across,
        export=lambda: pa.Table.from_pylist(rows).rename_columns(
            ["curve", *(axis[0] for axis in axes)]
        ),
    )


def every_figure(scope: Scope, judged: JudgedCohort, baseline: JudgedCohort | None) -> Card:
    cohorts = [each for each in (judged, baseline) if each]
    money = revenue_metrics(scope.model)
    rows = [
        [Cell(LABELS[name].text, note=cells[0].note), *(cell._replace(note="") for cell in cells)]
        for name in (*money, *(name for name in LABELS if name not in money))
        for cells in [[cell_of(judged, name) for judged in cohorts]]
        if any(cell.value is not None for cell in cells)
    ]
    header = ["Figure", *(capitalise_first(format_period(judged.period)) for judged in cohorts)]
    return Card("figures", "Every figure", table=Table(header, rows), across=2, is_long=True)


def normal_interval(metric: str, error: str) -> Interval:
    def interval(performance: Performance) -> tuple[float, float] | None:
        if error not in (figures := performance.figures):
            return None
        return figures[metric] - Z_90 * figures[error], figures[metric] + Z_90 * figures[error]

    return interval


def charted_revenue(figure: str, stake: str, note: str) -> dict[str, Charted]:
    """`stake` is the mean absolute amount that a fall is judged beside."""
    name = f"{figure}_per_account"
    interval = normal_interval(name, f"{figure}_se")
    return {name: Charted(",~f", interval, note, limits=limit_lines.of_revenue(name, stake))}
