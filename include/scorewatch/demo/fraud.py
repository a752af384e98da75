"""Payments: a fraud model whose riskiest cases a small team reviews each day."""

from datetime import date
from functools import cache

import numpy as np
import pandas as pd

from scorewatch.common.periods import DAY
from scorewatch.demo.business import SEED, SimulatedFeed, SimulatedModel, draw_evenly
from scorewatch.demo.story import Story
from scorewatch.metrics.scale import logistic

_PAYMENTS_A_DAY = 2_500
_HISTORY_MONTHS = 5
_DAYS_TO_CONFIRM = 20


def models(story: Story) -> list[SimulatedModel]:
    keys = {
        "name": "demo_fraud",
        "owner": "Financial crime",
        "tier": 2,
        "id": "payment_id",
        "score": {"column": "fraud_chance", "cutoff": 0.1, "capacity": 50},
        "features": {"amount": "numeric", "payee_age_days": "numeric", "device": "categorical"},
        "scores": {
            "path": "../data/payments/{date}.parquet",
            "from": story.months_back(_HISTORY_MONTHS),
            "booked": "all",
        },
        "outcomes": {
            "path": "../data/frauds/*.parquet",
            "layout": "events",
            "label": "is_fraud",
            "date": "confirmed_on",
            "window": "30 days",
        },
    }
    return [SimulatedModel(keys, _payments([SEED, 4, 0], 40 * _PAYMENTS_A_DAY))]


def feeds(story: Story) -> list[SimulatedFeed]:
    first = story.months_back(_HISTORY_MONTHS)

    def scored(day: date) -> pd.DataFrame:
        return _day(first, day).drop(columns="is_fraud")

    def confirmed(day: date) -> pd.DataFrame:
        ages = range(min(_DAYS_TO_CONFIRM, (day - first).days + 1))
        ids = [_frauds(first, day - age * DAY) for age in ages]
        found = [each[each % _DAYS_TO_CONFIRM == age] for age, each in enumerate(ids)]
        return pd.DataFrame({"payment_id": np.hstack(found), "is_fraud": 1, "confirmed_on": day})

    return [SimulatedFeed("payments", first, scored), SimulatedFeed("frauds", first, confirmed)]


def _payments(seed: list[int], count: int) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    size, newness = random.normal(size=(2, count))
    device = random.choice(["known", "new", "none"], count, p=[0.8, 0.08, 0.12])
    chance = logistic(-6.6 + 0.9 * size + 1.4 * newness + 2.2 * (device == "new")).round(6)
    return pd.DataFrame(
        {
            "amount": np.exp(4 + size).round(2),
            "payee_age_days": np.exp(5 - 1.3 * newness).astype(int),
            "device": device,
            "fraud_chance": chance,
            "is_fraud": draw_evenly(chance, [chance], random.random()).astype(int),
        }
    )


@cache
def _day(first: date, day: date) -> pd.DataFrame:
    number = (day - first).days
    count = int(_PAYMENTS_A_DAY * (0.7 if day.weekday() >= 5 else 1.1)) + number % 41
    frame = _payments([SEED, 4, 1, number], count)
    frame.insert(0, "payment_id", (number + 1) * 10_000 + frame.index)
    return frame


@cache
def _frauds(first: date, day: date) -> np.ndarray:
    return _day(first, day).query("is_fraud == 1")["payment_id"].to_numpy()
