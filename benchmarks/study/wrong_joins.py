"""The delay until a column that is joined to the wrong accounts is named, and false alerts."""

from collections.abc import Iterator
from datetime import date

import numpy as np
import pyarrow as pa
from numpy.random import Generator

from benchmarks.population import with_column
from benchmarks.study.applicants import (
    FIRST_DATE,
    LAST_DATE,
    UNSCORED_FEATURES,
    concatenate_with_ids,
    simulate_applicants,
    simulate_deliveries,
)
from benchmarks.study.experiment import Experiment, list_alert_dates
from benchmarks.study.tables import Row
from scorewatch.common.periods import DAY, list_days_between

SHUFFLED_FEATURE = UNSCORED_FEATURES[0]
CORRELATION, GROUP_SIZE = 0.4, 4
ROWS_PER_DAY = 1_000
ONSET = date(2025, 1, 4)


def measure_wrong_joins(lender_count: int, sound_year_count: int) -> Iterator[Row]:
    opening_dates = []
    for history in _build_experiment("join", ONSET + DAY, ONSET).run_lenders(lender_count):
        alerts = history.alerts()
        keys = [(alert.finding.kind, alert.finding.subject) for alert in alerts]
        if keys == [("relationship", SHUFFLED_FEATURE)] and alerts[0].opened_on >= ONSET:
            opening_dates.append(alerts[0].opened_on)
    first_night_share = f"{opening_dates.count(ONSET)} of {lender_count}"
    yield "That column alone is named on the first night", first_night_share
    yield "Within two nights", f"{len(opening_dates)} of {lender_count}"
    false_night_count = 0
    experiment = _build_experiment("no join", LAST_DATE, LAST_DATE + DAY)
    for history in experiment.run_lenders(sound_year_count):
        breach_dates = {
            day
            for day, (_, check_result) in history.judged_days(FIRST_DATE, LAST_DATE).items()
            if any(finding.kind == "relationship" for finding in check_result.findings)
        }
        false_night_count += len(breach_dates | list_alert_dates(history, "relationship"))
    yield "False nights", f"{false_night_count} in {sound_year_count} years"


def _correlate_features(table: pa.Table) -> pa.Table:
    """Give the unscored features CORRELATION within groups of GROUP_SIZE."""
    mixing = np.linalg.cholesky(CORRELATION + (1 - CORRELATION) * np.eye(GROUP_SIZE))
    for start in range(0, len(UNSCORED_FEATURES), GROUP_SIZE):
        names = UNSCORED_FEATURES[start : start + GROUP_SIZE]
        for name, values in zip(names, mixing @ [table[name] for name in names], strict=True):
            table = with_column(table, name, pa.array(values))
    return table


def _build_experiment(name: str, last_date: date, onset: date) -> Experiment:
    """Return an experiment in which SHUFFLED_FEATURE is shuffled within each day from `onset`."""

    def simulate_book(rng: Generator) -> pa.Table:
        days = list_days_between(FIRST_DATE, last_date)
        table = _correlate_features(simulate_deliveries(rng, dict.fromkeys(days, ROWS_PER_DAY)))
        values = table[SHUFFLED_FEATURE].to_numpy().reshape(len(days), -1).copy()
        shuffled_values = values[(onset - FIRST_DATE).days :]
        rng.permuted(shuffled_values, axis=1, out=shuffled_values)
        return concatenate_with_ids(with_column(table, SHUFFLED_FEATURE, pa.array(values.ravel())))

    def simulate_development(rng: Generator, row_count: int) -> pa.Table:
        return _correlate_features(simulate_applicants(rng, row_count))

    return Experiment(name, simulate_book, FIRST_DATE, last_date, "daily", {}, simulate_development)
