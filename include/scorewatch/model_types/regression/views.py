"""The charted figures, and one mature cohort in detail beside the development baseline."""

from scorewatch.metrics.results import Performance
from scorewatch.model_types.part_trend import part_trend
from scorewatch.model_types.regression.details import ValueDetails
from scorewatch.model_types.regression.measuring import BandRow, band_rows
from scorewatch.model_types.regression.sheets import add_sheets
from scorewatch.model_types.regression.unit import Unit, style_for
from scorewatch.model_types.regression.wording import METHODS, definition_rows, limit_rows
from scorewatch.queries.judged_cohorts import JudgedCohort
from scorewatch.reports.blocks import Card, ChartRows, Line, Table, figure
from scorewatch.reports.kind_views import Charted, KindViews
from scorewatch.reports.scope import Scope
from scorewatch.reports.views import limit_lines
from scorewatch.reports.views.cohort_detail import (
    Z_90,
    curves_card,
    every_figure,
    normal_interval,
    section_of,
)


def _cohort(
    scope: Scope, judged: JudgedCohort, now: Performance, baseline: JudgedCohort | None
) -> tuple[str, list[Card | None]]:
    details = now.parse_details(ValueDetails)
    whole, unit = details.groups[0], Unit(details.whole)
    style = style_for(now.figures.get("mean_predicted", 0))
    note = f"{now.n:,} accounts have a realised value."
    if whole.open:
        note += (
            f" Another {whole.open:,.0f} are still open, and are in none of these figures. If they "
            f"came out at {unit.worst_case}, the mean would be "
            f"{now.figures['mean_actual_at_worst']:{style}}."
        )
    if not now.n:
        return note, []
    bands = [*band_rows(scope.history.snapshot, now)]
    then = baseline and baseline.cohort.performance
    usual = [*band_rows(scope.history.snapshot, then)] if then else []
    return note, [
        _curve(bands, usual, unit, style),
        _bands(bands, style),
        _segments(scope, now, details),
        every_figure(scope, judged, baseline),
    ]


def _means(bands: list[BandRow]) -> list[tuple[float, float]]:
    return [(band.mean_predicted or 0, band.mean_actual or 0) for band in bands if band.accounts]


def _curve(bands: list[BandRow], usual: list[BandRow], unit: Unit, style: str) -> Card:
    points: ChartRows = []
    intervals: ChartRows = []
    for band, (x, y) in zip([band for band in bands if band.accounts], _means(bands), strict=True):
        tip = f"{band.bin} · {y:{style}} realised, {x:{style}} predicted"
        points.append({"x": x, "y": y, "tip": tip})
        if band.bias_se:
            margin = Z_90 * band.bias_se
            intervals.append({"x": x, "y": y - margin, "high": y + margin})
    predicted = [x for x, _ in _means(bands + usual)]
    axis = "~%" if unit.whole == 1 else "~s"
    return curves_card(
        "calibration",
        "Realised against predicted",
        "Each mark is a band of estimates, with its 90% interval.",
        (("Mean predicted", axis), ("Mean realised", axis)),
        {
            "Cohort": _means(bands),
            "Development": _means(usual),
            "Perfect": [(end, end) for end in (min(predicted), max(predicted))],
        },
        points=points,
        intervals=intervals,
    )


def _bands(bands: list[BandRow], style: str) -> Card:
    rows: list[Line] = [
        [
            *(band.bin, figure(band.accounts, ",.0f"), figure(band.open, ",.0f")),
            *(figure(band.mean_predicted, style), figure(band.mean_actual, style)),
            figure(band.bias_p, "p"),
        ]
        for band in bands
    ]
    table = Table(["Band", "Closed", "Open", "Predicted", "Realised", "t-test p"], rows)
    note = "A small p says that the band's estimates were too low."
    return Card("bands", "By band of estimates", note, table=table, across=2)


def _segments(scope: Scope, now: Performance, details: ValueDetails) -> Card:
    names = Unit(details.whole).list_segment_names(scope.history.snapshot, details.pools)
    used = [
        place for place, column in enumerate(zip(*details.segments, strict=True)) if any(column)
    ]
    rows: list[Line] = [
        [name, *(figure(row[place], ",.0f") for place in used)]
        for name, row in zip(names, details.segments, strict=True)
        if any(row)
    ]
    found = (
        f"The gAUC of this table is {now.figures['gauc']:.3f}."
        if "gauc" in now.figures
        else f"It has no gAUC: {now.undefined['gauc']}."
    )
    return Card(
        "segments-of-values",
        "Accounts by estimated and realised value",
        f"Rows are estimates, and columns are realised values. {found}",
        table=Table(["Estimate", *(names[place] for place in used)], rows, is_matrix=True),
    )


_CHARTED = {
    "mean_actual": Charted(
        ",~f",
        normal_interval("mean_actual", "bias_se"),
        "Of closed accounts alone.",
        expected="mean_predicted",
        limits=limit_lines.of_ratio("mean_predicted"),
    ),
    "bias": Charted(",~f", normal_interval("bias", "bias_se"), "Realised less predicted."),
    "gauc": Charted(
        ".2f",
        normal_interval("gauc", "gauc_se"),
        "Judged as Somers' D = 2·gAUC − 1.",
        scale="free",
        limits=limit_lines.of_ranking("somers_d", limit_lines.as_area),
    ),
    "spearman": Charted(
        ".2f",
        normal_interval("spearman", "spearman_se"),
        limits=limit_lines.of_ranking("spearman"),
    ),
}
VIEWS = KindViews(
    _CHARTED,
    trended=tuple(_CHARTED),
    tabled=("open_share", "mean_predicted", "mean_actual", "bias_p", "mae", "spearman", "gauc"),
    evidence={"calibration": "mean_actual", "ranking": "gauc", "spearman_fall": "spearman"},
    cohort_section=section_of(_cohort),
    limits=limit_rows,
    definitions=definition_rows,
    methods=METHODS,
    sheets=add_sheets,
    own_evidence={"calibration": part_trend},
)
