import math

import pytest
from pytest import approx
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

from scorewatch.metrics.evidence import (
    compute_calibration_evidence,
    compute_decline_evidence,
    compute_jeffreys_interval,
)


@pytest.mark.parametrize(
    ("n", "bads", "expected", "target"), [(100, 10, 5, 1), (900, 3, 20, 0.8), (40, 39, 30, 1.1)]
)
def test_calibration_evidence_agrees_with_statsmodels_and_scipy(n, bads, expected, target):
    low, high = proportion_confint(bads, n, alpha=0.1, method="jeffreys")
    due = expected * target
    tail = stats.beta.cdf(due / n, bads + 0.5, n - bads + 0.5)
    assert compute_jeffreys_interval(n, bads) == approx((low, high))
    assert compute_calibration_evidence(n, bads, expected, target) == approx(
        (bads / due, 2 * min(tail, 1 - tail), low * n / due, high * n / due)
    )


def test_no_bads_can_be_too_few_but_never_too_many():
    assert compute_calibration_evidence(1000, 0, 20).p_value < 1e-8
    value, p_value, low, _ = compute_calibration_evidence(1000, 0, 1e-6)
    assert (value, p_value, low) == (0, 1, 0)


def test_bads_where_none_were_expected_are_a_finite_breach():
    value, p_value, low, high = compute_calibration_evidence(50, 2, 0)
    assert p_value == 0
    assert 1000 < low <= value <= high < math.inf


def test_no_accounts_are_no_evidence():
    _, p_value, low, high = compute_calibration_evidence(0, 0, 0)
    assert p_value == 1
    assert low < 0.01 < 100 < high


def test_a_decline_is_a_one_sided_test_with_both_errors():
    low, high = stats.norm.interval(0.9, 0.1 / 0.6, 0.05 / 0.6)
    expected = (0.1 / 0.6, stats.norm.sf(2), low, high)
    assert compute_decline_evidence(0.5, 0.04, 0.6, 0.03, 0.6) == approx(expected)
    assert compute_decline_evidence(0.7, 0.04, 0.6, 0.03, 0.6).p_value == approx(stats.norm.cdf(2))


def test_a_decline_without_error_or_size_stays_finite():
    assert compute_decline_evidence(1, 0, 1, 0, 0) == (0, 1, 0, 0)
    value, p_value, _, _ = compute_decline_evidence(-1, 0, 0, 0, 0)
    assert p_value == 0
    assert 1000 < value < math.inf
