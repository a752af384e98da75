"""Two models' estimates of the same closed accounts."""

import math

import numpy as np

from scorewatch.common.errors import DataError
from scorewatch.config.model import Model
from scorewatch.ledger.book import Book
from scorewatch.ledger.cohort_metrics import Pool
from scorewatch.metrics.comparison import Difference
from scorewatch.model_types.regression.measuring import measure_values
from scorewatch.model_types.regression.pairs import Workouts
from scorewatch.model_types.regression.unit import FAR_APART, style_for
from scorewatch.schemas.model_comparison import MetricDifference, ModelComparison
from scorewatch.schemas.snapshot import Layout

_SHOWN = ("mean_actual", "mean_predicted", "bias", "bias_p", "mae", "rmse", "spearman", "gauc")


def _compare(model: Model, layout: Layout, first: Book, second: Book) -> ModelComparison:
    """Each book holds the same measurable accounts."""
    books = first, second
    smaller, larger = sorted(np.abs(book.score).mean() for book in books)
    if larger > FAR_APART * smaller:
        raise DataError(
            f"One model's estimates are about {smaller:,.4g} and the other's {larger:,.4g}, "
            "so they cannot be in the same unit."
        )
    misses, leads = [np.abs(first.value - book.score) for book in books], []
    # Squared error comes first: absolute error favours a median, and losses are priced at the mean.
    for power, name in ((2, "mean squared error"), (1, "mean absolute error")):
        ours, theirs = (miss**power for miss in misses)
        error = (ours - theirs).std(ddof=1) / math.sqrt(len(ours)) if len(ours) > 1 else 1e300
        difference = Difference.between(-ours.mean(), -theirs.mean(), error)
        style = ".4f" if ours.mean() < 1 else style_for(ours.mean())
        leads.append(MetricDifference(difference, f"misses less ({name})", style))
    found = (
        measure_values(model, layout, Pool(Workouts.of(book), book.reconcile()), None)
        for book in books
    )
    figures = [
        {name: side.figures[name] for name in _SHOWN if name in side.figures} for side in found
    ]
    return ModelComparison(len(first), leads, figures)


COMPARISON = _compare
