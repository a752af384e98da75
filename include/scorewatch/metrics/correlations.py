"""Detect a sudden loss of correlation between columns, and name the column at fault."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scorewatch.config.limits import RelationshipLimits
from scorewatch.metrics.noise import (
    SAMPLING_DISCOUNT,
    STRICT_NOISE_FACTOR,
    DetectorParameters,
    Floats,
    estimate_noise,
    shift_forward,
    sum_trailing,
)

# A column whose variance is under this share of development's, or over its inverse, has shifted.
# Its correlations would change by that alone, so it is left to the other detectors.
MIN_VARIANCE_RATIO = 0.6
# A fall must significantly exceed this, since real correlations are never constant.
MIN_FALL = 0.1
# A pair is not tested once its reference correlation has drifted under this.
MIN_REFERENCE_CORRELATION = 0.15
# In choosing the column at fault: the share that a weakened pair has lost, and the standard errors
# by which a pair is clearly weakened, or clearly intact.
_WEAKENED_SHARE, _WEAKENED_Z, _INTACT_Z = 0.5, 3, 1.5


class PairBaseline(NamedTuple):
    """Development's statistics. Variables are columns with a number for each bin."""

    # For each variable: its column, and its variance.
    columns: NDArray[np.intp]
    variances: Floats
    # For each pair: its two variables, its correlation, and the variance of that for one row.
    pairs: NDArray[np.intp]
    correlations: Floats
    unit_variances: Floats
    row_count: int


class PairChange(NamedTuple):
    """A pair's correlation in a window. `column` is the one more likely to be at fault."""

    column: int
    partner: int
    reference: float
    current: float
    standard_error: float
    # The fall that the pair's own history makes normal.
    normal_fall: float

    @property
    def pair(self) -> tuple[int, int]:
        return self.column, self.partner

    @property
    def lost_share(self) -> float:
        """The share of the reference that is gone, which is 1 if the sign has reversed."""
        return min(1, 1 - self.current / self.reference)

    @property
    def z_score(self) -> float:
        """The fall beyond `MIN_FALL` in standard errors, or 0 if the fall is normal.

        A wrong join takes a correlation to zero and no further, so a reversal adds no evidence.
        """
        fall = self.lost_share * abs(self.reference)
        return (fall - MIN_FALL) / self.standard_error if fall > self.normal_fall else 0

    def compute_z_score(self, share: float) -> float:
        """Return the standard errors by which the loss exceeds `share` of the reference."""
        excess = 1 - self.current / self.reference - share
        return excess * abs(self.reference) / self.standard_error

    def is_intact(self, share: float) -> bool:
        """Return True if the pair has clearly lost less than `share`."""
        return self.compute_z_score(share) < -_INTACT_Z


def get_window_lengths(parameters: DetectorParameters) -> tuple[int, ...]:
    """Return the detector's windows. A daily feed has a longer one too, for weak pairs."""
    longest = (parameters.reference_length,) if parameters.block_length > 1 else ()
    return *parameters.window_lengths, *longest


def center_pair_sums(sums: Floats, baseline: PairBaseline) -> Floats:
    """Convert each row of `Relationships.sums` to moments about that delivery's own means.

    A row of the result has the degrees of freedom, the independent rows, each variable's sum of
    squares and each pair's sum of products. Rows add up over deliveries.
    """
    variable_count = len(baseline.columns)
    ends = np.cumsum([1, 1, variable_count, variable_count])
    row_counts, independent, totals, squares, products = np.split(sums, ends, axis=1)
    means, (first, second) = totals / row_counts.clip(1), baseline.pairs.T
    centered = squares - totals * means, products - totals[:, first] * means[:, second]
    return np.hstack([(row_counts - 1).clip(0), independent, *centered])


def compute_correlations(moments: Floats, baseline: PairBaseline) -> tuple[Floats, Floats]:
    """Return each pair's correlation and its standard error, as arrays of (row_count, pair_count).

    A correlation is NaN unless both variances are comparable with development's.
    """
    ends = np.cumsum([1, 1, len(baseline.columns)])
    degrees_of_freedom, independent, squares, products = np.split(moments, ends, axis=1)
    ratios = squares / degrees_of_freedom.clip(1) / baseline.variances
    is_comparable = (ratios >= MIN_VARIANCE_RATIO) & (ratios <= 1 / MIN_VARIANCE_RATIO)
    scales = np.sqrt(np.where(is_comparable, squares, np.nan))
    first, second = baseline.pairs.T
    variances = baseline.unit_variances * (1 / independent.clip(1) + 1 / baseline.row_count)
    return products / scales[:, first] / scales[:, second], np.sqrt(variances)


