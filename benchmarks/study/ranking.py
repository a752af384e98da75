"""Whether a narrower population is distinguished from a model that has lost its ranking."""

import statistics
from collections import Counter
from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.random import Generator
from scipy.special import logit

from benchmarks.study.applicants import (
    FIRST_DATE,
    INTERCEPT,
    MONTHLY_ACCOUNT_COUNT,
    UNCHANGED,
    Scenario,
    concatenate_with_ids,
    simulate_deliveries,
)
from benchmarks.study.experiment import OUTCOMES, Experiment
from benchmarks.study.tables import Row
from scorewatch.common.periods import add_months

MONTH_COUNT = 3
SETTINGS = {"outcomes": OUTCOMES, "segments": ["channel"], "features": {}}


def measure_ranking_alerts(sound_count: int, faulty_count: int) -> Iterator[Row]:
    cases = {
        "narrower, sound model": (UNCHANGED, 1.0, sound_count),
        "same population, lost ranking": (Scenario(uninformative_count=3), np.inf, faulty_count),
        "narrower, lost ranking": (Scenario(uninformative_count=5), 1.0, faulty_count),
    }
    last_date = add_months(FIRST_DATE, MONTH_COUNT)
    for name, (scenario, max_deviation, lender_count) in cases.items():
        simulate_book = partial(_simulate_book, scenario=scenario, max_deviation=max_deviation)
        experiment = Experiment(name, simulate_book, FIRST_DATE, last_date, "monthly", SETTINGS)
        action_counts: Counter[str] = Counter()
        gini_losses = []
        for history in experiment.run_lenders(lender_count):
            findings = [alert.finding for alert in history.alerts()]
            action_counts.update(
                {finding.action for finding in findings if finding.kind == "ranking"}
            )
            development, quarter = history.cohorts(grains=["development", "quarter"])
            gini_losses.append(1 - quarter.figures["gini"] / development.figures["gini"])
        yield (
            name,
            f"{statistics.median(gini_losses):.0%}",
            *(
                f"{action_counts[action]} of {lender_count}"
                for action in ("redevelop", "investigate")
            ),
        )


def _simulate_book(rng: Generator, scenario: Scenario, max_deviation: float) -> pa.Table:
    """Return a quarter of applicants whose log-odds are within `max_deviation` of INTERCEPT."""
    months = []
    for index in range(MONTH_COUNT):
        row_counts = {add_months(FIRST_DATE, index): 2 * MONTHLY_ACCOUNT_COUNT}
        rows = simulate_deliveries(rng, row_counts, scenario)
        is_kept = np.abs(logit(rows["pd"].to_numpy()) - INTERCEPT) < max_deviation
        months.append(rows.filter(is_kept)[:MONTHLY_ACCOUNT_COUNT])
    return concatenate_with_ids(*months)
