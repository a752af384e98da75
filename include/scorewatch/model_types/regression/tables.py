"""Predicted against realised, as exports."""

from collections.abc import Iterator

import pyarrow as pa

from scorewatch.metrics.results import Performance
from scorewatch.model_types.regression.details import ValueDetails
from scorewatch.model_types.regression.measuring import band_rows
from scorewatch.model_types.regression.unit import Unit
from scorewatch.queries.reader import History
from scorewatch.queries.tables import of_cohorts


def _calibration(history: History) -> pa.Table:
    return of_cohorts(
        "bin:s accounts:f open:f mean_predicted:f mean_actual:f bias:f bias_se:f bias_p:f",
        lambda performance: band_rows(history.snapshot, performance),
    )(history)


def _confusion(history: History) -> pa.Table:
    def cells(performance: Performance) -> Iterator[tuple[str, str, float]]:
        details = performance.parse_details(ValueDetails)
        names = Unit(details.whole).list_segment_names(history.snapshot, details.pools)
        for predicted, row in zip(names, details.segments, strict=True):
            for actual, accounts in zip(names, row, strict=True):
                if accounts:
                    yield actual, predicted, accounts

    return of_cohorts("actual:s predicted:s accounts:f", cells)(history)


TABLES = {"calibration": _calibration, "confusion": _confusion}
