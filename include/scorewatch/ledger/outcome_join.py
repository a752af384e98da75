"""Deduplicate a month's accounts and join them to their outcomes."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date

from scorewatch.common.periods import Period
from scorewatch.config.model import Model
from scorewatch.ledger.dated_rows import join_dated_outcomes
from scorewatch.ledger.files import get_group_aliases, get_probability_columns, get_segment_aliases
from scorewatch.ledger.final_rows import join_final_outcomes
from scorewatch.ledger.joined_cohort import JoinedCohort
from scorewatch.ledger.relations import select_score_rows
from scorewatch.ledger.rescored import OtherDaysLoader
from scorewatch.ledger.reviews import add_review_probability
from scorewatch.ledger.sql_engine import Relation, SqlEngine
from scorewatch.ledger.stored_outcomes import StoredOutcomes
from scorewatch.schemas.day import Day


def select_unique_accounts(
    sql_engine: SqlEngine, model: Model, days: Mapping[date, Day]
) -> tuple[Relation, int]:
    """Return one row for each account, with its first score, and the count of ambiguous ids.

    An id is ambiguous if it occurs with differing leading zeros, as 7 and 007.
    """
    rows = select_score_rows(sql_engine, model, days)
    has_zeros = (
        "zeros" in sql_engine.schema_of(name for day in days.values() for name in day.ledger).names
    )
    if len(days) < 2 and not (has_zeros or any(day.repeated_ids for day in days.values())):
        return rows, 0
    duplicate_count, ambiguous_id_count = 0, 0
    for in_shard in sql_engine.shares_of_ids(sum(day.rows for day in days.values())):
        shard_counts = sql_engine.row(f"""
            SELECT count(*), count(*) FILTER (WHERE is_respelt) FROM (
                SELECT min(coalesce(zeros, 0)) < max(zeros) AS is_respelt
                FROM {rows} WHERE id IS NOT NULL AND {in_shard} GROUP BY id HAVING count(*) > 1
            )""")
        duplicate_count, ambiguous_id_count = (
            duplicate_count + shard_counts[0],
            ambiguous_id_count + shard_counts[1],
        )
    if not duplicate_count:
        return rows, 0
    # Scores of one day are unordered, and the result must not depend on a file's row order.
    tie_breakers = ["amount"] * bool(model.revenue and model.revenue.per)
    tie_breakers += [*reversed(get_segment_aliases(model)), *get_group_aliases(model)]
    order = ", ".join(
        ["scored_on", "booked DESC", "score", *get_probability_columns(model), *tie_breakers]
    )
    is_first_score = f"row_number() OVER (PARTITION BY id ORDER BY {order}) = 1 OR id IS NULL"
    return replace(rows, query=f"SELECT * FROM {rows} QUALIFY {is_first_score}"), ambiguous_id_count


def join_outcomes(
    sql_engine: SqlEngine,
    model: Model,
    month: Period,
    days: Mapping[date, Day],
    stored_outcomes: StoredOutcomes,
    run_date: date,
    load_other_days: OtherDaysLoader,
) -> JoinedCohort:
    """Join the month's accounts to their outcomes, excluding rows dated after `run_date`."""
    assert model.outcomes
    accounts, ambiguous_id_count = select_unique_accounts(sql_engine, model, days)
    accounts = add_review_probability(sql_engine, model, days, accounts)
    if model.outcomes.layout == "final":
        result = join_final_outcomes(
            sql_engine, model, month, accounts, [*days], stored_outcomes, run_date, load_other_days
        )
        return replace(result, respelt_ids=ambiguous_id_count)
    rows, windows = join_dated_outcomes(
        sql_engine, model, month, accounts, [*days], stored_outcomes, run_date
    )
    return JoinedCohort(rows, windows, ambiguous_id_count)
