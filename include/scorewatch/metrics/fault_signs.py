"""Recognise the histogram shapes that a broken feed produces."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scorewatch.metrics.noise import DetectorParameters, Floats

# A histogram with fewer rows shows no sign.
MIN_ROW_COUNT = 20
# As shares of the rows, against development: the rise that a sign needs, and the loss that must
# accompany the signs that replace ordinary values.
MIN_SHARE_RISE = 0.2
MIN_SHARE_LOST = 0.05
FROZEN_SHARE = 0.99
OUT_OF_RANGE_SHARE = 0.9


class FaultSign(IntEnum):
    """The codes are stored in findings. Of several signs, the lowest code is reported."""

    NONE = 0
    MISSING = 1
    RECODED = 2
    OUT_OF_RANGE = 3
    FROZEN = 4
    BIN_SPIKE = 5


class BinRoles(NamedTuple):
    """Masks of shape (column_count, bin_count)."""

    # Missing values and special codes.
    missing: NDArray[np.bool_]
    # The two unbounded intervals of a numeric feature.
    outer: NDArray[np.bool_]
    # The bounded intervals that hold more than one value.
    inner: NDArray[np.bool_]
    # The interval that holds zero, which a change of unit does not move.
    zero: NDArray[np.bool_]
    # The bin of a category's other levels.
    other: NDArray[np.bool_]
    # The bins that can hold every row of a sound delivery.
    saturable: NDArray[np.bool_]

    def mark_constants(self, is_constant: NDArray[np.bool_]) -> BinRoles:
        """Return the roles in which these columns, with one value a delivery, may fill any bin."""
        mask = is_constant[:, None]
        return self._replace(inner=self.inner & ~mask, saturable=self.saturable | mask)

    def select(self, columns: NDArray[np.intp]) -> BinRoles:
        return BinRoles(*(mask[columns] for mask in self))


def compute_shares(counts: Floats) -> Floats:
    """Divide by the total on the last axis. An empty histogram gives zeros."""
    totals = counts.sum(axis=-1, keepdims=True)
    return counts / np.where(totals > 0, totals, 1)


def find_fault_signs(counts: Floats, development: Floats, roles: BinRoles) -> NDArray[np.uint8]:
    """Return the `FaultSign` of each histogram, as an array of shape (..., column_count).

    `counts` is (..., column_count, bin_count), and `development` is (column_count, bin_count).
    """
    shares, expected = compute_shares(counts), compute_shares(development)
    rise = shares - expected
    is_unknown = roles.other | ((development == 0) & ~roles.missing & ~roles.outer)
    has_lost_values = (expected * (counts == 0)).sum(axis=-1) >= MIN_SHARE_LOST
    outer_share, expected_outer_share = (
        (compute_shares(histogram * ~(roles.zero | roles.missing)) * roles.outer).sum(axis=-1)
        for histogram in (counts, development)
    )
    # A population moves in waves, so it does not fill one interval at both neighbours' expense.
    is_isolated = np.maximum(np.roll(rise, 1, axis=-1), np.roll(rise, -1, axis=-1)) <= 0
    is_frozen = (shares >= FROZEN_SHARE) & (rise >= MIN_SHARE_LOST) & ~roles.saturable
    conditions = {
        FaultSign.MISSING: (rise * roles.missing).max(axis=-1) >= MIN_SHARE_RISE,
        FaultSign.RECODED: has_lost_values & ((rise * is_unknown).sum(axis=-1) >= MIN_SHARE_RISE),
        FaultSign.OUT_OF_RANGE: has_lost_values
        & (outer_share >= np.maximum(OUT_OF_RANGE_SHARE, expected_outer_share + MIN_SHARE_RISE)),
        FaultSign.FROZEN: is_frozen.any(axis=-1),
        FaultSign.BIN_SPIKE: (roles.inner & is_isolated & (rise >= MIN_SHARE_RISE)).any(axis=-1),
    }
    signs = np.select(list(conditions.values()), list(conditions), FaultSign.NONE)
    return (signs * (counts.sum(axis=-1) >= MIN_ROW_COUNT)).astype(np.uint8)


def remove_recurring_signs(
    signs: NDArray[np.uint8], development_length: int, parameters: DetectorParameters
) -> NDArray[np.uint8]:
    """Clear each sign that is normal for its column. `signs` is (delivery_count, column_count).

    A sign is normal once it has come and gone `recurrence_count` times, or has held for half of
    the history. The first `development_length` deliveries are development's: each of their signs
    counts as one occurrence, and none is a fault.
    """
    faults = signs.copy()
    for sign in np.unique(signs[signs > 0]):
        has_sign = signs == sign
        development, live = np.split(has_sign, [development_length])
        occurrence_count = development.sum(axis=0) + (live[:-1] & ~live[1:]).sum(axis=0)
        is_normal = occurrence_count >= parameters.recurrence_count
        is_normal |= has_sign.sum(axis=0) > parameters.history_length / 2
        faults[has_sign & is_normal] = FaultSign.NONE
    faults[:development_length] = FaultSign.NONE
    return faults
