"""Join a month's accounts to the statuses or events in their outcome windows."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date

from scorewatch.common.periods import DAY, DateRange, Period
from scorewatch.config.model import Model
from scorewatch.ledger.joined_cohort import render_cohort_query
from scorewatch.ledger.outcome_status import OutcomeStatus
from scorewatch.ledger.overlaps import select_conflicts, select_dated_rows
from scorewatch.ledger.sql_engine import MaterialisedRelation, Relation, SqlEngine
from scorewatch.ledger.stored_outcomes import StoredOutcomes
from scorewatch.ledger.windows import MAX_CLOSING_DELAY, SNAPSHOT_LOOKBACK, Windows

# The number of months in the `months_seen` bitmask, counted back from the window's last month.
MONTH_BITS = 62
_SAMPLE_ROWS = 50_000


def get_first_bitmask_month(windows: Windows, month: Period) -> int:
    """Return the month number that bit 0 of `months_seen` represents."""
    last_month = windows.get_snapshot_month(windows.last_day(month))
    return max(windows.get_snapshot_month(month.first), last_month - MONTH_BITS + 1)


def get_relevant_outcome_span(model: Model, month: Period) -> DateRange:
    """Return the date span of all outcome rows that can affect the month's metrics."""
    outcomes = model.outcomes
    assert outcomes
    if outcomes.layout == "final":
        return DateRange(month.first, date.max)
    first_day = outcomes.cure_period.before(month.first)
    return DateRange(first_day, outcomes.window.after(month.last) + MAX_CLOSING_DELAY)


def infer_outcome_windows(
    model: Model, month: Period, stored_outcomes: StoredOutcomes, run_date: date
) -> Windows:
    """Infer the month's outcome windows from the outcome dates visible on `run_date`."""
    assert model.outcomes
    last_day = min(run_date, get_relevant_outcome_span(model, month).last)
    return Windows.of(
        model.outcomes,
        stored_outcomes.rows_by_day(DateRange(month.first - SNAPSHOT_LOOKBACK, last_day)),
    )


def join_dated_outcomes(
    sql_engine: SqlEngine,
    model: Model,
    month: Period,
    accounts: Relation,
    scoring_days: list[date],
    stored_outcomes: StoredOutcomes,
    run_date: date,
) -> tuple[MaterialisedRelation, Windows]:
    """Run cohort.sql, and return its materialised rows and the outcome windows that it used.

    Outcome rows dated after `run_date` are excluded.
    """
    assert model.outcomes
    is_statuses, relevant_days = (
        model.outcomes.layout == "statuses",
        get_relevant_outcome_span(model, month),
    )
    spans = (
        DateRange(relevant_days.first, month.last + MAX_CLOSING_DELAY),
        DateRange(month.first, relevant_days.last),
    )
    earlier_rows, window_rows = (
        select_dated_rows(sql_engine, model, stored_outcomes, span, run_date) for span in spans
    )
    windows = infer_outcome_windows(model, month, stored_outcomes, run_date)
    row_count = sum(stored_outcomes.rows_by_day(spans[1]).values())
    if is_statuses and not windows.snapshots:
        windows = replace(
            windows, has_billing_cycles=_has_billing_cycles(sql_engine, window_rows, row_count)
        )
    conflicts = select_conflicts(sql_engine, model, stored_outcomes, relevant_days, run_date)
    shifted_day = f"day + {windows.shift_days}"
    views = {
        "accounts": accounts.align_id_type(earlier_rows, window_rows).query,
        "conflicts": conflicts.align_id_type(accounts, earlier_rows, window_rows).query,
        "earlier": earlier_rows.align_id_type(accounts, window_rows).query,
        "outcomes": f"SELECT *, year({shifted_day}) * 12 + month({shifted_day}) - 1 AS month "
        f"FROM {window_rows.align_id_type(accounts, earlier_rows)}",
    }
    day_windows = [windows.window(day) for day in scoring_days]
    reported_on = [*stored_outcomes.rows_by_day(spans[1])]
    window_columns = {
        "scored_on": scoring_days,
        "cure_period_from": [model.outcomes.cure_period.before(day) for day in scoring_days],
        # A status on the scoring day is the account's state then. An event is an outcome.
        "opens_on": [day + DAY * is_statuses for day in scoring_days],
        "closes_on": [window.closes_on for window in day_windows],
        "first_snapshot_by": [window.first_snapshot_by for window in day_windows],
        "closes_sooner_on": [window.closes_sooner_on for window in day_windows],
        "last_status_from": [
            windows.last_status_from(window, reported_on) if is_statuses else day
            for day, window in zip(scoring_days, day_windows, strict=True)
        ],
    }
    sql_engine.create_date_view("windows", window_columns)
    constants = {
        "has_overlap": stored_outcomes.has_overlap(relevant_days),
        "has_own_days": any(
            day < window.first_snapshot_by
            for day, window in zip(scoring_days, day_windows, strict=True)
        ),
        "first_month": get_first_bitmask_month(windows, month),
        "without_rows": int(OutcomeStatus.UNKNOWN if is_statuses else OutcomeStatus.KNOWN),
    }

    def iterate_shard_queries() -> Iterator[str]:
        for shard_condition in sql_engine.shares_of_ids(row_count):
            for name, query in views.items():
                sql_engine.view(name, f"SELECT * FROM ({query}) WHERE {shard_condition}")
            yield render_cohort_query(model, "cohort.sql", **constants)

    return sql_engine.keep(iterate_shard_queries()), windows


def _build_sample_condition(row_count: int) -> str:
    """Return a SQL condition that samples by id up to about `_SAMPLE_ROWS` of `row_count` rows."""
    return f"hash(id) % {1 + row_count // _SAMPLE_ROWS} = 0"


def _has_billing_cycles(sql_engine: SqlEngine, statuses: Relation, row_count: int) -> bool:
    """Return True if at least 70% of the gaps between sampled accounts' statuses are 25-36 days."""
    (monthly_fraction,) = sql_engine.row(f"""
        SELECT avg(CAST(gap BETWEEN 25 AND 36 AS INTEGER)) FROM (
            SELECT date_diff('day', lag(day) OVER (PARTITION BY id ORDER BY day), day) AS gap
            FROM {statuses} WHERE {_build_sample_condition(row_count)}
        ) WHERE gap > 0""")
    return (monthly_fraction or 0) >= 0.7
