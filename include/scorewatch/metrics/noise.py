"""Learn how far a series of deliveries normally departs from its own recent past."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scorewatch.config.feeds import Scores

type Floats = NDArray[np.float64]


@dataclass(frozen=True)
class DetectorParameters:
    """Lengths are numbers of deliveries."""

    # The latest deliveries, which are pooled and compared with the reference.
    window_lengths: tuple[int, ...]
    # The deliveries before a window, which are pooled as its reference.
    reference_length: int
    # The deliveries from which noise is learned.
    history_length: int
    # One cycle, such as a week. Each block contributes its peak to the noise, once.
    block_length: int
    # A departure is normal once it has been seen on this many separate occasions.
    recurrence_count: int = 3
    # A change must exceed the noise by this factor.
    noise_factor: float = 1.5

    @property
    def series_length(self) -> int:
        """The number of deliveries that one evaluation reads."""
        return self.history_length + self.reference_length + self.block_length


DAILY_PARAMETERS = DetectorParameters((1, 3, 7), 28, 182, 7)
PERIODIC_PARAMETERS = DetectorParameters((1,), 3, 24, 1)
# In place of `noise_factor` for segments, pairs of columns and rises in volume.
STRICT_NOISE_FACTOR = 2
# A past departure is discounted by this many standard errors of its sampling noise.
SAMPLING_DISCOUNT = 2
# A short history has seen fewer extremes, so its noise is scaled up by this power of the shortfall.
SHORT_HISTORY_EXPONENT = 0.15


def get_detector_parameters(scores: Scores) -> DetectorParameters:
    return DAILY_PARAMETERS if scores.is_daily else PERIODIC_PARAMETERS


def sum_trailing(series: Floats, length: int) -> Floats:
    """Return, for each index on the first axis, the sum of the `length` items that end there.

    >>> sum_trailing(np.array([1.0, 2, 3, 4]), 2).tolist()
    [1.0, 3.0, 5.0, 7.0]
    """
    totals = np.cumsum(series, axis=0)
    return totals - shift_forward(totals, length)


def shift_forward(series: Floats, offset: int) -> Floats:
    """Return the series delayed by `offset` items on the first axis, padded with zeros."""
    shifted = np.zeros_like(series)
    shifted[offset:] = series[: max(len(series) - offset, 0)]
    return shifted


def estimate_noise(departures: Floats, parameters: DetectorParameters) -> Floats:
    """Return the size of departure that has recurred, or 0 where there is no history.

    `departures` has shape (delivery_count, ...), ends with the delivery under test, and is NaN
    where unknown. The result is the `recurrence_count`-th highest peak of a block, or the lowest
    if there are fewer blocks. The latest block is excluded, so a change cannot mask itself.

    >>> estimate_noise(np.array([0.2, 0.9, 0.1, 0.3, 5.0]), PERIODIC_PARAMETERS).round(2).item()
    0.26
    """
    block_length = parameters.block_length
    past = departures[:-block_length][-parameters.history_length :]
    padding = np.full((block_length - len(past) % block_length, *past.shape[1:]), np.nan)
    blocks = np.concatenate([padding, past]).reshape(-1, block_length, *past.shape[1:])
    # NaN sorts last.
    peaks = -np.sort(-np.fmax.reduce(blocks, axis=1), axis=0)
    recurring = np.fmax(np.fmin.reduce(peaks[: parameters.recurrence_count], axis=0), 0)
    history_share = np.isfinite(peaks).sum(axis=0) * block_length / parameters.history_length
    return recurring / np.clip(history_share, 1e-9, 1) ** SHORT_HISTORY_EXPONENT
