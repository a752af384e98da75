"""Compute the migration matrix between two Series of grades."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from scorewatch.api.arguments import build_frame_model
from scorewatch.common.errors import DataError, UsageError
from scorewatch.config.columns import Score
from scorewatch.metrics import migration
from scorewatch.metrics.metric_values import Undefined
from scorewatch.profiling.grades import describe_unknown_grades, find_named_grade_indices
from scorewatch.sources.batch import Column
from scorewatch.sources.frame import normalize_ids, read_frame


def migrations(
    opening: pd.Series[Any], closing: pd.Series[Any], grades: Iterable[Any]
) -> pd.DataFrame:
    """Return account counts by opening grade (rows) and closing grade (columns).

    `opening` and `closing` are Series of grades indexed by account. `grades` is as in a model file.
    `.attrs` has the bandwidths, the closing Herfindahl index and the cells' p-values.
    """
    grades = [str(grade) if isinstance(grade, pd.Interval) else grade for grade in grades]
    score = build_frame_model({"column": "grade", "kind": "grade", "grades": grades}).score
    opening_grades, closing_grades = (
        _to_grade_indices(score, opening, "opening"),
        _to_grade_indices(score, closing, "closing"),
    )
    names, performing_count = [grade.name for grade in score.grades], len(score.performing)
    opening_grades = opening_grades[opening_grades != score.withdrawn_index]
    # Withdrawn grades have the index of the `LEFT` column.
    closing_indices = closing_grades.reindex(opening_grades.index, fill_value=score.withdrawn_index)
    default_indices = range(performing_count, len(names))
    is_absorbed = opening_grades.isin(default_indices) & ~closing_indices.isin(default_indices)
    counts = np.zeros((len(names) + 1, len(names) + 2), int)
    np.add.at(counts, (opening_grades, closing_indices.mask(is_absorbed, opening_grades)), 1)
    matrix = pd.DataFrame(counts[:-1], names, [*names, migration.UNRATED, migration.LEFT])
    metric_values = (
        *migration.compute_bandwidths(counts[:performing_count]),
        migration.compute_herfindahl_index(
            np.bincount(closing_grades, minlength=performing_count)[:performing_count]
        ),
    )
    for name, value in zip(("mwb_upper", "mwb_lower", "herfindahl"), metric_values, strict=True):
        matrix.attrs[name] = np.nan if isinstance(value, Undefined) else value
    p_values, performing_names = (
        migration.compute_cell_p_values(counts[:performing_count]),
        names[:performing_count],
    )
    matrix.attrs["p_values"] = pd.DataFrame(p_values, performing_names, performing_names).to_dict(
        "index"
    )
    return matrix.rename_axis(index="from_grade", columns="to_grade")


def _to_grade_indices(score: Score, grades: pd.Series[Any], name: str) -> pd.Series[int]:
    """Validate `grades`, and return their indices in `score.grades` by normalised account id."""
    if not (isinstance(grades, pd.Series) and grades.index.is_unique):
        raise UsageError(f"give the {name} grades as a Series with one row for each account")
    batches = read_frame(grades.to_frame("grade"), name, [Column("grade", "level")])
    if fault := describe_unknown_grades(score, batches):
        raise DataError(f"The {name} Series has {fault}.")
    indices = np.concatenate([find_named_grade_indices(score, batch) for batch in batches])
    ids = normalize_ids(grades.index, name)
    if not ids.is_unique:
        raise DataError(f"The {name} Series has one id in two spellings, such as 7 and '007'.")
    return pd.Series(indices.astype(int), ids)
