import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

from scorewatch.metrics.divergences import compute_information_value, compute_stability_metrics
from scorewatch.metrics.psi import compute_psi_contributions
from tests.metrics.books import quick

count = st.one_of(st.integers(0, 6), st.integers(0, 400))
histograms = (
    st.lists(st.tuples(count, count), min_size=1, max_size=12)
    .map(lambda pairs: np.array(pairs).T)
    .filter(lambda both: both.sum(axis=1).all())
)


def figures_of(development, current, rows=None):
    found = compute_stability_metrics([development], [current], None if rows is None else [rows])
    return {name: value.item() for name, value in found.items()}


def plain_p_value(development, current):
    """The documented test, one bin at a time, on SciPy."""
    m, n = development.sum(), current.sum()
    used = [pair for pair in zip(development, current, strict=True) if any(pair)]
    pools, pool = [], np.zeros(2, int)
    for pair in sorted(used, key=lambda pair: pair[0]):
        pool = pool + pair
        if pool[0] * n >= 5 * m:
            pools, pool = [*pools, pool], np.zeros(2, int)
    pearson = 1
    if len(pools) > 1:
        pools[-1] += pool
        pearson = stats.chi2_contingency(pools, correction=False).pvalue
    then, now = np.array(used).T
    binomial = stats.binom(then + now, n / (n + m))
    single = 2 * np.minimum(binomial.cdf(now), binomial.sf(now - 1)).min() * len(used)
    return min(1, 2 * min(pearson, single))


@pytest.mark.parametrize(
    ("development", "current", "psi"),
    [
        ([50, 50], [100, 0], 2.626133),
        ([95, 5], [50, 50], 1.324998),
        ([19800, 200], [40, 60], 2.950345),
        ([100, 0], [0, 100], 10.543652),
        ([50, 50, 0], [0, 0, 100], 9.830944),
        ([50, 50, 0], [40, 40, 20], 0.763960),
        ([500, 500], [8, 2], 0.415888),
    ],
)
def test_psi_of_awkward_histograms(development, current, psi):
    assert figures_of(development, current)["psi"] == approx(psi, abs=1e-6)
    assert compute_psi_contributions(development, current)[0].sum() == approx(psi, abs=1e-6)


def test_a_fill_never_exceeds_the_other_share_and_padding_is_not_marked():
    terms, filled = compute_psi_contributions([999, 1, 0], [10, 0, 0])
    assert terms[1:].tolist() == [0, 0]
    assert filled.tolist() == [False, True, False]


@pytest.mark.parametrize(("development", "current"), [([0, 7], [0, 3]), ([5, 80, 15], [5, 80, 15])])
def test_no_change_gives_psi_0_and_p_1(development, current):
    found = figures_of(development, current)
    assert (found["psi"], found["psi_p_value"]) == (0, 1)


@pytest.mark.parametrize(("development", "current"), [([0, 0], [1, 2]), ([1, 2], [0, 0])])
def test_a_side_without_rows_gives_no_figure(development, current):
    assert np.isnan(list(figures_of(development, current).values())).all()
    assert np.isnan(compute_psi_contributions(development, current)[0]).all()
    assert np.isnan(compute_information_value(development, current))


def test_a_rare_flag_is_significant_though_pooling_hides_it():
    assert figures_of([19800, 200], [40, 60])["psi_p_value"] < 1e-50


@settings(quick, max_examples=200)
@given(histograms)
def test_the_p_value_agrees_with_scipy(both):
    assert figures_of(*both)["psi_p_value"] == approx(plain_p_value(*both), rel=1e-8, abs=1e-300)


def test_the_p_value_agrees_with_scipy_where_little_has_changed():
    random = np.random.default_rng(1)
    shares = random.dirichlet(np.full(9, 0.6), 30)
    development = random.multinomial(5000, shares)
    current = np.stack([random.multinomial(n, shares) for n in (12, 40, 300, 9000)])
    plain = [
        [plain_p_value(*both) for both in zip(development, day, strict=True)] for day in current
    ]
    assert compute_stability_metrics(development, current)["psi_p_value"] == approx(np.array(plain))


@quick
@given(histograms)
def test_divergences_and_entropy_agree_with_scipy(both):
    assert figures_of(*both)["entropy"] == approx(stats.entropy(both[1]))
    development, current = both + 1
    found = figures_of(development, current)
    assert found["kl"] == approx(stats.entropy(development, current))
    assert found["kl_reverse"] == approx(stats.entropy(current, development))
    assert found["psi"] == approx(found["kl"] + found["kl_reverse"])
    assert compute_information_value(development, current) == found["psi"]


def test_padding_and_neighbours_change_no_bit():
    random = np.random.default_rng(2)
    widths = [1, 2, 9, 11, 17, 40]
    in_use = np.arange(52) < np.array(widths)[:, None]
    development = random.uniform(0, 90, (6, 52)) * in_use
    current = random.integers(0, 30, (2, 3, 6, 52)) * in_use
    together = compute_stability_metrics(development, current, np.full(6, 321.5))
    for column, width in enumerate(widths):
        alone = figures_of(development[column, :width], current[1, 2, column, :width], 321.5)
        assert alone == {name: value[1, 2, column] for name, value in together.items()}


@quick
@given(histograms)
def test_weighted_counts_are_as_sure_as_their_effective_rows(both):
    development, current = both
    rows = development.sum()
    assert figures_of(development * 64.0, current, rows) == approx(figures_of(*both))
    assert compute_psi_contributions(development * 64.0, current, rows)[0] == approx(
        compute_psi_contributions(*both)[0]
    )


@quick
@given(st.floats(0.01, 40), st.integers(0, 9))
def test_a_fractional_count_gets_the_continuous_binomial_tail(then, now):
    # Nine current rows make one pool, which leaves the test of single bins.
    counts, rate = np.array([[then, 50 - then], [now, 9 - now]]), 9 / 59
    at_least = np.where(counts[1], stats.beta.cdf(rate, counts[1], counts[0] + 1), 1)
    at_most = stats.beta.sf(rate, counts[1] + 1, counts[0])
    expected = min(1, 8 * min(*at_least, *at_most))
    assert figures_of(counts[0] * 3, counts[1], 50)["psi_p_value"] == approx(expected)


@pytest.mark.parametrize("n", [30, 1000])
def test_an_unchanged_column_is_rarely_significant(n):
    random = np.random.default_rng(3)
    shares = np.tile([0.002, 0.018, 0.08, 0.2, 0.3, 0.4], (20000, 1))
    found = compute_stability_metrics(
        random.multinomial(20000, shares), random.multinomial(n, shares)
    )
    assert (found["psi_p_value"] < 0.01).mean() < 0.01


def test_terms_and_stored_results_load_without_scipy():
    modules = "sys, scorewatch.metrics.psi, scorewatch.metrics.results, scorewatch.metrics.scale"
    code = f"import {modules}; sys.exit('scipy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_no_divergence_is_negative_where_few_rows_leave_most_bins_empty():
    found = compute_stability_metrics([[100] * 20], [[1] * 7 + [0] * 13])
    assert found["kl"].item() == 0
    assert found["kl_reverse"].item() == found["psi"].item() > 0
