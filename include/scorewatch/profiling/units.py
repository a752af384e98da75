"""Detect scores that were delivered in another unit, such as probabilities in percent.

A range check is not enough: in percent, the safest accounts still lie between 0 and 1. So the
scores are converted from each candidate unit and compared with the development distribution.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import date
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scorewatch.common.periods import to_day_number
from scorewatch.config.columns import Score
from scorewatch.config.model import Model
from scorewatch.profiling import rows
from scorewatch.profiling.binning import is_special
from scorewatch.profiling.by_day import DayNumbers, scan_days
from scorewatch.profiling.counter import DayCounts
from scorewatch.profiling.deliveries import Delivery
from scorewatch.schemas.snapshot import Snapshot
from scorewatch.sources.batch import Batch, Column

Values = NDArray[np.float64]

# Minimum row counts: if some scores are out of range, and if all are in range.
MIN_UNIT_CHECK_ROWS, MIN_IN_RANGE_ROWS = 10, 50
MIN_OUT_OF_RANGE_FRACTION = 0.05
# Ascending KL divergence thresholds. All rows in one of ten equal bins give 2.3.
(
    MAX_IN_RANGE_DIVERGENCE,
    MAX_OUT_OF_RANGE_DIVERGENCE,
    SUSPECT_DIVERGENCE,
    MIN_WRONG_UNIT_DIVERGENCE,
) = 0.05, 0.25, 1.0, 1.5
_MIN_EXPECTED_FRACTION = 1e-4


class Units(NamedTuple):
    """The wrong units in which a model type's score may be delivered."""

    # The inverse conversion of each unit, keyed by the words that follow "seems to be".
    ways_back: dict[str, Callable[[Values], Values]]
    # The minimum row count if no score is out of range.
    fewest_in_range: int = MIN_IN_RANGE_ROWS
    # A column that may have been sent instead of the score, and a predicate for its values.
    other_column: str = ""
    fits_other_column: Callable[[Values], NDArray[np.bool_]] = np.isnan


def find_unit_faults(
    units: Units,
    model: Model,
    snapshot: Snapshot,
    delivery: Delivery,
    counts_by_day: Mapping[date, DayCounts],
) -> dict[date, str]:
    """Return an error message for each day whose scores are in another unit.

    Only days with many invalid scores or a large divergence from development are read again.
    """
    bins = slice(len(snapshot.score_edges) + 1)
    development = snapshot.development()[bins]
    suspect_days = [
        day
        for day, day_counts in sorted(counts_by_day.items())
        if day_counts.rows >= MIN_UNIT_CHECK_ROWS
        and (
            day_counts.flaws.invalid_scores >= MIN_OUT_OF_RANGE_FRACTION * day_counts.rows
            or compute_kl_divergence(day_counts.counts[0, bins], development) >= SUSPECT_DIVERGENCE
        )
    ]
    if not (suspect_days and model.limits.data.check_units):
        return {}

    def count_batch(batch: Batch, dates: DayNumbers | None, _: int) -> NDArray[np.int64]:
        values = rows.get_float_column(batch, model.score.column)
        by_day = (
            values if dates is None else values[dates == to_day_number(day)] for day in suspect_days
        )
        return np.array(
            [
                _count_by_unit(units, model.score, snapshot.score_edges, day_values)
                for day_values in by_day
            ]
        )

    columns = [Column(model.score.column, "number")]
    unit_counts = np.sum(
        list(scan_days(model, replace(delivery, days=suspect_days), columns, count_batch)), 0
    )
    inferred_units = (
        _infer_unit(units, snapshot, day_unit_counts) for day_unit_counts in unit_counts
    )
    return {
        day: f"{model.score.column!r} seems to be {unit}, unlike development's, so no row is used"
        for day, unit in zip(suspect_days, inferred_units, strict=True)
        if unit
    }


def _count_by_unit(units: Units, score: Score, edges: Values, values: Values) -> NDArray[np.int64]:
    """Return the bin counts of `values`, with shape (1 + unit_count, 3, len(edges) + 2).

    Axis 0 is the values as delivered, then as converted from each unit. Axis 1 is all rows, those
    delivered out of range, and those that fit `units.other_column`. The last bin is out of range.
    """
    values = values[~np.isnan(values) & ~is_special(values, score.special)]
    is_out_of_range = ~rows.is_in_range(score, values)
    fits_other = units.fits_other_column(values)
    counts = []
    for converted in (values, *(convert(values) for convert in units.ways_back.values())):
        bins = np.where(rows.is_in_range(score, converted), edges.searchsorted(converted), -1)
        subsets = (bins, bins[is_out_of_range], bins[fits_other])
        counts.append(
            [np.bincount(subset % (len(edges) + 2), None, len(edges) + 2) for subset in subsets]
        )
    return np.array(counts)


def _infer_unit(units: Units, snapshot: Snapshot, unit_counts: NDArray[np.int64]) -> str:
    """Return the unit or other column that explains a day's `unit_counts`, or "" if none does."""
    development = np.append(snapshot.development()[: len(snapshot.score_edges) + 1], 0)
    row_count, out_of_range_count, other_column_count = unit_counts[0].sum(axis=1)
    if row_count < (MIN_UNIT_CHECK_ROWS if out_of_range_count else units.fewest_in_range):
        return ""
    names = list(units.ways_back)
    delivered_divergence, *unit_divergences = (
        compute_kl_divergence(counts, development) for counts in unit_counts[:, 0]
    )
    # In-range scores may be a real shift, so they must match more closely after conversion.
    max_divergence = (
        MAX_OUT_OF_RANGE_DIVERGENCE if out_of_range_count else MAX_IN_RANGE_DIVERGENCE
    ) + len(development) / row_count
    if delivered_divergence >= MIN_WRONG_UNIT_DIVERGENCE and min(unit_divergences) <= min(
        delivered_divergence / 4, max_divergence
    ):
        return names[int(np.argmin(unit_divergences))]
    # Only some source systems may have changed unit, so test the out-of-range rows alone. A special
    # code such as 999 is not matched, since it fills one bin in any unit.
    if out_of_range_count >= max(
        MIN_UNIT_CHECK_ROWS, MIN_OUT_OF_RANGE_FRACTION * row_count
    ) and any(
        compute_kl_divergence(counts, development) <= SUSPECT_DIVERGENCE
        and np.count_nonzero(counts) >= 3
        for counts in unit_counts[1:, 1]
    ):
        return names[int(np.argmin(unit_counts[1:, 1, -1]))]
    return (
        units.other_column
        if other_column_count == row_count and delivered_divergence >= SUSPECT_DIVERGENCE
        else ""
    )


def compute_kl_divergence(counts: NDArray[Any], development: Values) -> float:
    """Return the Kullback-Leibler divergence of `counts` from `development`, in nats."""
    observed = counts[counts > 0] / max(counts.sum(), 1)
    expected = np.maximum(development / development.sum(), _MIN_EXPECTED_FRACTION)[counts > 0]
    return float(observed @ np.log(observed / expected))
