"""Find each row's grade, from its name or from its score on a master scale."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from scorewatch.config.columns import Score
from scorewatch.config.grades import RatingGrade, compute_grade_scores
from scorewatch.profiling.binning import build_numeric_bins, get_tolerance_interval
from scorewatch.profiling.labels import format_label_list
from scorewatch.profiling.levels import LevelMatcher, get_dictionary_indices
from scorewatch.schemas.snapshot import Bins, LevelBins
from scorewatch.sources.batch import Batch

# Indices in `score.grades`. `len(score.grades)` means no grade, and `score.withdrawn_index` a
# withdrawn grade.
GradeIndices = NDArray[np.uint8]


@lru_cache
def _get_grade_matcher(grades: tuple[RatingGrade, ...]) -> LevelMatcher:
    return LevelMatcher([grade.name for grade in grades])


def find_named_grade_indices(score: Score, batch: Batch) -> GradeIndices:
    """Return each row's grade index, from the grade names in `score.column`."""
    if (names := batch.levels.get(score.column)) is None:
        return np.full(batch.rows, len(score.grades), np.uint8)
    matcher = _get_grade_matcher(score.grades + score.withdrawn_grades)
    codes = matcher.encode_dictionary(names.dictionary, batch.from_text)
    indices = np.select(
        [codes < len(score.grades), codes < matcher.other],
        [codes, score.withdrawn_index],
        len(score.grades),
    )
    return indices.astype(np.uint8).take(get_dictionary_indices(names))


def get_named_grade_scores(score: Score, batch: Batch) -> NDArray[np.float64]:
    """Return the score of each row's named grade, or NaN if it is missing, unknown or withdrawn."""
    return np.append(compute_grade_scores(score.grades), [np.nan, np.nan]).take(
        find_named_grade_indices(score, batch)
    )


def describe_unknown_grades(score: Score, batches: Sequence[Batch]) -> str | None:
    """Describe the rows whose grade the model file does not list, or return None if none exist."""
    matcher, column = _get_grade_matcher(score.listed_grades), score.column
    unknown = [
        names.filter(matcher.of_rows(names, batch.from_text) == matcher.other)
        for batch in batches
        for names in [batch.levels[column]]
    ]
    if not (count := sum(map(len, unknown))):
        return None
    return f"{count:,} rows whose {column!r}{format_label_list(unknown)} is not in 'score.grades'"


def _compute_scale_edges(score: Score, grades: Sequence[RatingGrade]) -> list[float]:
    """Return a master scale's edges, ascending. A score equal to `up_to` is in that grade."""
    side = 0 if score.higher_is_safer else 1
    return sorted(
        get_tolerance_interval(grade.up_to)[side]
        for grade in grades[:-1]
        if grade.up_to is not None
    )


def find_scale_grade_indices(score: Score, values: NDArray[np.float64]) -> GradeIndices:
    """Return the master scale's grade index for each of `values`. NaN has no grade."""
    is_riskier = np.less_equal if score.higher_is_safer else np.greater
    indices = np.isnan(values).view(np.uint8) * np.uint8(len(score.grades))
    for edge in _compute_scale_edges(score, score.grades):
        indices += is_riskier(values, edge).view(np.uint8)
    return indices


def is_defaulted_or_withdrawn(score: Score, indices: GradeIndices) -> NDArray[np.bool_]:
    return (indices >= len(score.performing)) & (indices != len(score.grades))


def build_grade_bins(score: Score) -> Bins:
    """Build the score's bins, with one for each performing grade."""
    names = [grade.name for grade in score.performing]
    if score.has_grade_names:
        edges = compute_grade_scores(score.performing)[:-1]
        return LevelBins(column=score.column, levels=names, complete=True, edges=edges)
    # With no values, the result is one interval, then the special and missing bins.
    bins = build_numeric_bins(score.column, np.zeros(0), score)
    labels = [*(names[::-1] if score.higher_is_safer else names), *bins.labels[1:]]
    return bins.model_copy(
        update={"edges": _compute_scale_edges(score, score.performing), "labels": labels}
    )
