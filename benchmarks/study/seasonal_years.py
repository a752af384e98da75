"""The emails of a sound lender whose volume and mix follow the calendar."""

from collections.abc import Iterator
from datetime import date

import pyarrow as pa
from numpy.random import Generator

from benchmarks.study.applicants import FIRST_DATE, LAST_DATE
from benchmarks.study.experiment import Experiment
from benchmarks.study.seasonal_book import (
    FEATURES,
    is_holiday,
    simulate_seasonal_book,
    simulate_seasonal_development,
)
from benchmarks.study.tables import Row
from scorewatch.common.periods import list_days_between
from scorewatch.queries.reader import History


def build_experiment(
    row_count: int, cadence: str, calendar: str | None, *, is_dated: bool = True
) -> Experiment:
    """Return a year's experiment. `is_dated` keeps the development sample's date column."""

    def has_delivery(day: date) -> bool:
        return cadence == "daily" or (day.weekday() < 5 and not is_holiday(day))

    def simulate_book(rng: Generator) -> pa.Table:
        days = list(filter(has_delivery, list_days_between(FIRST_DATE, LAST_DATE)))
        return simulate_seasonal_book(rng, days, row_count)

    def simulate_development(rng: Generator, _: int) -> pa.Table:
        table = simulate_seasonal_development(rng)
        table = table.filter([has_delivery(day) for day in table["day"].to_pylist()])
        return table if is_dated else table.drop_columns("day")

    settings = {
        "features": FEATURES,
        "segments": ["channel"],
        "alerts": {"to": ["risk@example.com"]},
    }
    if calendar:
        settings["calendar"] = calendar
    name = f"seasonal {row_count} {cadence} {calendar} {is_dated}"
    return Experiment(
        name, simulate_book, FIRST_DATE, LAST_DATE, cadence, settings, simulate_development
    )


def measure_seasonal_years(lender_count: int) -> Iterator[Row]:
    experiments = {
        "200 rows a day": build_experiment(200, "daily", "GB"),
        "2,000 rows a day": build_experiment(2_000, "daily", "GB"),
        "1,000 rows on weekdays": build_experiment(1_000, "weekdays", "GB"),
        "1,000 a day, development undated": build_experiment(1_000, "daily", "GB", is_dated=False),
        "1,000 a day, no `calendar`": build_experiment(1_000, "daily", None),
        "1,000 on weekdays, no `calendar`": build_experiment(1_000, "weekdays", None),
    }
    for name, experiment in experiments.items():
        years = [
            summarise_year(experiment, index, history)
            for index, history in enumerate(experiment.run_lenders(lender_count))
        ]
        yield name, *(", ".join(map(str, column)) for column in zip(*years, strict=True))


def summarise_year(experiment: Experiment, lender_index: int, history: History) -> tuple[int, ...]:
    """Return the counts of emails, of unresolved alerts and of holidays with a red alert.

    A backfill sends one email, so the year is run again, stopping on each night with an event.
    """
    events = history.events()
    red_holidays = {
        event.alert.finding.period.last
        for event in events
        if event.alert.finding.severity == "red" and is_holiday(event.alert.finding.period.last)
    }
    run_dates = {event.on for event in events}
    email_count = experiment.count_emails(lender_index, run_dates | {LAST_DATE}) if events else 0
    return email_count, len(history.unresolved_alerts()), len(red_holidays)
