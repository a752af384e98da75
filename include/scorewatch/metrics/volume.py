"""Estimate how many rows a delivery should have, from the deliveries before it."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import betainc

from scorewatch.metrics.noise import (
    SAMPLING_DISCOUNT,
    STRICT_NOISE_FACTOR,
    DetectorParameters,
    Floats,
    estimate_noise,
)

# The earlier deliveries, one from each block, whose median is the usual volume.
PEER_COUNT, MIN_PEER_COUNT = 8, 2
# The latest deliveries, whose median excess over their usual volume is the book's growth.
GROWTH_LENGTH = 3
# Demand varies by at least this share from day to day, on top of Poisson noise.
MIN_DISPERSION = 0.1


class Volume(NamedTuple):
    row_count: float
    # The usual volume, raised by recent growth if that brings it nearer to `row_count`.
    expected_row_count: float
    # Two-sided. It is 1 if the book's own history makes this departure normal.
    p_value: float


def measure_volume(
    row_counts: Floats, development_row_counts: Floats, parameters: DetectorParameters
) -> Volume | None:
    """Compare the last of `row_counts` with its peers, or return None if it has too few.

    Both arrays have one item for each consecutive day or month, which is NaN where there was no
    ordinary delivery. Development's deliveries contribute only to the noise.
    """
    expected, peer_counts = _estimate_expected(row_counts, parameters)
    row_count, expected_row_count = row_counts[-1], expected[-1]
    if np.isnan(expected_row_count):
        return None
    development_expected, _ = _estimate_expected(development_row_counts, parameters)
    expected = np.concatenate([development_expected, expected])
    log_ratios = np.log(np.concatenate([development_row_counts, row_counts]) / expected)
    # Only departures in the same direction count, so a busy month end excuses no short file.
    departures = log_ratios * np.sign(log_ratios[-1])
    departures -= SAMPLING_DISCOUNT * (expected**-0.5 - expected_row_count**-0.5).clip(0)
    # Demand has a long upper tail, and repeated rows have a check of their own.
    factor = STRICT_NOISE_FACTOR if log_ratios[-1] > 0 else parameters.noise_factor
    is_normal = departures[-1] <= factor * estimate_noise(departures, parameters)
    p_value = 1 if is_normal else _compute_p_value(row_count, expected_row_count, peer_counts[-1])
    return Volume(row_count, expected_row_count, p_value)


def _estimate_expected(row_counts: Floats, parameters: DetectorParameters) -> tuple[Floats, Floats]:
    """Return each delivery's expected rows, and the number of peers behind that estimate."""
    block_length = parameters.block_length
    peers = _stack_earlier(row_counts, PEER_COUNT * block_length)[:, ::block_length]
    peer_counts = np.isfinite(peers).sum(axis=1, dtype=float)
    usual = np.where(peer_counts >= MIN_PEER_COUNT, _compute_medians(peers), np.nan)
    recent_growth, longer_growth = (
        np.fmax(_compute_medians(_stack_earlier(row_counts / usual, length)), 1)
        for length in (GROWTH_LENGTH, parameters.reference_length)
    )
    # A campaign may end on any day, so only growth that has lasted raises the lower bound.
    lasting_growth = np.minimum(recent_growth, longer_growth)
    return np.clip(row_counts, usual * lasting_growth, usual * recent_growth), peer_counts


def _stack_earlier(series: Floats, length: int) -> Floats:
    """Return the `length` items before each item, oldest first, padded with NaN."""
    return sliding_window_view(np.append(np.full(length, np.nan), series), length)[:-1]


def _compute_medians(rows: Floats) -> Floats:
    """Return `np.nanmedian(rows, axis=1)`, without its warning for a row that is all NaN."""
    ordered, counts = np.sort(rows, axis=1), np.isfinite(rows).sum(axis=1)
    return np.take_along_axis(ordered, np.c_[(counts - 1) // 2, counts // 2], axis=1).mean(axis=1)


def _compute_p_value(row_count: float, expected_row_count: float, peer_count: float) -> float:
    """Test whether one overdispersed Poisson rate gave both the delivery and its peers."""
    dispersion = 1 + expected_row_count * MIN_DISPERSION**2
    observed, pooled = row_count / dispersion, expected_row_count * peer_count / dispersion
    share = 1 / (peer_count + 1)
    tails = betainc(observed, pooled + 1, share), betainc(pooled, observed + 1, 1 - share)
    return float(min(1, 2 * min(tails)))
