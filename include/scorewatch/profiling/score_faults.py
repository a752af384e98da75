"""Detect scores that are measurable, but would bias every later metric if frozen."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scorewatch.config.columns import Score
from scorewatch.config.model import Model
from scorewatch.metrics.ranking import compute_auc
from scorewatch.metrics.scale import to_risk
from scorewatch.profiling.binning import Weights
from scorewatch.profiling.development import compute_baseline_labels
from scorewatch.profiling.labels import Label
from scorewatch.profiling.rows import get_ledger_weights

# A score with no discrimination is rejected in about 1 of 700 samples.
_STANDARD_ERRORS = 3
# Applies to goods and to bads. More rows are not needed to determine the direction.
_MAX_ROWS_PER_CLASS = 50_000


def find_binary_score_fault(score: Score, values: NDArray[np.float64]) -> str | None:
    """Describe the fault if a probability score has no value strictly between 0 and 1."""
    if score.kind != "probability" or ((values > 0) & (values < 1)).any():
        return None
    return describe_binary_scores(repr(score.column))


def describe_binary_scores(columns: str) -> str:
    """Describe score `columns` that contain only 0 and 1, worded to follow "it has"."""
    return (
        f"only 0 and 1 in {columns}. These are decisions, not probabilities: "
        "name the column of scores that they were made from"
    )


def detect_inverted_gini(
    score: Score, values: NDArray[np.float64], labels: NDArray[np.uint8], weights: Weights
) -> float | None:
    """Return the Gini if the bads score significantly safer than the goods, otherwise None."""
    indices_by_class = [
        np.flatnonzero((labels == label) & ~np.isnan(values)) for label in (Label.GOOD, Label.BAD)
    ]
    if not all(map(len, indices_by_class)):
        return None
    indices_by_class = [
        row_indices[:: len(row_indices) // _MAX_ROWS_PER_CLASS + 1]
        for row_indices in indices_by_class
    ]
    risks = np.unique(to_risk(score, values[np.concatenate(indices_by_class)]))
    counts, effective_sizes = [], []
    for row_indices in indices_by_class:
        class_weights = np.ones(len(row_indices)) if weights is None else weights[row_indices]
        risk_indices = risks.searchsorted(to_risk(score, values[row_indices]))
        counts.append(np.bincount(risk_indices, class_weights, len(risks)).astype(float))
        effective_sizes.append(class_weights.sum() ** 2 / (class_weights**2).sum())
    auc = compute_auc(*counts)
    # The standard error of the Mann-Whitney statistic under the null hypothesis, AUC = 0.5.
    standard_error = np.sqrt(
        (sum(effective_sizes) + 1) / (12 * effective_sizes[0] * effective_sizes[1])
    )
    return 2 * auc - 1 if auc + _STANDARD_ERRORS * standard_error < 0.5 else None


def find_direction_fault(model: Model, table: pa.Table, remedy: str) -> str | None:
    """Describe the fault if the score ranks backwards, otherwise return None.

    `table` is a development ledger whose outcomes, if it has any, are binary.
    """
    if "fate" not in table.schema.names:
        return None
    scores, labels = table["score"].to_numpy(), compute_baseline_labels(model, table)
    if (
        gini := detect_inverted_gini(model.score, scores, labels, get_ledger_weights(table))
    ) is None:
        return None
    return (
        f"a score that ranks backwards, with a Gini of {gini:.2f}. {remedy}, "
        "or see whether the labels in 'bad' and 'good' are swapped"
    )
