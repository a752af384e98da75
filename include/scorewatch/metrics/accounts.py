"""The accounts that performance is measured on."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scorewatch.common.errors import DataError
from scorewatch.metrics.sums import Floats, total


@dataclass(frozen=True)
class Accounts:
    """Booked accounts that turned out good or bad, one array element each."""

    score: Floats
    bad: NDArray[np.bool_]
    # Per account, since cut-offs change over time. None where there is no cut-off.
    predicted_bad: NDArray[np.bool_] | None = None
    # Sampling weights: the number of population accounts that each row represents.
    weight: Floats | None = None
    # The account's revenue if it is predicted good. None if no revenue is configured.
    if_accepted: Floats | None = None
    # The account's revenue if it is predicted bad. None means 0.
    if_declined: Floats | None = None
    # False if the revenue is already counted in an earlier row of the same account.
    is_paid: NDArray[np.bool_] | None = None
    # The probability of being reviewed on its day. None without a capacity or without dates.
    reviewed: Floats | None = None

    def __len__(self) -> int:
        return len(self.score)

    def where(self, mask: NDArray[np.bool_]) -> Accounts:
        """Return the accounts for which `mask` is True."""
        indices = np.flatnonzero(mask)
        columns = {
            name: column[indices] for name, column in vars(self).items() if column is not None
        }
        return Accounts(**columns)

    def checked(self) -> Accounts:
        """Validate the scores and weights, and return the accounts whose weight is not 0.

        Raise DataError if a score or weight is not finite, or a weight is negative.
        """
        if invalid_score_count := len(self) - np.count_nonzero(np.isfinite(self.score)):
            raise DataError(f"{invalid_score_count:,} accounts have a missing or infinite score")
        if self.weight is None:
            return self
        if invalid_weight_count := len(self) - np.count_nonzero(
            np.isfinite(self.weight) & (self.weight >= 0)
        ):
            raise DataError(
                f"{invalid_weight_count:,} accounts have a missing, infinite or negative weight"
            )
        return self if self.weight.all() else self.where(self.weight > 0)

    def compute_acceptance_gain(self) -> Floats | None:
        """Return each account's revenue if accepted minus if declined; None without revenue."""
        if self.if_accepted is None:
            return None
        gain = np.asarray(self.if_accepted, np.float64)
        return gain if self.if_declined is None else gain - self.if_declined

    def amounts(self) -> Floats:
        """Return each account's revenue under the cut-off's decision."""
        assert self.if_accepted is not None and self.predicted_bad is not None
        if_declined = 0.0 if self.if_declined is None else self.if_declined
        return np.asarray(np.where(self.predicted_bad, if_declined, self.if_accepted), np.float64)

    def weighted(self, values: Floats) -> Floats:
        return values if self.weight is None else values * self.weight

    def count(self, mask: NDArray[np.bool_] | None = None) -> float:
        """Return the weighted number of accounts, restricted to `mask` if it is given."""
        if self.weight is None:
            return float(len(self) if mask is None else np.count_nonzero(mask))
        return total(self.weight if mask is None else self.weight[mask])

    def compute_mean_standard_error(self, values: Floats, mean: float) -> float | None:
        """Return the standard error of the weighted `mean` of `values`; None for one account."""
        weight_sum = self.count()
        squared_weight_sum = weight_sum if self.weight is None else total(self.weight**2)
        variance = variance_of_mean(
            total(self.weighted(values - mean) ** 2), weight_sum, squared_weight_sum
        )
        return None if variance is None else variance**0.5


def variance_of_mean(scatter: float, weight: float, squared_weight: float) -> float | None:
    """Return the variance of a weighted mean, or None for fewer than two observations.

    `scatter` is Σ w²(x - mean)², `weight` is Σ w and `squared_weight` is Σ w². With equal weights
    the result is s²/n.
    """
    pair_weight = weight * weight - squared_weight
    return scatter / pair_weight if pair_weight > 1e-12 * squared_weight else None
