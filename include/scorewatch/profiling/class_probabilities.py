"""Validate a multiclass score's class probabilities, and find each row's predicted class."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from scorewatch.schemas.day import ProbabilityError
from scorewatch.sources.batch import Batch

# Covers the rounding error in a sum of float32 values.
_FLOAT_TOLERANCE = 1e-5
_FAULT_DESCRIPTIONS: dict[ProbabilityError, str] = {
    "percent": "seem to be in percent, since they add up to 100",
    "range": "do not all lie from 0 to 1",
    "sum": "do not add up to 1",
}


class ClassProbabilities:
    """A batch's probabilities, of shape (class_count, row_count). An absent column is NaN."""

    def __init__(self, columns: Sequence[str], batch: Batch) -> None:
        self.values = np.empty((len(columns), batch.rows))
        for class_values, name in zip(self.values, columns, strict=True):
            class_values[:] = batch.numbers.get(name, np.nan)
        # The error in the sum if each probability was rounded to two decimals.
        self._sum_tolerance = min(len(columns) // 2 / 100, 0.05) + _FLOAT_TOLERANCE
        with np.errstate(invalid="ignore", over="ignore"):
            self._sums = self.values.sum(axis=0)
        self._max_values = self.values.max(axis=0)
        self._sums_to_one = np.abs(self._sums - 1) <= self._sum_tolerance
        is_in_range = (self.values.min(axis=0) >= -_FLOAT_TOLERANCE) & (
            self._max_values <= 1 + _FLOAT_TOLERANCE
        )
        self.is_usable = self._sums_to_one & is_in_range

    def predict_class_indices(self) -> NDArray[np.uint8]:
        """Return the index of each row's most probable class, the lowest if tied.

        The index is meaningless where `is_usable` is False.
        """
        class_indices = np.zeros(len(self._sums), np.uint8)
        is_later = np.ones(len(self._sums), bool)
        # Several times faster than `argmax` across so few columns.
        for class_values in self.values[:-1]:
            is_later &= class_values != self._max_values
            class_indices += is_later
        return class_indices

    def faults(self) -> dict[ProbabilityError, NDArray[np.bool_]]:
        """Return a disjoint row mask for each fault. Rows with a missing value are in none."""
        is_faulty = ~self.is_usable & ~np.isnan(self.values).any(axis=0)
        is_percent = is_faulty & (np.abs(self._sums / 100 - 1) <= self._sum_tolerance)
        return {
            "percent": is_percent,
            "sum": is_faulty & ~is_percent & ~self._sums_to_one,
            "range": is_faulty & self._sums_to_one,
        }


def describe_probability_fault(columns: Sequence[str], fault: ProbabilityError) -> str:
    """Describe `fault` in a clause that completes "12 rows whose ..."."""
    return f"probabilities ({', '.join(columns)}) {_FAULT_DESCRIPTIONS[fault]}"
