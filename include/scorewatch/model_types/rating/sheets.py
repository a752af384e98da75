"""The workbook's sheets of the ECB's validation figures for PD models."""

from typing import Any

import numpy as np
from scipy.special import ndtr
from xlsxwriter.utility import xl_col_to_name

from scorewatch.common.periods import Period
from scorewatch.metrics.metric_values import MetricValue, Undefined
from scorewatch.metrics.migration import (
    LEFT,
    UNRATED,
    build_notch_matrix,
    compute_bandwidths,
    compute_cell_z_scores,
    compute_concentration_p,
    compute_herfindahl_index,
    compute_variation_coefficient,
)
from scorewatch.metrics.sums import Floats
from scorewatch.model_types.binary.sheets import add_sheets as add_binary_sheets
from scorewatch.model_types.rating.bands import by_grade
from scorewatch.model_types.rating.graded_month import (
    HORIZONS,
    GradedMonth,
    development_by_grade,
    opening_month,
)
from scorewatch.queries.judged_cohorts import JudgedCohort
from scorewatch.reports.scope import Scope
from scorewatch.reports.sheets import (
    Formula,
    Sheet,
    SheetCohorts,
    Value,
    both_headings,
    cohort_key,
    cohort_sheet,
)


def add_cohort_sheets(book: Any, cohorts: SheetCohorts) -> None:
    add_binary_sheets(book, cohorts)
    counts = ("Grade", "PD", "Accounts", "Defaults", "Default rate", "Design effect")
    grades = cohort_sheet(book, "Grades", *counts, *both_headings(["Jeffreys p"]), "Correlated p")
    test = ("Standard error", "Statistic", "p-value")
    ranking = cohort_sheet(book, "Discrimination", "Development AUC", "AUC", *test)
    for scope, judged in cohorts:
        _grades(grades, scope, judged)
        _discrimination(ranking, scope, judged)


def _grades(sheet: Sheet, scope: Scope, judged: JudgedCohort) -> None:
    if not ((now := judged.cohort.performance) and now.bands):
        return
    whole, effect = now.figures, now.design_effects.bads
    rows = [
        (name, band.n, band.bads, band.expected, band.jeffreys_p, band.correlated_p)
        for name, band in by_grade(scope.model.score, now).items()
    ]
    due, p, correlated = map(whole.get, ("expected_bads", "jeffreys_p", "correlated_p"))
    rows.append(("(all)", whole["goods"] + whole["bads"], whole["bads"], due, p, correlated))
    # Weights make a sample worth fewer accounts, in a way that the sheet cannot show.
    is_weighted = judged.period.grain == "development" and scope.model.development.weight
    for name, accounts, bads, expected, jeffreys, correlated in rows:
        at = sheet.row
        beta = f"=_xlfn.BETA.DIST(E{at},G{at}/I{at}+0.5,(F{at}-G{at})/I{at}+0.5,TRUE)"
        sheet.add(
            [
                *(*cohort_key(scope, judged), name, expected and expected / accounts),
                *(accounts, bads, Formula(f"=G{at}/F{at}", bads / accounts), effect, jeffreys),
                None if jeffreys is None or is_weighted else Formula(beta, jeffreys),
                correlated,
            ]
        )


def _discrimination(sheet: Sheet, scope: Scope, judged: JudgedCohort) -> None:
    baseline = Scope(scope.history, judged.segment).baseline
    then, now, at = baseline.figures.get("auc") if baseline else None, judged.figures, sheet.row
    if then is None or judged.period.grain == "development" or not now.get("auc_se"):
        return
    statistic = (then - now["auc"]) / now["auc_se"]
    sheet.add(
        [
            *(*cohort_key(scope, judged), then, now["auc"], now["auc_se"]),
            Formula(f"=(D{at}-E{at})/F{at}", statistic),
            Formula(f"=_xlfn.NORM.S.DIST(-G{at},TRUE)", float(ndtr(-statistic))),
        ]
    )


def add_month_sheets(book: Any, months: list[tuple[Scope, Period]]) -> None:
    concentration = Sheet(book, "Concentration", [26, *[16] * 3])
    migration = Sheet(book, "Migration", [26, *[11] * 105])
    for scope, month in months:
        graded = GradedMonth.model_validate_json(scope.month_ends[month].body)
        whose = f"version {scope.history.version.version}, segment {scope.segment}"
        concentration.title(f"{month}, {whose}")
        _concentration(concentration, scope, graded)
        for horizon in HORIZONS:
            migration.title(f"{opening_month(month, horizon)} to {month}, {whose}")
            if matrix := graded.shown(horizon):
                _migration(migration, scope, matrix.performing(scope.model.score))
            else:
                migration.add([f"There is no matrix: {graded.matrices[horizon].why_not}."])
            migration.add([])


