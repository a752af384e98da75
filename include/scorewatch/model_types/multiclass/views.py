"""The charted figures, and one mature cohort class by class."""

from collections.abc import Iterator
from statistics import fmean

from scorewatch.common.periods import Grain
from scorewatch.metrics.results import Performance
from scorewatch.model_types.binary.views import calibration_curve, gains_curves
from scorewatch.model_types.multiclass.sheets import add_sheets
from scorewatch.model_types.multiclass.stored import ClassDetails, against_the_rest
from scorewatch.model_types.multiclass.tables import band_names
from scorewatch.model_types.multiclass.wording import METHODS, definition_rows, limit_rows
from scorewatch.model_types.part_trend import part_trend, status_of_part
from scorewatch.queries.judged_cohorts import JudgedCohort
from scorewatch.reports.blocks import Card, Cell, Line, Table, figure
from scorewatch.reports.kind_views import Charted, KindViews
from scorewatch.reports.scope import Scope
from scorewatch.reports.views import limit_lines
from scorewatch.reports.views.cohort_detail import (
    Z_90,
    charted_revenue,
    curves_card,
    every_figure,
    section_of,
)
from scorewatch.reports.views.trends import Trend
from scorewatch.schemas.verdict import Finding

# A class's figures: the heading, its name for a binary model, its style, and its suite if judged.
_COLUMNS = (
    ("Accounts", "bads", ",.0f", ""),
    ("Share", "bad_rate", ".1%", "calibration"),
    ("Expected", "expected_bad_rate", ".1%", ""),
    ("Precision", "precision", ".1%", ""),
    ("Recall", "recall", ".1%", ""),
    ("F1", "f1", ".3f", ""),
    ("AUC", "auc", ".3f", "ranking"),
)


def _detail(
    scope: Scope, judged: JudgedCohort, now: Performance, baseline: JudgedCohort | None
) -> tuple[str, list[Card | None]]:
    if not now.n:
        return "No account has a known class.", []
    classes, then = against_the_rest(scope.model, now), baseline and baseline.cohort.performance
    usual = against_the_rest(scope.model, then) if then else {}
    cards = [
        _classes(judged, classes, usual),
        _confusion([*classes], now),
        every_figure(scope, judged, baseline),
        *_curves(scope, classes),
    ]
    right = now.figures["accuracy"]
    return f"{now.n:,} accounts, of which {right:.1%} were in their predicted class.", [*cards]


def _classes(
    judged: JudgedCohort, classes: dict[str, Performance], usual: dict[str, Performance]
) -> Card:
    by_gravity = sorted(judged.findings, key=lambda finding: finding.severity == "red")
    breaches = {(found.of_class, str(found.kind)): found.severity for found in by_gravity}
    rows: list[Line] = [
        [
            Cell(name, note="; ".join(_reasons(own))),
            *(
                figure(own.figures.get(metric), style)._replace(
                    status=breaches.get((name, suite), "")
                )
                for _, metric, style, suite in _COLUMNS
            ),
            *([figure(usual[name].figures.get("auc"), ".3f")] if usual else []),
        ]
        for name, own in classes.items()
    ]
    header = ["Class", *(column[0] for column in _COLUMNS), *(["AUC in development"] * bool(usual))]
    note = "Each class is held against all the others. Its expected share is its mean probability."
    return Card("classes", "Each class", note, table=Table(header, rows), is_long=True)


def _reasons(own: Performance) -> set[str]:
    return {why for _, metric, _, _ in _COLUMNS if (why := own.undefined.get(metric))}


def _confusion(classes: list[str], now: Performance) -> Card:
    counts = now.parse_details(ClassDetails).confusion
    counts = [*counts, [sum(column) for column in zip(*counts, strict=True)]]
    rows: list[Line] = [
        [name, *(figure(count, ",.0f") for count in (*row, sum(row)))]
        for name, row in zip((*classes, "All"), counts, strict=True)
    ]
    header = ["Actual", *(f"Predicted {name}" for name in classes), "All"]
    return Card(
        "confusion",
        "Confusion matrix",
        "The predicted class is the one with the highest probability.",
        table=Table(header, rows, is_matrix=True),
        across=2 if len(classes) <= 4 else 1,
    )


