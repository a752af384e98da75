"""Join a month's accounts to their outcomes, for the `final` layout."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import date

import pyarrow as pa

from scorewatch.common.periods import DateRange, Period
from scorewatch.config.model import Model
from scorewatch.ledger.dated_rows import infer_outcome_windows
from scorewatch.ledger.duckdb_engine import DuckDbEngine
from scorewatch.ledger.joined_cohort import JoinedCohort, render_cohort_query
from scorewatch.ledger.outcome_status import OutcomeStatus
from scorewatch.ledger.relations import select_outcome_rows
from scorewatch.ledger.rescored import OtherDaysLoader, find_rescored
from scorewatch.ledger.sql_engine import Relation, SqlEngine
from scorewatch.ledger.stored_outcomes import StoredOutcomes
from scorewatch.ledger.windows import Windows

_LATEST_ROWS_QUERY = """
    SELECT id, day, max(fate) AS fate, max(value) AS value, max(cash) AS cash,
        count(*) > 1 AS is_disputed
    FROM (
        SELECT DISTINCT id, day, fate, value, cash FROM {rows}
        QUALIFY rank() OVER (PARTITION BY {key} ORDER BY day DESC NULLS LAST, origin DESC{ties}) = 1
    )
    GROUP BY id, day
"""


def _build_latest_rows_query(model: Model, rows: str) -> str:
    """Return a query for each account's latest row, with `is_disputed` set if tied rows differ.

    If the model type `stays_open`, a row that closes an account takes precedence over one that left
    it open, and is not a conflict.
    """
    partition_key = "id, day" if model.outcomes and model.outcomes.is_dated_by_score else "id"
    return _LATEST_ROWS_QUERY.format(
        rows=rows, key=partition_key, ties=", fate" if model.kind.stays_open else ""
    )


def count_conflicting_outcomes(
    sql_engine: DuckDbEngine, model: Model, outcomes: Iterable[pa.Table]
) -> int:
    """Count the accounts with conflicting `final` rows in `outcomes`, which are not yet stored."""
    assert model.outcomes
    types = {"id": pa.string(), "day": pa.date32(), "fate": pa.int8()}
    schema = pa.schema(types | dict.fromkeys(("value", "cash", "origin"), pa.float64()))

    def conform_to_schema(table: pa.Table) -> pa.Table:
        columns = {name.partition(":")[0]: table[name] for name in table.schema.names}
        return pa.table({name: columns.get(name, pa.nulls(len(table))) for name in schema.names})

    is_final = model.outcomes.layout == "final"
    delivered_rows = sql_engine.materialise_tables(
        (conform_to_schema(table) for table in outcomes if is_final), schema
    )
    latest_query = _build_latest_rows_query(model, str(delivered_rows))
    return sql_engine.row(f"SELECT count(*) FROM ({latest_query}) WHERE is_disputed")[0]


def join_final_outcomes(
    sql_engine: SqlEngine,
    model: Model,
    month: Period,
    accounts: Relation,
    scoring_days: list[date],
    stored_outcomes: StoredOutcomes,
    run_date: date,
    load_other_days: OtherDaysLoader,
) -> JoinedCohort:
    """Join each account to its latest applicable outcome row that is visible on `run_date`."""
    outcomes = model.outcomes
    assert outcomes
    last_day = month.last if outcomes.is_dated_by_score else date.max
    all_rows = select_outcome_rows(
        sql_engine, model, stored_outcomes.files(DateRange(month.first, last_day))
    )
    accounts, all_rows = accounts.align_id_type(all_rows), all_rows.align_id_type(accounts)
    rows = f"(SELECT * FROM {all_rows} WHERE day IS NULL OR day <= DATE '{run_date}')"
    sql_engine.view("accounts", accounts)
    query = _build_cohort_query(model, can_dispute=True)
    scoring_day_rows = (
        f"(SELECT * FROM {rows} o SEMI JOIN accounts a ON a.id = o.id AND a.scored_on = o.day)"
    )
    if outcomes.is_dated_by_score:
        sql_engine.view("outcomes", _build_latest_rows_query(model, scoring_day_rows))
        return JoinedCohort(sql_engine.keep([query]), Windows(outcomes))
    # Most feeds have one row for each account, so first try the join without ranking rows.
    sql_engine.view("outcomes", f"SELECT * FROM {rows}")
    joined_rows = sql_engine.keep([_build_cohort_query(model, can_dispute=False)])
    has_multiple_rows = joined_rows.count > sql_engine.row("SELECT count(*) FROM accounts")[0]
    rows, rescored = f"{rows} SEMI JOIN accounts USING (id)", None
    result, eligible_rows = JoinedCohort(joined_rows, Windows(outcomes)), str(all_rows)
    rows_since_month_start = replace(
        all_rows, query=f"SELECT * FROM {rows} WHERE day >= DATE '{month.first}'"
    )
    if outcomes.date and (has_multiple_rows or not model.has_bads):
        # A feed with a row for every score is dated like statuses, so it uses their windows.
        status_settings = outcomes.model_copy(update={"layout": "statuses"})
        windows = infer_outcome_windows(
            model.model_copy(update={"outcomes": status_settings}), month, stored_outcomes, run_date
        )
        closing_dates = {day: windows.window(day).closes_on for day in scoring_days}
        rescored = find_rescored(
            sql_engine, model, rows_since_month_start, closing_dates, load_other_days
        )
    if rescored:
        rows = rescored.select_attributed_rows(
            model, replace(all_rows, query=f"SELECT * FROM {rows}")
        )
        (unmatched_count,) = sql_engine.row(
            f"SELECT count(*) FROM {rescored.accounts} r ANTI JOIN {rows} o ON o.id = r.id"
        )
        result = replace(result, unplaced=unmatched_count, is_series=rescored.is_series)
        eligible_rows = rescored.exclude_rows_after_window(all_rows)
    if has_multiple_rows or rescored:
        sql_engine.drop(joined_rows)
        sql_engine.view("outcomes", _build_latest_rows_query(model, rows))
        result = replace(result, rows=sql_engine.keep([query]))
    if has_multiple_rows and outcomes.date and not (outcomes.date_of or model.has_bads):
        (superseded_count,) = sql_engine.row(f"""
            SELECT count(*) FROM {result.rows} f
            SEMI JOIN {scoring_day_rows} o
                ON o.id = f.id AND o.fate = {int(OutcomeStatus.KNOWN)} AND o.day < f.outcome_on""")
        result = replace(result, dated_as_scored=superseded_count)
    if stored_outcomes.next_day(run_date) is not None:
        future_days = sql_engine.rows(
            f"SELECT DISTINCT day FROM {eligible_rows} SEMI JOIN accounts USING (id) "
            f"WHERE day > DATE '{run_date}' ORDER BY day"
        )
        result = replace(result, later_rows_on=tuple(day for (day,) in future_days))
    if rescored:
        sql_engine.drop(rescored.accounts)
    return result


def _build_cohort_query(model: Model, *, can_dispute: bool) -> str:
    assert model.outcomes
    unusable_conditions, extra_columns = ["o.fate IS NULL"], ["o.fate IS NOT NULL AS is_matched"]
    if model.outcomes.date:
        unusable_conditions.append("o.day < a.scored_on")
        extra_columns.append("o.day AS outcome_on")
    if can_dispute:
        unusable_conditions.append("o.is_disputed")
        extra_columns.append("coalesce(o.is_disputed, false) AS is_disputed")
    if model.has_realised_cash:
        extra_columns.append("o.cash")
    return render_cohort_query(
        model,
        "settled_cohort.sql",
        is_unusable=" OR ".join(unusable_conditions),
        carried=", ".join(extra_columns),
    )
