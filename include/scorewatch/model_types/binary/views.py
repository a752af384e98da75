"""The charted figures, and one mature cohort in detail beside the development baseline."""

from scorewatch.metrics.evidence import compute_jeffreys_interval
from scorewatch.metrics.results import Performance
from scorewatch.model_types.binary.capacity_views import (
    precision_recall_card,
    reviewed_share_interval,
    top_recall_trend,
)
from scorewatch.model_types.binary.sheets import add_sheets
from scorewatch.model_types.binary.wording import METHODS, definition_rows, limit_rows
from scorewatch.model_types.part_trend import part_trend
from scorewatch.queries.judged_cohorts import JudgedCohort
from scorewatch.reports.blocks import Card, Cell, ChartRows, Line, Table, figure
from scorewatch.reports.kind_views import Charted, KindViews
from scorewatch.reports.scope import Scope
from scorewatch.reports.views import limit_lines
from scorewatch.reports.views.cohort_cards import style_of
from scorewatch.reports.views.cohort_detail import (
    CurvePoints,
    charted_revenue,
    curves_card,
    every_figure,
    normal_interval,
    section_of,
)
from scorewatch.reports.wording import LABELS
from scorewatch.schemas.bin_names import format_departure_name

_DIAGONAL = [(0.0, 0.0), (1.0, 1.0)]
_DEPTH = ("Riskiest share of accounts", "~%")


def _cohort(
    scope: Scope, judged: JudgedCohort, now: Performance, baseline: JudgedCohort | None
) -> tuple[str, list[Card | None]]:
    then = baseline.cohort.performance if baseline else None
    return f"{now.n:,} accounts, of which {now.figures['bads']:,.0f} went bad.", [
        *(_ranking(now, then) if now.ks_curve else []),
        *_calibration(scope, now),
        precision_recall_card(now, then),
        _departures(scope, judged),
        _cutoffs(scope, judged, now),
        _confusion(judged, now),
        every_figure(scope, judged, baseline),
        _information_values(scope, judged),
    ]


def _ranking(now: Performance, then: Performance | None) -> list[Card]:
    figures = now.figures
    usual = f", against {then.figures['auc']:.3f} in development" if then and then.roc else ""
    if "gini_at_mix" in figures:
        usual += f", or {(figures['gini_at_mix'] + 1) / 2:.3f} at this cohort's mix of scores"
    widest = max(now.ks_curve, key=lambda point: abs(point.bads - point.goods))
    gap = {"x": widest.depth, "y": widest.goods}
    _, gain, lift, _, _ = now.compute_gain_points()[19]
    return [
        curves_card(
            "roc",
            "ROC curve",
            f"AUC {figures['auc']:.3f}{usual}.",
            (("Share of goods flagged", "~%"), ("Share of bads flagged", "~%")),
            {"Cohort": now.roc, "Development": then.roc if then else [], "Random": _DIAGONAL},
            across=3,
        ),
        curves_card(
            "ks-curve",
            "KS",
            f"The widest gap is {figures['ks']:.3f}, at the riskiest {widest.depth:.0%}.",
            (_DEPTH, ("Share caught", "~%")),
            {
                "Bads": [(point.depth, point.bads) for point in now.ks_curve],
                "Goods": [(point.depth, point.goods) for point in now.ks_curve],
            },
            points=[gap | {"label": f"KS {figures['ks']:.3f}", "below": True}],
            intervals=[gap | {"high": widest.bads}],
            across=3,
        ),
        curves_card(
            "gains",
            "Cumulative gains",
            f"The riskiest 20% hold {gain:.0%} of the bads: a lift of {lift:.1f}.",
            (_DEPTH, ("Share of bads caught", "~%")),
            gains_curves(now),
            across=3,
        ),
    ]


def gains_curves(now: Performance) -> dict[str, CurvePoints]:
    gains = [(0.0, 0.0, 0.0, 0.0), *(point[:4] for point in now.compute_gain_points())]
    return {
        "Cohort": [(depth, gain) for depth, gain, _, _ in gains],
        "Perfect": [(depth, perfect) for depth, _, _, perfect in gains],
        "Random": _DIAGONAL,
    }


