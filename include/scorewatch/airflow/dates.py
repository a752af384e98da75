"""Resolve the business date or the period of a DAG run."""

from datetime import date, datetime

from airflow.sdk import Context

from scorewatch.common.errors import UsageError
from scorewatch.common.periods import DAY, Period
from scorewatch.config.model import Model


def get_run_time(context: Context) -> datetime:
    """Return the run's logical date, or `run_after` for a manual run that has none."""
    run = context["dag_run"]
    return run.logical_date or run.run_after


def get_run_dates(model: Model, context: Context) -> tuple[date, date | None]:
    """Return the business date, and the first day to count if the `from` parameter is set."""
    day = _parse_date_param(context, "date") or model.get_business_date(get_run_time(context))
    return day, _parse_date_param(context, "from")


def get_pack_period(model: Model, context: Context) -> Period:
    """Return the `period` parameter, or else the month before that of the business date."""
    if period_name := context["params"].get("period"):
        return Period.parse(period_name)
    return Period.month(model.get_business_date(get_run_time(context)).replace(day=1) - DAY)


def get_pack_day(model: Model) -> int:
    """Return the day of the month, at most 28, on which the monthly pack is sent.

    It is two days after the run for the month's last day, which may have to wait for its delivery.
    """
    delay = model.scores.delay
    return min((delay.count if delay.unit == "day" else 1) + 2, 28)


def _parse_date_param(context: Context, name: str) -> date | None:
    text = context["params"].get(name)
    try:
        return date.fromisoformat(text) if text else None
    except ValueError:
        raise UsageError(f"{name}: {text!r} is not a date like 2026-03-31") from None
