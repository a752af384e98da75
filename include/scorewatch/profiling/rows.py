"""Read the fields common to development and deliveries: score, decision, exposure, segments."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scorewatch.config.columns import Cuts, Score
from scorewatch.config.feeds import Selection
from scorewatch.config.model import Model
from scorewatch.ledger.files import get_amount_column, get_probability_columns, get_segment_column
from scorewatch.profiling import grades
from scorewatch.profiling.binning import Weights, get_tolerance_interval, is_special
from scorewatch.profiling.class_probabilities import ClassProbabilities
from scorewatch.profiling.levels import LevelMatcher
from scorewatch.schemas.snapshot import Layout
from scorewatch.sources.arrays import from_numpy
from scorewatch.sources.batch import Batch, Column, ColumnKind


def get_monitored_columns(model: Model) -> list[Column]:
    """Return the columns to read for the score, the features and the segments."""
    features = [
        Column(name, "number" if feature.type == "numeric" else "level")
        for name, feature in model.features.items()
    ]
    segments = get_split_columns(model, model.segments)
    read_as: ColumnKind = "level" if model.score.has_grade_names else "number"
    return [*(Column(name, read_as) for name in model.score.delivered), *features, *segments]


def get_split_columns(model: Model, splits: Mapping[str, Cuts]) -> list[Column]:
    """Return the columns to read for `splits`: the model's segments or fairness attributes."""
    return [
        Column(name, "number" if model.get_binning(name, cuts) else "level")
        for name, cuts in splits.items()
    ]


def get_business_columns(model: Model) -> list[Column]:
    """Return the decision and exposure columns, where the model has them."""
    decision, exposure = model.scores.decision, model.exposure
    return [
        *([Column(decision.column, "level")] if decision else []),
        *([Column(exposure, "number")] if exposure else []),
    ]


def absent_columns(batch: Batch, columns: list[Column]) -> list[str]:
    """Return the sorted names of the `columns` that `batch` lacks."""
    columns_by_kind: dict[str, Any] = {
        "number": batch.numbers,
        "level": batch.levels,
        "id": batch.ids,
        "date": batch.dates,
        "raw": batch.raw,
    }
    return sorted({name for name, kind in columns if name not in columns_by_kind[kind]})


def take_rows(batch: Batch, rows: NDArray[np.intp]) -> Batch:
    """Return a batch of the rows at the indices `rows`. Its `origins` are not updated."""

    def take_from_columns(columns: dict[str, Any]) -> dict[str, Any]:
        return {name: column.take(rows) for name, column in columns.items()}

    field_names = ("numbers", "levels", "ids", "id_zeros", "dates", "raw", "unreadable")
    changes: dict[str, Any] = {
        name: take_from_columns(getattr(batch, name)) for name in field_names
    }
    return replace(batch, rows=len(rows), **changes)


def get_float_column(batch: Batch, name: str) -> NDArray[np.float64]:
    """Return the column `name` as float64, or all NaN if `batch` lacks it."""
    if name not in batch.numbers:
        return np.full(batch.rows, np.nan)
    return batch.numbers[name].astype(np.float64, copy=False)


def _get_score_range(score: Score) -> tuple[float, float]:
    return score.range or ((0, 1) if score.kind == "probability" else (-1e300, 1e300))


def is_in_range(score: Score, values: NDArray[np.float64]) -> NDArray[np.bool_]:
    low, high = _get_score_range(score)
    return (values > get_tolerance_interval(low)[0]) & (values <= get_tolerance_interval(high)[1])


