"""The review pack as a workbook: counts, and formulas that recompute the figures from them."""

import io
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import xlsxwriter

from scorewatch.common.periods import DEVELOPMENT, Period
from scorewatch.metrics.psi import MIN_SMOOTHED_SHARE, OccupiedBins
from scorewatch.queries.judged_cohorts import JudgedCohort
from scorewatch.queries.measurements import cohort_table
from scorewatch.queries.review import Review
from scorewatch.queries.score_attribution import UNEXPLAINED, compute_score_attribution
from scorewatch.reports.chapters import ReviewPack
from scorewatch.reports.fairness_sheet import fairness_sheet
from scorewatch.reports.kind_views import views_for
from scorewatch.reports.scope import Scope
from scorewatch.reports.sheets import Formula, Sheet, SheetCohorts, cohort_key, cohort_sheet
from scorewatch.reports.views.cohort_cards import reconciliation_headings, restatements
from scorewatch.reports.views.methods import methods
from scorewatch.reports.wording import LOOKS
from scorewatch.schemas.snapshot import ALL
from scorewatch.schemas.stability import Stability

# Past this, a workbook is too large to email or to open, and further segments are left out.
MOST_BINS = 100_000


def workbook(review: Review) -> bytes:
    pack, file = ReviewPack(review), io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        _summary(Sheet(book, "Summary", [28, 18, 14, 70]), pack)
        _stability(book, pack)
        _write_score_attribution(book, pack)
        _cohorts(book, pack)
        _month_ends(book, pack)
        fairness_sheet(book, pack.scopes)
        if changes := [card for scope in pack.scopes if (card := restatements(scope))]:
            Sheet(book, "Restatements", [16, 12, *[24] * 8, 60]).cards(changes)
        alerts = Sheet(book, "Alerts", [12, 34, 14, 50, 50, 12, 12, 30], wraps=True)
        alerts.cards([*pack.alert_cards(), pack.alert_history()])
        Sheet(book, "Limits", [34, 66, 28, 34], wraps=True).cards(pack.setup_cards())
        Sheet(book, "Methods", [22, 120], wraps=True).cards([methods(review.model)])
    return file.getvalue()


def _summary(sheet: Sheet, pack: ReviewPack) -> None:
    sheet.title(f"{pack.review.model.name} {pack.version}: review of {pack.review.period}")
    sheet.add([" ".join([pack.coverage, *pack.hindsight])])
    sheet.add([LOOKS[pack.verdict.state].word, pack.verdict.reason])
    sheet.add([])
    sheet.header(["Aspect", "Figure", "Status", "Of"])
    for tile in pack.tiles:
        sheet.add([tile.title, tile.value, LOOKS[tile.status].word, tile.note])
    sheet.add([])
    for shown in pack.unresolved:
        said = " ".join([*shown.lead.diagnosis, shown.extent])
        sheet.add([shown.cause, shown.advice, LOOKS[shown.incident.severity].word, said])
    sheet.add([])
    sheet.add(["Blue cells are formulas over the counts. Beside them stand the reported figures."])


def _stability(book: Any, pack: ReviewPack) -> None:
    totals = Sheet(book, "PSI", [10, 10, 20, 26, 13, *[14] * 7])
    totals.header(
        [
            *("Version", "Period", "Segment", "Column", "Status", "Development rows", "Rows"),
            *("Effective development rows", "Reported PSI", "Recomputed PSI", "Difference"),
            "p-value",
        ]
    )
    bins = Sheet(book, "Bins", [10, 10, 20, 26, 26, *[14] * 6])
    bins.header(
        [
            *("Version", "Period", "Segment", "Column", "Bin", "Development count", "Count"),
            *("Development share", "Share", "PSI term", "Rests on the fill"),
        ]
    )
    for scope, period, result in _measured(pack):
        if bins.row > MOST_BINS:
            totals.add(["Further segments are left out for size. See 'scorewatch export'."])
            return
        counts = scope.history.counts(period, scope.segment)
        withheld = scope.history.small_groups.find_withheld_bins(
            scope.segment, [DEVELOPMENT, period]
        )
        for column in range(len(scope.history.snapshot.columns)):
            _column(totals, bins, scope, period, result, column, counts, withheld)


def _write_score_attribution(book: Any, pack: ReviewPack) -> None:
    """Write each version's contributions for the whole book, and a formula for their total."""
    attributions = [
        (scope.history.version.version, str(period), attribution)
        for scope in pack.scopes
        if (period := pack.measured(scope))
        and (attribution := compute_score_attribution(scope.history, period))
    ]
    if not attributions:
        return
    sheet = Sheet(book, "Score attribution", [10, 10, 26, 14, 10, 14, 16])
    sheet.header(
        ["Version", "Period", "Feature", "Contribution", "Unit", "Fit (R²)", "Fit can rank"]
    )
    for version, period_name, attribution in attributions:
        fit = attribution.unit, attribution.r_squared, "yes" if attribution.can_rank else "no"
        first_row = sheet.row
        for subject, contribution in (
            *attribution.contributions.items(),
            (UNEXPLAINED, attribution.unexplained),
        ):
            sheet.add([version, period_name, subject, contribution, *fit])
        total = Formula(f"=SUM(D{first_row}:D{sheet.row - 1})", attribution.total_change)
        sheet.add([version, period_name, "(total)", total, *fit])


