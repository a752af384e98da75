"""The workbook's confusion matrices, score bands and reviews."""

from typing import Any

from scorewatch.model_types.binary.score_sheets import add_score_sheets
from scorewatch.reports.sheets import (
    Formula,
    SheetCohorts,
    both_headings,
    both_ways,
    cohort_key,
    cohort_sheet,
)

# In the sheet 'Confusion', columns D to G are TP, FP, FN and TN.
_CELLS = ("TP", "FP", "FN", "TN")
_RATES = {
    "accuracy": "(D{0}+G{0})/(D{0}+E{0}+F{0}+G{0})",
    "recall": "D{0}/(D{0}+F{0})",
    "specificity": "G{0}/(G{0}+E{0})",
    "precision": "D{0}/(D{0}+E{0})",
    "f1": "2*D{0}/(2*D{0}+E{0}+F{0})",
}


def add_sheets(book: Any, cohorts: SheetCohorts) -> None:
    confusion = cohort_sheet(book, "Confusion", *_CELLS, *both_headings(_RATES))
    headings = ("Accounts", "Bads", "Expected bads", "Bad rate", "Actual/expected", "Jeffreys p")
    bands = cohort_sheet(book, "Score bands", "Band", *headings, wide={"Band": 26})
    for scope, judged in cohorts:
        key, labels = cohort_key(scope, judged), scope.history.snapshot.columns[0].labels
        if "tp" in (figures := judged.figures):
            rates = {name: formula.format(confusion.row) for name, formula in _RATES.items()}
            cells = (figures[name.lower()] for name in _CELLS)
            confusion.add([*key, *cells, *both_ways(figures, rates)])
        for band in judged.cohort.performance.bands if judged.cohort.performance else ():
            row, n, bads, due = bands.row, band.n, band.bads, band.expected
            rate = Formula(f"=F{row}/E{row}", bads / n) if n else None
            ratio = Formula(f"=F{row}/G{row}", bads / due) if due else None
            bands.add([*key, labels[band.index], n, bads, due, rate, ratio, band.jeffreys_p])
    add_score_sheets(book, cohorts)
    _add_capacity_sheet(book, cohorts)


def _add_capacity_sheet(book: Any, cohorts: SheetCohorts) -> None:
    if not (reviewed := [pair for pair in cohorts if "recall_at_capacity" in pair[1].figures]):
        return
    headings = both_headings(("precision", "recall"))
    sheet = cohort_sheet(book, "Capacity", "Reviewed bads", "Reviewed", "Bads", *headings)
    for scope, judged in reviewed:
        figures, row = judged.figures, sheet.row
        counts = (figures[name] for name in ("reviewed_bads", "reviewed", "bads"))
        rates = {"precision_at_capacity": f"D{row}/E{row}", "recall_at_capacity": f"D{row}/F{row}"}
        sheet.add([*cohort_key(scope, judged), *counts, *both_ways(figures, rates)])
