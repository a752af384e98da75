"""The month on book in which doubled odds are flagged, and the rate of false warnings."""

import statistics
from collections.abc import Iterator
from datetime import date
from functools import partial
from itertools import product

import numpy as np
import pyarrow as pa
from numpy.random import Generator

from benchmarks.study.applicants import concatenate_with_ids, redraw_outcomes, simulate_deliveries
from benchmarks.study.experiment import Experiment, write_table
from benchmarks.study.tables import Row
from scorewatch.common.periods import DAY, add_months, to_month_number
from scorewatch.config.limits import CalibrationLimits
from scorewatch.metrics.young_cohorts import Curve, runs

ACCOUNT_COUNT = 2_000
FIRST_DATE = date(2019, 1, 1)
SOUND_MONTH_COUNT = 60
MONTH_COUNT = SOUND_MONTH_COUNT + 10
# The standard deviation of a month's log-odds around the predicted ones.
DISPERSION = 0.1
SETTINGS = {
    "features": {},
    "scores": {"path": "scores.parquet", "date": "day", "cadence": "monthly", "booked": "all"},
    "outcomes": {
        "path": "events.parquet",
        "label": "bad",
        "layout": "events",
        "date": "day",
        "window": "12 months",
    },
}


def measure_early_warnings(lender_count: int, count_set_count: int) -> Iterator[Row]:
    """Yield rows for `lender_count` whole lenders, and for `count_set_count` sets of bad counts."""
    methods = ("whole lenders", _run_lenders, lender_count), ("counts", _run_rule, count_set_count)
    for (method, run_samples, sample_count), dispersion in product(methods, (0, DISPERSION)):
        false_count, delays = 0, []
        for warning_months in run_samples(dispersion, sample_count):
            # No account goes bad before its fourth month, so an earlier warning is false.
            ages = [month - SOUND_MONTH_COUNT for month in warning_months]
            false_count += sum(age < 4 for age in ages)
            delays.append(min((age for age in ages if age >= 4), default=np.inf))
        yield (
            f"{sample_count} {method}, odds varying by {dispersion:.0%}",
            f"median {statistics.median(delays):g}; {sum(delay <= 6 for delay in delays)} by 6",
            f"{false_count / sample_count:.2f} ({false_count} in {5 * sample_count} years)",
        )


def _simulate_book(rng: Generator, dispersion: float) -> pa.Table:
    """Return five sound years, then doubled odds. It writes the events, in months 4 to 12."""
    months = [add_months(FIRST_DATE, index) for index in range(MONTH_COUNT)]
    rows = concatenate_with_ids(simulate_deliveries(rng, dict.fromkeys(months, ACCOUNT_COUNT)))
    odds_multipliers = rng.lognormal(0, dispersion, MONTH_COUNT)
    odds_multipliers[SOUND_MONTH_COUNT:] *= 2
    rows = redraw_outcomes(rng, rows, np.repeat(odds_multipliers, ACCOUNT_COUNT))
    event_dates = pa.array(rows["day"].to_numpy() + rng.integers(92, 365, len(rows)))
    events = rows.select(["id", "bad"]).append_column("day", event_dates)
    write_table("events", events.filter(rows["bad"].to_numpy() > 0))
    return rows.select(["id", "pd", "bad", "day"])


def _run_lenders(dispersion: float, lender_count: int) -> Iterator[list[int]]:
    """Yield, for each lender, the indices of the months at whose ends a warning opened."""
    simulate_book = partial(_simulate_book, dispersion=dispersion)
    name, last_date = f"early {dispersion}", add_months(FIRST_DATE, MONTH_COUNT)
    experiment = Experiment(name, simulate_book, FIRST_DATE, last_date, "monthly", SETTINGS)
    for history in experiment.run_lenders(lender_count):
        # A month is complete once a later event has arrived, which may take a few days.
        yield [
            to_month_number(event.on - DAY * 10) - to_month_number(FIRST_DATE)
            for event in history.events()
            if event.alert.finding.kind == "early_warning" and event.name in ("opened", "reopened")
        ]


def _run_rule(dispersion: float, sample_count: int) -> Iterator[list[int]]:
    """Yield the same as `_run_lenders`, by applying the rule directly to simulated bad counts."""
    rng, limits = np.random.default_rng(0), CalibrationLimits()
    expected_bads = ACCOUNT_COUNT * 0.05
    shares_by_age = np.where(np.arange(1, 13) < 4, 0, 1 / 9)
    for _ in range(sample_count):
        multipliers = rng.lognormal(0, dispersion, MONTH_COUNT)
        # Doubled odds give these applicants 1.85 times the bads.
        multipliers[SOUND_MONTH_COUNT:] *= 1.85
        means = np.outer(expected_bads * multipliers, shares_by_age)
        cumulative_bads = rng.poisson(means).cumsum(axis=1).tolist()
        breaches = [False]
        for month in range(1, MONTH_COUNT):
            mature = [Curve(bads, bads[-1]) for bads in cumulative_bads[: max(month - 11, 0)]]
            immature = [
                Curve(cumulative_bads[cohort][: month - cohort], expected_bads)
                for cohort in range(len(mature), month)
            ]
            breaches.append(
                any(
                    run.p_value < limits.significance and run.bads > limits.amber[1] * run.due
                    for run in runs(mature, immature, 12)
                )
            )
        yield [month for month in range(1, MONTH_COUNT) if breaches[month] > breaches[month - 1]]
