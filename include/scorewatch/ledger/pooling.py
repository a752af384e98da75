"""Pool monthly cohorts, adjusting variances for accounts that occur in several months."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from scorewatch.common.addition import added
from scorewatch.config.model import Model
from scorewatch.ledger.book import Book
from scorewatch.ledger.cohort_metrics import Pool, Summable, get_cohort_metric_functions
from scorewatch.ledger.files import get_probability_columns, get_segment_aliases
from scorewatch.ledger.outcome_status import OutcomeStatus
from scorewatch.ledger.sql_engine import MaterialisedRelation, Relation, SqlEngine
from scorewatch.metrics.results import NO_REPEATS, DesignEffects
from scorewatch.metrics.sums import dot
from scorewatch.schemas.cohort import Reconciliation
from scorewatch.schemas.snapshot import ALL, Layout

Cutoffs = Mapping[date, float | None]

_HAS_OUTCOME = (
    f"fate IN ({int(OutcomeStatus.KNOWN)}, {int(OutcomeStatus.INDETERMINATE)}) AND id IS NOT NULL"
)
_BOOK_COLUMNS = ("score", "fate", "value", "amount", "scored_on", "stops_early", "reviewed")


@dataclass(frozen=True)
class MonthRows:
    """A month's accounts joined to their outcomes, and the cut-off of each scoring day."""

    rows: MaterialisedRelation
    cutoffs: Cutoffs

    @property
    def is_anonymous(self) -> bool:
        """Return True if the account ids have been removed under `retention`."""
        return "is_matched" not in self.rows.columns

    def book_columns(self, model: Model, extra_columns: Iterable[str] = ()) -> str:
        """Return a SELECT list of the `Book` columns and `extra_columns` that exist in `rows`."""
        column_names = [*_BOOK_COLUMNS, *get_segment_aliases(model)]
        column_names += get_probability_columns(model)
        column_names += ["cash"] if model.has_realised_cash else []
        return ", ".join(
            name for name in (*column_names, *extra_columns) if name in self.rows.columns
        )


@dataclass(frozen=True)
class PooledCohorts:
    by_segment: dict[str, Pool[Any]]
    # One for each month, in order, over all segments.
    reconciliations: list[Reconciliation]
    is_rescored: bool
    # The count of ids with differing leading zeros, as 7 and 007, which may be two accounts.
    respelt_ids: int


def summarise_by_segment(model: Model, layout: Layout, book: Book) -> dict[str, Pool[Any]]:
    """Summarise `book` for `ALL` and for each non-empty segment."""
    return {
        segment: Pool(
            get_cohort_metric_functions(model).summarise(model, segment_book),
            segment_book.reconcile(),
        )
        for segment, segment_book in book.by_segment(layout)
    }


def pool_months(
    sql_engine: SqlEngine,
    model: Model,
    layout: Layout,
    months: Sequence[MonthRows],
    *,
    was_rescored: bool = False,
) -> PooledCohorts:
    """Sum `months` by segment, with design effects for accounts that occur in several.

    `was_rescored` says whether accounts repeat in the months whose ids have been removed.
    """
    assert model.outcomes
    months_with_ids = {index: month for index, month in enumerate(months) if not month.is_anonymous}
    repeated_accounts = (
        _find_repeated_accounts(sql_engine, months_with_ids) if len(months_with_ids) > 1 else None
    )
    is_rescored = bool(repeated_accounts and repeated_accounts.count)
    pools: dict[str, Pool[Any]] = {}
    reconciliations = []
    for index, month in enumerate(months):
        query = f"SELECT {month.book_columns(model)} FROM {month.rows}"
        if (
            repeated_accounts
            and is_rescored
            and model.has_lifetime_cash
            and index in months_with_ids
        ):
            query = (
                f"SELECT {month.book_columns(model)}, coalesce(first_month >= {index}, true) "
                f"AS is_paid FROM {month.rows.align_id_type(repeated_accounts)} "
                f"LEFT JOIN {repeated_accounts} USING (id)"
            )
        month_pools = sql_engine.summed(
            query, partial(_summarise_chunk, model, layout, month.cutoffs)
        )
        reconciliations.append(month_pools[ALL].reconciliation)
        pools = added(pools, month_pools)
    effects, ambiguous_id_count = {}, 0
    if repeated_accounts:
        if is_rescored:
            (ambiguous_id_count,) = sql_engine.row(
                f"SELECT count(*) FROM {repeated_accounts} WHERE is_respelt"
            )
            effects = _compute_design_effects(
                sql_engine, model, layout, [*months_with_ids.values()], pools
            )
        sql_engine.drop(repeated_accounts)
    # Rows without ids cannot be linked to an account, so assume the worst case.
    unlinked_month_count = len(months) - len(months_with_ids) if is_rescored or was_rescored else 0
    variance_inflation = len(months) / max(len(months) - unlinked_month_count, 1)
    for segment, pool in pools.items():
        segment_effects = effects.get(segment, NO_REPEATS)
        if model.has_lifetime_cash:
            segment_effects = segment_effects.model_copy(
                update={"net_revenue": 1.0, "book_revenue": 1.0}
            )
        pool.effects = DesignEffects(
            **{name: effect * variance_inflation for name, effect in segment_effects}
        )
    return PooledCohorts(pools, reconciliations, is_rescored, ambiguous_id_count)


