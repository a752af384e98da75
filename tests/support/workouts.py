"""Simulated defaults with their workouts, and a lender that monitors an estimate of their loss."""

import numpy as np
import pandas as pd

from tests.support.lender import Lender

MONTHS = pd.date_range("2026-01-31", periods=12, freq="ME")


def defaults(n, seed, *, worse=0.0, signal=1.0) -> pd.DataFrame:
    """`lgd` is near 0 for a cure and near 1 otherwise, and beyond both at times.

    `worse` turns that share of the accounts from cures into losses, and `signal` weakens the order.
    """
    random = np.random.default_rng(seed)
    cover = random.uniform(0.1, 0.8, n)
    chance = signal * cover + (1 - signal) * 0.45 + worse
    lgd = np.where(random.random(n) < chance, 0.9, 0.02) + random.normal(0, 0.08, n)
    return pd.DataFrame(
        {
            "id": seed * 1_000_000 + np.arange(n),
            "estimate": 0.02 + 0.88 * cover,
            "ltv": 40 + 100 * cover + random.normal(0, 5, n),
            "product": np.where(random.random(n) < 0.5, "car", "home"),
            "owed": np.exp(random.normal(9, 1.4, n)).round(2),
            "lgd": lgd,
        }
    )


def slowest(frame, share) -> pd.Series[bool]:
    """The workouts that close last, which are mostly those that lose the most."""
    delay = frame.lgd + np.random.default_rng(0).normal(0, 0.2, len(frame))
    return delay > delay.quantile(1 - share)


def loss_model(lender: Lender, sample=None, **keys) -> Lender:
    lender.keys["score"] = {"column": "estimate", "kind": "value"}
    lender.describe(
        features={"ltv": "numeric"},
        scores={"cadence": "monthly"},
        outcomes={"path": "outcomes/*.parquet", "label": "lgd", "window": "1 day"},
    )
    lender.develop(defaults(6000, 0) if sample is None else sample)
    return lender.describe(**keys)


def deliver_months(lender: Lender, *frames: pd.DataFrame) -> Lender:
    """One for each month from January. A row without an `lgd` is left out of the outcomes."""
    for day, frame in zip(MONTHS, frames, strict=False):
        lender.deliver(day, frame.drop(columns="lgd"))
        lender.write(f"outcomes/{day:%Y-%m}.parquet", frame[["id", "lgd"]].dropna())
    return lender


def run_months(lender: Lender, *frames: pd.DataFrame) -> Lender:
    deliver_months(lender, *frames).run(
        MONTHS[len(frames) - 1] + pd.Timedelta(days=2), "2026-01-01"
    )
    return lender
