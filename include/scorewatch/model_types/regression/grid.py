"""Merge accounts whose estimates and realised values begin with the same binary digits.

Each grid lies within the next coarser one, so any split of the accounts ends in the same cells.
"""

import numpy as np
from numpy.typing import NDArray

from scorewatch.metrics.sums import Floats

MOST_CELLS = 1_000_000
# A grid is named by the bits that it drops of a float's 64. This one keeps about four decimals.
FINEST = 40

CellColumns = dict[str, Floats]


def on_grid(values: Floats, dropped: int) -> Floats:
    """Each value rounded towards 0, to the edge of its cell."""
    return ((values + 0.0).view(np.int64) >> dropped << dropped).view(np.float64)


def merged(rows: CellColumns, dropped: int) -> tuple[CellColumns, int]:
    """On the finest grid from `dropped` on that has few enough cells, with that grid.

    A cell has its rows' total `weight` and the mean of each other column. Its `spread` is the
    variance of its misses.
    """
    miss, weight = rows["realised"] - rows["estimate"], rows["weight"]
    keys, cell = np.unique(_keys(rows, miss, dropped), return_inverse=True)
    while len(keys) > MOST_CELLS:
        bit = np.uint64(1 << dropped | 1 << (dropped - 32))
        keys, coarser = np.unique(keys & ~bit, return_inverse=True)
        cell, dropped = coarser[cell], dropped + 1
    accounts = np.bincount(cell, weight).astype(np.float64)

    def mean(values: Floats) -> Floats:
        # Taken from the lowest, so that equal values keep their last digit, and so their band.
        lowest = np.full(len(keys), np.inf)
        np.minimum.at(lowest, cell, values)
        return lowest + np.bincount(cell, (values - lowest[cell]) * weight) / accounts

    rows = rows | {"spread": rows["spread"] + (miss - mean(miss)[cell]) ** 2}
    means = {name: mean(column) for name, column in rows.items() if name != "weight"}
    return means | {"weight": accounts}, dropped


def _keys(rows: CellColumns, miss: Floats, dropped: int) -> NDArray[np.uint64]:
    """Misses of two signs never share a cell, so that their sizes add up exactly."""
    high, low = (on_grid(rows[name], dropped).view(np.uint64) for name in ("estimate", "realised"))
    return np.asarray(high | low >> np.uint64(32) | (miss > 0), np.uint64)
