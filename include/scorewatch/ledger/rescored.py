"""Attribute `final` outcome rows to a month's scores, where accounts are scored repeatedly."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from datetime import date
from typing import NamedTuple

from scorewatch.common.periods import add_months
from scorewatch.config.model import Model
from scorewatch.ledger.outcome_status import OutcomeStatus
from scorewatch.ledger.relations import select_score_rows
from scorewatch.ledger.sql_engine import MaterialisedRelation, Relation, SqlEngine
from scorewatch.schemas.day import Day

# Loads the days of the months around a cohort. Lazy, because few cohorts need them.
OtherDaysLoader = Callable[[], Mapping[date, Day]]

# An account with a single outcome has one settled row, inside its window. `is_odd` marks the rest.
_HISTORIES_QUERY = f"""
    SELECT a.id, a.scored_on, w.closes_on, w.last_month_from, max(o.day) AS latest_on,
        min(o.day) < max(o.day) AND (min(o.value) < max(o.value) OR min(o.fate) < max(o.fate))
            AS has_changed,
        min(o.day) < max(o.day) OR max(o.day) <= a.scored_on OR max(o.day) > w.closes_on AS is_odd
    FROM accounts a
    JOIN windows w ON w.scored_on = a.scored_on
    JOIN {{rows}} o ON o.id = a.id
    WHERE a.booked AND o.fate <> {int(OutcomeStatus.UNKNOWN)}
    GROUP BY a.id, a.scored_on, w.closes_on, w.last_month_from
"""
# A score dated after all of an account's outcome rows cannot own any of them, so it is excluded.
_RESCORED_QUERY = """
    SELECT h.*, n.previous_on, n.next_on
    FROM {histories} h
    JOIN (
        SELECT h.id,
            max(CASE WHEN s.scored_on < h.scored_on THEN s.scored_on END) AS previous_on,
            min(CASE WHEN s.scored_on > h.scored_on THEN s.scored_on END) AS next_on
        FROM {scores} s
        JOIN {histories} h ON s.id = {id}
        WHERE s.booked AND s.scored_on < greatest(h.latest_on, h.scored_on)
        GROUP BY h.id
    ) n ON n.id = h.id
"""
# A row in the window's last month belongs to this score. An earlier row does not if it is also in
# another score's window, or if a later row of the series is expected for this score.
_BELONGS_TO_SCORE = """(o.day > r.last_month_from OR NOT coalesce(
    o.day > r.next_on
    OR date_diff('day', r.previous_on, o.day) <= date_diff('day', r.scored_on, r.closes_on)
    OR ({is_series} AND r.next_on <= r.last_month_from),
    false
))"""


class Rescored(NamedTuple):
    # The accounts that have an outcome for each of several scores.
    accounts: MaterialisedRelation
    # True if most accounts do, as when a limit is estimated and realised again each month.
    is_series: bool

    def select_attributed_rows(self, model: Model, rows: Relation) -> str:
        """Return a subquery of `rows` without those that belong to an account's other scores."""
        # A bad counts at any time in the window, whereas a value or class is taken at its end.
        is_attributed = (
            "true" if model.has_bads else _BELONGS_TO_SCORE.format(is_series=self.is_series)
        )
        return f"""(
            SELECT o.* FROM {rows} o LEFT JOIN {self.accounts} r ON r.id = o.id
            WHERE r.id IS NULL OR (o.day > r.scored_on AND o.day <= r.closes_on AND {is_attributed})
        )"""

    def exclude_rows_after_window(self, rows: Relation) -> str:
        """Return a subquery of `rows` without those dated after a rescored account's window."""
        return f"""(
            SELECT o.* FROM {rows} o LEFT JOIN {self.accounts} r ON r.id = o.id
            WHERE r.id IS NULL OR o.day <= r.closes_on
        )"""


def find_rescored(
    sql_engine: SqlEngine,
    model: Model,
    rows: Relation,
    closing_dates: Mapping[date, date],
    load_other_days: OtherDaysLoader,
) -> Rescored | None:
    """Find the accounts in the view `accounts` that have an outcome for each of several scores.

    Return None if each has one outcome, however often it is scored. `closing_dates` maps each
    scoring day to the end of its window.
    """
    window_columns = {
        "scored_on": [*closing_dates],
        "closes_on": [*closing_dates.values()],
        "last_month_from": [add_months(day, -1) for day in closing_dates.values()],
    }
    sql_engine.create_date_view("windows", window_columns)
    with ExitStack() as cleanup:
        cleanup.callback(
            sql_engine.drop, histories := sql_engine.keep([_HISTORIES_QUERY.format(rows=rows)])
        )

        def detect_multiple_outcomes(accounts: MaterialisedRelation) -> tuple[bool, bool]:
            """Return whether any account's rows differ, and whether the month is a series."""
            changed_count, irregular_count = sql_engine.row(
                "SELECT count(*) FILTER (WHERE has_changed), count(*) FILTER (WHERE is_odd) "
                f"FROM {accounts}"
            )
            return changed_count > 0, irregular_count > histories.count / 2 and not model.has_bads

        if not any(detect_multiple_outcomes(histories)):
            return None
        scores = select_score_rows(sql_engine, model, load_other_days()).align_id_type(rows)
        id_expression = "CAST(h.id AS VARCHAR)" if scores.has_text_ids else "h.id"
        query = _RESCORED_QUERY.format(histories=histories, scores=scores, id=id_expression)
        cleanup.callback(sql_engine.drop, rescored := sql_engine.keep([query]))
        has_changed, is_series = detect_multiple_outcomes(rescored)
        if not (has_changed or is_series):
            return None
        selected_accounts = sql_engine.keep(
            [f"SELECT * FROM {rescored} WHERE has_changed OR {is_series}"]
        )
        return Rescored(selected_accounts, is_series)


def build_replaced_values_query(changed_rows: Relation) -> str:
    """Return a query for the ids with different known values among the added and removed rows."""
    known_rows = f"SELECT id, value FROM {changed_rows} WHERE fate = {int(OutcomeStatus.KNOWN)}"
    return f"SELECT id FROM ({known_rows}) GROUP BY id HAVING min(value) < max(value)"


def count_rescored_by_month(sql_engine: SqlEngine, scores: Relation) -> dict[date, int]:
    """Count each month's accounts that are also scored in another, keyed by month end."""
    account_months = f"(SELECT DISTINCT id, last_day(scored_on) AS ends_on FROM {scores})"
    repeated_ids = f"(SELECT id FROM {account_months} GROUP BY id HAVING count(*) > 1)"
    count_query = (
        f"SELECT ends_on, count(*) FROM {account_months} SEMI JOIN {repeated_ids} USING (id)"
    )
    return dict(sql_engine.rows(f"{count_query} GROUP BY ends_on"))
