"""Simulated fraud teams that can review only each day's riskiest transactions."""

from collections.abc import Callable, Iterator
from datetime import date
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.random import Generator
from scipy.special import expit

from benchmarks.study.applicants import concatenate_deliveries
from benchmarks.study.experiment import OUTCOMES, Experiment
from benchmarks.study.tables import Row, summarise_actions, summarise_false_incidents
from scorewatch.common.periods import DAY

FIRST_DATE = date(2024, 1, 1)
ROWS_PER_DAY, CAPACITY = 1_000, 15
# Volume multipliers, from Monday. Volume also varies by 15% from day to day.
WEEKDAY_FACTORS = np.array([1.15, 1.1, 1.1, 1.1, 1.2, 0.8, 0.55])


def simulate_transactions(
    rng: Generator, row_count: int, shift: float = 0, swapped_share: float = 0, growth: float = 1
) -> pa.Table:
    """Return `growth` times `row_count` rows. 1.1% are fraud, and 1.4% are past the cut-off.

    `swapped_share` of the rows past the cut-off swap outcomes with rows that are nearly as risky.
    """
    row_count = round(growth * row_count)
    signal = rng.standard_normal(row_count) + shift
    risk = expit(-6.3 + 2 * signal)
    is_bad = rng.random(row_count) < risk
    order = np.argsort(-risk)
    riskiest, next_riskiest = order[: row_count // 70], order[row_count // 70 : row_count // 10]
    swapped = riskiest[rng.random(len(riskiest)) < swapped_share]
    partners = rng.choice(next_riskiest, len(swapped), replace=False)
    is_bad[swapped], is_bad[partners] = is_bad[partners], is_bad[swapped]
    return pa.table({"pd": risk.round(4), "signal": signal, "bad": is_bad.astype(np.int8)})


def _build_experiment(
    name: str,
    day_count: int,
    simulate_changed: Callable[[Generator, int], pa.Table] = simulate_transactions,
    onset_index: int = 0,
    **settings: Any,
) -> Experiment:
    """Return an experiment whose days from `onset_index` come from `simulate_changed`."""
    dates = pd.date_range(FIRST_DATE, periods=day_count).date

    def simulate_day(rng: Generator, day: date) -> pa.Table:
        row_count = round(ROWS_PER_DAY * WEEKDAY_FACTORS[day.weekday()] * rng.lognormal(0, 0.15))
        is_changed = (day - FIRST_DATE).days >= onset_index
        return (simulate_changed if is_changed else simulate_transactions)(rng, row_count)

    settings |= {
        "score": {"column": "pd", "cutoff": 0.13, "capacity": CAPACITY},
        "features": {"signal": "numeric"},
        "scores": {"path": "scores.parquet", "date": "day", "until": dates[-1]},
    }
    return Experiment(
        name,
        lambda rng: concatenate_deliveries({day: simulate_day(rng, day) for day in dates}),
        FIRST_DATE,
        dates[-1] + DAY,
        "daily",
        settings,
        lambda rng, row_count: simulate_transactions(rng, 5 * row_count),
    )


def measure_capacity(sound_count: int, faulty_count: int) -> Iterator[Row]:
    name = "Sound, with the queue at 93% of the capacity"
    experiment = _build_experiment(name, 731, outcomes=OUTCOMES)
    yield summarise_false_incidents(name, experiment.run_lenders(sound_count))

    name = "Traffic grows by 70%"
    experiment = _build_experiment(name, 24, partial(simulate_transactions, growth=1.7), 3)
    yield summarise_actions(name, experiment.run_lenders(faulty_count), ["investigate"], ["queue"])

    # The score's PSI is about 0.25, the limit from which the action is `review_calibration`.
    name, actions = "Riskier traffic triples the queue", ["investigate", "review_calibration"]
    experiment = _build_experiment(name, 24, partial(simulate_transactions, shift=0.5), 3)
    yield summarise_actions(name, experiment.run_lenders(faulty_count), actions, ["queue"])

    name = "Half of the riskiest cases are no riskier than the next"
    simulate_changed = partial(simulate_transactions, swapped_share=0.55)
    experiment = _build_experiment(name, 31, simulate_changed, outcomes=OUTCOMES)
    yield summarise_actions(name, experiment.run_lenders(faulty_count), ["investigate"], ["recall"])
