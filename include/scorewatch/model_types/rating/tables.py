"""The exported migration matrices."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from scorewatch.config.columns import Score
from scorewatch.metrics.migration import compute_cell_p_values
from scorewatch.model_types.binary.tables import TABLES as BINARY
from scorewatch.model_types.rating.graded_month import HORIZONS, GradedMonth, Matrix, closing_names
from scorewatch.queries.measurements import TableRow
from scorewatch.queries.reader import History
from scorewatch.queries.tables import typed_table

CELL_COLUMNS = "from_grade:s to_grade:s accounts:i p_value:f"


def cells(score: Score, matrix: Matrix) -> Iterator[TableRow]:
    """Empty cells between grades are kept, since they have tests too."""
    names = closing_names(score)
    p_values = {
        at: p for at, p in np.ndenumerate(compute_cell_p_values(matrix.performing(score))) if p == p
    }
    for i, row in enumerate(matrix.counts):
        for j, accounts in enumerate(row if any(row) else ()):
            if accounts or j < len(score.grades):
                yield names[i], names[j], accounts, p_values.get((i, j))


def _migrations(history: History) -> pa.Table:
    return typed_table(
        f"period:s months:i segment:s {CELL_COLUMNS}",
        (
            (str(record.period), months, record.segment, *cell)
            for record in history.records.latest("month end")
            for graded in [GradedMonth.model_validate_json(record.body)]
            for months in HORIZONS
            if (matrix := graded.shown(months))
            for cell in cells(history.model.score, matrix)
        ),
    )


TABLES = BINARY | {"migrations": _migrations}
