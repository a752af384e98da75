"""The daily review capacity, and the queue of cases past the cut-off."""

from collections.abc import Mapping
from datetime import date
from statistics import fmean
from typing import NamedTuple

from scorewatch.common.periods import Period
from scorewatch.config.model import Model
from scorewatch.schemas.day import MIN_SINGLE_DELIVERY_FRACTION, Day
from scorewatch.schemas.decisions import BOOKED_FAILED, DECLINED_FAILED
from scorewatch.schemas.snapshot import ALL

QUEUE = "queue_to_capacity"


def get_capacity(model: Model, day: Day) -> int:
    """Return the daily capacity that `day` was counted with, or else the model's."""
    capacity = model.score.capacity if day.capacity is None else day.capacity
    assert capacity is not None
    return capacity


def compute_mean_capacity(model: Model, period: Period, days: Mapping[date, Day]) -> float:
    """Return the mean daily capacity of the days in `period` that have a queue."""
    queued_days = filter(None, map(days.get, period.days()))
    return fmean(
        get_capacity(model, day) for day in queued_days if day.rows and day.cutoff is not None
    )


def compute_daily_capacities(model: Model, days: Mapping[date, Day]) -> dict[date, int]:
    """Return the review capacity on each day with rows.

    If a monthly feed delivers nearly all of a month on one day, that day also gets the capacity of
    the month's days without rows.
    """
    row_counts = {row_date: day.rows for row_date, day in days.items() if day.rows}
    work_days = dict.fromkeys(row_counts, 1)
    for month in set(map(Period.month, row_counts)) if model.scores.is_monthly else ():
        month_rows = {
            row_date: count for row_date, count in row_counts.items() if row_date in month
        }
        if month_rows[
            peak_day := max(month_rows, key=month_rows.__getitem__)
        ] >= MIN_SINGLE_DELIVERY_FRACTION * sum(month_rows.values()):
            work_days[peak_day] += month.last.day - len(month_rows)
    return {
        row_date: count * get_capacity(model, days[row_date])
        for row_date, count in work_days.items()
    }


class Queue(NamedTuple):
    """The count of cases past the cut-off, and the review capacity for them."""

    cases: int
    places: int

    @property
    def ratio(self) -> float:
        return self.cases / self.places


def compute_daily_queues(model: Model, days: Mapping[date, Day]) -> dict[date, Queue]:
    """Return the queue of each day that has a cut-off, or {} without `score.capacity`."""
    return {
        day: Queue(cells[DECLINED_FAILED] + cells[BOOKED_FAILED], capacity)
        for day, capacity in (
            compute_daily_capacities(model, days) if model.score.capacity else {}
        ).items()
        if days[day].cutoff is not None and (cells := days[day].decisions.get(ALL))
    }


def sum_queues(period: Period, queues: Mapping[date, Queue]) -> Queue:
    """Return the sum of the daily `queues` in `period`."""
    period_queues = [queues[day] for day in period.days() if day in queues]
    return Queue(
        sum(queue.cases for queue in period_queues), sum(queue.places for queue in period_queues)
    )
