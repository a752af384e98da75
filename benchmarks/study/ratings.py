"""Simulated books that are rated each month: sound for two years, or with a fault."""

from collections.abc import Callable, Iterator
from datetime import date
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.random import Generator

from benchmarks.study.experiment import Experiment
from benchmarks.study.tables import Row, summarise_actions, summarise_false_incidents
from scorewatch.common.periods import Period, add_months
from tests.support.rated_book import GRADES, WINDOW, Month, development, rated_book

FIRST_DATE = date(2022, 1, 1)
CORRELATION = 0.04
# The index of the month in which a fault begins.
ONSET_INDEX = 6
STATUSES = {"path": "scores.parquet", "layout": "statuses", "label": "defaulted", "date": "day"}

# Returns a month's parameters, given its index.
type Scenario = Callable[[int], Month]


def build_sound_scenario(
    rng: Generator, *, has_seasons: bool = False, has_cycle: bool = False, has_review: bool = False
) -> Scenario:
    """Return a scenario whose migration odds vary by 10% a month. A review is each September."""
    noise, economy = rng.lognormal(0, 0.1, (24, 2)), rng.standard_normal(24)
    for index in range(1, 24):
        economy[index] = 0.9 * economy[index - 1] + (1 - 0.9**2) ** 0.5 * economy[index]

    def build_month(index: int) -> Month:
        season = 1 + 0.1 * np.cos(index * np.pi / 6) * has_seasons
        review = 2.5 if has_review and index % 12 == 8 else 1
        cycle = np.exp(0.1 * economy[index] * has_cycle)
        down, up = noise[index] * review * [season / cycle, cycle / season]
        return Month(down, up, season, economy[index], CORRELATION * has_cycle)

    return build_month


class Fault(NamedTuple):
    expected_actions: list[str]
    # Multipliers of Month's fields, from the onset.
    odds_multipliers: dict[str, Any] | None = None
    # Applied to the delivery of the onset's month.
    transform: Callable[[Generator, pd.DataFrame], pd.DataFrame] = lambda _, rows: rows


FAULTS = {
    "Downgrades 2.5 times as likely": Fault(["investigate"], {"down": 2.5}),
    "Nine in ten ratings not refreshed": Fault(["investigate"], {"down": 0.1, "up": 0.1}),
    "A fifth of the grades joined to the wrong accounts": Fault(
        ["investigate"],
        transform=lambda rng, rows: rows.assign(
            grade=rows.grade.where(rows.id % 5 > 0, rng.permutation(rows.grade))
        ),
    ),
    "A month with 70% of its rows": Fault(
        ["fix_data"], transform=lambda rng, rows: rows.sample(frac=0.7, random_state=rng)
    ),
    "A grade renamed": Fault(
        ["fix_data"], transform=lambda _, rows: rows.replace({"grade": {"C": "C+"}})
    ),
    "Defaults doubled": Fault(["recalibrate"], {"defaults": 2}),
    "Two grades' risks swapped": Fault(
        ["investigate", "redevelop"], {"defaults": np.array([1, 1, 3, 1, 1 / 3, 1, 1])}
    ),
}


def _build_experiment(
    name: str,
    simulate_rows: Callable[[Generator], pd.DataFrame],
    month_count: int,
    *,
    has_outcomes: bool = True,
    correlation: float | None = None,
) -> Experiment:
    def simulate_book(rng: Generator) -> pa.Table:
        rows = simulate_rows(rng)
        return pa.Table.from_pandas(rows.assign(defaulted=rows.bad), preserve_index=False)

    def simulate_development(rng: Generator, row_count: int) -> pa.Table:
        return pa.Table.from_pandas(development(rng, row_count))

    settings = {
        "score": {"column": "grade", "kind": "grade", "grades": GRADES, "correlation": correlation},
        "features": {"balance": "numeric"},
        "segments": ["channel"],
        "development": {"path": "development.parquet", "label": "bad"},
        "outcomes": STATUSES | {"window": f"{WINDOW} months"} if has_outcomes else None,
    }
    last_date = Period.month(add_months(FIRST_DATE, month_count - 1)).last
    return Experiment(
        name, simulate_book, FIRST_DATE, last_date, "monthly", settings, simulate_development
    )


def _measure_sound_book(name: str, account_count: int, lender_count: int, **options: bool) -> Row:
    """Run two years of `build_sound_scenario`, which takes `options`."""

    def simulate_rows(rng: Generator) -> pd.DataFrame:
        return rated_book(rng, account_count, 24, build_sound_scenario(rng, **options))

    correlation = CORRELATION if options.get("has_cycle") else None
    experiment = _build_experiment(name, simulate_rows, 24, correlation=correlation)
    return summarise_false_incidents(name, experiment.run_lenders(lender_count))


def _measure_fault(name: str, fault: Fault, lender_count: int) -> Row:
    odds_multipliers = fault.odds_multipliers or {}
    has_outcomes = "defaults" in odds_multipliers
    month_count = ONSET_INDEX + 2 + WINDOW * has_outcomes

    def simulate_rows(rng: Generator) -> pd.DataFrame:
        build_sound_month = build_sound_scenario(rng)

        def build_month(index: int) -> Month:
            fields = vars(build_sound_month(index))
            if index >= ONSET_INDEX:
                fields |= {key: fields[key] * factor for key, factor in odds_multipliers.items()}
            return Month(**fields)

        rows = rated_book(rng, 20_000, month_count, build_month)
        is_onset = rows.day == rows.day.unique()[ONSET_INDEX]
        return pd.concat([rows[~is_onset], fault.transform(rng, rows[is_onset])])

    experiment = _build_experiment(name, simulate_rows, month_count, has_outcomes=has_outcomes)
    return summarise_actions(name, experiment.run_lenders(lender_count), fault.expected_actions)


def measure_ratings(sound_count: int, faulty_count: int) -> Iterator[Row]:
    yield _measure_sound_book("Sound, 500 accounts", 500, sound_count)
    sound_cases = {
        "Sound, 20,000 accounts": {},
        "Sound, with seasons": {"has_seasons": True},
        "Sound, with seasons and correlated defaults": {"has_seasons": True, "has_cycle": True},
        "Sound, with a yearly review": {"has_review": True},
    }
    for name, options in sound_cases.items():
        yield _measure_sound_book(name, 20_000, sound_count, **options)
    for name, fault in FAULTS.items():
        yield _measure_fault(name, fault, faulty_count)
