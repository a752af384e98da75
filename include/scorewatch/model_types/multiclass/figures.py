"""The figures of all classes together, and of each against the rest."""

from collections.abc import Callable, Iterator
from statistics import fmean
from typing import Any

import numpy as np

from scorewatch.common.periods import Period
from scorewatch.config.model import Model
from scorewatch.ledger.account_rows import decode_labels
from scorewatch.ledger.book import Book
from scorewatch.ledger.cohort_metrics import CohortMetricFunctions, Pool
from scorewatch.ledger.outcome_status import OutcomeStatus
from scorewatch.metrics.design_effects import RowTerms
from scorewatch.metrics.logistic import SEPARATED
from scorewatch.metrics.metric_values import NO_BADS, NO_GOODS, MetricValue, Undefined
from scorewatch.metrics.performance import measure_summary
from scorewatch.metrics.ranking import TOO_FEW_PER_CLASS
from scorewatch.metrics.results import Performance
from scorewatch.metrics.revenue import MODEL_NAMES, compute_earnings_metrics
from scorewatch.metrics.score_mix import build_score_groups, compute_metrics_at_mix
from scorewatch.metrics.summary import NO_REVENUE, describe_missing_amounts
from scorewatch.metrics.sums import Floats
from scorewatch.model_types.multiclass.stored import ClassDetails, against_the_rest, as_class
from scorewatch.model_types.multiclass.summary import ONE_CLASS, ClassedAccounts, ClassSummary
from scorewatch.schemas.cohort import Cohort, CompletenessIssue
from scorewatch.schemas.snapshot import Layout, NumericBins

_TOGETHER = (
    "accuracy",
    "macro_f1",
    "macro_auc",
    "macro_gini",
    "macro_gini_at_mix",
    "log_loss",
    "share_gap",
)
_NO_ACCOUNTS = Undefined("no account has a known class")
_NO_MIX = Undefined("some class has no Gini of development's to reweight")
_ONE_CLASS_ONLY = Undefined("every account is in one class")


def _of_class(
    layout: Layout, pool: Pool[ClassSummary], place: int, baseline: Performance | None
) -> Performance:
    summary, bins = pool.summary.against_the_rest(place), layout.columns[1 + place]
    assert isinstance(bins, NumericBins)
    if summary.confusion is None:
        return Performance(n=0, figures={}, undefined={})
    found = measure_summary(summary, ONE_CLASS, bins.edges, pool.effects)
    hits, false_alarms, misses, _ = summary.confusion
    figures = found.figures | compute_metrics_at_mix(baseline, summary.tally)
    figures |= {name: Undefined(why) for name, why in found.undefined.items()}
    if not isinstance(at_mix := figures["gini_at_mix"], Undefined):
        figures["gini_at_mix"] = at_mix + pool.summary.gini_from_the_rest(place)
    if not hits + false_alarms:
        figures["precision"] = Undefined("no account is predicted to be in this class")
    if false_alarms + misses:
        # A class that is never predicted has no precision, but must still count against macro F1.
        figures["f1"] = 2 * hits / (2 * hits + false_alarms + misses)
    reworded: dict[MetricValue, MetricValue] = {
        NO_BADS: Undefined("no account is in this class"),
        NO_GOODS: _ONE_CLASS_ONLY,
        SEPARATED: Undefined("the probability tells this class from the rest without error"),
        TOO_FEW_PER_CLASS: Undefined(
            "an error needs two accounts in this class and two outside it"
        ),
    }
    figures = {name: reworded.get(figure, figure) for name, figure in figures.items()}
    curves = found.model_dump(include={"gains", "ks_curve", "bands", "halves"})
    return as_class(Performance.of(found.n, figures, design_effects=pool.effects, **curves))


def _together(summary: ClassSummary, classes: list[Performance]) -> dict[str, MetricValue]:
    """A macro figure is the plain mean over the classes that have it."""
    if not summary.rows:
        return dict.fromkeys(_TOGETHER, _NO_ACCOUNTS)
    accounts, figures = float(summary.confusion.sum()), [each.figures for each in classes]
    aucs = [each["auc"] for each in figures if "auc" in each]
    at_mix = [each.get("gini_at_mix", np.nan) for each in figures if "auc" in each] or [np.nan]
    return {
        "accuracy": float(np.trace(summary.confusion)) / accounts,
        "macro_f1": fmean(each["f1"] for each in figures if "f1" in each),
        "macro_auc": fmean(aucs) if aucs else _ONE_CLASS_ONLY,
        "macro_gini": 2 * fmean(aucs) - 1 if aucs else _ONE_CLASS_ONLY,
        "macro_gini_at_mix": _NO_MIX if np.isnan(at_mix).any() else fmean(at_mix),
        "log_loss": summary.total_log_loss / accounts,
        "share_gap": max(abs(own["class_share"] - own["expected_class_share"]) for own in figures),
    }