def _summarise_chunk(
    model: Model, layout: Layout, cutoffs: Cutoffs, chunk: pa.Table
) -> dict[str, Pool[Any]]:
    return summarise_by_segment(model, layout, Book.of(model, chunk, cutoffs))


def _union_months(months: Sequence[MonthRows], select_lists: Iterable[str]) -> Relation:
    """Concatenate the months' rows that have an outcome, selecting `id` and each month's list."""
    relations = [month.rows for month in months]
    selects = (
        f"SELECT id, {select_list} FROM {rows.align_id_type(*relations)} WHERE {_HAS_OUTCOME}"
        for rows, select_list in zip(relations, select_lists, strict=True)
    )
    return Relation(" UNION ALL ".join(selects), any(rows.has_text_ids for rows in relations))


def _find_repeated_accounts(
    sql_engine: SqlEngine, months: Mapping[int, MonthRows]
) -> MaterialisedRelation:
    """Materialise id, first_month and is_respelt for accounts with outcomes in several months."""
    rows = _union_months([*months.values()], (f"{index} AS month, zeros" for index in months))
    return sql_engine.keep(
        "SELECT id, min(month) AS first_month, min(coalesce(zeros, 0)) < max(zeros) AS is_respelt "
        f"FROM {rows} WHERE {shard_condition} GROUP BY id HAVING count(*) > 1"
        for shard_condition in sql_engine.shares_of_ids(
            sum(month.rows.count for month in months.values())
        )
    )


def _compute_design_effects(
    sql_engine: SqlEngine,
    model: Model,
    layout: Layout,
    months: Sequence[MonthRows],
    pools: Mapping[str, Pool[Any]],
) -> dict[str, DesignEffects]:
    """Return, by segment, each metric's variance ratio: clustered by account over independent."""
    rows = _union_months(months, (month.book_columns(model) for month in months))
    cutoffs = {day: cutoff for month in months for day, cutoff in month.cutoffs.items()}
    summaries = {segment: pool.summary for segment, pool in pools.items()}
    transform = partial(_sum_squared_terms, model, layout, cutoffs, summaries)
    effects = {}
    for segment, squares in sql_engine.summed(rows.query, transform, together="id").items():
        # A design effect is at least 1. A metric with several terms takes the maximum.
        max_effects: dict[str, float] = {}
        for (metric, _), (row_sum, account_sum) in squares.items():
            # Rounded, because the last digits depend on row order.
            max_effects[metric] = max(
                max_effects.get(metric, 1.0), round(account_sum / (row_sum or 1), 3)
            )
        effects[segment] = DesignEffects(**max_effects)
    return effects


def _sum_squared_terms(
    model: Model,
    layout: Layout,
    cutoffs: Cutoffs,
    summaries: Mapping[str, Summable],
    chunk: pa.Table,
) -> dict[str, dict[tuple[str, int], tuple[float, float]]]:
    """Return (Σ term² over rows, Σ (Σ term)² over accounts) by segment and (metric, term index)."""
    account_indices = chunk["id"].combine_chunks().dictionary_encode().indices.to_numpy()
    book = replace(Book.of(model, chunk, cutoffs), account=account_indices)
    squares: dict[str, dict[tuple[str, int], tuple[float, float]]] = {}
    for segment, segment_book in book.take(np.flatnonzero(book.is_measurable())).by_segment(layout):
        if segment_book.account is not None and len(segment_book):
            named_terms = get_cohort_metric_functions(model).row_terms(model, summaries[segment])(
                segment_book
            )
            squares[segment] = {
                (metric, index): (
                    dot(terms, terms),
                    (np.bincount(segment_book.account, terms) ** 2).sum(),
                )
                for index, (metric, terms) in enumerate(named_terms)
            }
    return squares
