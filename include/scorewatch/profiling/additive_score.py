"""The score on the scale on which its features' effects add up, and its sums by segment."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scorewatch.config.columns import Score
from scorewatch.config.grades import compute_grade_scores
from scorewatch.config.model import Model
from scorewatch.ledger.files import get_segment_column
from scorewatch.profiling import rows
from scorewatch.profiling.kernel import SINGLE_GROUP, Grouping
from scorewatch.schemas.score_fit import ScoreUnit
from scorewatch.schemas.snapshot import ALL, Layout

# Keeps the log-odds of probabilities 0 and 1 finite.
_MIN_PROBABILITY = 1e-6
# Keeps the square of any score finite.
_MAX_MAGNITUDE = 1e100
# By `score.kind`. Classes have no order, so their score has no single scale.
_UNITS: dict[str, ScoreUnit] = {
    "probability": "log-odds",
    "points": "points",
    "grade": "grades",
    "value": "value",
}


def get_score_unit(model: Model) -> ScoreUnit | None:
    """Return the unit of the model's score attribution, or None if it can have none."""
    return _UNITS.get(model.score.kind) if model.features else None


def to_additive_scale(score: Score, values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return a new array of ledger scores in the unit of `get_score_unit`. NaN stays NaN."""
    if score.has_grade_names:
        return np.interp(
            values, compute_grade_scores(score.grades), np.arange(1, len(score.grades) + 1)
        )
    if score.is_probability:
        odds = values.clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
        odds /= 1 - odds
        return np.log(odds, out=odds)
    return values.clip(-_MAX_MAGNITUDE, _MAX_MAGNITUDE)


def sum_scores(
    score: Score, layout: Layout, ledger_rows: pa.Table, grouping: Grouping = SINGLE_GROUP
) -> NDArray[np.float64]:
    """Return the weight of the scored rows and the sum of their scores on the additive scale.

    The result has shape (grouping.size, segment_count, 2).
    """
    values = to_additive_scale(score, ledger_rows["score"].to_numpy())
    weights: NDArray[Any] | None = rows.get_ledger_weights(ledger_rows)
    if (is_unscored := np.isnan(values)).any():
        values[is_unscored] = 0
        weights = np.where(is_unscored, 0, 1.0 if weights is None else weights)
    if weights is not None:
        values *= weights

    def sum_by_segment(codes: NDArray[Any], segment_count: int) -> NDArray[np.float64]:
        cells = codes.astype(np.intp)
        if grouping.codes is not None:
            cells += grouping.codes * segment_count
        cell_count = grouping.size * segment_count
        sums = [np.bincount(cells, addends, cell_count) for addends in (weights, values)]
        return np.stack(sums, axis=-1).reshape(grouping.size, segment_count, 2)

    segment_sums = [
        sum_by_segment(ledger_rows[get_segment_column(bins.column)].to_numpy(), len(bins.labels))
        for bins in layout.segment_columns
    ]
    if segment_sums:
        overall_sums = segment_sums[0].sum(axis=1, keepdims=True)
    elif grouping.codes is None:
        overall_sums = np.array(
            [[[len(values) if weights is None else weights.sum(), values.sum()]]]
        )
    else:
        overall_sums = sum_by_segment(np.zeros(len(values), np.uint8), 1)
    return np.concatenate([overall_sums, *segment_sums], axis=1)


def to_stored_sums(layout: Layout, sums: NDArray[np.float64]) -> dict[str, tuple[int, float]]:
    """Convert a day's `sum_scores` to `Day.score_sums`, rounding off the effect of row order."""
    return {
        segment: (int(row_count), float(f"{total:.10g}"))
        for segment, (row_count, total) in zip(layout.segments, sums.tolist(), strict=False)
        if row_count or segment == ALL
    }