def parse_usable_scores(
    score: Score, batch: Batch
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Return the scores, with NaN where unusable, and a mask of the invalid rows.

    Special codes and default or withdrawn grades give NaN but are not invalid. A multiclass score
    is the index of the most probable class.
    """
    scores, is_invalid = _parse_scores(score, batch)
    if (is_excluded := find_excluded_rows(score, batch)) is not None:
        scores, is_invalid = np.where(is_excluded, np.nan, scores), is_invalid & ~is_excluded
    return scores, is_invalid


def find_grade_indices(score: Score, batch: Batch) -> grades.GradeIndices:
    """Return each row's grade index, from its grade name or its score on the master scale."""
    if score.has_grade_names:
        return grades.find_named_grade_indices(score, batch)
    return grades.find_scale_grade_indices(score, _parse_scores(score, batch)[0])


def find_excluded_rows(score: Score, batch: Batch) -> NDArray[np.bool_] | None:
    """Return a mask of rows in a default or withdrawn grade, or None if `score` has neither."""
    if not (score.has_default_grade or score.withdrawn_grades):
        return None
    return grades.is_defaulted_or_withdrawn(score, find_grade_indices(score, batch))


def _parse_scores(score: Score, batch: Batch) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Return what `parse_usable_scores` does, without excluding default and withdrawn grades."""
    if score.has_grade_names:
        values = grades.get_named_grade_scores(score, batch)
        return values, np.isnan(values)
    if score.columns:
        probabilities = ClassProbabilities(score.delivered, batch)
        return np.where(
            probabilities.is_usable, probabilities.predict_class_indices(), np.nan
        ), ~probabilities.is_usable
    values = get_float_column(batch, score.column)
    low, high = _get_score_range(score)
    if not score.special and low <= values.min(initial=low) <= values.max(initial=high) <= high:
        return values, np.zeros(len(values), bool)
    in_range = is_in_range(score, values)
    special = is_special(values, score.special)
    usable = in_range & ~special
    return np.where(usable, values.clip(low, high), np.nan), ~(in_range | special)


class Selector:
    """Selects the rows whose `selection.column` has one of `selection.values`."""

    def __init__(self, selection: Selection) -> None:
        self.column = selection.column
        self._matcher = LevelMatcher(selection.values)

    def __call__(self, batch: Batch) -> NDArray[np.bool_] | None:
        """Return a mask of the selected rows, or None if `batch` lacks the column."""
        if self.column not in batch.levels:
            return None
        return self._matcher.matches(batch.levels[self.column], batch.from_text)


def build_ledger_columns(
    model: Model, batch: Batch, scores: NDArray[np.float64], segment_codes: list[NDArray[np.intp]]
) -> dict[str, Any]:
    """Return the ledger columns that development and deliveries have in common."""
    columns: dict[str, Any] = {"score": scores}
    for name, delivered in zip(
        get_probability_columns(model), model.score.columns.values(), strict=True
    ):
        columns[name] = get_float_column(batch, delivered).clip(0, 1)
    if model.score.grades:
        columns["grade"] = find_grade_indices(model.score, batch)
    if model.exposure and (amount := get_amount_column(model)):
        columns[amount] = get_float_column(batch, model.exposure)
    for name, codes in zip(model.segments, segment_codes, strict=True):
        columns[get_segment_column(name)] = codes.astype(np.uint8)
    return {name: from_numpy(column) for name, column in columns.items()}


def get_ledger_weights(table: pa.Table) -> Weights:
    return table["weight"].to_numpy() if "weight" in table.schema.names else None


def sum_cells_by_segment(
    layout: Layout, table: pa.Table, cells: NDArray[Any] | int, cell_count: int, weights: Weights
) -> NDArray[Any]:
    """Sum the ledger's rows, or their `weights`, into shape (segment_count, cell_count).

    `cells` has each row's cell index, or one index for all rows.
    """
    splits = [(np.zeros(len(table), np.intp), 1)] + [
        (table[get_segment_column(bins.column)].to_numpy().astype(np.intp), len(bins.labels))
        for bins in layout.segment_columns
    ]
    sums = [
        np.bincount(codes * cell_count + cells, weights, segment_count * cell_count)
        for codes, segment_count in splits
    ]
    return np.concatenate(sums).reshape(-1, cell_count)