def _formula(text: str, value: MetricValue | None) -> Value:
    return "undefined" if value is None or isinstance(value, Undefined) else Formula(text, value)


def _concentration(sheet: Sheet, scope: Scope, graded: GradedMonth) -> None:
    then = development_by_grade(scope.history, scope.segment)
    grades = len(then)
    columns = {"B": then, "C": np.array(graded.by_grade[:grades], float)}
    if graded.exposure_by_grade:
        columns["D"] = np.array(graded.exposure_by_grade[:grades])
    sheet.header(["Grade", "Development", "Accounts", "Exposure"][: len(columns) + 1])
    first = sheet.row
    for at, grade in enumerate(scope.model.score.performing):
        sheet.add([grade.name, *(each[at] for each in columns.values())])
    cv = sheet.row
    variations, indices = [], []
    for letter, held in columns.items():
        cells = f"{letter}{first}:{letter}{cv - 1}"
        spread = f"=SQRT(MAX(0,{grades}*SUMSQ({cells})/SUM({cells})^2-1))"
        variations.append(
            _formula(spread, compute_variation_coefficient(held) if held.any() else None)
        )
        index = f"=1+LN(({letter}{cv}^2+1)/{grades})/LN({grades})"
        indices.append(_formula(index, compute_herfindahl_index(held)))
    sheet.add(["Coefficient of variation", *variations])
    sheet.add(["Herfindahl index", *indices])
    test = f"=_xlfn.NORM.S.DIST(SQRT({grades - 1})*(B{cv}-C{cv})/SQRT(C{cv}^2*(0.5+C{cv}^2)),TRUE)"
    sheet.add(
        ["p-value of a rise", None, _formula(test, compute_concentration_p(columns["C"], then))]
    )
    sheet.add([])


def _migration(sheet: Sheet, scope: Scope, counts: Floats) -> None:
    """Counts, with each row's parts of the bandwidths; then the cells' tests."""
    names = [grade.name for grade in scope.model.score.performing]
    moves, letters = (
        build_notch_matrix(len(names)),
        [xl_col_to_name(at) for at in range(1, len(names) + 9)],
    )
    total, *parts = letters[len(names) + 3 :]
    sums = ("Notches down", "Most possible", "Notches up", "Most possible")
    sheet.header(["Accounts, from", *names, "Default", UNRATED, LEFT, "All", *sums])
    first = sheet.row
    for name, own, steps in zip(names, counts, moves, strict=True):
        weights = [
            weight * (steps * side > 0)
            for side in (1, -1)
            for weight in (abs(steps), abs(steps).max())
        ]
        weighted = (
            _weighted_sum(each, own, letters, sheet.row) for each in (own * 0 + 1, *weights)
        )
        sheet.add([name, *own, *weighted])
    last = sheet.row - 1
    for side, value, (made, most) in zip(
        ("Upper", "Lower"), compute_bandwidths(counts), (parts[:2], parts[2:]), strict=True
    ):
        text = f"=SUM({made}{first}:{made}{last})/SUM({most}{first}:{most}{last})"
        sheet.add([f"{side} weighted bandwidth", _formula(text, value)])

    def z_cell(i: int, j: int, z: float) -> Formula:
        row = first + i
        a, b = (f"{letters[at]}{row}/{total}{row}" for at in (j, j - np.sign(j - i)))
        return Formula(f"=({b}-{a})/SQRT(({a}+{b}-({b}-{a})^2)/{total}{row})", z)

    def p_cell(i: int, j: int, z: float) -> Formula:
        return Formula(f"=_xlfn.NORM.S.DIST({letters[j]}{last + 4 + i},TRUE)", float(ndtr(z)))

    for title, cell in (("z, from", z_cell), ("p-value, from", p_cell)):
        sheet.header([title, *names])
        for i, row in enumerate(compute_cell_z_scores(counts).tolist()):
            sheet.add([names[i], *(cell(i, j, z) if z == z else None for j, z in enumerate(row))])


def _weighted_sum(weights: Floats, counts: Floats, letters: list[str], row: int) -> Value:
    terms = [f"{weight:g}*{letters[at]}{row}" for at, weight in enumerate(weights) if weight]
    total = float(weights @ counts[: len(weights)])
    return (
        Formula(f"={'+'.join(terms)}".replace("=1*", "=").replace("+1*", "+"), total)
        if terms
        else 0
    )
