"""Count rows by booking decision and cut-off result."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from scorewatch.config.columns import Score
from scorewatch.metrics.scale import predict_bad
from scorewatch.profiling.rows import get_ledger_weights, sum_cells_by_segment
from scorewatch.schemas.snapshot import DECISION_CELLS, Layout


def compute_decision_cells(
    score: Score, scores: NDArray[np.float64], booked: NDArray[np.bool_], cutoff: ArrayLike
) -> NDArray[Any]:
    """Return each row's decision cell, from 0 to 5.

    The cell is 0 if the score passes `cutoff`, 1 if it fails and 2 if either is NaN, plus 3 if the
    row is booked.
    """
    is_unevaluated = (np.isnan(scores) | np.isnan(np.asarray(cutoff))).view(np.uint8)
    fails_cutoff = predict_bad(score, scores, cutoff).view(np.uint8)
    return 3 * booked.view(np.uint8) + fails_cutoff + 2 * is_unevaluated


def count_development_decisions(
    score: Score, layout: Layout, ledger: pa.Table, cutoff: float
) -> list[list[float]]:
    """Return the weighted decision counts, with shape (segment_count, DECISION_CELLS).

    If `ledger` has no `booked` column, every row counts as declined.
    """
    has_decisions = "booked" in ledger.schema.names
    booked = ledger["booked"].to_numpy() if has_decisions else np.zeros(len(ledger), bool)
    cells = compute_decision_cells(score, ledger["score"].to_numpy(), booked, cutoff)
    counts = sum_cells_by_segment(layout, ledger, cells, DECISION_CELLS, get_ledger_weights(ledger))
    return counts.astype(float).tolist()