def _calibration(scope: Scope, now: Performance) -> list[Card]:
    labels = scope.history.snapshot.columns[0].labels
    bands = [band for band in now.bands if band.n]
    header = ["Score band", "Accounts", "Bads", "Bad rate", "Expected", "Jeffreys p"]
    rows: list[Line] = [
        [
            *(labels[band.index], figure(band.n, ",.0f"), figure(band.bads, ",.0f")),
            figure(band.bads / band.n, ".2%"),
            figure(None if band.expected is None else band.expected / band.n, ".2%"),
            figure(band.jeffreys_p, "p"),
        ]
        for band in bands
    ]
    width = None if "expected_bad_rate" in now.figures else -2
    table = Table(header[:width], [row[:width] for row in rows])
    if not bands or "expected_bad_rate" not in now.figures:
        why = f"There is no calibration curve: {now.undefined.get('expected_bad_rate', '')}."
        return [Card("bands", "Bads by score band", why, table=table, across=2)] if bands else []
    chart = calibration_curve("calibration", "Calibration", now, labels)
    note = "A small p says that the band had more bads than the model expected."
    return [chart, Card("bands", "Bads by score band", note, table=table, across=2)]


def calibration_curve(
    name: str,
    title: str,
    now: Performance,
    labels: list[str],
    counted: str = "bads",
    rate: str = "bad rate",
) -> Card:
    points: ChartRows = []
    intervals: ChartRows = []
    for band in now.bands:
        expected, actual = (band.expected or 0) / band.n, band.bads / band.n
        low, high = bad_rate_interval(now, band.n, band.bads)
        tip = f"{labels[band.index]} · {rate} {actual:.1%}, {expected:.1%} expected"
        points.append({"x": expected, "y": actual, "tip": tip})
        intervals.append({"x": expected, "y": low, "high": high})
    top = max(mark["x"] for mark in intervals) * 1.08
    figures = now.figures
    return curves_card(
        name,
        title,
        f"{figures['bads']:,.0f} {counted} against {figures['expected_bads']:,.1f} expected. "
        "Each mark is a score band, with its 90% interval.",
        ((f"Expected {rate}", "~%"), (f"Actual {rate}", "~%")),
        {
            "Cohort": sorted((mark["x"], mark["y"]) for mark in points),
            "Perfect": [(0, 0), (top, top)],
        },
        points=points,
        intervals=intervals,
    )


def _departures(scope: Scope, judged: JudgedCohort) -> Card | None:
    rows: list[Line] = [
        [
            format_departure_name(scope.history.snapshot, each),
            *(figure(count, ",.0f") for count in (each.accounts, each.bads, each.fitted)),
            *(figure(each.bads / each.fitted, ".2f"), figure(each.q_value, "p")),
        ]
        for each in judged.cohort.departures
    ]
    note = (
        "Segments and feature bins whose bads depart from those of accounts with like scores, "
        "the strongest first. Groups overlap, so one may only echo another."
    )
    table = Table(["Group", "Accounts", "Bads", "At like scores", "Ratio", "q-value"], rows)
    return Card("departures", "Where the model is most wrong", note, table=table) if rows else None


def _cutoffs(scope: Scope, judged: JudgedCohort, now: Performance) -> Card | None:
    if not now.cutoffs:
        return None
    figures, today = now.figures, scope.model.score.cutoff
    best, gain = figures["best_cutoff"], figures.get("best_cutoff_gain", 0)
    marks = [
        {
            "x": point.cutoff,
            "y": point.net_revenue,
            "label": f"{name} {point.cutoff:.4g}",
            "below": below,
        }
        for name, cutoff, below in (("today", today, True), ("best", best if gain else None, False))
        for point in now.cutoffs
        if point.cutoff == cutoff
    ]
    note = "No other cut-off would have earned more."
    if gain:
        more = f"{gain:{style_of('net_revenue', gain)}}"
        note = f"With hindsight, {best:.4g} would have earned {more} more than today's cut-off."
    if (counts := judged.cohort.reconciliation) and counts.booked < counts.scored:
        note += " Declined applicants have no outcomes, so only tighter cut-offs are tried."
    return curves_card(
        "cutoffs",
        "Net revenue by cut-off",
        note,
        (
            ("Cut-off", "~f"),
            ("Net revenue", "~s"),
        ),
        {"Cohort": [(point.cutoff, point.net_revenue) for point in now.cutoffs]},
        points=marks,
    )


