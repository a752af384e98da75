"""P-values for default counts under the one-factor model of correlated defaults."""

import numpy as np
from scipy.special import betainc, betaincinv, ndtr, ndtri

# Quadrature nodes for a standard normal variable. The trapezoid rule on them is exact to rounding
# for any integrand that varies no faster than the normal density.
_NODES = np.linspace(-8, 8, 65)
_WEIGHTS = np.exp(-(_NODES**2) / 2) / np.exp(-(_NODES**2) / 2).sum()


def compute_correlated_p(n: float, bads: float, rate: float, correlation: float) -> float:
    """Return the probability of at least `bads` defaults among `n` accounts with PD `rate`.

    With ρ = `correlation`, it is ∫ P(Binomial(n, Φ((Φ⁻¹(rate) - √ρ x) / √(1 - ρ))) ≥ bads) φ(x) dx.

    Reference: Basel Committee on Banking Supervision (2005), Working Paper 14.

    >>> [round(compute_correlated_p(1000, 19, 0.01, correlation), 4) for correlation in (0, 0.05)]
    [0.0069, 0.1113]
    """
    if bads <= 0 or bads >= n + 1:
        return float(bads <= 0)
    shapes, rate = (bads, n - bads + 1), min(rate, 1)
    if correlation == 0 or rate in (0, 1):
        return float(betainc(*shapes, rate))
    threshold, systematic_loading, idiosyncratic_loading = (
        ndtri(rate),
        correlation**0.5,
        (1 - correlation) ** 0.5,
    )
    # The binomial tail is the probability that a beta variable is below the conditional default
    # rate. For large `n` that is almost a step function of x, so integrate over whichever of the
    # two variables has the narrower distribution.
    low, high = ndtri(betaincinv(*shapes, ndtr([-1, 1])))
    if idiosyncratic_loading * (high - low) / 2 > systematic_loading:
        return float(
            _WEIGHTS
            @ betainc(
                *shapes, ndtr((threshold - systematic_loading * _NODES) / idiosyncratic_loading)
            )
        )
    beta_thresholds = ndtri(betaincinv(*shapes, ndtr(_NODES)))
    return float(
        _WEIGHTS @ ndtr((threshold - idiosyncratic_loading * beta_thresholds) / systematic_loading)
    )


def compute_two_sided_p(n: float, bads: float, rate: float, correlation: float) -> float:
    """Return twice the smaller tail under the model of `compute_correlated_p`, at most 1."""
    upper_tail = compute_correlated_p(n, bads, rate, correlation)
    lower_tail = 1 - compute_correlated_p(n, bads + 1, rate, correlation)
    return max(0.0, min(1.0, 2 * upper_tail, 2 * lower_tail))
