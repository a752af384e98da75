"""The charts of what the reviews caught."""

from scorewatch.common.periods import Grain
from scorewatch.metrics.evidence import compute_jeffreys_interval
from scorewatch.metrics.results import Performance
from scorewatch.model_types.binary.capacity_rules import TOP_RECALL_FALL, top_recall
from scorewatch.reports.blocks import Card
from scorewatch.reports.kind_views import Interval
from scorewatch.reports.scope import Scope
from scorewatch.reports.views.cohort_detail import curves_card
from scorewatch.reports.views.limit_lines import below
from scorewatch.reports.views.trends import Trend
from scorewatch.schemas.verdict import Finding


def reviewed_share_interval(whole: str) -> Interval:
    """The interval of the reviewed bads as a share of the figure `whole`."""

    def interval(performance: Performance) -> tuple[float, float]:
        figures, repeats = performance.figures, performance.design_effects.bads
        return compute_jeffreys_interval(
            figures[whole] / repeats, figures["reviewed_bads"] / repeats
        )

    return interval


def precision_recall_card(now: Performance, then: Performance | None) -> Card | None:
    if now.precision_curve is None:
        return None
    figures, marks = now.figures, []
    note = f"Average precision is {figures['average_precision']:.3f}."
    if "recall_at_capacity" in figures:
        recall, precision = figures["recall_at_capacity"], figures["precision_at_capacity"]
        marks = [{"x": recall, "y": precision, "label": "at capacity"}]
        note += (
            f" Of the {figures['reviewed']:,.0f} cases within each day's capacity that have an "
            f"outcome, {precision:.1%} were bad: {recall:.1%} of all bads."
        )
    curves = {"Cohort": now.precision_curve, "Development": then and then.precision_curve}
    return curves_card(
        "precision-recall",
        "Precision and recall",
        f"{note} Precision rises and falls with the bad rate.",
        (("Recall", "~%"), ("Precision", "~%")),
        {
            name: [(point.recall, point.precision) for point in curve.points]
            for name, curve in curves.items()
            if curve
        },
        points=marks,
    )


def top_recall_trend(scope: Scope, finding: Finding, grain: Grain) -> Card | None:
    """The recall that is judged, which the traffic does not move as it does that at capacity."""
    if finding.metric != TOP_RECALL_FALL:
        return None
    trend = Trend(".1%")
    for judged, now in scope.measured(grain):
        if top := top_recall(now, scope.development):
            period = judged.period
            trend.line("Actual", period, top.recall)
            trend.line("Development", period, top.at_mix)
            trend.limits(period, below(top.at_mix, top.usual, scope.model.limits.recall))
            trend.point(period, top.recall, judged.assessment("recall_at_capacity").status)
            trend.export(period, recall=top.recall, development=top.at_mix)
    title = f"Recall at the depth that is reviewed, by {grain} scored"
    note = "Beside development's at the same depth and mix of scores."
    return trend.card("top-recall", title, note, trend.chart("~%"))
