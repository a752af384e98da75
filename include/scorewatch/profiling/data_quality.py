"""Find the data quality issues in a delivery's rows, by day."""

from collections import Counter
from datetime import date
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from scorewatch.common.addition import added
from scorewatch.common.periods import to_day_number
from scorewatch.config.model import Model
from scorewatch.profiling import rows
from scorewatch.profiling.class_probabilities import ClassProbabilities
from scorewatch.profiling.kernel import Grouping, Kernel, LevelCounter
from scorewatch.profiling.labels import MAX_REPORTED_LABELS
from scorewatch.profiling.levels import get_dictionary_indices
from scorewatch.schemas.day import DataQualityIssues
from scorewatch.schemas.snapshot import LevelBins
from scorewatch.sources.arrays import to_numpy
from scorewatch.sources.batch import NO_DATE, Batch, Column

# At most this many new levels are counted. A column that reaches it holds ids, so none is stored.
MAX_NEW_LEVELS = 100
# A rarer level may be a person's id or name, for example if an export's columns have shifted.
MIN_STORED_LEVEL_ROWS, MIN_STORED_LEVEL_FRACTION = 10, 0.01
_MAX_LEVEL_LENGTH = 60
# By cadence, how many days a row's date may precede its file's day before it counts as misdated.
_MAX_ROW_AGE_DAYS = {"daily": 1, "weekdays": 4, "monthly": 35, "irregular": 366}

RowMask = NDArray[np.bool_]


class DataQualityInspector:
    def __init__(self, model: Model, kernel: Kernel, required: list[Column]) -> None:
        self._model, self._required = model, required
        layout = kernel.layout
        # The columns whose levels are all known, each with the flat index of its `(other)` bin.
        self._complete_columns = [
            (counter, span.start + counter.matcher.other)
            for bins, counter, span in zip(
                layout.columns, kernel.counters, layout.spans, strict=True
            )
            if isinstance(bins, LevelBins) and bins.complete and isinstance(counter, LevelCounter)
        ]

    def __call__(
        self,
        batch: Batch,
        days: list[date],
        by_day: Grouping,
        invalid_scores: RowMask,
        is_excluded: RowMask | None,
        counts: NDArray[np.int64],
    ) -> list[DataQualityIssues]:
        """Return the issues of each of `days`. `counts` has shape (day_count, layout.width)."""
        model, absent = self._model, rows.absent_columns(batch, self._required)
        faults = {}
        if model.score.columns and invalid_scores.any():
            faults = ClassProbabilities(model.score.delivered, batch).faults()
        missing_ids = [0] * len(days)
        if model.id in batch.ids and batch.ids[model.id].null_count:
            missing_ids = by_day.marked(to_numpy(batch.ids[model.id].is_null()))
        issues = [
            DataQualityIssues(
                absent=absent,
                unreadable=unreadable,
                invalid_scores=invalid_count,
                chance_faults=probability_faults,
                missing_ids=missing_id_count,
            )
            for unreadable, invalid_count, probability_faults, missing_id_count in zip(
                _count_masks_by_day(batch.unreadable, by_day),
                by_day.marked(invalid_scores),
                _count_masks_by_day(faults, by_day),
                missing_ids,
                strict=True,
            )
        ]
        if model.scores.date in batch.dates and by_day.codes is None:
            dates, delivery_day = batch.dates[model.scores.date], to_day_number(days[0])
            is_misdated = (dates < delivery_day - _MAX_ROW_AGE_DAYS[model.scores.cadence]) | (
                dates > delivery_day + 1
            )
            issues[0].misdated = int(np.count_nonzero(is_misdated & (dates != NO_DATE)))
        for counter, other_index in self._complete_columns:
            for day_index in np.flatnonzero(counts[:, other_index]):
                is_selected = np.ones(batch.rows, bool) if is_excluded is None else ~is_excluded
                if by_day.codes is not None:
                    is_selected &= by_day.codes == day_index
                issues[day_index].new_levels[counter.column.name] = _count_new_levels(
                    batch, counter, is_selected
                )
        return issues


def _count_masks_by_day(masks: dict[Any, RowMask], by_day: Grouping) -> list[dict[Any, int]]:
    """Return, for each day, the number of True rows in each of `masks`, omitting zeros."""
    counts = {key: by_day.marked(values) for key, values in masks.items()}
    return [
        {key: values[day] for key, values in counts.items() if values[day]}
        for day in range(by_day.size)
    ]


def _count_new_levels(batch: Batch, counter: LevelCounter, is_selected: RowMask) -> dict[str, int]:
    """Return the row count of each unknown level among the selected rows.

    Names are truncated, and only the first `MAX_NEW_LEVELS` in sort order are returned.
    """
    column = batch.levels[counter.column.name]
    codes = counter.matcher.encode_dictionary(column.dictionary, batch.from_text)
    row_counts = np.bincount(get_dictionary_indices(column)[is_selected], None, len(codes))
    new_indices = np.flatnonzero((codes == counter.matcher.other) & (row_counts > 0))
    names = pc.utf8_slice_codeunits(column.dictionary.take(new_indices), 0, _MAX_LEVEL_LENGTH)
    names = names.dictionary_encode()
    first_indices = pc.bottom_k_unstable(names.dictionary, MAX_NEW_LEVELS)
    totals = np.bincount(to_numpy(names.indices), row_counts[new_indices])[to_numpy(first_indices)]
    return dict(
        zip(names.dictionary.take(first_indices).to_pylist(), map(int, totals), strict=True)
    )


def merge_quality_issues(first: DataQualityIssues, second: DataQualityIssues) -> DataQualityIssues:
    """Merge the data quality issues of two sets of rows from one day."""
    return DataQualityIssues(
        absent=sorted({*first.absent, *second.absent}),
        unreadable=added(first.unreadable, second.unreadable),
        invalid_scores=first.invalid_scores + second.invalid_scores,
        chance_faults=added(first.chance_faults, second.chance_faults),
        missing_ids=first.missing_ids + second.missing_ids,
        misdated=first.misdated + second.misdated,
        # Truncate alphabetically: truncating by frequency would depend on the batching.
        new_levels={
            column: dict(sorted(levels.items())[:MAX_NEW_LEVELS])
            for column, levels in added(first.new_levels, second.new_levels).items()
        },
    )


def drop_rare_levels(issues: DataQualityIssues, day_row_count: int) -> DataQualityIssues:
    """Return a copy of `issues` with only the new levels that are frequent enough to store.

    The rows of the dropped levels are still counted in the `(other)` bin.
    """
    min_row_count = max(MIN_STORED_LEVEL_ROWS, MIN_STORED_LEVEL_FRACTION * day_row_count)
    levels_by_column = {}
    for column, levels in issues.new_levels.items():
        top_levels = Counter(dict(sorted(levels.items()))).most_common(MAX_REPORTED_LABELS)
        frequent_levels = {
            level: row_count
            for level, row_count in sorted(top_levels)
            if row_count >= min_row_count
        }
        if frequent_levels and len(levels) < MAX_NEW_LEVELS:
            levels_by_column[column] = frequent_levels
    return issues.model_copy(update={"new_levels": levels_by_column})
