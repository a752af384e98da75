"""Car finance: the share of each defaulted loan that will be lost."""

from datetime import date
from functools import cache, partial

import numpy as np
import pandas as pd

from scorewatch.common.periods import add_months, to_month_number
from scorewatch.demo.business import SEED, SimulatedFeed, SimulatedModel
from scorewatch.demo.story import Story

_DEFAULTS_A_MONTH = 900
_HISTORY_MONTHS, _WORKOUT_MONTHS = 21, 9
# Used cars fetch less for the defaults of this month of the history and later.
_SLUMP_MONTH = 8


def models(story: Story) -> list[SimulatedModel]:
    keys = {
        "name": "demo_losses",
        "owner": "Impairment",
        "tier": 2,
        "id": "agreement_id",
        "score": {"column": "lgd_estimate", "kind": "value"},
        "features": {"loan_to_value": "numeric", "exposure": "numeric", "vehicle": "categorical"},
        "scores": {
            "path": "../data/defaults/{date}.parquet",
            "cadence": "monthly",
            "from": story.months_back(_HISTORY_MONTHS),
        },
        "outcomes": {
            "path": "../data/workouts/*.parquet",
            "label": "lgd",
            "window": f"{_WORKOUT_MONTHS} months",
        },
    }
    return [SimulatedModel(keys, _defaults([SEED, 3, 0], 12_000).drop(columns="months_open"))]


def feeds(story: Story) -> list[SimulatedFeed]:
    first = story.months_back(_HISTORY_MONTHS)

    def estimates(day: date) -> pd.DataFrame:
        return _month(first, day).drop(columns=["lgd", "months_open"])

    return [
        SimulatedFeed("defaults", first, estimates, is_monthly=True),
        SimulatedFeed("workouts", add_months(first, 1), partial(_closed, first), is_monthly=True),
    ]


def _defaults(seed: list[int], count: int, prices: float = 1) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    loan_to_value = random.uniform(0.7, 1.5, count).round(2)
    is_new = random.random(count) < 0.3
    cure_chance, recovered = np.where(is_new, 0.25, 0.15), 0.58 / loan_to_value
    is_cured = random.random(count) < cure_chance
    lost = 1 - prices * recovered * random.gamma(25, 1 / 25, count)
    return pd.DataFrame(
        {
            "loan_to_value": loan_to_value,
            "vehicle": np.where(is_new, "new", "used"),
            "exposure": random.lognormal(9.2, 0.5, count).round(2),
            "lgd_estimate": ((1 - cure_chance) * (1 - recovered)).round(4),
            "lgd": np.where(is_cured, 0, lost).round(4),
            # Cures close first, so the first results always look too good.
            "months_open": np.where(is_cured, 1, 3)
            + random.integers(0, 7, count) // (1 + is_cured),
        }
    )


@cache
def _month(first: date, day: date) -> pd.DataFrame:
    month = to_month_number(day) - to_month_number(first)
    frame = _defaults([SEED, 3, 1, month], _DEFAULTS_A_MONTH, 0.75 if month >= _SLUMP_MONTH else 1)
    frame.insert(0, "agreement_id", month * 10_000 + frame.index)
    return frame


def _closed(first: date, day: date) -> pd.DataFrame:
    """The workouts that ended in this month."""
    oldest = min(_WORKOUT_MONTHS, to_month_number(day) - to_month_number(first))
    defaults = {age: _month(first, add_months(day, -age)) for age in range(1, oldest + 1)}
    return pd.concat(
        frame.loc[frame["months_open"] == age, ["agreement_id", "lgd"]]
        for age, frame in defaults.items()
    )
