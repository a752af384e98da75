"""Find the segments and feature bins of a cohort in which the model is most wrong."""

from collections.abc import Iterator, Mapping

import numpy as np

from scorewatch.config.groups import MIN_GROUP_SIZE
from scorewatch.config.model import Model
from scorewatch.metrics.group_deviations import find_deviating_groups
from scorewatch.metrics.results import Band, Performance
from scorewatch.metrics.sums import Floats
from scorewatch.schemas.cohort import Cohort, Departure
from scorewatch.schemas.snapshot import ALL, Layout

_MOST_KEPT = 8


def departures(
    model: Model, layout: Layout, by_segment: Mapping[str, Cohort], by_outcome: Floats | None
) -> list[Departure]:
    """`by_outcome` has the flat counts of goods, bads and fitted bads, where they are known."""
    whole = by_segment[ALL].performance
    assert whole
    # By column, bin and whether that is a segment: the accounts, bads and fitted bads.
    groups: dict[tuple[str, int, bool], tuple[float, float, float]] = {}
    for split in layout.segment_columns:
        for place, label in enumerate(split.labels):
            if own := by_segment.get(f"{split.column}={label}", Cohort()).performance:
                groups[split.column, place, True] = own.n, own.figures["bads"], _fitted(own, whole)
    for bins, span in zip(layout.columns[1:], layout.spans[1:], strict=True):
        if by_outcome is not None and bins not in layout.segment_columns:
            for place, (goods, bads, fitted) in enumerate(by_outcome[:, span].T.tolist()):
                if goods + bads >= model.get_min_account_count(
                    f"{bins.column}={bins.labels[place]}"
                ):
                    groups[bins.column, place, False] = goods + bads, bads, fitted
    for key in _find_withheld_keys(model, groups, whole.n):
        del groups[key]
    keys, counts = [*groups], np.array([*groups.values()], np.float64).reshape(-1, 3).round(4)
    found = find_deviating_groups(
        counts[:, 0],
        counts[:, 1],
        counts[:, 2],
        whole.design_effects.bads,
        model.limits.calibration.amber,
    )
    return [
        Departure._make((*keys[place], *counts[place].tolist(), q_value))
        for place, q_value in [*found.items()][:_MOST_KEPT]
    ]


def _find_withheld_keys(
    model: Model, groups: Mapping[tuple[str, int, bool], tuple[float, ...]], account_count: float
) -> Iterator[tuple[str, int, bool]]:
    """Yield an attribute's largest group where the cohort less its groups leaves a small one."""
    for attribute in model.fairness:
        sizes = {key: counts[0] for key, counts in groups.items() if key[0] == attribute}
        if sizes and 0 < account_count - sum(sizes.values()) < MIN_GROUP_SIZE:
            yield max(sizes, key=sizes.__getitem__)


def _fitted(segment: Performance, whole: Performance) -> float:
    """Its expected bads, scaled in each score band as the whole cohort's must be to come true."""

    def due(band: Band) -> float:
        return band.n if band.expected is None else band.expected

    scales = {band.index: band.bads / due(band) for band in whole.bands if due(band)}
    return sum(due(band) * scales.get(band.index, 0) for band in segment.bands)
