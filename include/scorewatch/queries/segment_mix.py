"""Measure how much of a column's shift is due to a changed mix of segments."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from scorewatch.common.periods import Period
from scorewatch.metrics.segment_mix import MixEffect, compute_mix_effect
from scorewatch.schemas.snapshot import Snapshot, format_segment_names


def compute_mix_effects(
    snapshot: Snapshot,
    get_counts: Callable[[Period, str], NDArray[np.int64]],
    subject: str,
    period: Period,
) -> dict[str, MixEffect]:
    """Return the effect on `subject` of each other segment column's mix, by that column."""
    span = snapshot.get_column_slice(subject)
    return {
        bins.column: compute_mix_effect(
            [snapshot.development(segment)[span] for segment in format_segment_names(bins)],
            [get_counts(period, segment)[span] for segment in format_segment_names(bins)],
            snapshot.sample_size()[0],
        )
        for bins in snapshot.segment_columns
        if bins.column != subject
    }
