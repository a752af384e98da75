"""What a pack says of the limits, the definitions and the methods."""

from collections.abc import Iterator

from scorewatch.config.model import Model
from scorewatch.reports.views.setup import fall_limits, ratio_limits

METHODS = {
    "Predicted class": "The class with the highest probability, or the first listed of equals. "
    "A row whose probabilities are missing, or do not add up to 1, has none.",
    "Confusion matrix": "A class's precision is the share of those predicted to be in it that "
    "are, and its recall the share of those in it that were predicted to be. F1 is their harmonic "
    "mean. A macro figure is the plain mean over the classes that have it. Log loss is the mean "
    "of −ln(the probability of the actual class).",
    "Ranking": "A class's AUC holds its accounts against all others, by its own probability. A tie "
    "counts as half, and the error is DeLong's. Gini is 2·AUC − 1. The mean Gini is judged, and "
    "each class's too, as a share of the larger of its own and the mean in development. Only the "
    "part of a fall that the mix of probabilities and of classes does not explain is judged.",
    "Calibration": "A class's accounts over the sum of its probabilities, overall and in each half "
    "of them, with Jeffreys' two-sided test.",
    "Net revenue": "Each account earns the cell of its actual and its predicted class, times its "
    "exposure if one is named. A cell that is not listed earns nothing.",
}


def limit_rows(model: Model) -> Iterator[list[str]]:
    *ratio, level = ratio_limits("Actual/expected accounts of each class", model.limits.calibration)
    yield [*ratio, f"{level} ÷ classes"]
    yield fall_limits("Macro Gini, and each class's", model.limits.ranking)
    if model.revenue:
        yield fall_limits("Net revenue per account", model.limits.revenue)


def definition_rows(model: Model) -> Iterator[tuple[str, str]]:
    yield "Classes", ", ".join(f"{name} ({own})" for name, own in model.score.columns.items())
    if model.outcomes:
        yield "Actual class", model.outcomes.label
    if revenue := model.revenue:
        per = f", times {revenue.per}" if revenue.per else ""
        for actual, row in revenue.cells.items():
            cells = (f"{money:,.10g} if predicted {name}" for name, money in row.items())
            yield f"Revenue of {actual}", ", ".join(cells) + per
