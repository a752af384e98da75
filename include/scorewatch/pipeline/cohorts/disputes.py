"""Stored outcome rows that are disputed or lost, as reasons not to trust a month's figures."""

from scorewatch.common.periods import DateRange, Period
from scorewatch.config.model import Model
from scorewatch.ledger.dated_rows import get_relevant_outcome_span
from scorewatch.ledger.relations import select_outcome_rows
from scorewatch.ledger.sql_engine import Relation
from scorewatch.pipeline.cohorts.month_accounts import CohortAccounts
from scorewatch.schemas.cohort import CompletenessIssue
from scorewatch.schemas.outcomes import UNDATED


def find_disputes(
    model: Model, accounts: CohortAccounts, month: Period, followed: Relation, conflict_count: int
) -> list[CompletenessIssue]:
    """Return a doubt if any account of `followed` has a disputed row, or is in a conflict."""
    days, account_count = get_relevant_outcome_span(model, month), conflict_count
    parts = accounts.outcomes_since(days.first).select_parts(days)
    if files := {name: 0 for part in parts if part.is_disputed for name in part.files}:
        rows = select_outcome_rows(accounts.space, model, files)
        account_count += accounts.space.row(f"""
            SELECT count(*) FROM (SELECT id FROM {followed.align_id_type(rows)} WHERE booked) a
            SEMI JOIN (
                SELECT id FROM {rows.align_id_type(followed)}
                WHERE day IS NULL OR day BETWEEN DATE '{days.first}' AND DATE '{days.last}'
            ) o ON o.id = a.id""")[0]
    return (
        [CompletenessIssue(check="disputed", month=month, found=account_count)]
        if account_count
        else []
    )


def find_losses(model: Model, accounts: CohortAccounts, month: Period) -> list[CompletenessIssue]:
    """Return a doubt if the ledger has lost outcome rows that could change the month's figures."""
    days = get_relevant_outcome_span(model, month)
    spans = [span for span in accounts.outcomes_since(days.first).lost if span.meets(days)]
    if not spans:
        return []
    hull = DateRange(min(spans).first, max(span.last for span in spans))
    dates = None if hull == UNDATED else hull
    return [CompletenessIssue(check="lost_outcomes", month=month, days=dates, found=len(spans))]
