"""Performance from cohort to cohort."""

from collections import Counter, defaultdict
from dataclasses import replace
from datetime import date
from itertools import chain

from scorewatch.common.periods import Grain, format_day_ranges
from scorewatch.queries.judged_cohorts import JudgedCohort, mature_by
from scorewatch.reports.blocks import Card, Cell, Line, Table, figure
from scorewatch.reports.kind_views import Figures, views_for
from scorewatch.reports.scope import Scope
from scorewatch.reports.views.trends import Trend
from scorewatch.reports.wording import LABELS, LOOKS, judged_revenues, revenue_metrics, revenue_note
from scorewatch.schemas.cohort import RESTATEMENT_REASONS, Reconciliation
from scorewatch.schemas.snapshot import ALL
from scorewatch.schemas.text_formatting import format_period, format_sentence
from scorewatch.schemas.verdict import Finding


def metric_trends(scope: Scope, grain: Grain) -> list[Card | None]:
    metrics = [*views_for(scope.model).trended, *judged_revenues(scope.model)]
    return [metric_trend(scope, metric, grain) for metric in metrics]


def figures_of(judged: JudgedCohort | None) -> Figures:
    return judged.figures if judged else {}


def style_of(metric: str, value: float | None) -> str:
    """Money counted in shares of an exposure needs more decimals than money in currency."""
    if LABELS[metric].is_amount and value and abs(value) < 10:
        return ",.4f" if abs(value) < 1 else ",.2f"
    return LABELS[metric].style


def cell_of(judged: JudgedCohort | None, metric: str) -> Cell:
    value = figures_of(judged).get(metric)
    is_assessed = judged and judged.period.grain != "development"
    return figure(
        value,
        style_of(metric, value),
        judged.assessment(metric) if judged and is_assessed else None,
    )


def metric_trend(
    scope: Scope, metric: str, grain: Grain, alerted: Finding | None = None
) -> Card | None:
    """Beside an alert, it also has the limits that the alert is held to."""
    charted = views_for(scope.model).charted[metric]
    usual = figures_of(scope.baseline).get(metric)
    trend = Trend(style_of(metric, usual))
    for judged, now in scope.measured(grain):
        period, figures, assessment = (
            judged.period,
            now.figures,
            judged.assessment(charted.assessed or metric),
        )
        trend.line("Actual", period, figures.get(metric))
        if metric not in figures:
            continue
        href = scope.link("performance", cohort=period)
        trend.point(period, figures[metric], assessment.status, assessment.reason, href)
        if ends := charted.interval(now):
            trend.interval(period, *ends)
        if charted.expected in figures:
            trend.line("Expected", period, figures[charted.expected])
        if alerted:
            then = figures_of(scope.baseline_for(judged))
            trend.limits(period, charted.limits(scope.model, alerted, figures, then))
        low, high = ends or (None, None)
        trend.export(
            period, **{metric: figures[metric]}, low_90=low, high_90=high, status=assessment.status
        )
    if usual is not None:
        trend.guide("dev.", usual)
    note = "Bars are 90% intervals. " * bool(trend.intervals) + charted.note
    if floor := charted.floor(scope.model):
        trend.limit("amber", floor)
        note += f" The model file's floor is {floor:g}."
    elif charted.guide:
        trend.guide("guide", charted.guide)
        note += f" The customary {charted.guide:.2f} is only a guide."
    title = f"{LABELS[metric].text} by {grain} scored"
    chart = trend.chart(charted.axis, charted.scale, height=160)
    # The two revenues then share a row.
    across = 1 if metric == "bad_rate" and scope.model.has_book_revenue else 2
    return trend.card(metric.replace("_", "-"), title, note, chart, across=across)


def _latest_first(cohorts: list[JudgedCohort]) -> list[JudgedCohort]:
    """A pool comes before its own months."""
    return sorted(cohorts, key=lambda judged: (date.max - judged.period.last, judged.period.first))


def _named(scope: Scope, judged: JudgedCohort, note: str = "") -> Cell:
    href = scope.link("performance", cohort=judged.period)
    return Cell(format_period(judged.period), note=note, href=href and f"{href}#cohort")


def cohort_tables(scope: Scope, cohorts: list[JudgedCohort]) -> list[Card]:
    """The baseline, then mature cohorts, the latest first."""
    mature = [judged for judged in _latest_first(cohorts) if judged.cohort.performance]
    named = [(_named(scope, judged), judged) for judged in (scope.baseline, *mature) if judged]
    return metrics_tables(scope, "cohorts", "Mature cohorts", "Cohort", named) if mature else []


def metrics_tables(
    scope: Scope, name: str, title: str, heading: str, named: list[tuple[Cell, JudgedCohort]]
) -> list[Card]:
    """Revenue has a table of its own, since one with every figure would not fit a page."""
    known = {metric for _, judged in named for metric in judged.figures}
    risk, money = (
        [metric for metric in metrics if metric in known and metric != "book_revenue_se"]
        for metrics in (views_for(scope.model).tabled, revenue_metrics(scope.model))
    )
    cards = [_metrics_table(name, title, heading, named, risk)]
    if money:
        card = _metrics_table(f"{name}-revenue", f"{title}: revenue", heading, named, money)
        cards.append(replace(card, note=f"{revenue_note(scope.model)} {card.note}"))
    return cards


