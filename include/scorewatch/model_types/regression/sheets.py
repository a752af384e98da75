"""The workbook's back-test, bands and gAUC, with formulas over the stored sums."""

from typing import Any

from xlsxwriter.utility import xl_col_to_name

from scorewatch.metrics.results import Performance
from scorewatch.model_types.regression.details import ValueDetails
from scorewatch.model_types.regression.measuring import band_rows
from scorewatch.model_types.regression.unit import Unit
from scorewatch.reports.scope import Scope
from scorewatch.reports.sheets import (
    Formula,
    Sheet,
    SheetCohorts,
    both_headings,
    both_ways,
    cohort_key,
    cohort_sheet,
)

# In the columns of the sheet 'Back-test': D accounts, F and G the totals, H the squared misses,
# I the design effect, and O and S the recomputed bias and its error.
_RECOMPUTED = {
    "mean_predicted": "F{0}/D{0}",
    "mean_actual": "G{0}/D{0}",
    "bias": "(G{0}-F{0})/D{0}",
    "rmse": "SQRT(H{0}/D{0})",
    "bias_se": "SQRT((H{0}/D{0}-O{0}^2)/(D{0}-1)*I{0})",
    "bias_p": "IF(O{0}>0,TDIST(O{0}/S{0},D{0}-1,1),1-TDIST(-O{0}/S{0},D{0}-1,1))",
}


def add_sheets(book: Any, cohorts: SheetCohorts) -> None:
    sums = ("Closed", "Open", "Predicted", "Realised", "Squared misses", "Design effect")
    tests = cohort_sheet(book, "Back-test", *sums, *both_headings(_RECOMPUTED))
    means = ("Mean predicted", "Mean realised", "Bias", "Standard error", "t-test p")
    bands = cohort_sheet(book, "Score bands", "Band", "Closed", "Open", *means, wide={"Band": 26})
    tables = Sheet(book, "gAUC", [22, *[12] * 30])
    for scope, judged in cohorts:
        if (performance := judged.cohort.performance) and performance.n:
            key = cohort_key(scope, judged)
            is_weighted = judged.period.grain == "development" and scope.model.development.weight
            _back_test(tests, key, performance, is_weighted=bool(is_weighted))
            for row in band_rows(scope.history.snapshot, performance):
                bands.add([*key, *row])
            if "gauc" in performance.figures:
                _gauc(tables, scope, " · ".join(key), performance)


def _back_test(
    sheet: Sheet, key: tuple[str, ...], performance: Performance, *, is_weighted: bool
) -> None:
    whole = performance.parse_details(ValueDetails).groups[0]
    sums = whole.n, whole.open, whole.predicted, whole.actual, whole.squared_miss
    formulas = {name: formula.format(sheet.row) for name, formula in _RECOMPUTED.items()}
    if is_weighted:
        # These sums do not give the error of a weighted mean.
        formulas |= {"bias_se": "", "bias_p": ""}
    effect = performance.design_effects.bads
    sheet.add([*key, *sums, effect, *both_ways(performance.figures, formulas)])


def _gauc(sheet: Sheet, scope: Scope, title: str, performance: Performance) -> None:
    """The table, and beside each row its concordant less discordant pairs with the rows below."""
    details, gauc = performance.parse_details(ValueDetails), performance.figures["gauc"]
    names, table = (
        Unit(details.whole).list_segment_names(scope.history.snapshot, details.pools),
        details.segments,
    )
    end, totals, surpluses = (xl_col_to_name(len(names) + step) for step in range(3))
    sheet.title(title)
    sheet.header(["Estimated \\ realised", *names, "Accounts", "Concordant less discordant"])
    first, last = sheet.row, sheet.row + len(names) - 1
    for place, (name, counts) in enumerate(zip(names, table, strict=True)):
        row, terms, surplus = sheet.row, ["0"], 0.0
        for column, count in enumerate(counts if row < last else ()):
            if count:
                # Sheet columns, of which the first holds the names.
                own, left, right = (xl_col_to_name(column + step) for step in (1, 0, 2))
                higher = f"SUM({right}{row + 1}:{end}{last})" if column + 1 < len(names) else "0"
                smaller = f"SUM(B{row + 1}:{left}{last})" if column else "0"
                terms.append(f"{own}{row}*({higher}-{smaller})")
                lower = table[place + 1 :]
                surplus += count * sum(
                    sum(below[column + 1 :]) - sum(below[:column]) for below in lower
                )
        accounts = Formula(f"=SUM(B{row}:{end}{row})", sum(counts))
        sheet.add([name, *counts, accounts, Formula("=" + "+".join(terms), surplus)])
    sizes, pairs = (f"{letter}{first}:{letter}{last}" for letter in (totals, surpluses))
    sheet.add(["Reported gAUC", gauc])
    sheet.add(
        ["Recomputed gAUC", Formula(f"=0.5+SUM({pairs})/(SUM({sizes})^2-SUMSQ({sizes}))", gauc)]
    )
    sheet.add(["Standard error", performance.figures["gauc_se"]])
    sheet.add([])
