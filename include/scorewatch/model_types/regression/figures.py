"""What the cohorts need of a model of values."""

from collections.abc import Callable, Iterator

import numpy as np

from scorewatch.config.model import Model
from scorewatch.ledger.book import Book
from scorewatch.ledger.cohort_metrics import CohortMetricFunctions
from scorewatch.metrics.results import Performance
from scorewatch.metrics.sums import Floats
from scorewatch.model_types.regression.details import ValueDetails
from scorewatch.model_types.regression.doubts import doubts
from scorewatch.model_types.regression.measuring import band_rows, measure_baseline, measure_values
from scorewatch.model_types.regression.pairs import Pairs, Workouts
from scorewatch.model_types.regression.proposing import choose_months, propose
from scorewatch.model_types.regression.unit import Unit, style_for

_RANKS = np.linspace(0, 1, 101)


def _row_terms(model: Model, summary: Workouts) -> Callable[[Book], Iterator[tuple[str, Floats]]]:
    """Each row's part in the bias, and in the correlation of ranks."""
    closed = summary.closed
    size = closed.total(np.abs(closed.estimate))
    factor = closed.total(closed.realised - closed.estimate) / (size or 1)
    marks = [closed.quantiles(values, _RANKS) for values in (closed.estimate, closed.realised)]

    def agreement(pairs: Pairs) -> Floats:
        ours, theirs = (
            own.searchsorted(values) + own.searchsorted(values, "right") - float(len(own))
            for own, values in zip(marks, (pairs.estimate, pairs.realised), strict=True)
        )
        return ours * theirs

    usual = closed.total(agreement(closed)) / closed.count

    def terms(book: Book) -> Iterator[tuple[str, Floats]]:
        pairs = Pairs.of(book, book.is_measurable())
        yield "bads", pairs.realised - pairs.estimate - factor * np.abs(pairs.estimate)
        yield "auc", agreement(pairs) - usual

    return terms


def _describe_baseline(model: Model, baseline: Performance) -> str:
    figures, details = baseline.figures, baseline.parse_details(ValueDetails)
    if not baseline.n:
        return "without realised values, so ranking cannot alert"
    realised, predicted = figures["mean_actual"], figures["mean_predicted"]
    style = style_for(predicted)
    note = (
        f"its baseline of {baseline.n:,} {Unit(details.whole).name} has a mean of "
        f"{realised:{style}}, against {predicted:{style}} predicted"
    )
    if figures["open_share"]:
        note += f", without the {figures['open_share']:.0%} that are open"
    if "gauc" not in figures:
        return f"{note}; it has no gAUC, as {baseline.undefined['gauc']}"
    note += f", and a gAUC of {figures['gauc']:.2f}"
    if figures["gauc"] <= 0.5:
        return f"{note}; ranking cannot alert: is one column a recovery, and the other a loss?"
    return note


FIGURES = CohortMetricFunctions(
    lambda _, book: Workouts.of(book),
    measure_values,
    measure_baseline,
    _row_terms,
    _describe_baseline,
    choose_months=choose_months,
    propose=lambda model, pools: propose(model, *pools),
    doubts=doubts,
    bands=band_rows,
)