def _confusion(judged: JudgedCohort, now: Performance) -> Card | None:
    if "tp" not in now.figures:
        return None
    tp, fp, fn, tn = (now.figures[name] for name in ("tp", "fp", "fn", "tn"))

    def count(number: float, name: str = "") -> Cell:
        return figure(number, ",.0f")._replace(note=name)

    table = Table(
        ["Predicted", "Went bad", "Stayed good", "All"],
        [
            ["Bad", count(tp, "true positives"), count(fp, "false positives"), count(tp + fp)],
            ["Good", count(fn, "false negatives"), count(tn, "true negatives"), count(fn + tn)],
            ["All", count(tp + fn), count(fp + tn), count(tp + fp + fn + tn)],
        ],
    )
    rates = [
        f"{LABELS[name].text}\N{NO-BREAK SPACE}{now.figures[name]:{LABELS[name].style}}"
        for name in ("accuracy", "recall", "specificity", "precision", "f1")
        if name in now.figures
    ]
    lacking = [f"Recall is undefined: {why}."] if (why := now.undefined.get("recall")) else []
    if (counts := judged.cohort.reconciliation) and counts.booked < counts.scored:
        lacking.append(
            f"Only the {counts.booked:,} booked of {counts.scored:,} scored can have an outcome. "
            "Those predicted bad are thus only the ones booked against the cut-off, and recall "
            "leaves out every bad that was declined: it understates what the model catches."
        )
    return Card(
        "confusion",
        "Confusion matrix",
        "Each account is judged by the cut-off in force on the day that it was counted.",
        table=table,
        sentences=[" · ".join(rates), *lacking],
        across=2,
    )


def _information_values(scope: Scope, judged: JudgedCohort) -> Card | None:
    then, now = scope.history.snapshot.information_values, judged.cohort.information_values
    if not now:
        why = judged.cohort.why_no_information_values
        return Card("iv", "Information value", f"Undefined: {why}.", across=2) if why else None
    rows = [
        [
            Cell(name, href=scope.link("feature", column=name)),
            *(figure(then.get(name), ".3f"), figure(now[name], ".3f")),
            figure(now[name] - then[name] if name in then else None, "+.3f"),
        ]
        for name in sorted(now, key=lambda band: -then.get(band, now[band]))
    ]
    return Card(
        "iv",
        "Information value",
        "How well each feature alone parts goods from bads. Few bads inflate it.",
        table=Table(["Feature", "Development", "Cohort", "Change"], rows),
        across=2,
        is_long=True,
    )


def bad_rate_interval(
    performance: Performance, accounts: float, bads: float
) -> tuple[float, float]:
    """Accounts that were scored again count for less, as they do in the verdict."""
    repeats = performance.design_effects.bads
    return compute_jeffreys_interval(accounts / repeats, bads / repeats)


def _of_the_bad_rate(performance: Performance) -> tuple[float, float]:
    figures = performance.figures
    return bad_rate_interval(performance, figures["goods"] + figures["bads"], figures["bads"])


_CHARTED = {
    "auc": Charted(
        ".2f",
        normal_interval("auc", "auc_se"),
        "Judged as Gini = 2·AUC − 1.",
        assessed="gini",
        scale="free",
        guide=0.70,
        floor=lambda model: model.limits.ranking.min_auc,
        limits=limit_lines.of_ranking("gini", limit_lines.as_area),
    ),
    "ks": Charted(
        ".2f",
        normal_interval("ks", "ks_se"),
        scale="free",
        guide=0.50,
        floor=lambda model: model.limits.ranking.min_ks,
        limits=limit_lines.of_ranking("ks"),
    ),
    "bad_rate": Charted(
        "~%",
        _of_the_bad_rate,
        expected="expected_bad_rate",
        limits=limit_lines.of_ratio("expected_bad_rate"),
    ),
    "precision_at_capacity": Charted(
        "~%",
        reviewed_share_interval("reviewed"),
        "The share of each day's riskiest cases that were bad.",
    ),
    "recall_at_capacity": Charted(
        "~%",
        reviewed_share_interval("bads"),
        "The share of all bads that were within their day's capacity. Its status allows for "
        "changes in traffic.",
    ),
    **charted_revenue(
        "book_revenue", "book_mean_absolute_amount", "What the booked accounts earned."
    ),
    **charted_revenue(
        "net_revenue", "mean_absolute_amount", "The value of the model's own decisions."
    ),
}
VIEWS = KindViews(
    _CHARTED,
    trended=("auc", "ks", "precision_at_capacity", "recall_at_capacity", "bad_rate"),
    tabled=(
        "auc",
        "gini",
        "ks",
        "bad_rate",
        "expected_bad_rate",
        "precision_at_capacity",
        "recall_at_capacity",
    ),
    evidence={"calibration": "bad_rate", "ranking": "auc", "revenue": "net_revenue_per_account"}
    | {"ks": "ks", "ks_fall": "ks", "book_revenue_fall": "book_revenue_per_account"},
    cohort_section=section_of(_cohort),
    limits=limit_rows,
    definitions=definition_rows,
    methods=METHODS,
    sheets=add_sheets,
    own_evidence={"calibration": part_trend, "ranking": top_recall_trend},
)