def measure_pair_changes(
    moments: Floats,
    baseline: PairBaseline,
    parameters: DetectorParameters,
    limits: RelationshipLimits,
) -> tuple[int, list[PairChange]]:
    """Return the length of the window that shows a break most clearly, and its pairs.

    `moments` has a row of `center_pair_sums` for each delivery. If no pair has lost
    the amber share of `limits`, the window is the last block.
    """
    signs, development = np.sign(baseline.correlations), np.abs(baseline.correlations)
    length = parameters.reference_length
    recent = compute_correlations(sum_trailing(moments, length), baseline)[0] * signs
    # Development stands in for the deliveries that a reference lacks.
    filled_share = sum_trailing((moments[:, :1] > 0).astype(float), length) / length
    offsets = np.nan_to_num(recent - development) * filled_share
    candidates = {}
    for length in get_window_lengths(parameters):
        current, errors = compute_correlations(sum_trailing(moments, length), baseline)
        references = development + shift_forward(offsets, length)
        extra_errors = SAMPLING_DISCOUNT * (errors - errors[-1]).clip(0)
        noise = estimate_noise(np.abs(references - current * signs) - extra_errors, parameters)
        reference = np.minimum(references[-1], development)
        # Where longer windows follow, one odd delivery must reach the red limit.
        min_lost_share = limits.red if length == 1 < parameters.block_length else 0
        normal_falls = np.maximum(STRICT_NOISE_FACTOR * noise, min_lost_share * reference)
        is_tested = np.isfinite(current[-1]) & (reference >= MIN_REFERENCE_CORRELATION)
        fields = (reference * signs, current[-1], errors[-1], normal_falls)
        columns = (*baseline.columns[baseline.pairs].T, *fields)
        changes = list(
            map(PairChange, *(each[is_tested].tolist() for each in columns), strict=True)
        )
        candidates[length] = changes

    def score_window(length: int) -> tuple[float, bool]:
        severed = find_severed_pairs(candidates[length], limits.amber)
        z_scores = (change.z_score for change in severed if change.z_score > _WEAKENED_Z)
        return max(z_scores, default=0), length == parameters.block_length

    length = max(candidates, key=score_window)
    return length, _orient_pairs(candidates[length])


def find_severed_pairs(changes: list[PairChange], max_lost_share: float) -> list[PairChange]:
    """Return the pairs that have lost `max_lost_share`, and that no path of intact pairs joins.

    A wrong join disconnects a column, or a table of columns, from all the rest. Drift weakens
    single pairs, and leaves their columns connected through others.
    """
    if all(change.lost_share < max_lost_share for change in changes):
        return []
    from scipy.cluster.hierarchy import DisjointSet

    components, severed = DisjointSet(column for change in changes for column in change.pair), []
    # A pair that may look intact only by chance does not connect the columns of a stronger one.
    for change in sorted(
        changes, key=lambda change: (not change.is_intact(max_lost_share), -abs(change.reference))
    ):
        if change.lost_share < max_lost_share:
            components.merge(*change.pair)
        elif not components.connected(*change.pair):
            severed.append(change)
    return severed


def _orient_pairs(changes: list[PairChange]) -> list[PairChange]:
    """Put the more suspect column first: a wrongly joined column loses all of its partners."""
    by_column = defaultdict(list)
    for change in changes:
        for column in change.pair:
            by_column[column].append(change)

    def score_suspicion(column: int) -> tuple[float, ...]:
        """Return a sort key. The score has the lowest index, so a tie goes to a feature."""
        pairs = by_column[column]
        if any(change.is_intact(_WEAKENED_SHARE) for change in pairs):
            # It may have come in one table with the partners that it has kept.
            lost_count = sum(
                change.lost_share > _WEAKENED_SHARE and change.compute_z_score(0) > _WEAKENED_Z
                for change in pairs
            )
            return False, lost_count, lost_count / len(pairs), column
        # The log-likelihood of having lost every partner, against that of having lost none.
        log_ratio = sum(
            change.compute_z_score(0.5) * abs(change.reference) / change.standard_error
            for change in pairs
        )
        return True, log_ratio, column

    suspicions = {column: score_suspicion(column) for column in by_column}
    return [
        change
        if suspicions[change.column] > suspicions[change.partner]
        else change._replace(column=change.partner, partner=change.column)
        for change in changes
    ]
