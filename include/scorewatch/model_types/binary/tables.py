"""The exported curves."""

from collections.abc import Callable, Iterable
from functools import partial

import pyarrow as pa

from scorewatch.metrics.results import Performance
from scorewatch.queries.measurements import TableRow
from scorewatch.queries.reader import History
from scorewatch.queries.tables import of_cohorts

# A cohort's rows, given the names of the score's bins.
CurveRows = Callable[[Performance, list[str]], Iterable[TableRow]]

CURVES: dict[str, tuple[str, CurveRows]] = {
    "gains": (
        "depth:f gain:f lift:f perfect:f random:f",
        lambda measured, _: measured.compute_gain_points(),
    ),
    "roc": ("false_positive_rate:f true_positive_rate:f", lambda measured, _: measured.roc),
    "precision_recall": (
        "threshold:f precision:f recall:f",
        lambda measured, _: (
            (point[:3] for point in measured.precision_curve.points)
            if measured.precision_curve
            else ()
        ),
    ),
    "calibration": (
        "bin:s accounts:f bads:f expected_bads:f jeffreys_p:f correlated_p:f",
        lambda measured, labels: (
            (labels[b.index], b.n, b.bads, b.expected, b.jeffreys_p, b.correlated_p)
            for b in measured.bands
        ),
    ),
}


def _curve(columns: str, points: CurveRows, history: History) -> pa.Table:
    labels = history.snapshot.columns[0].labels
    return of_cohorts(columns, lambda measured: points(measured, labels))(history)


TABLES = {
    **{name: partial(_curve, *curve) for name, curve in CURVES.items()},
    "cutoffs": of_cohorts(
        "cutoff:f approval_rate:f net_revenue:f", lambda measured: measured.cutoffs
    ),
}
