"""False nights on a stationary book, and the delay until a shift is detected."""

import statistics
from datetime import date

import numpy as np
import pyarrow as pa
from numpy.random import Generator

from benchmarks.study.applicants import (
    FIRST_DATE,
    LAST_DATE,
    UNSCORED_FEATURES,
    Scenario,
    concatenate_with_ids,
    simulate_days,
)
from benchmarks.study.experiment import SHIFT_KINDS, Experiment, list_alert_dates
from benchmarks.study.tables import PSI_LIMITS, Row, format_share
from scorewatch.common.periods import DAY
from scorewatch.schemas.stability import PsiGrade


def measure_false_nights(mean_row_count: int, year_count: int) -> Row:
    """Count the nights with an amber or red PSI, a failed delivery check or a new alert."""

    def simulate_book(rng: Generator) -> pa.Table:
        return concatenate_with_ids(simulate_days(rng, FIRST_DATE, LAST_DATE, mean_row_count))

    experiment = Experiment(
        f"quiet {mean_row_count}", simulate_book, FIRST_DATE, LAST_DATE, "daily"
    )
    night_counts = np.zeros(1 + len(PSI_LIMITS), int)
    for history in experiment.run_lenders(year_count):
        daily_results = history.stability("day")
        false_dates = list_alert_dates(history) | {
            period.last
            for period, result in (daily_results | history.stability("trailing")).items()
            if np.isin(result.grades, (PsiGrade.AMBER, PsiGrade.RED)).any()
        }
        for day, (_, check_result) in history.judged_days(FIRST_DATE, LAST_DATE).items():
            if check_result.findings:
                false_dates.add(day)
        max_psi = np.array([result["psi"].max() for result in daily_results.values()])
        night_counts += [len(false_dates), *((max_psi >= limit).sum() for limit in PSI_LIMITS)]
    rate, *rule_rates = (f"{count / year_count:.3g}" for count in night_counts)
    result_cell = f"{rate} ({night_counts[0]} in {year_count} years)"
    return f"{mean_row_count:,} rows a day", result_cell, *rule_rates


def measure_detection_delay(lender_count: int) -> Row:
    """Shift 20 independent features of each lender, and time the first alert on each."""
    onset, last_date = date(2025, 2, 1), date(2025, 2, 28)
    scenario = Scenario(tuple(UNSCORED_FEATURES), 0.55)

    def simulate_book(rng: Generator) -> pa.Table:
        before = simulate_days(rng, FIRST_DATE, onset - DAY, 100)
        return concatenate_with_ids(before, simulate_days(rng, onset, last_date, 100, scenario))

    alert_dates: list[date] = []
    alarm_dates: dict[float, list[date]] = {limit: [] for limit in PSI_LIMITS}
    experiment = Experiment("catch", simulate_book, FIRST_DATE, last_date, "daily")
    for history in experiment.run_lenders(lender_count):
        daily_results = history.stability("day", first=onset)
        alerts = [alert for alert in history.alerts() if alert.finding.kind in SHIFT_KINDS]
        for feature in UNSCORED_FEATURES:
            opened_on = min(
                (alert.opened_on for alert in alerts if alert.finding.subject == feature),
                default=date.max,
            )
            # An alert from before the onset is a false one, and counts as a miss.
            alert_dates.append(opened_on if opened_on >= onset else date.max)
            index = history.snapshot.subjects.index(feature)
            for limit, dates in alarm_dates.items():
                breach_dates = (
                    period.last
                    for period, result in daily_results.items()
                    if result["psi"][index] >= limit
                )
                dates.append(next(breach_dates, date.max))
    cells = (_format_delays(dates, onset) for dates in (alert_dates, *alarm_dates.values()))
    return "0.55 SD at 100 rows a day", *cells


def _format_delays(detection_dates: list[date], onset: date) -> str:
    """Summarise the nights from `onset` to each date. `date.max` stands for a miss."""
    delays = [(day - onset).days + 1 if day < date.max else np.inf for day in detection_dates]
    share = format_share(sum(delay <= 2 for delay in delays), len(delays))
    return f"median {statistics.median(delays):g}; {share} within 2; longest {max(delays)}"
