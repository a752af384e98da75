"""Migration between grades, and the concentration of accounts across grades.

A matrix has a row for each of the K performing grades, the safest first. Its first K columns are
those grades, and any others hold the accounts that defaulted or left.

Reference: ECB (2019), Instructions for reporting the validation results of internal models, 2.5.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import logit, ndtr, rel_entr, stdtr

from scorewatch.metrics.metric_values import MetricValue, Undefined, divide_or_undefined
from scorewatch.metrics.sums import Floats

# The columns after the grades: accounts without a usable grade, and accounts that have left.
UNRATED, LEFT = "(unrated)", "(left)"
MIN_PAST_MONTHS = 3
# The prior for the month-to-month standard deviation of a move's log-odds, and the prior's weight
# in months against the model's own history.
_PRIOR_DEVIATION, _PRIOR_MONTHS = 0.10, 6
# Lags in months that a month is also compared with, since ratings are reviewed yearly or quarterly.
_SEASONAL_LAGS = ((12,), (3, 6))


def build_notch_matrix(grade_count: int) -> NDArray[np.intp]:
    """Return the K × K matrix of notches moved: positive for downgrades, negative for upgrades."""
    indices = np.arange(grade_count)
    return indices - indices[:, None]


def compute_bandwidths(matrix: ArrayLike) -> tuple[MetricValue, MetricValue]:
    """Return the upper and lower matrix-weighted bandwidths.

    Each is Σ |i - j| N_ij / Σ max(K - i, i - 1) N_ij, over j > i and over j < i respectively.

    >>> compute_bandwidths([[8, 1, 1], [2, 8, 0], [0, 2, 8]])
    (0.75, 0.6666666666666666)
    """
    counts = np.asarray(matrix, float)
    counts, moves = counts[:, : len(counts)], build_notch_matrix(len(counts))
    max_notches = np.abs(moves).max(axis=1, keepdims=True)

    def compute_bandwidth(mask: NDArray[np.bool_], direction: str) -> MetricValue:
        moved_notches, possible_notches = (
            float((counts * distances)[mask].sum()) for distances in (abs(moves), max_notches)
        )
        return divide_or_undefined(
            moved_notches, possible_notches, Undefined(f"no account was {direction}")
        )

    return compute_bandwidth(moves > 0, "downgraded"), compute_bandwidth(moves < 0, "upgraded")


def compute_cell_p_values(matrix: ArrayLike) -> Floats:
    """Return Φ of each cell's z-score: small where it exceeds its neighbour nearer the diagonal.

    >>> compute_cell_p_values([[60, 10, 20, 10], [5, 90, 5, 0], [0, 0, 9, 1]])[0].round(4).tolist()
    [nan, 1.0, 0.0317]
    """
    return ndtr(compute_cell_z_scores(matrix))


def compute_cell_z_scores(matrix: ArrayLike) -> Floats:
    """Return (b - a) / √((a(1 - a) + b(1 - b) + 2ab) / N_i) for the K × K cells, or NaN.

    a is a cell's share of its row, and b that of its neighbour towards the diagonal.
    """
    counts = np.asarray(matrix, float)
    grade_count, accounts = len(counts), counts.sum(axis=1, keepdims=True)
    neighbour_indices = np.arange(grade_count) - np.sign(build_notch_matrix(grade_count))
    with np.errstate(divide="ignore", invalid="ignore"):
        shares = counts[:, :grade_count] / accounts
        neighbour_shares = np.take_along_axis(shares, neighbour_indices, axis=1)
        variance = (
            shares * (1 - shares)
            + neighbour_shares * (1 - neighbour_shares)
            + 2 * shares * neighbour_shares
        ) / accounts
        z = (neighbour_shares - shares) / np.sqrt(variance)
    return np.where((variance > 0) & (build_notch_matrix(grade_count) != 0), z, np.nan)


def compute_variation_coefficient(by_grade: ArrayLike) -> float:
    """Return the coefficient of variation, CV = √(K Σ (R_i - 1/K)²), of the grades' shares R_i."""
    counts = np.asarray(by_grade, float)
    return math.sqrt(len(counts) * ((counts / counts.sum() - 1 / len(counts)) ** 2).sum())


def compute_herfindahl_index(by_grade: ArrayLike) -> MetricValue:
    """Return the Herfindahl index, 1 + ln((CV² + 1) / K) / ln K.

    It is 0 for a uniform distribution over the grades, and 1 if one grade holds everything.

    >>> compute_herfindahl_index([5, 5, 5, 5]), compute_herfindahl_index([10, 10, 0, 0])
    (0.0, 0.5)
    """
    counts = np.asarray(by_grade, float)
    if not counts.sum() > 0:
        return Undefined("the performing grades hold nothing")
    return 1 + math.log((compute_variation_coefficient(counts) ** 2 + 1) / len(counts)) / math.log(
        len(counts)
    )


