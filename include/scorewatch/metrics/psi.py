"""The Population Stability Index, bin by bin. Needs NumPy alone, so that pages load quickly."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

MIN_SMOOTHED_SHARE = 0.0001


@dataclass(frozen=True)
class OccupiedBins:
    """Pairs of histograms, flattened to the bins that are non-empty on either side.

    No logarithm is computed for padding, and the padding's width cannot change a sum's rounding.
    """

    in_use: NDArray[np.bool_]  # (..., bins); all false where a side has no rows
    pair: NDArray[np.intp]  # for each bin in use, the flat index of its pair of histograms
    development: NDArray[np.float64]  # for each bin in use, its shares before smoothing
    current: NDArray[np.float64]
    development_rows: NDArray[np.float64]  # for each pair
    current_rows: NDArray[np.float64]

    @classmethod
    def of(
        cls, development: ArrayLike, current: ArrayLike, effective_rows: ArrayLike | None = None
    ) -> OccupiedBins:
        """Build from counts of shape (..., bins), broadcasting `development` with `current`."""
        development, current = np.asarray(development, np.float64), np.asarray(current)
        development_totals, current_totals = (
            sum_last_axis(development),
            current.sum(axis=-1, dtype=np.float64),
        )
        in_use = ((development > 0) | (current > 0)) & (
            (development_totals > 0) & (current_totals > 0)
        )[..., None]
        pair_shape = in_use.shape[:-1]
        pair = np.repeat(np.arange(np.prod(pair_shape, dtype=int)), in_use.sum(axis=-1).ravel())
        shares = development / np.where(development_totals > 0, development_totals, 1)[..., None]
        sample_sizes = (
            development_totals if effective_rows is None else np.asarray(effective_rows, np.float64)
        )
        current_totals = np.broadcast_to(current_totals, pair_shape).ravel()
        return cls(
            in_use=in_use,
            pair=pair,
            development=np.broadcast_to(shares, in_use.shape)[in_use],
            current=np.broadcast_to(current, in_use.shape)[in_use] / current_totals[pair],
            development_rows=np.broadcast_to(sample_sizes, pair_shape).ravel(),
            current_rows=current_totals,
        )

    def compute_smoothed_shares(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return the development and current shares, with empty bins smoothed.

        An empty bin's share is max(0.0001, 0.5 / its side's rows), capped at the other side's
        share.
        """
        return (
            self._smooth_empty_bins(self.development, self.development_rows, self.current),
            self._smooth_empty_bins(self.current, self.current_rows, self.development),
        )

    def _smooth_empty_bins(
        self,
        shares: NDArray[np.float64],
        row_counts: NDArray[np.float64],
        other_shares: NDArray[np.float64],
    ) -> NDArray[np.float64]:
        empty_indices = np.flatnonzero(shares == 0)
        smoothed = shares.copy()
        floor = np.maximum(MIN_SMOOTHED_SHARE, 0.5 / row_counts[self.pair[empty_indices]])
        smoothed[empty_indices] = np.minimum(floor, other_shares[empty_indices])
        return smoothed

    def add_up(self, terms: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return each pair's sum of `terms`, or NaN where a side has no rows."""
        sums = np.bincount(self.pair, terms, len(self.current_rows))
        return np.where(self.in_use.any(axis=-1), sums.reshape(self.in_use.shape[:-1]), np.nan)


def sum_last_axis(counts: NDArray[np.float64]) -> NDArray[np.float64]:
    """Sum the last axis from left to right, so that zero padding cannot change the result."""
    return np.cumsum(counts, axis=-1)[..., -1]


def compute_psi_contributions(
    development: ArrayLike, current: ArrayLike, effective_rows: ArrayLike | None = None
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Return each bin's PSI contribution, (a - e) ln(a / e), and whether the bin was smoothed.

    e and a are the development and current shares; counts have their bins on the last axis.
    A bin empty on both sides gives 0, and a side without rows gives NaN throughout.
    `effective_rows` replaces the number of development rows where they are weighted.
    Reference: Yurdakul and Naranjo (2020), Journal of Risk Model Validation 14(4).

    >>> terms, is_smoothed = compute_psi_contributions([50, 50], [100, 0])
    >>> terms.round(4).tolist(), is_smoothed.tolist()
    ([0.3466, 2.2796], [False, True])
    """
    bins = OccupiedBins.of(development, current, effective_rows)
    expected, actual = bins.compute_smoothed_shares()
    terms = np.zeros(bins.in_use.shape)
    terms[~bins.in_use.any(axis=-1)] = np.nan
    terms[bins.in_use] = (actual - expected) * np.log(actual / expected)
    is_smoothed = np.zeros_like(bins.in_use)
    is_smoothed[bins.in_use] = (bins.development == 0) | (bins.current == 0)
    return terms, is_smoothed
