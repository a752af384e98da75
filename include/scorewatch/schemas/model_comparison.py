"""The comparison of two models on the same accounts, for outcomes that are not binary."""

from typing import NamedTuple

from scorewatch.metrics.comparison import Difference


class MetricDifference(NamedTuple):
    # The difference in a metric for which higher is better.
    difference: Difference
    # The verb phrase for the better model, like "misses by less".
    verb: str
    style: str


class ModelComparison(NamedTuple):
    n: int
    leads: list[MetricDifference]
    # The metrics of the first model, then those of the second.
    figures: list[dict[str, float]]
