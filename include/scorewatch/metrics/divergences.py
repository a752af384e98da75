"""Divergences between current and development histograms, and their significance."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import bdtrc, betainc, chdtrc, chdtri, ndtri

from scorewatch.metrics.psi import OccupiedBins, sum_last_axis

CRITICAL_LEVEL = 0.05
MIN_EXPECTED_COUNT = 5
DISPERSION_SIGNIFICANCE = 0.01


def compute_stability_metrics(
    development: ArrayLike, current: ArrayLike, effective_rows: ArrayLike | None = None
) -> dict[str, NDArray[np.float64]]:
    """Return PSI with its p-value and critical value, both KL divergences, and current entropy.

    `development` is (columns, bins) and `current` (..., columns, bins), padded with zeros. Each
    metric is (..., columns), and NaN where a side has no rows. Where development counts are sums
    of weights, `effective_rows` gives each column's effective sample size m.

    With development shares e, current shares a and n current rows: kl = Σ e ln(e/a),
    kl_reverse = Σ a ln(a/e), psi is their sum, entropy = -Σ a ln a, and
    psi_critical = (1/n + 1/m) χ²(0.95; bins in use - 1), after Yurdakul and Naranjo (2020).
    psi_p_value combines a pooled Pearson test and a test of each bin by Bonferroni's rule.

    >>> metrics = compute_stability_metrics([[500, 500]], [[8, 2]])
    >>> [round(metrics[name].item(), 4) for name in ("psi", "psi_p_value")]
    [0.4159, 0.1181]
    """
    development, current = np.asarray(development, np.float64), np.asarray(current)
    bins = OccupiedBins.of(development, current, effective_rows)
    expected, actual = bins.compute_smoothed_shares()
    log_ratio = np.log(actual / expected)
    psi = bins.add_up((actual - expected) * log_ratio)
    bin_counts = bins.in_use.sum(axis=-1)
    n = np.where(bin_counts > 0, bins.current_rows.reshape(bin_counts.shape), np.nan)
    m = np.where(bin_counts > 0, bins.development_rows.reshape(bin_counts.shape), np.nan)
    quantiles = np.append(
        [0.0, 0.0], chdtri(np.arange(1, bin_counts.max(initial=1)), CRITICAL_LEVEL)
    )
    pearson_p = _compute_pooled_pearson_p(development, current, m, n)
    min_p = _combine_with_bin_tests(np.minimum(pearson_p, 0.5).ravel(), bins, bin_counts.ravel())
    # Smoothed shares can sum to more than 1, so clip: a divergence cannot be negative.
    kl, kl_reverse = (
        bins.add_up(shares * log_ratio).clip(0, psi) for shares in (-expected, actual)
    )
    return {
        "psi": psi,
        "psi_p_value": np.where(bin_counts > 0, 2 * min_p.reshape(bin_counts.shape), np.nan),
        "psi_critical": (1 / n + 1 / m) * quantiles[bin_counts],
        "kl": kl,
        "kl_reverse": kl_reverse,
        "entropy": bins.add_up(-bins.current * np.log(actual)),
    }


def compute_information_value(goods: ArrayLike, bads: ArrayLike) -> NDArray[np.float64]:
    """Return Σ (g - b) ln(g / b) over the shares of goods and bads in the last axis's bins.

    Empty bins are smoothed as for PSI; NaN without goods or without bads.
    Reference: Siddiqi (2006), Credit Risk Scorecards.

    >>> round(float(compute_information_value([80, 20], [5, 5])), 4)
    0.4159
    """
    bins = OccupiedBins.of(goods, bads)
    good_shares, bad_shares = bins.compute_smoothed_shares()
    return bins.add_up((bad_shares - good_shares) * np.log(bad_shares / good_shares))


def estimate_overdispersion(days: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return each column's day-to-day overdispersion factor, as an array of shape (columns,).

    `days` has shape (days, columns, bins). The factor is the median of Pearson's statistic for
    consecutive days, divided by its median under the null hypothesis, so it is robust to a level
    shift or a few outliers. It is 1 unless a sign test shows that it is greater. Reference:
    McCullagh and Nelder (1989), section 5.5.

    >>> days = np.array([[[60.0, 40], [51, 49]], [[40, 60], [50, 50]]] * 5)
    >>> estimate_overdispersion(days).round(1).tolist()
    [17.6, 1.0]
    """
    previous, following = days[:-1], days[1:]
    n, m, combined = (
        previous.sum(axis=-1, keepdims=True),
        following.sum(axis=-1, keepdims=True),
        previous + following,
    )
    pearson = ((previous * m - following * n) ** 2 / np.maximum(n * m * combined, 1)).sum(axis=-1)
    ratios = pearson / chdtri(np.maximum(np.count_nonzero(combined, axis=-1) - 1, 1), 0.5)
    is_significant = bdtrc((ratios > 1).sum(axis=0) - 1, len(ratios), 0.5) < DISPERSION_SIGNIFICANCE
    return np.where(is_significant, np.median(ratios, axis=0), 1)


