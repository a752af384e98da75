"""Credit cards: a behavioural rating of the whole book at each month's end."""

from datetime import date
from functools import cache, partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scorewatch.common.periods import to_month_number
from scorewatch.demo.business import SEED, SimulatedFeed, SimulatedModel
from scorewatch.demo.story import Story

_ACCOUNTS = 12_000
_GRADES = np.array([*"ABCDEFG", "DEF"])
_DEFAULTED, _CLOSED = 7, 8
# Each grade's chance of default within a month, and its share of new accounts.
_HAZARDS = np.array([0.0002, 0.0005, 0.001, 0.0025, 0.006, 0.015, 0.04])
_NEW = np.array([0.12, 0.2, 0.26, 0.22, 0.12, 0.06, 0.02])
_HISTORY_MONTHS, _SETTLING_MONTHS = 27, 60


def models(story: Story) -> list[SimulatedModel]:
    within_a_year = _defaults_within_a_year()
    grades = [
        {"name": str(name), "pd": round(float(chance), 4)}
        for name, chance in zip(_GRADES, within_a_year, strict=False)
    ]
    keys = {
        "name": "demo_cards",
        "owner": "Retail credit risk",
        "tier": 1,
        "id": "card_id",
        "score": {
            "column": "grade",
            "kind": "grade",
            "grades": [*grades, {"name": "DEF", "default": True}],
        },
        "features": {"utilisation": "numeric", "share_repaid": "numeric"},
        "scores": {
            "path": "../data/cards/{date}.parquet",
            "cadence": "monthly",
            "from": story.months_back(_HISTORY_MONTHS),
        },
        "outcomes": {
            "path": "../data/cards/*.parquet",
            "layout": "statuses",
            "label": "days_past_due",
            "bad": {"at_least": 90},
            "date": "as_of",
            "window": "12 months",
        },
    }
    random = np.random.default_rng([SEED, 2, 0])
    states = _settled(random, 5 * _ACCOUNTS)
    states = states[states < _DEFAULTED]
    defaults = random.random(len(states)) < within_a_year[states]
    sample = _rows(random, np.arange(len(states)), states).assign(days_past_due=90 * defaults)
    return [SimulatedModel(keys, sample)]


def feeds(story: Story) -> list[SimulatedFeed]:
    first = story.months_back(_HISTORY_MONTHS)
    return [SimulatedFeed("cards", first, partial(_month_end, story), is_monthly=True)]


def _moves(downgrades: float = 1) -> NDArray[np.float64]:
    """From each grade and from default: the chances of each grade, of default and of closing."""
    moves = np.zeros((_CLOSED, _CLOSED + 1))
    steps = np.subtract.outer(np.arange(_DEFAULTED), np.arange(_DEFAULTED))
    moves[:_DEFAULTED, :_DEFAULTED] = 0.25 ** np.abs(steps) * np.where(
        steps < 0, 0.22 * downgrades, 0.28 * (steps > 0)
    )
    moves[:_DEFAULTED, _DEFAULTED] = _HAZARDS
    moves[:, _CLOSED] = [0.008] * _DEFAULTED + [0.3]
    np.fill_diagonal(moves, 1 - moves.sum(axis=1))
    return moves


def _defaults_within_a_year() -> NDArray[np.float64]:
    performing = _moves()[:_DEFAULTED, :_DEFAULTED]
    return np.sum([np.linalg.matrix_power(performing, age) @ _HAZARDS for age in range(12)], axis=0)


def _moved(
    random: np.random.Generator, states: NDArray[np.intp], downgrades: float = 1
) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """A month later; and which places have gone to a new account, as the old one closed."""
    bounds = _moves(downgrades).cumsum(axis=1)[states, :-1]
    states = (random.random((len(states), 1)) > bounds).sum(axis=1)
    is_new = states == _CLOSED
    states[is_new] = random.choice(_DEFAULTED, is_new.sum(), p=_NEW)
    return states, is_new


def _settled(random: np.random.Generator, count: int) -> NDArray[np.intp]:
    """A book so old that its mix of grades has stopped changing."""
    states = random.choice(_DEFAULTED, count, p=_NEW)
    for _ in range(_SETTLING_MONTHS):
        states, _ = _moved(random, states)
    return states


@cache
def _book(month: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Ids and states, so many months into the history."""
    random = np.random.default_rng([SEED, 2, 1, month])
    if month == 0:
        return np.arange(_ACCOUNTS), _settled(random, _ACCOUNTS)
    ids, states = _book(month - 1)
    # In the last months before the demo was made, far more accounts slip down the scale.
    is_squeezed = _HISTORY_MONTHS - 2 <= month < _HISTORY_MONTHS
    states, is_new = _moved(random, states, downgrades=2.2 if is_squeezed else 1)
    return np.where(is_new, month * _ACCOUNTS + np.arange(_ACCOUNTS), ids), states


def _month_end(story: Story, day: date) -> pd.DataFrame:
    month = to_month_number(day) - to_month_number(story.months_back(_HISTORY_MONTHS))
    return _rows(np.random.default_rng([SEED, 2, 2, month]), *_book(month)).assign(as_of=day)


def _rows(
    random: np.random.Generator, ids: NDArray[np.intp], states: NDArray[np.intp]
) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "card_id": ids,
            "grade": _GRADES[states],
            "utilisation": random.beta(1 + states / 2, 3).round(3),
            "share_repaid": random.beta(2, 1 + states / 2).round(3),
            "days_past_due": 90 * (states == _DEFAULTED),
        }
    )