def _measured(pack: ReviewPack) -> Iterator[tuple[Scope, Period, Stability]]:
    for whole in pack.scopes:
        if period := pack.measured(whole):
            for segment in whole.history.snapshot.segments:
                scope = Scope(whole.history, segment)
                if result := scope.stability_in(period):
                    yield scope, period, result


def _column(
    totals: Sheet,
    bins: Sheet,
    scope: Scope,
    period: Period,
    result: Stability,
    column: int,
    counts: np.ndarray,
    withheld: np.ndarray,
) -> None:
    snapshot, span = scope.history.snapshot, scope.history.snapshot.spans[column]
    then, now = snapshot.development(scope.segment)[span], counts[span]
    key = [scope.history.version.version, str(period), scope.segment, snapshot.subjects[column]]
    size, reported = snapshot.sample_size(scope.segment)[column], result["psi"][column]
    withheld = withheld[:, span]
    if np.isnan(reported) or withheld.any():
        baseline_rows, size = (None, None) if withheld[0].all() else (then.sum(), size)
        why = ["Its bins are left out, as they hold a small group."] if withheld.any() else []
        totals.add([*key, result.status(column), baseline_rows, now.sum(), size, reported, *why])
        return
    used = OccupiedBins.of(then, now, size)
    first, own, psi = bins.row, totals.row, 0.0
    for place, e, a in zip(
        np.flatnonzero(used.in_use), *used.compute_smoothed_shares(), strict=True
    ):
        row, term = bins.row, (a - e) * np.log(a / e)
        shares = f"F{row}/PSI!F{own}", f"G{row}/PSI!G{own}"
        fills = (f"MAX({MIN_SMOOTHED_SHARE},0.5/PSI!{rows}{own})" for rows in "HG")
        bins.add(
            [
                *(*key, snapshot.columns[column].labels[place], then[place], now[place]),
                Formula(f"=IF(F{row}>0,{shares[0]},MIN({next(fills)},{shares[1]}))", e),
                Formula(f"=IF(G{row}>0,{shares[1]},MIN({next(fills)},{shares[0]}))", a),
                Formula(f"=(I{row}-H{row})*LN(I{row}/H{row})", term),
                None if then[place] and now[place] else "yes",
            ]
        )
        psi += term

    def total(letter: str, value: float) -> Formula:
        return Formula(f"=SUM(Bins!{letter}{first}:{letter}{bins.row - 1})", value)

    rows = total("F", then.sum()), total("G", now.sum()), size
    difference = Formula(f"=ROUND(J{own}-I{own},9)", round(psi - reported, 9))
    figures = reported, total("J", psi), difference, result["psi_p_value"][column]
    totals.add([*key, result.status(column), *rows, *figures])


def _cohorts(book: Any, pack: ReviewPack) -> None:
    model = pack.review.model
    listed = [(scope, _listed(pack, scope)) for scope in pack.scopes]
    # An earlier version of another kind would not fit the same columns.
    alike = [
        (scope, judged) for scope, own in listed if scope.model.kind == model.kind for judged in own
    ]
    _reconcile(book, model.has_bads, alike)
    views_for(model).sheets(book, alike)
    headings = ("Column", "Metric", "Value", "Accounts", "Status", "Reason")
    figures = cohort_sheet(book, "Figures", *headings, wide={"Metric": 26, "Reason": 44})
    for scope, cohorts in listed:
        table = cohort_table(scope.history, cohorts).drop_columns("as_of")
        for values in zip(*table.to_pydict().values(), strict=True):
            figures.add([scope.history.version.version, *values])


def _month_ends(book: Any, pack: ReviewPack) -> None:
    """Each version's last month, in every segment."""
    months = [
        (scope, last)
        for whole in pack.scopes
        if (last := max(whole.month_ends, default=None))
        for segment in whole.history.snapshot.segments
        if last in (scope := replace(whole, segment=segment)).month_ends
    ]
    if views := views_for(pack.review.model).month_ends:
        views.sheets(book, months)


def _listed(pack: ReviewPack, scope: Scope) -> list[JudgedCohort]:
    """Every cohort of the whole book, and the segments of the baseline and of the latest."""
    whole = [judged for judged in (scope.baseline, *pack.cohorts(scope)) if judged]
    latest = {judged.period.grain: judged.period for judged in whole if judged.cohort.performance}
    parts = [
        judged
        for period in latest.values()
        for judged in scope.history.cohorts(None, [period.grain], period.last)
        if judged.segment != ALL and judged.period == period
    ]
    return whole + parts


def _reconcile(book: Any, has_bads: bool, cohorts: SheetCohorts) -> None:
    first, night, last = reconciliation_headings(has_bads)
    letters = dict(zip(first, "DEFGHIJK", strict=False))
    headings = [*first.values(), "Unexplained", "Coverage", night, *last.values()]
    sheet = cohort_sheet(book, "Reconciliation", *headings)
    for scope, judged in cohorts:
        if (fates := judged.cohort.reconciliation) is None:
            continue
        row, counts = sheet.row, fates.counts(has_bads)
        unmeasured = fates.already_bad + fates.indeterminate + fates.unknown + fates.unscored
        rest = f"=E{row}-SUM(F{row}:{letters['unscored']}{row})"
        share = f"=(E{row}-{letters['unknown']}{row})/E{row}"
        checks = (
            Formula(rest, fates.booked - fates.measured - unmeasured),
            None if fates.coverage is None else Formula(share, fates.coverage),
        )
        before, after = map(counts.get, first), map(counts.get, last)
        sheet.add([*cohort_key(scope, judged), *before, *checks, str(judged.as_of), *after])
