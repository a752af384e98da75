"""Delete accounts from the ledger once `retention` has passed since their cohort matured."""

from datetime import date
from functools import partial

from scorewatch.common.periods import DAY, Period, add_months
from scorewatch.config.model import Model
from scorewatch.config.section import Duration
from scorewatch.ledger.files import Ledger, parse_scoring_day
from scorewatch.pipeline.cohorts.month_accounts import CohortAccounts
from scorewatch.pipeline.night import Night
from scorewatch.schemas.cohort_schedule import CohortSchedule

_ANONYMOUS = "anonymous"
# Twelve months that end with a month are measured when it matures, or soon after.
_LATE_OUTCOMES = DAY * 92


def has_expired(model: Model, retention: Duration, month: Period, night: date) -> bool:
    return (
        retention.after(model.outcomes.matures_on(month) if model.outcomes else month.last) <= night
    )


def expire(night: Night, agenda: CohortSchedule, accounts: CohortAccounts) -> None:
    """Record in `agenda` which months have expired, and keep their rows without ids."""
    model, outcomes, retention = night.model, night.model.outcomes, night.model.retention
    if not (retention and outcomes):
        return
    for end, plan in agenda.months.items():
        month = Period.month(end)
        if plan.is_pruned and not plan.anonymous_files:
            continue
        last_year = Period.month(add_months(end, 11))
        is_needed = night.as_of <= outcomes.matures_on(last_year) + _LATE_OUTCOMES
        if plan.is_pruned:
            plan.anonymous_files = plan.anonymous_files if is_needed else {}
        elif plan.is_measured and has_expired(model, retention, month, night.as_of):
            if is_needed and (kept := accounts.rows(month, night.as_of)):
                plan.anonymous_files = accounts.space.summed(
                    f"SELECT {kept.book_columns(model)} FROM {kept.rows}",
                    partial(Ledger(model).write, f"{_ANONYMOUS}-{month}"),
                )
            plan.is_pruned, plan.conflicts = True, 0


def delete_expired_files(
    model: Model, agenda: CohortSchedule | None, retention: Duration, night: date
) -> None:
    """Without an agenda, as for a version that has closed, the calendar alone decides."""
    ledger = Ledger(model)
    listing = ledger.listing()
    days = {name: Period.month(day) for name in listing if (day := parse_scoring_day(name))}
    if agenda is None:
        expired = [
            name for name, month in days.items() if has_expired(model, retention, month, night)
        ]
        named = listing.keys() if len(expired) < len(days) else set[str]()
    else:
        pruned = {end for end, plan in agenda.months.items() if plan.is_pruned}
        expired = [name for name, month in days.items() if month.last in pruned]
        named = {name for plan in agenda.months.values() for name in plan.anonymous_files}
    unnamed = [name for name in listing.keys() - named if name.startswith(_ANONYMOUS)]
    ledger.remove([*expired, *unnamed])
