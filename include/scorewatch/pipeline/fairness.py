"""Compare each attribute's groups in every month and quarter that a changed day falls in."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date
from functools import partial

from scorewatch.common.periods import DEVELOPMENT, Period
from scorewatch.config.model import Model
from scorewatch.pipeline.night import Night
from scorewatch.pipeline.runner import Changes, Job, run_job
from scorewatch.profiling.groups import get_monitored_groups
from scorewatch.schemas.day import Day
from scorewatch.schemas.disclosure import DailyGroupSizes, estimate_repeats
from scorewatch.schemas.groups import (
    Parity,
    compute_development_parity,
    compute_parity,
    count_rows_by_group,
    sum_groups,
)
from scorewatch.schemas.snapshot import MISSING, Groups
from scorewatch.store.records import RecordEntry


def measure_fairness(night: Night) -> None:
    """Store each attribute's parity for the periods whose days have changed."""
    model, snapshot = night.model, night.history.snapshot
    if not (watched := get_monitored_groups(model, snapshot)):
        return
    settings = (
        (model.fairness, model.scores.decision, model.scores.cadence),
        [(column, it.reference, it.development) for column, it in watched.items()],
    )
    run_job(night.version, Job("fairness", ("day",), settings, partial(_measure, night)))


def _measure(night: Night, changes: Changes) -> Iterator[RecordEntry]:
    model, snapshot = night.model, night.history.snapshot
    watched, due = get_monitored_groups(model, snapshot), _due(night, changes)
    baselines = {
        column: compute_development_parity(model, groups) for column, groups in watched.items()
    }
    for column, groups in watched.items() if changes.is_everything else ():
        first_night = min(due, default=changes.last_night)
        yield RecordEntry(
            "fairness", DEVELOPMENT, groups.bins.column, baselines[column], first_night
        )
    for on, periods in sorted(due.items()):
        for period in sorted(periods):
            judged = night.history.during(on).judged_days(period.first, period.last)
            days = {when: day for when, (day, _) in judged.items() if day.rows}
            for column, groups in watched.items():
                if current := _compare(model, column, groups, period, days):
                    # A monthly feed is looked at only a few times, and may be whole on any day.
                    current.is_unfinished = on < period.last and model.scores.cadence != "monthly"
                yield RecordEntry("fairness", period, groups.bins.column, current, on)


def _due(night: Night, changes: Changes) -> dict[date, set[Period]]:
    """By night: the periods of its changed days, and those that end with it."""
    days = {(changes.night_of(it.as_of), it.period.last) for it in changes.records["day"]}
    first = max(changes.first_night, night.version.started_on or changes.last_night)
    first = min(first, changes.last_night)
    if changes.is_everything and changes.first_night > date.min:
        days |= {(first, day) for day in night.history.during(first).days()}
    months = Period(changes.last_night, first.replace(day=1), "year").months()
    days |= {(month.last, month.last) for month in months if month.last <= changes.last_night}
    due: dict[date, set[Period]] = defaultdict(set)
    for on, day in days:
        due[on] |= {Period.month(day), Period.quarter(day)}
    return due


def _compare(
    model: Model, column: str, groups: Groups, period: Period, days: dict[date, Day]
) -> Parity | None:
    unknown, decision = f"{groups.bins.column}={MISSING}", model.scores.decision
    recorded = {
        when: day
        for when, day in days.items()
        if day.groups.get(column, {}).keys() - {unknown}
        if day.booked_by == decision and not day.keeps_bookings
    }
    if not recorded:
        return None

    attribute = groups.bins.column
    sizes = DailyGroupSizes(
        {when: count_rows_by_group(day.groups[column]) for when, day in recorded.items()},
        recorded,
        unknown,
        are_days_reported=attribute in model.segments or attribute in model.features,
    )
    sums = sum_groups(day.groups[column] for day in recorded.values())
    rows = count_rows_by_group(sums)
    found = compute_parity(
        sums,
        {name: rows[name] for name in groups.segments if name in rows},
        sizes.compute_disclosure(period),
        groups.reference,
        has_decisions=decision is not None,
        is_reference_named=model.fairness[attribute].reference is not None,
        repeats=estimate_repeats(recorded.values()),
    )
    found.unrecorded_days = len(days) - len(recorded)
    return found
