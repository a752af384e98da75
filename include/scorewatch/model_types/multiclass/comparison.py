"""Two models' probabilities for the same accounts, paired account by account."""

import numpy as np

from scorewatch.config.model import Model
from scorewatch.ledger.book import Book
from scorewatch.ledger.cohort_metrics import Pool
from scorewatch.metrics.comparison import Difference, compute_auc_placements
from scorewatch.metrics.sums import Floats
from scorewatch.model_types.multiclass.figures import FIGURES
from scorewatch.model_types.multiclass.summary import ONE_CLASS, ClassedAccounts
from scorewatch.schemas.model_comparison import MetricDifference, ModelComparison
from scorewatch.schemas.snapshot import Layout

_TOGETHER = ("accuracy", "macro_f1", "macro_auc", "log_loss", "net_revenue")
_OF_A_CLASS = ("precision", "recall", "auc")


def _paired(ours: Floats, theirs: Floats) -> Difference:
    """The difference between two means over the same accounts."""
    error = float((ours - theirs).std(ddof=1)) / len(ours) ** 0.5
    return Difference.between(float(ours.mean()), float(theirs.mean()), error)


def _macro_auc_terms(accounts: ClassedAccounts) -> Floats | None:
    """One for each account. Their mean is macro AUC, and their spread gives DeLong's error."""
    terms = []
    for place in np.unique(accounts.actual).tolist():
        own = accounts.of_class(place)
        if (share := own.bad.mean()) < 1:
            auc, placements = compute_auc_placements(own, ONE_CLASS)
            terms.append(auc + (placements - auc) / np.where(own.bad, share, 1 - share))
    return np.mean(terms, axis=0) if terms else None


def _figures(model: Model, layout: Layout, book: Book) -> dict[str, float]:
    found = FIGURES.measure(
        model, layout, Pool(FIGURES.summarise(model, book), book.reconcile()), None
    )
    return {name: found.figures[name] for name in _TOGETHER if name in found.figures} | {
        f"{metric} of {name}": own[metric]
        for name, column in model.score.columns.items()
        for own in [found.by_column[column].figures]
        for metric in _OF_A_CLASS
        if metric in own
    }


def _compare(model: Model, layout: Layout, first: Book, second: Book) -> ModelComparison:
    """Each book holds the same measurable accounts, with their classes in the same order."""
    both = [ClassedAccounts(model, book) for book in (first, second)]

    def totals(accounts: ClassedAccounts) -> Floats | None:
        amounts = accounts.amounts()
        return None if amounts is None or np.isnan(amounts).any() else amounts * len(amounts)

    leads = []
    for terms_of, verb, style in (
        (totals, "earns more", ",.2f"),
        (_macro_auc_terms, "ranks better (macro AUC)", ".4f"),
        (lambda book: -book.log_losses(), "gives better probabilities (log loss)", ".4f"),
        (
            lambda book: (book.actual == book.predicted) * 1.0,
            "is right more often (accuracy)",
            ".4f",
        ),
    ):
        ours, theirs = map(terms_of, both)
        if ours is not None and theirs is not None and len(ours) > 1:
            leads.append(MetricDifference(_paired(ours, theirs), verb, style))
    return ModelComparison(
        len(first), leads, [_figures(model, layout, book) for book in (first, second)]
    )


COMPARISON = _compare
