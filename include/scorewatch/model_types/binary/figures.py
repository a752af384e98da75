"""Ranking, calibration, classification and money."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from scorewatch.config.model import Model
from scorewatch.ledger.book import Book
from scorewatch.ledger.cohort_metrics import CohortMetricFunctions, Pool, SumOverBooks
from scorewatch.ledger.outcome_status import OutcomeStatus
from scorewatch.metrics.design_effects import RowTerms
from scorewatch.metrics.estimates import CellAmounts, ForecastInputs, estimate_performance
from scorewatch.metrics.metric_values import Undefined
from scorewatch.metrics.performance import measure_summary
from scorewatch.metrics.results import Performance
from scorewatch.metrics.scale import to_probability
from scorewatch.metrics.score_mix import build_score_groups, compute_metrics_at_mix
from scorewatch.metrics.summary import Summary, summarise_accounts
from scorewatch.metrics.sums import Floats
from scorewatch.model_types.binary.proposing import choose_cohorts, propose
from scorewatch.schemas.cohort import Estimate
from scorewatch.schemas.snapshot import Layout


def _summarise(model: Model, book: Book) -> Summary:
    unmeasured = book.accounts(model, book.has_unmeasured_revenue()) if model.revenue else None
    return summarise_accounts(book.accounts(model), model.score, unmeasured)


def _measure_alone(model: Model, layout: Layout, pool: Pool[Summary]) -> Performance:
    edges, has_declined = layout.score_edges, pool.has_declined
    return measure_summary(
        pool.summary, model.score, edges, pool.effects, has_declined=has_declined
    )


def _measure(
    model: Model, layout: Layout, pool: Pool[Summary], baseline: Performance | None
) -> Performance:
    performance = _measure_alone(model, layout, pool)
    for name, figure in compute_metrics_at_mix(baseline, pool.summary.tally).items():
        if isinstance(figure, Undefined):
            performance.undefined[name] = figure.reason
        else:
            performance.figures[name] = figure
    return performance


def _measure_baseline(model: Model, layout: Layout, pool: Pool[Summary]) -> Performance:
    groups = build_score_groups(pool.summary.tally) if pool.summary.tally else None
    return _measure_alone(model, layout, pool).model_copy(update={"score_groups": groups})


def _row_terms(model: Model, summary: Summary) -> Callable[[Book], Iterator[tuple[str, Floats]]]:
    terms = RowTerms(summary, model.score)
    return lambda book: terms(book.accounts(model))


def _outlook(model: Model, book: Book) -> ForecastInputs:
    chosen = ~book.has_outcome_status(OutcomeStatus.DECLINED) & ~np.isnan(book.score)
    book, money = book if chosen.all() else book.take(np.flatnonzero(chosen)), None
    if (cells := model.revenue) and not cells.realised:
        amount = 1.0 if book.amount is None else book.amount
        money = CellAmounts(*(cell * amount for cell in (cells.tn, cells.fn, cells.fp, cells.tp)))
    return ForecastInputs.of(model.score, book.score, book.failed, money)


def _estimate(model: Model, summed: SumOverBooks) -> Estimate | None:
    found = estimate_performance(model.score, summed(partial(_outlook, model)))
    if isinstance(found, Undefined):
        return None
    return Estimate(accounts=found.n, figures=found.model_dump(exclude={"n"}, exclude_none=True))


def _describe_baseline(model: Model, baseline: Performance) -> str:
    figures = baseline.figures
    if "gini" not in figures:
        return "without both goods and bads, so ranking cannot alert: see 'development.bad'"
    note = f"its baseline of {baseline.n:,} has a bad rate of {figures['bad_rate']:.1%} "
    note += f"and a Gini of {figures['gini']:.2f}"
    if figures["gini"] <= 0:
        return f"{note}; ranking cannot alert: is 'score.higher' or 'outcomes.bad' backwards?"
    if model.revenue and "book_revenue" not in figures:
        return f"{note}; without amounts, so revenue cannot alert"
    return note


def _account_columns(model: Model, book: Book) -> dict[str, Any]:
    columns: dict[str, Any] = {"probability": to_probability(model.score, book.score)}
    is_scored, is_measurable = ~np.isnan(book.score), book.is_measurable()
    if book.failed is not None:
        columns["past_cutoff"] = pa.array(book.failed.astype(np.int8), mask=~is_scored)
    if model.revenue:
        every = book.accounts(model, np.ones(len(book), bool))
        is_paid = True if book.is_paid is None else book.is_paid
        assert every.if_accepted is not None
        earns = (is_measurable | book.has_unmeasured_revenue()) & is_paid
        columns["book_revenue"] = np.where(earns, every.if_accepted, np.nan)
        if book.failed is not None:
            columns["net_revenue"] = np.where(is_measurable & is_paid, every.amounts(), np.nan)
    return columns


FIGURES = CohortMetricFunctions(
    _summarise,
    _measure,
    _measure_baseline,
    _row_terms,
    _describe_baseline,
    _estimate,
    choose_cohorts,
    lambda model, pools: propose(model, *pools),
    account_columns=_account_columns,
)