def compute_concentration_p(by_grade: ArrayLike, in_development: ArrayLike) -> float | None:
    """Return the p-value of an increase in concentration since development.

    It is 1 - Φ(√(K - 1) (CV - CV₀) / √(CV² (½ + CV²))), or None if either side is empty or CV is 0.
    """
    current, baseline = np.asarray(by_grade, float), np.asarray(in_development, float)
    if not (
        current.any() and baseline.any() and (current_cv := compute_variation_coefficient(current))
    ):
        return None
    standard_error = math.sqrt(current_cv**2 * (0.5 + current_cv**2) / (len(current) - 1))
    return float(ndtr((compute_variation_coefficient(baseline) - current_cv) / standard_error))


class MoveRate(NamedTuple):
    """The fraction of accounts with one type of move in a month, against the expected fraction."""

    share: float
    usual: float
    odds_ratio: float
    p_value: float


def compare_move_rate(
    matrix: ArrayLike, past: Mapping[int, ArrayLike], is_move: NDArray[np.bool_]
) -> MoveRate | None:
    """Test the rate of one type of move in `matrix` against earlier months.

    `is_move` marks the move's cells, and `past` is keyed by lag in months. Return None if `matrix`
    is empty or fewer than `MIN_PAST_MONTHS` earlier months have accounts.

    A month's residual is its log-odds of the move minus the log-odds predicted from its mix of
    grades. Student's t-test compares this month's residual with the earlier residuals.

    >>> typical, is_down = [[950, 50], [50, 950]], build_notch_matrix(2) > 0
    >>> past = dict.fromkeys(range(1, 9), typical)
    >>> rate = compare_move_rate([[800, 200], [50, 950]], past, is_down)
    >>> rate.share, round(rate.usual, 3), rate.p_value < 0.001
    (0.1, 0.025, True)
    """
    matrices = {lag: np.asarray(values, float) for lag, values in {0: matrix, **past}.items()}
    months = {lag: counts for lag, counts in matrices.items() if counts.any()}
    if 0 not in months or len(months) <= MIN_PAST_MONTHS:
        return None
    counts = np.array([*months.values()])
    grade_accounts, grade_moves = counts.sum(axis=2), (counts * is_move).sum(axis=2)
    # Shrink each grade's rate towards the overall rate, which matters for a sparse grade.
    overall_rate = grade_moves[1:].sum() / grade_accounts[1:].sum()
    rates = (grade_moves[1:].sum(axis=0) + overall_rate) / (grade_accounts[1:].sum(axis=0) + 1)
    accounts, moves = grade_accounts.sum(axis=1), grade_moves.sum(axis=1)
    observed_log_odds, mix_log_odds = (
        logit((values + 0.5) / (accounts + 1)) for values in (moves, grade_accounts @ rates)
    )
    residuals = dict(zip(months, (observed_log_odds - mix_log_odds).tolist(), strict=True))
    residual = residuals.pop(0)
    expected_residual, variance, degrees_of_freedom = _estimate_expected_residual(
        residual, residuals
    )
    expected_share = 1 / (1 + math.exp(-mix_log_odds[0] - expected_residual))
    observed = np.array([moves[0], accounts[0] - moves[0]])
    deviance = (
        2 * rel_entr(observed, accounts[0] * np.array([expected_share, 1 - expected_share])).sum()
    )
    # Derive the sampling variance from the binomial deviance, since some moves are rare.
    sampling_variance = (residual - expected_residual) ** 2 / max(deviance, 1e-12)
    p_value = 2 * stdtr(
        degrees_of_freedom,
        -abs(residual - expected_residual) / math.sqrt(variance + sampling_variance),
    )
    return MoveRate(
        float(moves[0] / accounts[0]),
        expected_share,
        math.exp(residual - expected_residual),
        float(p_value),
    )


def _estimate_expected_residual(
    residual: float, residuals_by_lag: dict[int, float]
) -> tuple[float, float, int]:
    """Return the expected residual, its prediction variance and the degrees of freedom.

    The expected residual is the past median, or a seasonal lag's value if that is nearer to
    `residual`.
    """
    past_residuals = np.array([*residuals_by_lag.values()])
    median = float(np.median(past_residuals))
    distances = np.abs(past_residuals - median)
    # Exclude outliers from the variance, so that one does not mask the next.
    inlier_distances = distances[
        distances <= 4 * max(1.5 * float(np.median(distances)), _PRIOR_DEVIATION)
    ]
    degrees_of_freedom = _PRIOR_MONTHS + len(inlier_distances) - 1
    variance = (
        float(_PRIOR_MONTHS * _PRIOR_DEVIATION**2 + inlier_distances @ inlier_distances)
        / degrees_of_freedom
    )
    candidates = [(median, variance * (1 + 1.5 / len(inlier_distances)))]
    for lags in _SEASONAL_LAGS:
        if residuals_by_lag.keys() >= {*lags}:
            seasonal_residual = max(
                (residuals_by_lag[lag] for lag in lags),
                key=lambda past_residual: abs(residual - past_residual),
            )
            candidates.append((seasonal_residual, 2 * variance))
    return *min(candidates, key=lambda candidate: abs(residual - candidate[0])), degrees_of_freedom
