"""Statuses or events where several files have rows for the same account and day."""

from dataclasses import replace
from datetime import date

from scorewatch.common.periods import DateRange
from scorewatch.config.model import Model
from scorewatch.ledger.relations import number_copies, select_outcome_rows
from scorewatch.ledger.sql_engine import Relation, SqlEngine
from scorewatch.ledger.stored_outcomes import StoredOutcomes


def select_dated_rows(
    sql_engine: SqlEngine,
    model: Model,
    stored_outcomes: StoredOutcomes,
    days: DateRange,
    run_date: date,
) -> Relation:
    """Return the rows that count: id, day, fate, value and cash.

    Identical rows within one file are separate payments. In another file they are a resend.
    """
    rows, columns = (
        _select_top_ranked(sql_engine, model, stored_outcomes, days, run_date),
        "id, day, fate, value",
    )
    if not model.has_realised_cash:
        return replace(rows, query=f"SELECT {columns}, cash FROM {rows}")
    if stored_outcomes.has_overlap(days):
        rows = replace(rows, query=f"SELECT DISTINCT {columns}, cash, copy_number FROM {rows}")
    # Rows archived before the cash column was configured have unknown cash, not zero.
    cash = "coalesce(cash, CAST('NaN' AS DOUBLE))"
    return replace(rows, query=f"SELECT {columns}, {cash} AS cash FROM {rows}")


def select_conflicts(
    sql_engine: SqlEngine,
    model: Model,
    stored_outcomes: StoredOutcomes,
    days: DateRange,
    run_date: date,
) -> Relation:
    """Return the id and day of each row on which two files disagree, however few they are."""
    assert model.outcomes
    if not stored_outcomes.has_overlap(days):
        return select_outcome_rows(sql_engine, model, {})
    rows = _select_top_ranked(sql_engine, model, stored_outcomes, days, run_date)
    has_separate_payments = (
        model.outcomes.layout == "events" and model.outcomes.update_mode == "append"
    )
    candidates, disagreement = str(rows), "min(value) < max(value)"
    if model.has_realised_cash and not has_separate_payments:
        disagreement += " OR min(cash) < max(cash)"
    else:
        # Few rows are bad, so this avoids a GROUP BY over all rows.
        bad_rows = f"(SELECT id, day FROM {rows} WHERE value > 0)"
        candidates = (
            f"(SELECT * FROM {rows} o SEMI JOIN {bad_rows} b ON b.id = o.id AND b.day = o.day)"
        )
    query = f"""
        SELECT id, day FROM (
            SELECT id, day, max(value) AS value, round(sum(cash), 8) AS cash
            FROM {candidates} GROUP BY id, day, origin
        ) GROUP BY id, day HAVING {disagreement}"""
    return replace(rows, query=query)


def _select_top_ranked(
    sql_engine: SqlEngine,
    model: Model,
    stored_outcomes: StoredOutcomes,
    days: DateRange,
    run_date: date,
) -> Relation:
    """Return the rows that no file of a higher rank replaces. `origin` tells the files apart."""
    assert model.outcomes
    visible = DateRange(days.first, min(days.last, run_date))
    parts = stored_outcomes.select_parts(visible)
    origins = {name: index for index, part in enumerate(parts) for name in part.files}
    rows = select_outcome_rows(sql_engine, model, origins)
    is_visible = f"day BETWEEN DATE '{visible.first}' AND DATE '{visible.last}'"
    rows = replace(rows, query=f"SELECT * FROM {rows} WHERE {is_visible}")
    if not stored_outcomes.has_overlap(days):
        return rows
    key = "id, day"
    if model.has_realised_cash:
        rows = number_copies(rows)
        # A payment of another amount may be a further one, so it replaces none.
        key += ", cash, copy_number" if model.outcomes.layout == "events" else ""
    if len({part.rank for part in parts}) < 2:
        return rows
    rank = f"[{', '.join(str(part.rank) for part in parts)}][CAST(origin AS INTEGER) + 1]"
    is_top = f"rank() OVER (PARTITION BY {key} ORDER BY {rank} DESC) = 1"
    return replace(rows, query=f"SELECT * FROM {rows} QUALIFY {is_top}")
