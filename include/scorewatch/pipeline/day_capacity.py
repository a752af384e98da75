"""Keep a change of `score.capacity` from applying to days that have no capacity on record."""

from collections.abc import Iterator
from datetime import date
from functools import partial

from scorewatch.pipeline.night import Night
from scorewatch.pipeline.runner import Changes, Job
from scorewatch.schemas.day import Day
from scorewatch.schemas.snapshot import ALL
from scorewatch.store.records import RecordEntry


def create_capacity_job(night: Night) -> Job:
    """Return the job that runs when `score.capacity` differs from that of its last run.

    A day records the capacity that it is counted with. One that was counted without any takes
    the model's, until that changes.
    """
    return Job("capacity", (), night.model.score.capacity, partial(_record_capacities, night))


def _record_capacities(night: Night, changes: Changes) -> Iterator[RecordEntry]:
    if not changes.is_everything:
        return
    capacities = {
        run_date: model.score.capacity for run_date, model in night.history.settings().items()
    }
    for record in night.records.latest("day", segments=[ALL], grains=["day"]):
        day = Day.model_validate_json(record.body)
        if day.rows and day.capacity is None:
            day.capacity = _find_first_capacity(capacities, record.period.last)
            if day.capacity not in (None, night.model.score.capacity):
                yield RecordEntry("day", record.period, ALL, day, inputs=record.inputs)


def _find_first_capacity(capacities: dict[date, int | None], day: date) -> int | None:
    """Return the capacity in force on `day`, or else the first that was set after it."""
    start = max((run_date for run_date in capacities if run_date <= day), default=date.min)
    later = (capacities[run_date] for run_date in sorted(capacities) if run_date >= start)
    return next((capacity for capacity in later if capacity is not None), None)