def _money(model: Model, pool: Pool[ClassSummary]) -> dict[str, MetricValue]:
    summary, names = pool.summary, MODEL_NAMES[:4]
    if model.revenue is None:
        return dict.fromkeys(names, NO_REVENUE)
    if summary.unpriced or not summary.rows:
        why = describe_missing_amounts(summary.unpriced) if summary.unpriced else _NO_ACCOUNTS
        return dict.fromkeys(names, why)
    return dict(
        zip(
            names, compute_earnings_metrics(summary.earnings, pool.effects.net_revenue), strict=True
        )
    )


def _measure(
    model: Model, layout: Layout, pool: Pool[ClassSummary], baseline: Performance | None
) -> Performance:
    usual = against_the_rest(model, baseline) if baseline else {}
    by_column = {
        column: _of_class(layout, pool, place, usual.get(name))
        for place, (name, column) in enumerate(model.score.columns.items())
    }
    hidden = [*map(pool.summary.hidden, range(len(pool.summary.tallies)))]
    return Performance.of(
        pool.summary.rows,
        _together(pool.summary, [*by_column.values()]) | _money(model, pool),
        design_effects=pool.effects,
        by_column=by_column,
        details=ClassDetails(confusion=pool.summary.confusion.tolist(), hidden=hidden).model_dump(),
    )


def _measure_baseline(model: Model, layout: Layout, pool: Pool[ClassSummary]) -> Performance:
    whole = _measure(model, layout, pool, None)
    for (column, own), tally in zip(whole.by_column.items(), pool.summary.tallies, strict=False):
        whole.by_column[column] = own.model_copy(update={"score_groups": build_score_groups(tally)})
    return whole


def _row_terms(
    model: Model, summary: ClassSummary
) -> Callable[[Book], Iterator[tuple[str, Floats]]]:
    places = range(len(summary.tallies))
    by_class = [RowTerms(summary.against_the_rest(place), ONE_CLASS) for place in places]

    def terms(book: Book) -> Iterator[tuple[str, Floats]]:
        accounts = ClassedAccounts(model, book)
        for place, terms_of in enumerate(by_class):
            yield from terms_of(accounts.of_class(place))
        if (amounts := accounts.amounts()) is not None and not summary.unpriced:
            yield "net_revenue", amounts - summary.earnings.mean

    return terms


def _doubts(model: Model, month: Period, cohort: Cohort, *_: object) -> Iterator[CompletenessIssue]:
    assert cohort.performance
    details, classes = cohort.performance.parse_details(ClassDetails), model.score.columns
    for name, row, (found, p) in zip(classes, details.confusion, details.hidden, strict=False):
        yield CompletenessIssue(
            check="hidden_class",
            month=month,
            of_class=name,
            found=found,
            usual=sum(row),
            p_value=min(1, p * len(classes)),
        )


def _describe_baseline(model: Model, baseline: Performance) -> str:
    if "macro_auc" not in (figures := baseline.figures):
        return "without accounts of two classes, so ranking cannot alert"
    said = (
        f"its baseline of {baseline.n:,} has an accuracy of {figures['accuracy']:.1%} "
        f"and a macro AUC of {figures['macro_auc']:.2f}"
    )
    for name, own in against_the_rest(model, baseline).items():
        if not own.figures["bads"]:
            said += f"; none is in the class {name!r}"
    if model.revenue and "net_revenue" not in figures:
        said += "; without amounts, so revenue cannot alert"
    return said


def _account_columns(model: Model, book: Book) -> dict[str, Any]:
    accounts, classes = ClassedAccounts(model, book), [*model.score.columns]
    assert book.chances is not None
    columns = {
        "score": decode_labels(classes, book.score, ~np.isnan(book.score)),
        "outcome": decode_labels(classes, book.value, book.has_outcome_status(OutcomeStatus.KNOWN)),
        **{f"probability:{name}": book.chances[:, place] for place, name in enumerate(classes)},
    }
    if (amounts := accounts.amounts()) is not None:
        columns["net_revenue"] = np.full(len(book), np.nan)
        columns["net_revenue"][book.is_measurable()] = amounts
    return columns


FIGURES = CohortMetricFunctions(
    lambda model, book: ClassedAccounts(model, book).summary(),
    _measure,
    _measure_baseline,
    _row_terms,
    _describe_baseline,
    doubts=_doubts,
    account_columns=_account_columns,
)
