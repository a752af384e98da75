"""Notice ledger files that are lost or damaged, and rebuild them while that is still possible."""

from collections.abc import Collection

from scorewatch.common.periods import Period
from scorewatch.ledger.files import Ledger, has_checksum, parse_scoring_day
from scorewatch.pipeline.cohorts.ledger_upgrade import upgrade_day
from scorewatch.pipeline.night import Night
from scorewatch.schemas.cohort_schedule import CohortSchedule


def suspect_files(night: Night, ledger: Ledger) -> list[str]:
    """Of the quarters yet to be measured. Every file's checksum is checked again on each use."""
    agenda = night.history.only("agenda", CohortSchedule) or CohortSchedule()
    plans = agenda.months.items()
    pending = [end for end, plan in plans if not plan.is_measured or plan.next_night]
    since = Period.quarter(pending[0]).first if pending else night.as_of if plans else None
    pruned = {end for end, plan in plans if plan.is_pruned}
    files = {
        name: size
        for when, day in night.history.days(since).items()
        if not (pruned and Period.month(when).last in pruned)
        for name, size in day.ledger.items()
    }
    unchecked = [name for name in files if not has_checksum(name)]
    return [*ledger.lacking(files), *unchecked, *ledger.damaged(agenda.lost_files)]


def mend(night: Night, ledger: Ledger, suspects: Collection[str]) -> set[str]:
    """Returns the files that are still needed, and still damaged."""
    days = {day for day in map(parse_scoring_day, suspects) if day}
    if not days:
        return set(suspects)
    from scorewatch.pipeline.count import recount

    stored = night.history.days(min(days), max(days))
    affected = sorted(days & stored.keys())
    recount(night, [day for day in affected if not upgrade_day(night, ledger, day, stored[day])])
    named = {
        name for day in night.history.days(min(days), max(days)).values() for name in day.ledger
    }
    return set(
        ledger.damaged(name for name in suspects if name in named or not parse_scoring_day(name))
    )
