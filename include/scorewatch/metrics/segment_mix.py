"""The fraction of a column's shift that is explained by changes in segment sizes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from scorewatch.metrics.psi import compute_psi_contributions


class MixEffect(NamedTuple):
    # From 0 to 1.
    share: float
    # The PSI after reweighting, minus its expected value under sampling noise.
    remaining_psi: float


def compute_mix_effect(
    development: ArrayLike, current: ArrayLike, development_rows: float
) -> MixEffect:
    """Return the share 1 - PSI(development at the current mix) / PSI(development).

    Counts have shape (segments, bins). The expected PSI under sampling noise is first subtracted
    from each PSI. A segment that is absent from development explains none of the shift.

    >>> compute_mix_effect([[800, 200], [200, 800]], [[1440, 360], [40, 160]], 2000).share
    1.0
    >>> compute_mix_effect([[800, 200], [200, 800]], [[950, 50], [600, 400]], 2000).share
    0.0
    """
    development_counts, current_counts = (
        np.asarray(development, np.float64),
        np.asarray(current, np.float64),
    )
    if not (development_counts.any() and current_counts.any()):
        return MixEffect(0.0, 0.0)
    development_totals, current_totals = development_counts.sum(axis=0), current_counts.sum(axis=0)
    segment_counts = np.where(
        development_counts.any(axis=1, keepdims=True), development_counts, development_totals
    )
    reweighted = current_counts.sum(axis=1) @ (
        segment_counts / segment_counts.sum(axis=1, keepdims=True)
    )
    degrees_of_freedom = np.count_nonzero(development_totals + current_totals) - 1
    null_psi = degrees_of_freedom * (1 / current_totals.sum() + 1 / development_rows)
    total_psi, remaining_psi = (
        max(
            float(
                compute_psi_contributions(baseline, current_totals, development_rows)[0].sum()
                - null_psi
            ),
            0.0,
        )
        for baseline in (development_totals, reweighted)
    )
    return MixEffect(
        round(max(1 - remaining_psi / total_psi, 0.0), 6) if total_psi else 0.0, remaining_psi
    )
