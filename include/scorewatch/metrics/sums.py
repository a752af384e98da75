"""Sums that are bitwise reproducible for any row order and thread count."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

CACHE_ROWS = 1 << 15


def iterate_blocks(*arrays: NDArray[Any]) -> Iterator[tuple[Floats, ...]]:
    """Yield aligned slices of `arrays`, short enough for temporaries to stay in the CPU cache."""
    for start in range(0, len(arrays[0]), CACHE_ROWS):
        yield tuple(array[start : start + CACHE_ROWS] for array in arrays)


def dot(left: Floats, right: Floats) -> float:
    """Return Σ left × right, for arrays in a deterministic order.

    BLAS is avoided, since its rounding depends on the thread count.
    """
    return float(np.einsum("i,i", left, right))


def total(values: Floats) -> float:
    """Return Σ values, independent of their order."""
    return sum_terms(lambda block: block, values)


def sum_terms(term: Callable[..., Floats], *arrays: NDArray[Any]) -> float:
    """Return Σ term(*arrays), independent of row order, evaluating one block at a time."""
    max_magnitude = max(
        (_find_max_magnitude(term(*block)) for block in iterate_blocks(*arrays)), default=0.0
    )
    offsets = _compute_rounding_offsets(max_magnitude, len(arrays[0]))
    coarse = fine = 0.0
    for block in iterate_blocks(*arrays):
        coarse_part, fine_part = _split_values(term(*block), offsets)
        coarse += coarse_part.sum()
        fine += fine_part.sum()
    return float(coarse + fine)


def sum_runs(values: Floats, starts: NDArray[np.intp]) -> Floats:
    """Return the sum of each run that begins at one of `starts`, independent of its order."""
    if len(starts) == len(values):
        return values
    coarse, fine = _split_values(
        values, _compute_rounding_offsets(_find_max_magnitude(values), len(values))
    )
    return np.add.reduceat(coarse, starts) + np.add.reduceat(fine, starts)


def _find_max_magnitude(values: Floats) -> float:
    return float(max(values.max(initial=0), -values.min(initial=0)))


def _compute_rounding_offsets(max_magnitude: float, count: int) -> tuple[float, float]:
    """Return the constants that round `count` values to a coarse and a fine grid when added."""
    headroom = count.bit_length()
    coarse = math.ldexp(1.5, math.frexp(max_magnitude)[1] + headroom)
    return coarse, math.ldexp(coarse, headroom - 52)


def _split_values(values: Floats, offsets: tuple[float, float]) -> tuple[Floats, Floats]:
    """Split `values` into coarse and fine parts, each rounded so that its sum is exact.

    Reference: Demmel and Nguyen (2013), Fast reproducible floating-point summation.
    """
    coarse = values + offsets[0]
    coarse -= offsets[0]
    fine = values - coarse
    fine += offsets[1]
    fine -= offsets[1]
    return coarse, fine
