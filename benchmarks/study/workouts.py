"""Simulated defaults: their losses, their exposures, and how long their workouts take."""

import numpy as np
import pyarrow as pa
from numpy.random import Generator
from scipy.special import expit

# The loss of a workout that does not cure follows a beta distribution with this mean.
MEAN_SEVERITY = 0.75


def simulate_losses(
    rng: Generator, row_count: int, *, factor: float = 1, signal: float = 1, spread: float = 1
) -> pa.Table:
    """Return workouts whose LGD is near 0 for a cure, and mostly large otherwise.

    `factor` multiplies the share that does not cure, `signal` is the correlation of `cover` with
    the true risk factor, and `spread` is the standard deviation of both.
    """
    cover = rng.normal(0, spread, row_count)
    risk_factor = signal * cover + np.sqrt(1 - signal**2) * rng.normal(0, spread, row_count)
    is_uncured = rng.random(row_count) < factor * 0.8 * expit(1.4 * risk_factor)
    lgd = is_uncured * rng.beta(2 * MEAN_SEVERITY, 2 * (1 - MEAN_SEVERITY), row_count)
    return pa.table(
        {
            "estimate": 0.8 * expit(1.4 * cover) * MEAN_SEVERITY,
            "cover": cover,
            "realised": lgd + rng.normal(0, 0.03, row_count),
            # Cures take a few months, and the largest losses years.
            "months": rng.gamma(2, 1.5 + 7 * lgd),
        }
    )


def simulate_exposures(
    rng: Generator, row_count: int, *, factor: float = 1, signal: float = 1, spread: float = 1
) -> pa.Table:
    """Return log-normal exposures, of which one in 200 is realised at eight times its estimate."""
    size = rng.normal(0, spread, row_count)
    risk_factor = signal * size + np.sqrt(1 - signal**2) * rng.normal(0, spread, row_count)
    drawn = rng.lognormal(-0.125, 0.5, row_count) * np.where(rng.random(row_count) < 0.005, 8, 1)
    return pa.table(
        {
            "estimate": 1.035 * np.exp(9 + 1.5 * size),
            "cover": size,
            "realised": factor * np.exp(9 + 1.5 * risk_factor) * drawn,
            "months": np.zeros(row_count),
        }
    )