def _compute_pooled_pearson_p(
    development: NDArray[np.float64],
    current: NDArray[np.generic],
    m: NDArray[np.float64],
    n: NDArray[np.float64],
) -> NDArray[np.float64]:
    """Return the p-values of Pearson's test of homogeneity, with the shape of `n`.

    Bins are pooled from the rarest up until each pool's expected count is at least 5. `m` and `n`
    are the development and current sample sizes.
    """
    p_values = np.ones(n.shape)
    bin_counts = np.count_nonzero(development, axis=-1)
    # Batch columns by bin count, so that a wide column does not slow the narrow ones.
    for width in np.unique(bin_counts[bin_counts > 1]):
        columns = np.flatnonzero(bin_counts == width)
        order = np.argsort(development[columns], axis=-1, kind="stable")[:, -width:]
        p_values[..., columns] = _compute_sorted_pearson_p(
            development[columns[:, None], order],
            current[..., columns[:, None], order],
            m[..., columns],
            n[..., columns],
        )
    return p_values


def _compute_sorted_pearson_p(
    sorted_development: NDArray[np.float64],
    current: NDArray[Any],
    m: NDArray[np.float64],
    n: NDArray[np.float64],
) -> NDArray[np.float64]:
    """Return pooled Pearson p-values for bins in ascending order of development count."""
    total = sum_last_axis(sorted_development)
    min_weight = MIN_EXPECTED_COUNT * total / n
    remaining_weight = total[:, None] - np.cumsum(sorted_development, axis=-1)
    # Rows in bins that development left empty start the first pool.
    pooled_current = n - current.sum(axis=-1, dtype=np.float64)
    pool_weight, statistic, pool_count = np.zeros((3, *n.shape))
    for bin_index in range(width := sorted_development.shape[-1]):
        pool_weight += sorted_development[:, bin_index]
        pooled_current += current[..., bin_index]
        is_complete = (pool_weight >= min_weight) & (remaining_weight[:, bin_index] >= min_weight)
        is_complete |= bin_index == width - 1
        share = pool_weight / total
        statistic += is_complete * (pooled_current - n * share) ** 2 / (pooled_current + m * share)
        pool_count += is_complete
        pool_weight *= ~is_complete
        pooled_current *= ~is_complete
    return np.where(pool_count > 1, chdtrc(np.maximum(pool_count - 1, 1), statistic * m / n), 1.0)


def _combine_with_bin_tests(
    p_values: NDArray[np.float64], bins: OccupiedBins, bin_counts: NDArray[np.intp]
) -> NDArray[np.float64]:
    """Return the minimum of `p_values` and each pair's Bonferroni-adjusted per-bin p-values.

    Each bin has a two-sided binomial test, multiplied by its pair's number of occupied bins.
    """
    n, m = bins.current_rows[bins.pair], bins.development_rows[bins.pair]
    current, baseline = bins.current * n, bins.development * m
    pooled_share = (current + baseline) / (n + m)
    deviance = 2 * (
        current * np.log(np.where(current > 0, bins.current / pooled_share, 1))
        + baseline * np.log(np.where(baseline > 0, bins.development / pooled_share, 1))
    )
    # A binomial tail is at least Φ(-√deviance) (Zubkov and Serov, 2013), which rules out nearly
    # every bin before the costly exact tail.
    tail_counts = 2 * np.maximum(bin_counts, 1)
    candidates = np.flatnonzero(deviance > (ndtri(p_values / tail_counts) ** 2)[bins.pair])
    n, m, current, baseline = (
        n[candidates],
        m[candidates],
        current[candidates],
        baseline[candidates],
    )
    has_increased = current * m > baseline * n
    tail = betainc(
        np.where(has_increased, current, baseline),
        np.where(has_increased, baseline, current) + 1,
        np.where(has_increased, n, m) / (n + m),
    )
    pair = bins.pair[candidates]
    np.minimum.at(min_p_values := p_values.copy(), pair, tail * tail_counts[pair])
    return min_p_values
