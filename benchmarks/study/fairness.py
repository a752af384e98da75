"""Simulated lenders whose applicants have a sex, a race and an age, treated equally or not."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.random import Generator
from scipy.special import expit

from benchmarks.study.applicants import concatenate_deliveries
from benchmarks.study.experiment import Experiment
from benchmarks.study.tables import Row, summarise_actions, summarise_false_incidents

FIRST_DATE = date(2024, 1, 1)
RACE_SHARES = {"A": 0.7, "B": 0.18, "C": 0.11, "D": 0.01}
SETTINGS = {
    "features": {"income": "numeric"},
    "fairness": {"sex": {"reference": "M"}, "race": {}, "age": {"edges": [24, 61]}},
}
BOOKED = {"column": "decision", "values": ["approved"]}


@dataclass(frozen=True)
class Treatment:
    """How women are treated."""

    # The share that is declined after passing the cut-off.
    declined_share: float = 0
    added_log_odds: float = 0
    code: str | None = "F"


# Each treatment, with its expected action.
FAULTS = {
    "Women are refused after passing, to a ratio of 0.80": (
        Treatment(declined_share=0.2),
        "investigate",
    ),
    "Women are scored more harshly, to a ratio of 0.82": (
        Treatment(added_log_odds=0.45),
        "investigate",
    ),
    "Women's code changes": (Treatment(code="W"), "fix_data"),
    "Women's code is lost": (Treatment(code=None), "fix_data"),
}


def simulate_applicants(rng: Generator, row_count: int, treatment: Treatment) -> pa.Table:
    """Return applicants of whom about 65% are approved."""
    is_woman, income = rng.random(row_count) < 0.45, rng.standard_normal(row_count)
    risk = expit(-2.3 - income + treatment.added_log_odds * is_woman)
    is_eligible = rng.random(row_count) < 0.9 * (1 - treatment.declined_share * is_woman)
    columns = {
        "pd": risk,
        "income": income,
        "sex": np.array(["M", treatment.code], object)[is_woman.astype(int)],
        "race": rng.choice([*RACE_SHARES], row_count, p=[*RACE_SHARES.values()]),
        "age": rng.integers(18, 75, row_count),
        "decision": np.where(is_eligible & (risk < 0.15), "approved", "declined"),
        "bad": (rng.random(row_count) < risk).astype(np.int8),
    }
    return pa.table(columns)


def _build_experiment(
    name: str, cadence: str, row_count: int, treatments: list[Treatment]
) -> Experiment:
    """Return an experiment with a delivery for each of `treatments`. Development has the first."""
    frequency = "ME" if cadence == "monthly" else "D"
    dates = pd.date_range(FIRST_DATE, periods=len(treatments), freq=frequency).date

    def simulate_book(rng: Generator) -> pa.Table:
        return concatenate_deliveries(
            {
                day: simulate_applicants(rng, row_count, treatment)
                for day, treatment in zip(dates, treatments, strict=True)
            }
        )

    scores = {"path": "scores.parquet", "date": "day", "cadence": cadence, "booked": BOOKED}
    simulate_development = partial(simulate_applicants, treatment=treatments[0])
    settings = SETTINGS | {"scores": scores}
    return Experiment(
        name, simulate_book, FIRST_DATE, dates[-1], cadence, settings, simulate_development
    )


def measure_fairness(monthly_count: int, daily_count: int, faulty_count: int) -> Iterator[Row]:
    equal, unequal = Treatment(), Treatment(declined_share=0.05)
    sound_cases = {
        "Sound, 300 a month": ("monthly", 300, [equal] * 24, monthly_count),
        "Sound, 5,000 a month": ("monthly", 5_000, [equal] * 24, monthly_count),
        "A steady ratio of 0.95, 2,000 a month": ("monthly", 2_000, [unequal] * 24, monthly_count),
        "Sound, 100 a day": ("daily", 100, [equal] * 731, daily_count),
    }
    for name, (cadence, row_count, treatments, lender_count) in sound_cases.items():
        experiment = _build_experiment(name, cadence, row_count, treatments)
        yield summarise_false_incidents(name, experiment.run_lenders(lender_count))
    for name, (treatment, expected_action) in FAULTS.items():
        experiment = _build_experiment(name, "monthly", 3_000, [equal, treatment])
        histories = experiment.run_lenders(faulty_count)
        yield summarise_actions(name, histories, [expected_action], ["impact", "group"])
