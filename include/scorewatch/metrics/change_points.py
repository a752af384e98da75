"""Detect a sudden change in a column's histogram, against that column's own recent past."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc

from scorewatch.metrics.divergences import compute_stability_metrics
from scorewatch.metrics.fault_signs import (
    BinRoles,
    FaultSign,
    compute_shares,
    find_fault_signs,
    remove_recurring_signs,
)
from scorewatch.metrics.noise import (
    SAMPLING_DISCOUNT,
    DetectorParameters,
    Floats,
    estimate_noise,
    shift_forward,
    sum_trailing,
)

# The multiple of the noise that a change with each sign must exceed. Noise does not produce the
# first three. Other changes use `noise_factor`.
NOISE_FACTORS = {
    FaultSign.MISSING: 0,
    FaultSign.RECODED: 0,
    FaultSign.OUT_OF_RANGE: 0,
    FaultSign.FROZEN: 1,
}
# A cluster of accounts imitates a bin spike, which is a sign only from this multiple of noise.
BIN_SPIKE_NOISE_FACTOR = 3
# A feed breaks at once: at least this share of its distance from development comes in one step.
MIN_SUDDEN_SHARE = 1 / 3
# The last delivery must be at this share of its window's distance from the reference.
MIN_PERSISTING_SHARE = 0.5
# An asymptotic p-value may be this many times the exact one.
SCREEN_MARGIN = 100


class Changes(NamedTuple):
    """The latest windows against their references, as arrays of (window_count, column_count)."""

    # NaN where a side has no rows, or where the change is over.
    distance: Floats
    # The distance that the column's own history makes normal.
    normal_distance: Floats
    p_value: Floats
    sign: NDArray[np.uint8]
    # With a last axis of bins: the change in each bin's share.
    share_changes: Floats
    # The number of deliveries from the estimated start of the change to the end of the series.
    duration: NDArray[np.intp]


def convert_psi_to_distance(psi: Floats) -> Floats:
    """Return the Hellinger distance of a small shift with this PSI, since PSI is about 8 H²."""
    return np.sqrt(psi / 8)


def compute_distance(window: Floats, reference: Floats) -> Floats:
    """Return the Hellinger distance between histograms, less the mean that sampling adds.

    Bins are on the last axis. The result is 0 to 1, and NaN where a histogram is empty.

    >>> compute_distance(np.array([9e6, 1e6]), np.array([5e6, 5e6])).round(3).item()
    0.325
    """
    return np.sqrt(np.maximum(_compute_squared_distance(window, reference), 0))


def _compute_squared_distance(window: Floats, reference: Floats) -> Floats:
    row_count, reference_row_count = window.sum(axis=-1), reference.sum(axis=-1)
    degrees_of_freedom = np.count_nonzero(window + reference, axis=-1) - 1
    with np.errstate(divide="ignore", invalid="ignore"):
        overlap = np.sqrt(window * reference).sum(-1) / np.sqrt(row_count * reference_row_count)
        return 1 - overlap - degrees_of_freedom * (1 / row_count + 1 / reference_row_count) / 8


def screen_columns(
    counts: Floats,
    development: Floats,
    roles: BinRoles,
    parameters: DetectorParameters,
    min_distances: Floats,
    significance: float,
) -> NDArray[np.intp]:
    """Return the columns that are worth `measure_changes`, which costs ten times as much.

    A column is kept if a window has a fault sign, or is `min_distances` (window_count,
    column_count) from its unfiltered reference with an asymptotic p-value near `significance`.
    Only the last `reference_length + block_length` deliveries of `counts` are needed.
    """
    windows, references = np.zeros((2, len(parameters.window_lengths), *development.shape))
    for index, length in enumerate(parameters.window_lengths):
        earlier = counts[:-length][-parameters.reference_length :]
        has_reference = earlier.any(axis=(1, 2)).sum() >= parameters.block_length
        windows[index] = counts[-length:].sum(axis=0)
        references[index] = earlier.sum(axis=0) if has_reference else development
    squared = _compute_squared_distance(windows, references)
    degrees_of_freedom = np.count_nonzero(windows + references, axis=-1).clip(2) - 1
    effective_rows = 1 / (1 / windows.sum(axis=-1).clip(1) + 1 / references.sum(axis=-1).clip(1))
    # Freeman and Tukey's statistic.
    p_values = chdtrc(degrees_of_freedom, 8 * effective_rows * squared + degrees_of_freedom)
    is_far = (squared >= min_distances**2) & (p_values < SCREEN_MARGIN * significance)
    return np.flatnonzero((is_far | (find_fault_signs(windows, development, roles) > 0)).any(0))


def measure_changes(
    counts: Floats,
    development: Floats,
    development_length: int,
    roles: BinRoles,
    parameters: DetectorParameters,
) -> Changes:
    """Compare each window that ends with the last delivery with the deliveries before it.

    `counts` is (delivery_count, column_count, bin_count), and begins with `development_length`
    deliveries of development. `development` is its whole histogram, which is the reference while
    there is less than a block of deliveries. A delivery with a fault sign enters neither a
    reference nor the noise.
    """

    def find_faults(length: int) -> NDArray[np.uint8]:
        windows = sum_trailing(counts, length)
        signs = find_fault_signs(windows, development, roles)
        faults = remove_recurring_signs(signs, development_length, parameters)
        return faults * _began_suddenly(signs, windows, length, development)

    delivery_faults = find_faults(1)
    is_sound = delivery_faults == FaultSign.NONE
    # Each column's sound deliveries, in order, after zeros in place of the others.
    order = np.argsort(is_sound, axis=0, kind="stable")
    sound = np.take_along_axis(counts * is_sound[..., None], order[..., None], axis=0)
    references = sum_trailing(sound, parameters.reference_length)
    reference_sizes = sum_trailing(sound.any(axis=-1).astype(float), parameters.reference_length)
    has_last_fault = ~is_sound & (delivery_faults == delivery_faults[-1])
    fault_durations = np.cumprod(has_last_fault[::-1], axis=0).sum(axis=0)
    latest = counts[max(development_length, len(counts) - max(parameters.window_lengths)) :]
    results = []
    single_noise = np.zeros(len(development))
    for length in parameters.window_lengths:
        window = counts[-length:].sum(axis=0)
        last_indexes = len(counts) - 1 - is_sound[-length:].sum(axis=0)
        selected = last_indexes, np.arange(len(window))
        has_reference = (last_indexes >= 0) & (reference_sizes[selected] >= parameters.block_length)
        reference = np.where(has_reference[:, None], references[selected], development)
        departures = _compute_departures(
            sum_trailing(sound, length), shift_forward(references, length), window
        )
        noise = estimate_noise(departures, parameters)
        if length == 1:
            single_noise = noise
        # A weekly pattern cancels only in a regular week, so a window is taken to be no steadier
        # than the independent deliveries that its rows are worth.
        usual_row_count = references[-1].sum(axis=-1) / reference_sizes[-1].clip(1)
        effective_length = (window.sum(axis=-1) / usual_row_count.clip(1)).clip(1, length)
        noise = np.maximum(noise, single_noise / np.sqrt(effective_length))
        # A window that is longer than a fault has its sign only in the last delivery.
        signs = delivery_faults[-1]
        if length > 1:
            signs = np.where(signs, signs, find_faults(length)[-1])
        factors = [NOISE_FACTORS.get(sign, parameters.noise_factor) for sign in signs]
        distance = compute_distance(window, reference)
        is_cluster = (signs == FaultSign.BIN_SPIKE) & (distance < BIN_SPIKE_NOISE_FACTOR * noise)
        signs = signs * ~is_cluster
        # A window that differs only through its earlier deliveries shows a change that is over.
        last_overlap = np.sqrt(compute_shares(counts[-1]) * compute_shares(reference)).sum(axis=-1)
        is_over = 1 - last_overlap < (MIN_PERSISTING_SHARE * distance) ** 2
        results.append(
            (
                np.where(is_over, np.nan, distance),
                noise * factors,
                compute_stability_metrics(reference, window)["psi_p_value"],
                signs,
                compute_shares(window) - compute_shares(reference),
                np.where(fault_durations, fault_durations, _estimate_duration(latest, reference)),
            )
        )
    return Changes(*map(np.array, zip(*results, strict=True)))


def _began_suddenly(
    signs: NDArray[np.uint8], windows: Floats, length: int, development: Floats
) -> NDArray[np.bool_]:
    """Return, by delivery and column, whether the run of equal signs began with a large step."""
    steps = compute_distance(windows, shift_forward(windows, length))
    # The first window has no step, and NaN compares as False.
    is_gradual = steps < MIN_SUDDEN_SHARE * compute_distance(windows, development)
    is_run_start = np.diff(signs, axis=0, prepend=0) != 0
    start_indexes = np.maximum.accumulate(is_run_start * np.arange(len(signs))[:, None], axis=0)
    return ~np.take_along_axis(is_gradual, start_indexes, axis=0)


def _compute_departures(windows: Floats, references: Floats, latest_window: Floats) -> Floats:
    """Return past distances, less the sampling noise that `latest_window` is too large to have."""
    degrees_of_freedom = np.count_nonzero(references, axis=-1).clip(1) - 1
    extra_variance = 1 / windows.sum(axis=-1).clip(1) - 1 / latest_window.sum(axis=-1).clip(1)
    standard_error = np.sqrt(2 * degrees_of_freedom) / 8 * extra_variance.clip(0)
    squared = _compute_squared_distance(windows, references) - SAMPLING_DISCOUNT * standard_error
    return np.sqrt(np.maximum(squared, 0))


def _estimate_duration(counts: Floats, reference: Floats) -> NDArray[np.intp]:
    """Return, by column, how many of the last deliveries in `counts` best differ from `reference`.

    The split maximises the log-likelihood ratio of the deliveries after it.

    >>> counts = np.array([[[50.0, 50]], [[52, 48]], [[90, 10]], [[88, 12]]])
    >>> _estimate_duration(counts, np.array([[500.0, 500]])).tolist()
    [2]
    """
    tails = np.cumsum(counts[::-1], axis=0)
    # Half a row keeps the logarithm finite in each bin that is in use.
    smoothing = np.where(tails[-1] + reference > 0, 0.5, 1e-9)
    log_ratios = np.log(compute_shares(tails + smoothing) / compute_shares(reference + smoothing))
    return (tails * log_ratios).sum(axis=-1).argmax(axis=0) + 1
