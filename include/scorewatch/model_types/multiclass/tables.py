"""The exported confusion matrix, and each class's curves."""

from collections.abc import Iterator
from functools import partial

import pyarrow as pa

from scorewatch.metrics.results import Performance
from scorewatch.model_types.binary.tables import CURVES, CurveRows
from scorewatch.model_types.multiclass.stored import against_the_rest, confusion_cells
from scorewatch.queries.measurements import TableRow
from scorewatch.queries.reader import History
from scorewatch.queries.tables import of_cohorts


def band_names(history: History, name: str) -> list[str]:
    """The bins of this class's probability."""
    layout = history.snapshot
    return layout.columns[layout.subjects.index(history.model.score.columns[name])].labels


def _of_each_class(columns: str, points: CurveRows, history: History) -> pa.Table:
    """With the columns of a binary model's table, so that one program reads both."""

    def rows(performance: Performance) -> Iterator[TableRow]:
        for name, own in against_the_rest(history.model, performance).items():
            yield from ((*point, name) for point in points(own, band_names(history, name)))

    return of_cohorts(f"{columns} class:s", rows)(history)


def _confusion(history: History) -> pa.Table:
    cells = partial(confusion_cells, history.model)
    return of_cohorts("actual:s predicted:s accounts:f", cells)(history)


TABLES = {
    "confusion": _confusion,
    **{name: partial(_of_each_class, *curve) for name, curve in CURVES.items()},
}
