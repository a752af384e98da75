"""A simulated lender whose model sorts accounts into three classes."""

from datetime import date

import numpy as np
import pandas as pd
from scipy.special import softmax

from tests.support.lender import Lender

COLUMNS = {"low": "p_low", "medium": "p_medium", "high": "p_high"}
CELLS = {"low": {"low": 100, "high": -20}, "medium": {"medium": 40}, "high": {"low": -300}}


def classed(n, seed, *, shift=0.0, odds=(1, 1, 1), signal=1.0, sharpness=1.0) -> pd.DataFrame:
    """`class` follows the probabilities, unless `odds` multiply the truth, other causes take over
    from the features (`signal`), or the model overstates them (`sharpness`)."""
    random = np.random.default_rng(seed)
    features = random.normal([shift, 0], 1, (n, 2))
    causes = signal * features + (1 - signal**2) ** 0.5 * random.normal(size=(n, 2))
    base, weights = np.array([1, 0, -0.8]), np.array([[1, 0, -1], [0, 1, 0]])
    truth = softmax(base + np.log(odds) + causes @ weights / sharpness, axis=1)
    actual = (random.random((n, 1)) > truth.cumsum(axis=1)[:, :2]).sum(axis=1)
    chances = softmax(base + features @ weights, axis=1).round(3)
    return pd.DataFrame(
        {
            "id": seed * 1_000_000 + np.arange(n),
            **dict(zip(COLUMNS.values(), chances.T, strict=True)),
            "income": features[:, 0],
            "channel": np.where(random.random(n) < 0.5, "web", "branch"),
            "amount": random.integers(1, 20, n) / 4,
            "class": np.array([*COLUMNS])[actual],
        }
    )


class ClassLender(Lender):
    """Scores at each month's end. Its label is called `class`, as the predicted class is."""

    def __init__(self, folder, name="tiers"):
        super().__init__(folder, name)
        self.keys["score"] = {"kind": "classes", "columns": COLUMNS}
        self.describe(
            scores={"cadence": "monthly"},
            outcomes={"path": "outcomes/*.csv", "label": "class", "window": "1 day"},
            revenue={"cells": CELLS},
        )
        self.develop(classed(10_000, 0))

    def deliver(self, day, frame=None, n=4000, **drift):
        day = date.fromisoformat(str(day)[:10])
        frame = classed(n, day.toordinal(), **drift) if frame is None else frame
        self.write(f"scores/{day}.parquet", frame.drop(columns="class"))
        self.write(f"outcomes/{day}.csv", frame[["id", "class"]])
        return frame
