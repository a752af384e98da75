"""The workbook's confusion matrices, the rates that follow from them, and each class's bands."""

from functools import partial
from typing import Any

from scorewatch.metrics.results import Performance
from scorewatch.model_types.multiclass.stored import against_the_rest, confusion_cells
from scorewatch.model_types.multiclass.tables import band_names
from scorewatch.reports.scope import Scope
from scorewatch.reports.sheets import (
    Formula,
    SheetCohorts,
    both_headings,
    both_ways,
    cohort_key,
    cohort_sheet,
)

# In the columns of the sheet 'Classes'.
_RATES = {"precision": "G{0}/F{0}", "recall": "G{0}/E{0}", "f1": "2*G{0}/(E{0}+F{0})"}
_TOGETHER = ("accuracy", "macro_f1", "net_revenue")


class _Sheets:
    def __init__(self, book: Any) -> None:
        sheet, rates = partial(cohort_sheet, book), both_headings(_RATES)
        self._cells = sheet("Confusion", "Actual", "Predicted", "Accounts", "Earns")
        self._classes = sheet("Classes", "Class", "Actual", "Predicted", "Both", *rates)
        self._together = sheet("All classes", *both_headings(_TOGETHER))
        counts = ("Accounts", "In the class", "Expected", "Actual/expected", "Jeffreys p")
        self._bands = sheet("Score bands", "Class", "Band", *counts)

    def add(self, scope: Scope, key: tuple[str, ...], performance: Performance) -> None:
        model, top, first = scope.model, self._cells.row, self._classes.row
        prices = model.revenue.cells if model.revenue else {}
        cells = [*confusion_cells(model, performance)]
        for actual, predicted, accounts in cells:
            earns = prices.get(actual, {}).get(predicted, 0) if prices else None
            self._cells.add([*key, actual, predicted, accounts, earns])
        classes = against_the_rest(model, performance)
        for place, (name, own) in enumerate(classes.items()):
            # Cells are found by their place, since a class's name could pass for a pattern.
            size, row = len(classes), self._classes.row
            actual_cells = range(place * size, (place + 1) * size)
            predicted_cells = range(place, size * size, size)
            sums = [
                Formula(
                    "=" + "+".join(f"Confusion!F{top + at}" for at in chosen),
                    sum(cells[at][2] for at in chosen),
                )
                for chosen in (actual_cells, predicted_cells, [place * size + place])
            ]
            rates = {metric: formula.format(row) for metric, formula in _RATES.items()}
            self._classes.add([*key, name, *sums, *both_ways(own.figures, rates)])
            self._add_bands([*key, name], own, band_names(scope.history, name))
        last, bottom = self._classes.row - 1, self._cells.row - 1
        formulas = (
            f"SUM(Classes!G{first}:G{last})/SUM(Classes!E{first}:E{last})",
            f"AVERAGE(Classes!M{first}:M{last})",
            # With exposures, the counts alone do not give the money.
            f"SUMPRODUCT(Confusion!F{top}:F{bottom},Confusion!G{top}:G{bottom})"
            * (not (model.revenue and model.revenue.per)),
        )
        together = dict(zip(_TOGETHER, formulas, strict=True))
        self._together.add([*key, *both_ways(performance.figures, together)])

    def _add_bands(self, key: list[str], own: Performance, labels: list[str]) -> None:
        for band in own.bands:
            row, due = self._bands.row, band.expected
            ratio = Formula(f"=G{row}/H{row}", band.bads / due) if due else None
            self._bands.add(
                [*key, labels[band.index], band.n, band.bads, due, ratio, band.jeffreys_p]
            )


def add_sheets(book: Any, cohorts: SheetCohorts) -> None:
    sheets = _Sheets(book)
    for scope, each in cohorts:
        if performance := each.cohort.performance:
            sheets.add(scope, cohort_key(scope, each), performance)
