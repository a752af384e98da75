"""Mark the accounts whose risk ranks within their scoring day's review capacity."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from functools import partial

import pyarrow as pa

from scorewatch.common.periods import from_day_number
from scorewatch.config.columns import Score
from scorewatch.config.model import Model
from scorewatch.ledger.book import get_day_numbers
from scorewatch.ledger.relations import select_score_rows
from scorewatch.ledger.sql_engine import Relation, SqlEngine
from scorewatch.metrics.capacity import TopRiskCases
from scorewatch.metrics.scale import to_risk
from scorewatch.schemas.day import Day
from scorewatch.schemas.queue import compute_daily_capacities


def add_review_probability(
    sql_engine: SqlEngine, model: Model, days: Mapping[date, Day], accounts: Relation
) -> Relation:
    """Add `reviewed`, the probability of review, to `accounts` if the model has a capacity.

    All of a day's scored rows are ranked, whatever their outcome status.
    """
    if not (model.score.capacity and days):
        return accounts
    riskiest_by_day = sql_engine.summed(
        f"SELECT score, scored_on FROM {select_score_rows(sql_engine, model, days)}",
        partial(_select_riskiest_by_day, model.score, compute_daily_capacities(model, days)),
    )
    # Cast from text, because SQL would parse a numeric literal as a DECIMAL and round it.
    threshold_rows = ", ".join(
        f"(DATE '{day}', CAST('{min_risk}' AS DOUBLE), CAST('{tie_fraction}' AS DOUBLE))"
        for day, riskiest in riskiest_by_day.items()
        for min_risk, tie_fraction in [riskiest.get_review_boundary()]
    )
    risk = "-a.score" if model.score.higher_is_safer else "a.score"
    query = f"""
        SELECT a.*, CASE
            WHEN {risk} > p.least_risk THEN 1 WHEN {risk} = p.least_risk THEN p.last_share ELSE 0
        END AS reviewed
        FROM {accounts} a
        JOIN (VALUES {threshold_rows}) p (day, least_risk, last_share) ON p.day = a.scored_on"""
    return replace(accounts, query=query)


def _select_riskiest_by_day(
    score: Score, capacity_by_day: Mapping[date, int], chunk: pa.Table
) -> dict[date, TopRiskCases]:
    risk, row_days = to_risk(score, chunk["score"].to_numpy()), get_day_numbers(chunk, "scored_on")
    distinct_days = chunk["scored_on"].unique().cast(pa.int32()).to_pylist()
    return {
        day: TopRiskCases.of(risk[row_days == day_number], capacity_by_day[day])
        for day_number in distinct_days
        for day in [from_day_number(day_number)]
    }
