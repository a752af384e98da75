"""Compute every performance metric and curve of a set of matured accounts."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from scorewatch.common.concurrency import run_concurrently
from scorewatch.config.columns import Score
from scorewatch.metrics import calibration, capacity, classification, ranking, revenue
from scorewatch.metrics.metric_values import NO_ACCOUNTS, MetricValue, Undefined
from scorewatch.metrics.results import NO_REPEATS, DesignEffects, Performance
from scorewatch.metrics.score_table import build_score_table
from scorewatch.metrics.summary import Summary

NAMES = (*classification.NAMES, *ranking.NAMES, *calibration.NAMES, *revenue.NAMES)

_MetricsAndCurves = tuple[dict[str, MetricValue], dict[str, Any]]


def measure_summary(
    summary: Summary,
    score: Score,
    edges: ArrayLike,
    effects: DesignEffects = NO_REPEATS,
    *,
    has_declined: bool = False,
) -> Performance:
    """Return the classification, ranking, calibration, revenue and capacity results.

    Band i of the frozen `edges` is edges[i-1] < score <= edges[i]. `has_declined` says that some
    applicants were not booked, so that outcomes beyond the cut-off may be unobserved.
    """
    if (counts := summary.tally) is None:
        undefined = dict.fromkeys(NAMES, NO_ACCOUNTS.reason)
        return Performance(n=0, figures={"goods": 0, "bads": 0}, undefined=undefined)
    metrics: dict[str, MetricValue] = {"goods": counts.all_goods, "bads": counts.all_bads}
    metrics |= classification.compute_classification_metrics(summary.confusion, has_declined)

    def measure_ranking() -> _MetricsAndCurves:
        roc = ranking.Ranking(counts)
        curves = {"gains": roc.gains(), "ks_curve": roc.ks_curve()}
        return roc.figures(effects), curves | {
            "by_score": build_score_table(summary, counts, roc, score)
        }

    def measure_calibration() -> _MetricsAndCurves:
        fit = calibration.Calibration(counts, score, np.asarray(edges, np.float64), effects.bads)
        return fit.figures(), {"bands": fit.bands(), "halves": fit.halves()}

    def measure_revenue() -> _MetricsAndCurves:
        book = revenue.compute_book_metrics(summary, effects.book_revenue)
        if isinstance(revenue_sums := summary.model_money, Undefined):
            return dict.fromkeys(revenue.MODEL_NAMES, revenue_sums) | book, {}
        cutoffs = revenue.CutoffRevenue(revenue_sums, counts, score, has_declined)
        return cutoffs.figures(effects.net_revenue) | book, {"cutoffs": cutoffs.curve()}

    def measure_capacity() -> _MetricsAndCurves:
        if not score.capacity:
            return {}, {}
        average_precision, curve = capacity.compute_precision_recall(counts, score)
        return capacity.compute_capacity_metrics(summary.reviews) | average_precision, curve

    curves: dict[str, Any] = {}
    for family_metrics, family_curves in run_concurrently(
        len(counts.risk), measure_calibration, measure_ranking, measure_revenue, measure_capacity
    ):
        metrics |= family_metrics
        curves |= family_curves
    ordered = {name: metrics[name] for name in ("goods", "bads", *NAMES, *metrics)}
    return Performance.of(summary.rows, ordered, design_effects=effects, **curves)
