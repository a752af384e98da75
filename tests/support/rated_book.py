"""A simulated book rated at each month's end. Accounts migrate, default, leave and arrive."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

NAMES = np.array([*"ABCDEFG", "DEF"])
DEFAULT, WINDOW = 7, 3
# A month's chance of default, and the grades of new accounts.
HAZARDS = np.array([0.001, 0.002, 0.004, 0.007, 0.012, 0.022, 0.045])
INTAKE = np.array([0.14, 0.19, 0.21, 0.18, 0.13, 0.09, 0.06])


@dataclass(frozen=True)
class Month:
    """Multiples of the usual odds."""

    down: float = 1
    up: float = 1
    defaults: float | np.ndarray = 1
    # The systematic factor, of which more is better, and how much defaults depend on it.
    economy: float = 0
    correlation: float = 0

    def matrix(self) -> np.ndarray:
        notches = np.arange(DEFAULT) - np.arange(DEFAULT)[:, None]
        odds = 0.2 * 0.25 ** abs(notches) * np.sqrt(INTAKE / INTAKE[:, None])
        odds = np.select([notches > 0, notches < 0], [odds * self.down, odds * self.up], 1)
        threshold = ndtri(HAZARDS * self.defaults) - self.correlation**0.5 * self.economy
        hazards = ndtr(threshold / (1 - self.correlation) ** 0.5)[:, None]
        moves = np.hstack([odds / odds.sum(axis=1, keepdims=True) * (1 - hazards), hazards])
        return np.vstack([moves, np.arange(DEFAULT + 1) == DEFAULT])


PDS = np.linalg.matrix_power(Month().matrix(), WINDOW)[:DEFAULT, DEFAULT].round(5)
GRADES = [
    *({"name": str(name), "pd": float(pd)} for name, pd in zip(NAMES, PDS, strict=False)),
    {"name": "DEF", "default": True},
]


def development(random: np.random.Generator, rows: int = 20_000) -> pd.DataFrame:
    grades = random.choice(DEFAULT, rows, p=INTAKE)
    return _rows(random, grades).assign(bad=(random.random(rows) < PDS[grades]).astype(int))


def rated_book(
    random: np.random.Generator,
    accounts: int,
    months: int,
    story: Callable[[int], Month] = lambda _: Month(),
) -> pd.DataFrame:
    """From January 2022, which is month 0. `bad` is the account's status on its `day`."""
    ids, grades = np.arange(accounts), random.choice(DEFAULT, accounts, p=INTAKE)
    frames = []
    for month, day in enumerate(pd.date_range("2022-01-31", periods=months, freq="ME")):
        if month:
            stays = random.random(len(ids)) > np.where(grades == DEFAULT, 0.3, 0.015)
            ladders = story(month).matrix().cumsum(axis=1)[grades[stays], :-1]
            moved = (random.random((len(ladders), 1)) > ladders).sum(axis=1)
            new = random.poisson(0.024 * accounts)
            ids = np.append(ids[stays], month * 10 * accounts + np.arange(new))
            grades = np.append(moved, random.choice(DEFAULT, new, p=INTAKE))
        frame = _rows(random, grades).assign(id=ids, day=day, bad=(grades == DEFAULT).astype(int))
        frames.append(frame.assign(channel=np.where(ids % 3, "web", "branch")))
    return pd.concat(frames, ignore_index=True)


def _rows(random: np.random.Generator, grades: np.ndarray) -> pd.DataFrame:
    rows = len(grades)
    return pd.DataFrame(
        {
            "grade": NAMES[grades],
            "pd": np.append(PDS, 1)[grades],
            "balance": (random.lognormal(7, 1, rows) * (8 - grades) - 500).round(2),
            "channel": np.where(random.random(rows) < 2 / 3, "web", "branch"),
        }
    )
