"""The formulas, against the Basel Committee's table, riskvalidation and SciPy."""

import numpy as np
import pytest
from riskvalidation.validation import rating_system
from riskvalidation.validation.calibration import pd_binomial_vasicek
from scipy import integrate, stats

from scorewatch.metrics.correlated_defaults import compute_correlated_p
from scorewatch.metrics.grades import find_inversions
from scorewatch.metrics.metric_values import Undefined
from scorewatch.metrics.migration import (
    build_notch_matrix,
    compare_move_rate,
    compute_bandwidths,
    compute_cell_p_values,
    compute_concentration_p,
    compute_herfindahl_index,
)

CORRELATIONS = (0, 0.05, 0.1, 0.15, 0.2)
# Basel Committee (2005), Working Paper 14, pages 50 and 51: by PD and accounts, the fewest defaults
# whose tail is 1% or less. The paper's 11 for the 12 is a slip, as the binomial tail shows.
CRITICAL_DEFAULTS = {
    (0.01, 100): (5, 6, 7, 8, 10),
    (0.005, 1000): (12, 20, 29, 37, 45),
    (0.01, 1000): (19, 35, 49, 63, 77),
    (0.05, 1000): (68, 128, 172, 212, 252),
    (0.01, 10_000): (125, 322, 470, 613, 755),
}


@pytest.mark.parametrize(("pd", "accounts"), CRITICAL_DEFAULTS)
def test_the_critical_defaults_are_those_that_the_basel_committee_published(pd, accounts):
    for correlation, critical in zip(CORRELATIONS, CRITICAL_DEFAULTS[pd, accounts], strict=True):
        tails = [
            compute_correlated_p(accounts, bads, pd, correlation)
            for bads in (critical, critical - 1)
        ]
        assert tails[0] <= 0.01 < tails[1]


@pytest.mark.parametrize("correlation", [1e-4, 0.01, 0.12, 0.6])
@pytest.mark.parametrize(
    ("accounts", "bads", "pd"),
    [(5, 5, 0.3), (40, 1, 0.0003), (2000, 3, 0.01), (2000, 55, 0.02), (10**7, 230_000, 0.02)],
)
def test_the_correlated_tail_is_the_integral_at_any_size(accounts, bads, pd, correlation):
    normal, root = stats.norm, (1 - correlation) ** 0.5

    def tail(x):
        rate = normal.cdf((normal.ppf(pd) - correlation**0.5 * x) / root)
        return stats.binom.sf(bads - 1, accounts, rate) * normal.pdf(x)

    x = np.linspace(-9, 9, 72_001)
    expected = integrate.trapezoid(tail(x), x)
    assert compute_correlated_p(accounts, bads, pd, correlation) == pytest.approx(
        expected, abs=1e-9
    )


def test_the_correlated_tail_agrees_with_riskvalidation_and_has_its_extremes():
    expected = pd_binomial_vasicek(800, 30, 0.02, 0.08).p_value
    assert compute_correlated_p(800, 30, 0.02, 0.08) == pytest.approx(expected, abs=1e-7)
    assert (compute_correlated_p(50, 0, 0.1, 0.1), compute_correlated_p(50, 1, 0, 0.1)) == (1, 0)


@pytest.mark.parametrize("grades", [2, 5, 12])
def test_bandwidths_cell_tests_and_concentration_agree_with_riskvalidation(grades):
    random = np.random.default_rng(grades)
    counts = random.poisson(200 * 0.4 ** abs(build_notch_matrix(grades)))
    assert compute_bandwidths(counts) == pytest.approx(
        rating_system.matrix_weighted_bandwidth(counts)
    )
    expected = np.full(counts.shape, np.nan)
    for cell in rating_system.rating_migration_ztests(counts).extras["cells"]:
        expected[cell["from"] - 1, cell["to"] - 1] = cell["p"]
    np.testing.assert_allclose(compute_cell_p_values(counts), expected)
    now, then = counts[0], counts.sum(axis=0)
    assert compute_herfindahl_index(now) == pytest.approx(rating_system.concentration(now)[1])
    assert compute_concentration_p(now, then) == pytest.approx(
        rating_system.rating_hhi(now, then).p_value
    )


def test_a_cell_counts_those_who_defaulted_or_left_among_its_row():
    own, nearer = 30 / 200, 50 / 200
    error = ((own * (1 - own) + nearer * (1 - nearer) + 2 * own * nearer) / 200) ** 0.5
    found = compute_cell_p_values([[50, 30, 20, 100], [0, 0, 0, 0]])
    assert found[0, 1] == pytest.approx(stats.norm.cdf((nearer - own) / error))
    assert np.isnan(found[1]).all()


def test_figures_of_nothing_are_undefined():
    assert all(
        isinstance(each, Undefined)
        for each in (*compute_bandwidths(np.eye(3)), compute_herfindahl_index([0, 0]))
    )


def test_an_inversion_has_the_conditional_binomial_tail():
    (found,) = find_inversions(np.array([300.0, 900]), np.array([12.0, 9]))
    assert found.p_value == pytest.approx(stats.binomtest(12, 21, 0.25, "greater").pvalue)
    assert found.ratio == pytest.approx(4)


def test_a_change_of_mix_is_no_change_of_migration_and_a_season_is_known_from_last_year():
    usual, review = np.array([[9000, 1000], [100, 9900]]), np.array([[6000, 4000], [100, 9900]])
    past, is_down = dict.fromkeys(range(1, 13), usual), build_notch_matrix(2) > 0
    assert compare_move_rate(usual * [[9], [1]], past, is_down).odds_ratio == pytest.approx(1, 0.01)
    assert compare_move_rate(review, past | {5: review}, is_down).p_value < 1e-6
    assert compare_move_rate(review, past | {12: review}, is_down).p_value > 0.5
    assert compare_move_rate(review, {1: usual, 2: usual}, is_down) is None
