"""Fit a target by least squares as a sum of one effect for each bin of each feature."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# Up to this many features are all fitted, given `_ROWS_PER_BIN_WITHOUT_SELECTION`.
MAX_FEATURES_WITHOUT_SELECTION = 32
MAX_SELECTED_FEATURES = 256
_ROWS_PER_BIN_WITHOUT_SELECTION = 10
_MIN_ROWS_PER_BIN = 2
# The family-wise significance level of each round of forward selection.
_SELECTION_SIGNIFICANCE = 0.05
_FIRST_ROUND_SIZE = 8
# Selection stops when the residual sum of squares is below this fraction of the total.
_EXACT_FIT_TOLERANCE = 1e-10
_SOLVER_TOLERANCE = 1e-9
_MAX_SOLVER_ITERATIONS = 100

type BinCodes = NDArray[np.integer[Any]]


class AdditiveFit(NamedTuple):
    # By feature index, each bin's effect: mean 0 over the rows, and NaN for a bin without rows.
    effects: dict[int, NDArray[np.float64]]
    adjusted_r_squared: float


def fit_additive_model(
    codes: Sequence[BinCodes], bin_counts: Sequence[int], target: NDArray[np.float64]
) -> AdditiveFit:
    """Return the least-squares effects of the features' bins on `target`.

    `codes[i]` holds each row's bin of feature i, from 0 to `bin_counts[i]` - 1. Where there are
    too many features to fit them all, forward selection adds the significant ones in rounds of
    doubling size. A feature that is not selected has no entry in `effects`.

    >>> codes = [np.array([0, 0, 1, 1] * 20), np.array([0, 1, 0, 1] * 20)]
    >>> fit = fit_additive_model(codes, [2, 2], 10.0 * codes[0] + 4.0 * codes[1])
    >>> [effects.round(6).tolist() for effects in fit.effects.values()]
    [[-5.0, 5.0], [-2.0, 2.0]]
    """
    row_count = len(target)
    if row_count < 2 or np.ptp(target) == 0:
        return AdditiveFit({}, 0.0)
    centred = target - target.mean()
    total_squares = float(centred @ centred)
    histograms = [
        np.bincount(feature_codes, minlength=bin_count)
        for feature_codes, bin_count in zip(codes, bin_counts, strict=True)
    ]
    degrees = np.array([np.count_nonzero(histogram) - 1 for histogram in histograms], int)
    if (
        len(codes) <= MAX_FEATURES_WITHOUT_SELECTION
        and degrees.sum() * _ROWS_PER_BIN_WITHOUT_SELECTION <= row_count
    ):
        selected = list(range(len(codes)))
        effects, residuals = _solve_least_squares(codes, histograms, selected, centred)
    else:
        selected, effects, residuals = [], {}, centred
        while residuals @ residuals > _EXACT_FIT_TOLERANCE * total_squares and (
            additions := _select_features(codes, histograms, degrees, selected, residuals)
        ):
            selected = sorted(selected + additions)
            effects, residuals = _solve_least_squares(codes, histograms, selected, centred)
    residual_variance = residuals @ residuals / (row_count - 1 - degrees[selected].sum())
    return AdditiveFit(effects, max(0.0, float(1 - residual_variance / centred.var(ddof=1))))


def _select_features(
    codes: Sequence[BinCodes],
    histograms: list[NDArray[np.intp]],
    degrees: NDArray[np.int_],
    selected: list[int],
    residuals: NDArray[np.float64],
) -> list[int]:
    """Return the next features to fit: those whose bins explain most of `residuals`."""
    from scipy.special import chdtri

    round_size = min(max(_FIRST_ROUND_SIZE, len(selected)), MAX_SELECTED_FEATURES - len(selected))
    if round_size == 0:
        return []
    candidates = np.setdiff1d(np.flatnonzero(degrees), selected)
    explained = np.zeros(len(candidates))
    for position, index in enumerate(candidates):
        sums = np.bincount(codes[index], residuals, len(histograms[index]))
        explained[position] = sums @ (sums / np.maximum(histograms[index], 1))
    excess = explained / residuals.var() - chdtri(
        degrees[candidates], _SELECTION_SIGNIFICANCE / len(codes)
    )
    ranked = candidates[np.argsort(-excess, kind="stable")][: np.count_nonzero(excess > 0)]
    parameter_counts = degrees[selected].sum() + degrees[ranked].cumsum()
    additions: list[int] = ranked[parameter_counts * _MIN_ROWS_PER_BIN < len(residuals)].tolist()
    return additions[:round_size]


def _solve_least_squares(
    codes: Sequence[BinCodes],
    histograms: list[NDArray[np.intp]],
    selected: list[int],
    target: NDArray[np.float64],
) -> tuple[dict[int, NDArray[np.float64]], NDArray[np.float64]]:
    """Return the `selected` features' effects and the residuals, for a `target` with mean 0.

    Collinear features share their effect equally, since LSMR finds the minimum-norm solution.
    """
    from scipy.sparse import csr_array
    from scipy.sparse.linalg import lsmr

    offsets = np.cumsum([0, *(len(histograms[index]) for index in selected)], dtype=np.int32)
    # Columns of unit norm make the iteration count depend only on the features' correlation.
    scales = np.concatenate([np.maximum(histograms[index], 1) for index in selected]) ** -0.5
    columns = np.stack([codes[index] for index in selected], axis=1) + offsets[:-1]
    row_offsets = np.arange(0, columns.size + 1, len(selected), dtype=np.int32)
    design = csr_array(
        (scales[columns.ravel()], columns.ravel(), row_offsets), (len(target), len(scales))
    )
    solution = lsmr(
        design,
        target,
        atol=_SOLVER_TOLERANCE,
        btol=_SOLVER_TOLERANCE,
        maxiter=_MAX_SOLVER_ITERATIONS,
    )[0]
    effects = {
        index: np.where(
            histograms[index] > 0, values - np.average(values, weights=histograms[index]), np.nan
        )
        for index, values in zip(selected, np.split(solution * scales, offsets[1:-1]), strict=True)
    }
    return effects, target - design @ solution
