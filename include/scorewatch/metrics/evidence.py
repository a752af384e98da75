"""Metric values with p-values and confidence intervals, for the alert suites to evaluate."""

import math
from typing import NamedTuple

from scipy.special import betainc, betaincinv, gammaincc, ndtr, ndtri

from scorewatch.metrics.correlated_defaults import compute_two_sided_p

# The probability in each tail of a 90% interval.
TAIL_PROBABILITY = 0.05
# Replaces a ratio with a zero denominator, since neither JSON nor a suite can hold infinity.
MAX_RATIO = 1e9


class Evidence(NamedTuple):
    """A metric value, its p-value under the null hypothesis of no change, and its 90% interval."""

    value: float
    p_value: float
    low: float
    high: float


def compute_jeffreys_interval(n: float, bads: float) -> tuple[float, float]:
    """Return the central 90% interval of Beta(bads + ½, n - bads + ½).

    The lower bound is 0 without bads, and the upper bound is 1 without goods.

    Reference: Brown, Cai and DasGupta (2001), Interval estimation for a binomial proportion.

    >>> [round(bound, 4) for bound in compute_jeffreys_interval(100, 10)]
    [0.0591, 0.1578]
    """
    low, high = betaincinv(
        bads + 0.5, n - bads + 0.5, [TAIL_PROBABILITY, 1 - TAIL_PROBABILITY]
    ).tolist()
    return low if bads > 0 else 0.0, high if bads < n else 1.0


def compute_calibration_evidence(
    n: float, bads: float, expected: float, target: float = 1, correlation: float | None = None
) -> Evidence:
    """Return bads / (expected × target), with Jeffreys' two-sided test and interval.

    With a `correlation` of defaults, the test is that of the one-factor model.

    >>> [round(value, 4) for value in compute_calibration_evidence(100, 10, 5)]
    [2.0, 0.0364, 1.1815, 3.1555]
    """
    target_bads = expected * target
    if target_bads <= 0:
        if bads > 0:
            return Evidence(MAX_RATIO, 0.0, MAX_RATIO, MAX_RATIO)
        return Evidence(1.0, 1.0, 0.0, MAX_RATIO)
    rate, shapes = min(target_bads / n, 1), (bads + 0.5, n - bads + 0.5)
    # Without bads, the posterior's lower tail shrinks with `rate` although no excess is possible,
    # so use 1. The same applies to the upper tail without goods.
    excess_p = betainc(*shapes, rate) if bads > 0 else 1
    deficit_p = betainc(*shapes[::-1], 1 - rate) if bads < n else 1
    low, high = compute_jeffreys_interval(n, bads)
    value, low, high = (min(count / target_bads, MAX_RATIO) for count in (bads, low * n, high * n))
    if correlation:
        return Evidence(value, compute_two_sided_p(n, bads, rate, correlation), low, high)
    return Evidence(value, float(min(1, 2 * excess_p, 2 * deficit_p)), low, high)


def compute_decline_evidence(
    current: float, current_se: float, baseline: float, baseline_se: float, size: float
) -> Evidence:
    """Return (baseline - current) / |size|, with a one-sided z-test using both standard errors.

    >>> [round(value, 4) for value in compute_decline_evidence(0.5, 0.04, 0.6, 0.03, size=0.6)]
    [0.1667, 0.0228, 0.0296, 0.3037]
    """
    decline, standard_error = baseline - current, math.hypot(current_se, baseline_se)
    p_value = float(ndtr(-decline / standard_error)) if standard_error > 0 else float(decline <= 0)
    margin = compute_margin_of_error(standard_error)
    value, low, high = (
        _divide_clamped(amount, abs(size))
        for amount in (decline, decline - margin, decline + margin)
    )
    return Evidence(value, p_value, low, high)


def compute_margin_of_error(standard_error: float) -> float:
    """Return the half-width of the 90% normal interval for `standard_error`."""
    return standard_error * float(ndtri(1 - TAIL_PROBABILITY))


def compute_poisson_lower_tail(count: float, expected: float, rate_variation: float) -> float:
    """Return the overdispersed Poisson probability of at most `count`, with mean `expected`.

    `rate_variation` is the coefficient of variation of the Poisson rate.
    """
    dispersion = 1 + expected * rate_variation**2
    return float(gammaincc(count / dispersion + 1, expected / dispersion))


def _divide_clamped(numerator: float, denominator: float) -> float:
    """Return `numerator` / `denominator`, limited to ±`MAX_RATIO`. 0 / 0 is 0."""
    if abs(numerator) < denominator * MAX_RATIO:
        return numerator / denominator
    return math.copysign(MAX_RATIO, numerator) if numerator else 0.0