def _metrics_table(
    name: str, title: str, heading: str, named: list[tuple[Cell, JudgedCohort]], metrics: list[str]
) -> Card:
    cells = [[cell_of(each, metric) for metric in metrics] for _, each in named]
    reasons = [dict.fromkeys(cell.note for cell in row if cell.note) for row in cells]
    # A reason that many rows share is given once, above them.
    shared = [why for why, rows in Counter(chain(*reasons)).items() if rows > 2]
    rows = [
        [
            label._replace(note=_own_reasons(metrics, row, shared)),
            figure(each.cohort.performance.n if each.cohort.performance else None, ",.0f"),
            *(cell._replace(note="") for cell in row),
        ]
        for (label, each), row in zip(named, cells, strict=True)
    ]
    statuses = {cell.status for row in rows for cell in row}
    return Card(
        name,
        title,
        f"Where there is no verdict and no reason beside it: {'; or '.join(shared)}."
        if shared
        else "",
        table=Table([heading, "Accounts", *(LABELS[metric].text for metric in metrics)], rows),
        key=[status for status in LOOKS if status in statuses],
        is_long=True,
    )


def _own_reasons(metrics: list[str], row: list[Cell], shared: list[str]) -> str:
    """Each once, after the figures that it is about."""
    labels = defaultdict(list)
    for metric, cell in zip(metrics, row, strict=True):
        if cell.note and cell.note not in shared:
            labels[cell.note].append(LABELS[metric].text)
    return " ".join(f"{', '.join(names)}: {why}." for why, names in labels.items())


def restatements(scope: Scope) -> Card | None:
    """The whole book's restated cohorts, the latest first."""
    changes = scope.history.restatements() if scope.segment == ALL else []
    changes = [pair for pair in changes if mature_by([*pair], scope.until)]
    shown = [scope.model.kind.level, scope.model.kind.ranking, *judged_revenues(scope.model)[::-1]]
    rows: list[Line] = [
        [
            *(_named(scope, pair[1]), str(pair[1].as_of)),
            *(cell_of(judged, name)._replace(note="") for name in shown for judged in pair),
            format_sentence(RESTATEMENT_REASONS[cause])
            if (cause := pair[1].cohort.restated_because)
            else "",
        ]
        for pair in sorted(changes, key=lambda pair: pair[1].as_of)[::-1]
    ]
    figures = (f"{LABELS[name].text} {when}" for name in shown for when in ("was", "became"))
    card = Card(
        "restatements",
        "Restatements",
        "Mature cohorts whose figures changed.",
        table=Table(["Cohort", "Night", *figures, "Why"], rows),
        is_long=True,
    )
    return card if rows else None


def reconciliation_headings(has_bads: bool) -> tuple[dict[str, str], str, dict[str, str]]:
    """Headings for the counts that add up, for the night measured, and for any "of which" count."""
    nobody = Reconciliation.model_validate(dict.fromkeys(Reconciliation.model_fields, 0))
    counts = {name: name.replace("_", " ").capitalize() for name in nobody.counts(has_bads)}
    if has_bads:
        return counts, "Measured", {"left_early": counts.pop("left_early")}
    # One of these counts is itself called Measured.
    return counts, "Measured on", {}


def reconciliation(scope: Scope, cohorts: list[JudgedCohort]) -> Card | None:
    model, rows = scope.model, list[Line]()
    first, night, last = reconciliation_headings(model.has_bads)
    note = "The booked are the sum of the four counts after them. Figures use the measured."
    if model.has_bads:
        note = (
            "The booked are the sum of the six counts after them. Figures use the good and the bad."
        )
    if last and model.outcomes and model.outcomes.layout == "statuses":
        note += (
            " Those that left early are among the good: their statuses stop before their window "
            "closes."
        )
    else:
        last = {}
    for each in _latest_first(cohorts):
        if counts := each.cohort.reconciliation:
            days = each.cohort.missing_days
            gaps = [f"no scores for {format_day_ranges(days)}"] if days else []
            if each.doubt:
                gaps.append(each.doubt.reason)
            cells = {
                name: figure(count, ",.0f") for name, count in counts.counts(model.has_bads).items()
            }
            rows.append(
                [
                    _named(scope, each, "; ".join(gaps)),
                    *(cells[name] for name in first),
                    *(figure(counts.coverage, ".1%"), str(each.as_of)),
                    *(cells[name] for name in last),
                ]
            )
    table = Table(["Cohort", *first.values(), "Coverage", night, *last.values()], rows)
    card = Card("reconciliation", "Reconciliation", note, table=table, is_long=True)
    return card if rows else None