def _curves(scope: Scope, classes: dict[str, Performance]) -> Iterator[Card]:
    for place, (name, own) in enumerate(classes.items()):
        if own.gains:
            yield curves_card(
                f"gains-{place}",
                f"Cumulative gains of {name}",
                f"The likeliest 20% of the accounts hold {own.gains[19]:.0%} of this class.",
                (("Likeliest share of accounts", "~%"), ("Share of the class caught", "~%")),
                gains_curves(own),
            )
        yield calibration_curve(
            f"calibration-{place}",
            f"Calibration of {name}",
            own,
            band_names(scope.history, name),
            counted="accounts",
            rate="share",
        )


def _auc_trend(scope: Scope, finding: Finding, grain: Grain) -> Card | None:
    """Of the one class that a ranking alert is about, if it is."""
    name, then, trend = finding.of_class, scope.development, Trend(".3f")
    usual = {
        each: own.figures["gini"]
        for each, own in (against_the_rest(scope.model, then) if then else {}).items()
        if own.figures.get("gini", 0) > 0
    }
    if name not in usual:
        return None
    trend.guide("dev.", limit_lines.as_area(usual[name]))
    # As in the suite, a class that hardly ranks has its fall taken as a share of the mean.
    size = max(usual[name], fmean(usual.values()))
    for judged, now in scope.measured(grain):
        if "auc" in (own := against_the_rest(scope.model, now)[name].figures):
            period, at_mix = judged.period, min(usual[name], own.get("gini_at_mix", 1))
            ginis = limit_lines.below(at_mix, size, scope.model.limits.ranking)
            trend.line("Actual", period, own["auc"])
            trend.limits(period, {key: limit_lines.as_area(gini) for key, gini in ginis.items()})
            trend.point(period, own["auc"], status_of_part(judged, finding, "macro_auc"))
            trend.export(period, auc=own["auc"])
    title = f"AUC of the class {name!r} by {grain} scored"
    note = "Against all the other classes. Judged as Gini = 2·AUC − 1."
    return trend.card("class-auc", title, note, trend.chart(".2f", "free"), about={"class": name})


def _of_macro_auc(performance: Performance) -> tuple[float, float] | None:
    """As wide as it could be: as if the classes' errors all moved together."""
    ranked = [own.figures for own in performance.by_column.values() if "auc" in own.figures]
    if not all("auc_se" in own for own in ranked):
        return None
    auc, margin = performance.figures["macro_auc"], Z_90 * fmean(own["auc_se"] for own in ranked)
    return auc - margin, auc + margin


_CHARTED = {
    "macro_auc": Charted(
        ".2f",
        _of_macro_auc,
        "Judged as Gini = 2·AUC − 1, and for each class.",
        scale="free",
        limits=limit_lines.of_ranking("macro_gini", limit_lines.as_area),
    ),
    "share_gap": Charted(
        "~%",
        note="The most that any class's share is from its mean probability. Each class is judged "
        "by the ratio of the two.",
    ),
    "accuracy": Charted("~%"),
    "log_loss": Charted(".2f", note="Lower is better."),
    **charted_revenue(
        "net_revenue", "mean_absolute_amount", "The value of the model's own predictions."
    ),
}
VIEWS = KindViews(
    _CHARTED,
    trended=("macro_auc", "share_gap", "accuracy", "log_loss"),
    tabled=("macro_auc", "share_gap", "accuracy", "macro_f1", "log_loss"),
    evidence={
        "calibration": "share_gap",
        "ranking": "macro_auc",
        "revenue": "net_revenue_per_account",
    },
    cohort_section=section_of(_detail),
    limits=limit_rows,
    definitions=definition_rows,
    methods=METHODS,
    sheets=add_sheets,
    own_evidence={"calibration": part_trend, "ranking": _auc_trend},
)
