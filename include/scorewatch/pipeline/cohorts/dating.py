"""Signs that the `final` rows of a rescored book are held against the wrong scores."""

from datetime import date

from scorewatch.common.periods import DAY, DateRange, Period, add_months
from scorewatch.config.model import Model
from scorewatch.ledger.joined_cohort import JoinedCohort
from scorewatch.ledger.outcome_status import OutcomeStatus
from scorewatch.ledger.relations import select_outcome_rows, select_score_rows
from scorewatch.pipeline.cohorts.month_accounts import CohortAccounts
from scorewatch.pipeline.runner import Changes
from scorewatch.schemas.cohort import CompletenessIssue, Reconciliation
from scorewatch.schemas.cohort_schedule import CohortSchedule

# A month's last working day may be this far from its end.
_SLACK = DAY * 5


def review_dating(
    model: Model, agenda: CohortSchedule, accounts: CohortAccounts, changes: Changes
) -> None:
    """Rows dated by their score look like those of the score before. Only their timing differs:
    they never come before a window has passed, so the latest cohort always lacks its own.
    """
    outcomes, night = model.outcomes, changes.last_night
    assert outcomes
    if changes.is_everything:
        agenda.dating = None
    is_unsaid = outcomes.layout == "final" and outcomes.date and not outcomes.date_of
    if not is_unsaid or model.has_bads or agenda.dating == "by outcome":
        return
    months = map(Period.month, reversed(agenda.months))
    # A first run may find the rows of a cohort that waits only for `lag`. Rows that are dated by
    # their outcome look the same then, but mostly begin a window later than the scores.
    is_early = changes.is_everything and _begin_with_the_scores(agenda, accounts)
    due = outcomes.lag.after(night) if is_early else night
    mature = (accounts.scored(it) for it in months if outcomes.matures_on(it) <= due)
    scored_on = max(next(filter(None, mature), [night]))
    since = add_months(outcomes.window.before(scored_on), -1)
    if not (latest := _settled_until(model, accounts, since)):
        return
    last_month_from = max(scored_on, add_months(outcomes.window.after(scored_on), -1))
    if changes.records["arrival"] and latest <= night + _SLACK < outcomes.window.after(latest):
        agenda.dating = "by outcome"
    elif latest <= last_month_from and scored_on < night:
        agenda.dating = "in doubt"


def _begin_with_the_scores(agenda: CohortSchedule, accounts: CohortAccounts) -> bool:
    scored = next(filter(None, (accounts.scored(Period.month(it)) for it in agenda.months)), None)
    if scored is None:
        return False
    first = min(scored)
    return bool(accounts.outcomes_since(first).rows_by_day(DateRange(first, first)))


def _settled_until(model: Model, accounts: CohortAccounts, since: date) -> date | None:
    """The last day with many settled rows. A few accounts may settle early."""
    files = accounts.outcomes_since(since).files(DateRange(since, date.max))
    rows_by_day = accounts.space.rows(
        f"SELECT day, count(*) FROM {select_outcome_rows(accounts.space, model, files)} "
        f"WHERE fate = {int(OutcomeStatus.KNOWN)} AND day >= DATE '{since}' GROUP BY day"
    )
    most = max((rows for _, rows in rows_by_day), default=0)
    return max((day for day, rows in rows_by_day if rows > most / 2), default=None)


def count_ambiguous_values(
    model: Model, accounts: CohortAccounts, month: Period, followed: JoinedCohort, run_date: date
) -> int:
    """Return how many of the month's undated values may belong to a later score of their account.

    That is so if the later score's window had closed by `run_date`, when they were first measured.
    """
    outcomes = model.outcomes
    assert outcomes
    if outcomes.date or model.has_bads:
        return 0
    later_days = {
        when: day
        for later_month in Period.year(add_months(month.last, 12)).months()
        if outcomes.window.after(later_month.first) <= run_date and accounts.is_kept(later_month)
        for when, day in accounts.scored(later_month).items()
        if outcomes.window.after(when) <= run_date
    }
    if not later_days:
        return 0
    scores = select_score_rows(accounts.space, model, later_days)
    (count,) = accounts.space.row(f"""
        SELECT count(*) FROM {followed.rows.align_id_type(scores)} f
        SEMI JOIN {scores.align_id_type(followed.rows)} s ON s.id = f.id AND s.booked
        WHERE f.fate = {int(OutcomeStatus.KNOWN)}""")
    return int(count)


def dating_doubts(
    model: Model,
    agenda: CohortSchedule,
    month: Period,
    followed: JoinedCohort,
    counts: Reconciliation,
) -> list[CompletenessIssue]:
    assert model.outcomes
    on_the_day = followed.dated_as_scored
    if agenda.dating == "in doubt" and on_the_day > counts.booked / 2:
        return [
            CompletenessIssue(
                check="dated_as_scored", month=month, found=on_the_day, usual=counts.booked
            )
        ]
    changed = (
        0 if model.outcomes.date else min(agenda.months[month.last].overwritten, counts.measured)
    )
    if changed > counts.measured * (1 - model.limits.data.coverage):
        return [
            CompletenessIssue(
                check="overwritten", month=month, found=changed, usual=counts.measured
            )
        ]
    return []
