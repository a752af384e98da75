"""Sum a cohort's outcomes and predictions for each group of each fairness attribute."""

import numpy as np
import pyarrow as pa

from scorewatch.config.model import Model
from scorewatch.ledger.book import Book
from scorewatch.ledger.files import get_group_aliases
from scorewatch.metrics.scale import to_probability
from scorewatch.metrics.sums import Floats
from scorewatch.schemas.snapshot import Snapshot


def sum_outcomes_by_group(
    model: Model, snapshot: Snapshot, book: Book, codes: pa.Table
) -> dict[str, dict[str, Floats]]:
    """Return [account count, outcome sum, prediction sum] by ledger column and group.

    Only measurable accounts are included. The prediction sum is omitted if there are no
    predictions.
    """
    sums_by_column = {}
    for alias, column in get_group_aliases(model).items():
        # The snapshot may lack this attribute's groups if this run's `count` step failed.
        if column not in snapshot.groups:
            continue
        group_codes, group_names = codes[alias], snapshot.groups[column].by_code
        mask = book.is_measurable() & group_codes.is_valid().to_numpy()
        group_indices, scores = (
            group_codes.fill_null(0).to_numpy()[mask].astype(np.intp),
            book.score[mask],
        )
        predicted = to_probability(model.score, scores) if model.has_bads else scores
        weight_arrays = [None, book.value[mask], *([] if predicted is None else [predicted])]
        sums = np.column_stack(
            [np.bincount(group_indices, weights, len(group_names)) for weights in weight_arrays]
        )
        sums_by_column[column] = dict(zip(group_names, sums, strict=True))
    return sums_by_column
