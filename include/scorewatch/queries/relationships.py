"""Read the correlations of the watched pairs as a series of deliveries."""

from collections.abc import Mapping
from datetime import date

import numpy as np

from scorewatch.metrics.correlations import (
    PairBaseline,
    PairChange,
    center_pair_sums,
    compute_correlations,
    measure_pair_changes,
)
from scorewatch.metrics.noise import Floats, get_detector_parameters
from scorewatch.queries.delivery_series import (
    get_lookback,
    prepend_development,
    read_development_deliveries,
)
from scorewatch.queries.reader import History
from scorewatch.schemas.snapshot import ALL

# The rows that show whether a pair has recovered, if the reference length has that many.
RECOVERY_ROW_COUNT = 500


class PairSeries:
    """The deliveries up to `last_day`. The snapshot must have pairs."""

    def __init__(self, history: History, last_day: date) -> None:
        relationships, scores = history.snapshot.relationships, history.model.scores
        assert relationships
        self._limits = history.model.limits.relationships
        self._parameters = get_detector_parameters(scores)
        self._baseline = PairBaseline(
            np.array(relationships.columns),
            np.array(relationships.variances),
            np.array(relationships.pairs),
            np.array(relationships.correlations),
            np.array(relationships.noise),
            relationships.rows,
        )
        days = history.judged_days(last_day - get_lookback(scores), last_day)
        sums = {when: day.pair_sums for when, (day, _) in days.items() if day.pair_sums}
        self._moments = self._build_moments(history, sums, last_day) if sums else None

    def _build_moments(
        self, history: History, sums: Mapping[date, list[int]], last_day: date
    ) -> Floats:
        deliveries = [
            history.model.scores.get_delivery_period(day).first.toordinal() for day in sums
        ]
        live = np.add.reduceat(
            center_pair_sums(np.array(list(sums.values()), float), self._baseline),
            np.unique(deliveries, return_index=True)[1],
        )
        day_numbers, _, pair_sums = read_development_deliveries(history, ALL)
        development = pair_sums.astype(float)
        if development.size:
            development = center_pair_sums(development, self._baseline)
        return prepend_development(history, day_numbers, development, live, last_day)[0]

    def measure_changes(self) -> tuple[int, list[PairChange]]:
        """Return the length of the window that shows a break most clearly, and its pairs."""
        if self._moments is None:
            return 0, []
        return measure_pair_changes(self._moments, self._baseline, self._parameters, self._limits)

    def compare_with_development(self, column: int) -> list[PairChange]:
        """Return the pairs of `column` in the latest deliveries, the strongest first."""
        if self._moments is None:
            return []
        totals = np.cumsum(self._moments[::-1][: self._parameters.reference_length], axis=0)
        index = min(int(totals[:, 1].searchsorted(RECOVERY_ROW_COUNT)), len(totals) - 1)
        (current,), (errors,) = compute_correlations(totals[[index]], self._baseline)
        baseline = self._baseline
        changes = [
            PairChange(column, sum(pair) - column, development, correlation, error, 0)
            for pair, development, correlation, error in zip(
                baseline.columns[baseline.pairs].tolist(),
                baseline.correlations,
                current,
                errors,
                strict=True,
            )
            if column in pair and np.isfinite(correlation)
        ]
        return sorted(changes, key=lambda change: -abs(change.reference))
