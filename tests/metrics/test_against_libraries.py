"""Performance figures against scikit-learn, SciPy, statsmodels and brute force."""

import math

import numpy as np
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats
from scipy.special import logit
from sklearn import metrics

from tests.metrics.books import EDGES, PD, book, books, measure, quick


def logistic_fits(accounts):
    x, y = logit(accounts.score), accounts.bad.astype(float)
    options = {"family": sm.families.Binomial(), "freq_weights": accounts.weight}
    (shift,) = sm.GLM(y, np.ones(len(y)), offset=x, **options).fit(tol=1e-13).params
    intercept, slope = sm.GLM(y, sm.add_constant(x), **options).fit(tol=1e-13).params
    return {
        "intercept_shift": shift,
        "calibration_intercept": intercept,
        "calibration_slope": slope,
    }


def assert_figures(accounts, expected):
    found = measure(accounts, PD, EDGES).figures
    assert {name: found[name] for name in expected} == approx(expected, rel=1e-9, abs=1e-10)


@quick
@given(books(weighted=st.booleans()))
def test_classification_and_ranking_agree_with_scikit_learn(accounts):
    decided, scored = (accounts.bad, accounts.predicted_bad), (accounts.bad, accounts.score)
    weights = {"sample_weight": accounts.weight}
    cells = metrics.confusion_matrix(*decided, **weights).ravel()
    false_rate, true_rate, _ = metrics.roc_curve(*scored, **weights)
    expected = dict(zip(("tn", "fp", "fn", "tp"), cells, strict=True)) | {
        "accuracy": metrics.accuracy_score(*decided, **weights),
        "recall": metrics.recall_score(*decided, **weights),
        "specificity": metrics.recall_score(*decided, pos_label=False, **weights),
        "precision": metrics.precision_score(*decided, **weights),
        "f1": metrics.f1_score(*decided, **weights),
        "auc": metrics.auc(false_rate, true_rate),
        "gini": 2 * metrics.auc(false_rate, true_rate) - 1,
        "ks": np.abs(true_rate - false_rate).max(),
        "brier": metrics.brier_score_loss(*scored, **weights),
    }
    assert_figures(accounts, expected)


@quick
@given(books(weighted=st.booleans(), shift=st.floats(0, 2), slope=st.floats(-0.5, 1.2)))
def test_logistic_fits_agree_with_statsmodels(accounts):
    assert_figures(accounts, logistic_fits(accounts))


def test_a_large_book_loses_nothing_to_its_rough_start():
    accounts = book(80_000, shift=0.6, slope=0.8)
    auc = metrics.roc_auc_score(accounts.bad, accounts.score)
    assert_figures(accounts, logistic_fits(accounts) | {"auc": auc})


@quick
@given(books(slope=st.sampled_from([1, -0.2])))
def test_ks_and_the_errors_agree_with_scipy_and_every_pair(accounts):
    bads, goods = accounts.score[accounts.bad], accounts.score[~accounts.bad]
    wins = (np.sign(bads[:, None] - goods) + 1) / 2
    falling = np.unique(accounts.score)[::-1, None]
    gaps = (bads > falling).sum(axis=1) * len(goods) - (goods > falling).sum(axis=1) * len(bads)
    widest = falling[np.abs(gaps).argmax()]
    expected = {
        "ks": stats.ks_2samp(bads, goods, method="asymp").statistic,
        "ks_se": math.hypot(stats.sem(1.0 * (bads > widest)), stats.sem(1.0 * (goods > widest))),
        "auc_se": math.hypot(stats.sem(wins.mean(axis=0)), stats.sem(wins.mean(axis=1))),
    }
    assert_figures(accounts, expected)


@quick
@given(books())
def test_bands_and_their_tests_agree_with_scipy(accounts):
    p, y = accounts.score, accounts.bad
    edges = np.array([0.001, 0.05, 0.1, 0.2, 0.4])  # rounded scores fall exactly on these
    result, band_of = measure(accounts, PD, edges), np.digitize(p, edges, right=True)
    assert [band.index for band in result.bands] == np.unique(band_of).tolist()
    for band in result.bands:
        inside = band_of == band.index
        n, bads = inside.sum(), y[inside].sum()
        jeffreys = stats.beta.cdf(p[inside].mean(), bads + 0.5, n - bads + 0.5)
        assert (band.n, band.bads) == (n, bads)
        assert (band.expected, band.jeffreys_p) == approx((p[inside].sum(), jeffreys))
    n, bads, due = np.array([(it.n, it.bads, it.expected) for it in result.bands]).T
    chi_square = stats.chisquare(np.r_[bads, n - bads], np.r_[due, n - due], ddof=len(n) - 1)
    assert result.figures["hosmer_lemeshow_p"] == approx(chi_square.pvalue)
    overall = stats.beta.cdf(p.mean(), y.sum() + 0.5, (~y).sum() + 0.5)
    assert result.figures["jeffreys_p"] == approx(overall)


@quick
@given(books(weighted=st.booleans()))
def test_curves_lie_on_the_roc_curve_of_scikit_learn(accounts):
    result = measure(accounts, PD, EDGES)
    goods, bads, _ = metrics.roc_curve(accounts.bad, accounts.score, sample_weight=accounts.weight)
    rate = np.average(accounts.bad, weights=accounts.weight)
    depth = rate * bads + (1 - rate) * goods
    assert result.gains == approx(np.interp(np.arange(1, 101) / 100, depth, bads))
    curve = np.array(result.ks_curve)
    assert curve[:, 1] == approx(np.interp(curve[:, 0], depth, goods), abs=1e-4)
    assert curve[:, 2] == approx(np.interp(curve[:, 0], depth, bads), abs=1e-4)
    assert (result.roc[0], result.roc[-1]) == ((0, 0), (1, 1))
    widest = max(abs(point.bads - point.goods) for point in result.roc)
    assert widest == approx(result.figures["ks"], abs=2e-6)


@quick
@given(books())
def test_money_agrees_with_plain_sums(accounts):
    amounts = np.where(accounts.predicted_bad, accounts.if_declined, accounts.if_accepted)
    expected = {
        "net_revenue": math.fsum(amounts),
        "net_revenue_per_account": amounts.mean(),
        "net_revenue_se": stats.sem(amounts),
        "mean_absolute_amount": np.abs(amounts).mean(),
    }
    assert_figures(accounts, expected)
