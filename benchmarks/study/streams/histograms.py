"""Histograms and distances, computed independently of Scorewatch."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

DECILES = np.linspace(0.1, 0.9, 9)


def compute_shares(
    values: pd.Series, development: pd.Series, *, has_range_bins: bool = False
) -> NDArray[np.float64]:
    """Return the share of `values` in each bin of `development`, with missing values last.

    A category has a bin for each level, and one for unseen levels. A number is cut at its deciles,
    or at each value if it has at most 10. `has_range_bins` adds a bin below development's minimum
    and one above its maximum.
    """
    observed, reference = values.dropna(), development.dropna()
    if pd.api.types.is_numeric_dtype(development):
        numbers = reference.to_numpy(float)
        distinct_values = np.unique(numbers)
        edges = (
            distinct_values[:-1] if len(distinct_values) <= 10 else np.quantile(numbers, DECILES)
        )
        if has_range_bins:
            edges = np.append(edges, [np.nextafter(numbers.min(), -np.inf), numbers.max()])
        edges = np.unique(edges)
        indices, bin_count = np.searchsorted(edges, observed.to_numpy(float)), len(edges) + 1
    else:
        levels = pd.Index(reference.unique())
        indices, bin_count = levels.get_indexer(pd.Index(observed)) + 1, len(levels) + 1
    counts = np.append(np.bincount(indices, minlength=bin_count), len(values) - len(observed))
    return counts / len(values)


def compute_hellinger_distance(first: NDArray[np.float64], second: NDArray[np.float64]) -> float:
    """Return the Hellinger distance, from 0 to 1, between two arrays of shares."""
    return float(np.linalg.norm(np.sqrt(first) - np.sqrt(second)) / np.sqrt(2))
