"""Observe a delivery's number of rows against the book's own recent volume."""

from collections.abc import Iterator, Mapping
from datetime import date

import numpy as np

from scorewatch.checks.base import Observation
from scorewatch.checks.context import CheckContext
from scorewatch.common.periods import Period, from_day_number, to_day_number, to_month_number
from scorewatch.config.calendar import Calendar
from scorewatch.config.model import Model
from scorewatch.metrics.noise import Floats, get_detector_parameters
from scorewatch.metrics.volume import measure_volume
from scorewatch.queries.delivery_series import get_lookback, read_development_deliveries
from scorewatch.schemas.snapshot import ALL
from scorewatch.schemas.verdict import Finding


def observe_volume(context: CheckContext, day: date) -> Iterator[Observation]:
    """Yield the volume ratio, unless nothing is due on `day` or too little has come before it."""
    model, history, deliveries = context.model, context.history, context.recent_deliveries
    scores, period = model.scores, model.scores.get_delivery_period(day)
    if not deliveries.days[day].rows:
        return
    if scores.is_monthly:
        if not (day == max(deliveries.delivered(period)) and deliveries.is_whole(period)):
            return
    elif scores.cadence == "irregular" or not model.get_due_period(day):
        return
    first_day = scores.get_delivery_period(day - get_lookback(scores)).first
    live = {when: known.rows for when, (known, _) in history.judged_days(first_day, day).items()}
    development = {}
    if (history.version.started_on or day) >= first_day:
        day_numbers, counts, _ = read_development_deliveries(history, ALL)
        row_counts = counts[:, context.snapshot.spans[0]].sum(axis=1)
        development = dict(zip(map(from_day_number, day_numbers), row_counts, strict=True))
    volume = measure_volume(
        _build_series(model, live),
        _build_series(model, development),
        get_detector_parameters(scores),
    )
    if volume is None:
        return
    row_count, expected_row_count, p_value = volume
    peer = "month" if scores.is_monthly else f"{day:%A}"
    summary = f"{period} has {row_count:,.0f} rows; a usual {peer} has {expected_row_count:,.0f}."
    if row_count < expected_row_count and scores.is_daily:
        summary += format_holiday_hint(model.holiday_calendar, day)
    ratio, evidence = row_count / expected_row_count, {"p_value": p_value}
    yield Observation("volume_ratio", ratio, "volume", Period.day(day), summary, ALL, evidence)


def is_short_delivery(finding: Finding) -> bool:
    return finding.metric == "volume_ratio" and finding.value is not None and finding.value < 1


def format_holiday_hint(calendar: Calendar, day: date) -> str:
    """Return a sentence to append if `day` may be a holiday that `calendar` lacks, or else ""."""
    holiday = calendar.guess(day)
    return holiday and f" {day} is {holiday}: if it is your holiday too, set 'calendar'."


def _build_series(model: Model, rows_by_day: Mapping[date, int]) -> Floats:
    """Return the rows of each consecutive day or month. Holidays and gaps are NaN."""
    is_monthly, calendar = model.scores.is_monthly, model.holiday_calendar
    days = [
        day
        for day, rows in rows_by_day.items()
        if rows and (is_monthly or not calendar.is_holiday(day))
    ]
    if not days:
        return np.zeros(0)
    indexes = np.array([*map(to_month_number if is_monthly else to_day_number, days)])
    totals = np.bincount(indexes - indexes.min(), [rows_by_day[day] for day in days])
    return np.where(totals > 0, totals, np.nan)
