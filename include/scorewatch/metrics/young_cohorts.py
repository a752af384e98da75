"""Test whether immature cohorts are going bad faster than their scores predict."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import betainc

from scorewatch.metrics.evidence import compute_margin_of_error

# The relative variation of a stable book's bad rate, from factors common to its cohorts.
BAD_RATE_VARIATION = 0.10
REFERENCE_COHORTS = 12
# With fewer mature cohorts than this, earlier immature ones are added to the reference.
MIN_MATURE_COHORTS = 6
# The minimum expected share of a window's bads, so that a few early bads raise no warning.
MIN_EXPECTED_SHARE = 0.02
# Immature reference cohorts with fewer bads than this may only be missing their outcomes.
MIN_INFORMATIVE_BADS = 10


class Curve(NamedTuple):
    """A cohort's bads after 1, 2, ... months on book."""

    bads: Sequence[int]
    # The bads over the whole window: observed if the cohort is mature, otherwise expected.
    in_window: float
    # The share of its accounts that are in earlier cohorts too.
    rescored: float = 0
    # True if its outcomes are complete enough to be a reference for later cohorts.
    is_reference: bool = True
    # The ages at which it had no statuses, so that its bads are undercounted.
    unseen_ages: Sequence[int] = ()


class Run(NamedTuple):
    """The pooled test of the immature cohorts with indices `first` to `last`, inclusive."""

    first: int
    last: int
    bads: int
    due: float
    # True if no reference gives the timing of bads, so that `due` covers the whole window.
    is_whole_window: bool
    # The lower bound of the 90% interval of bads / due, and a p-value adjusted for multiple tests.
    low: float
    p_value: float


def runs(
    mature: Sequence[Curve], young: Sequence[Curve], ages: int, *, is_scaled: bool = True
) -> list[Run]:
    """Test each cohort in `young` alone, and pooled with all later ones.

    `mature` and `young` are ordered oldest first. `ages` is the window's length in months. If
    `is_scaled` is False, each `in_window` is only a cohort size, not a number of bads.

    >>> mature = [Curve([10, 50, 100], 100)] * 12
    >>> [(run.first, run.last, round(run.due), run.p_value < 0.01) for run in
    ...     runs(mature, [Curve([20, 100], 100), Curve([11], 100)], 3)]
    [(0, 0, 50, True), (0, 1, 60, True), (1, 1, 10, False)]
    """
    results: list[Run] = []
    for first in range(len(young)):
        earlier = young[:first] if len(mature) < MIN_MATURE_COHORTS else []
        earlier = [curve for curve in earlier if curve.is_reference]
        reference = [*mature, *earlier][-REFERENCE_COHORTS:]
        expected_shares = [
            _estimate_expected_share(
                reference, curve, ages, has_mature=bool(mature), is_scaled=is_scaled
            )
            for curve in young[first:]
        ]
        for cohort_count in sorted({1, len(expected_shares)}):
            results += _evaluate_run(
                first, young[first : first + cohort_count], expected_shares[:cohort_count]
            )
    # A cohort's test and those of its runs are highly correlated, so the Bonferroni factor counts
    # only cohorts.
    return [run._replace(p_value=min(run.p_value * len(young), 1.0)) for run in results]


class _ExpectedShare(NamedTuple):
    share: float
    # The square of its relative error.
    variance: float


_WHOLE_WINDOW = _ExpectedShare(1, 0)


def _estimate_expected_share(
    reference: Sequence[Curve], curve: Curve, ages: int, *, has_mature: bool, is_scaled: bool
) -> _ExpectedShare | None:
    """Estimate the share of a window's bads expected by the age of `curve`, from `reference`.

    Return None if `is_scaled` is False and the reference is empty or uninformative.
    """
    age = len(curve.bads)
    observations = [
        (cohort.bads[age - 1], cohort.in_window)
        for cohort in reference
        if len(cohort.bads) >= age and age not in cohort.unseen_ages
    ]
    bads, sizes = np.array(observations, np.float64).reshape(-1, 2).T
    is_informative = has_mature or bads.sum() >= MIN_INFORMATIVE_BADS
    if not (sizes.any() and (is_scaled or is_informative)):
        return _WHOLE_WINDOW if is_scaled else None
    share = (bads.sum() + 0.5) / sizes.sum()
    if is_scaled and share >= 1:
        return _WHOLE_WINDOW
    # A default of an account that is scored every month appears in up to `age` cohorts.
    repeats = 1 + curve.rescored * (min(age, len(bads)) - 1)
    means = share * sizes
    # Allow for differences between the reference cohorts in the timing of their bads.
    excess_variance = np.sum((bads - means) ** 2 - means) / np.sum(means**2)
    variance = float(repeats / (bads.sum() + 0.5) + max(excess_variance, 0))
    min_share = (MIN_EXPECTED_SHARE if is_informative else age / ages) if is_scaled else 0
    # If `min_share` replaces a smaller share, rescale the relative error to `min_share`.
    return _ExpectedShare(
        max(float(share), min_share), variance * min(share / (min_share or share), 1) ** 2
    )


def _evaluate_run(
    first: int, curves: Sequence[Curve], expected_shares: Sequence[_ExpectedShare | None]
) -> Iterator[Run]:
    """Yield the pooled test of `curves`, unless a share is None or no bads are expected."""
    shares = [estimate for estimate in expected_shares if estimate]
    if len(shares) < len(curves):
        return
    expected_by_cohort = np.array([curve.in_window for curve in curves]) * [
        estimate.share for estimate in shares
    ]
    bads, expected_bads = sum(curve.bads[-1] for curve in curves), float(expected_by_cohort.sum())
    if expected_bads <= 0:
        return
    repeats = 1 + max(curve.rescored for curve in curves) * (len(curves) - 1)
    # The shares have the same reference cohorts, so their errors are treated as fully correlated.
    relative_variance = (
        BAD_RATE_VARIATION**2
        + float(
            expected_by_cohort @ np.sqrt([estimate.variance for estimate in shares]) / expected_bads
        )
        ** 2
    )
    # The negative binomial's upper tail, with half the probability of exactly `bads` (mid-p).
    overdispersion = relative_variance * expected_bads / repeats
    p_value = (
        float(
            betainc(
                bads / repeats + 0.5, 1 / relative_variance, overdispersion / (1 + overdispersion)
            )
        )
        if bads
        else 1
    )
    low = (
        bads
        / expected_bads
        * float(
            np.exp(-compute_margin_of_error((repeats / max(bads, 1) + relative_variance) ** 0.5))
        )
    )
    is_whole_window = all(estimate == _WHOLE_WINDOW for estimate in shares)
    yield Run(first, first + len(curves) - 1, bads, expected_bads, is_whole_window, low, p_value)
