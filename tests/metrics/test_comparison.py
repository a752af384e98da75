from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from scorewatch.common.errors import DataError
from scorewatch.metrics.comparison import Comparison, compare_scores
from tests.metrics.books import PD, book, measure, points, rows, to_score


def noisier(accounts):
    noise = np.random.default_rng(9).normal(0, 0.08, len(accounts))
    score = (accounts.score + noise).clip(0.01, 0.99).round(2)
    return replace(accounts, score=score, predicted_bad=score >= 0.2)


def money(accounts):
    return np.where(accounts.predicted_bad, accounts.if_declined, accounts.if_accepted)


def test_the_paired_auc_error_agrees_with_every_pair():
    a = book(decimals=2)
    b = noisier(a)
    wins_a, wins_b = (np.sign(it.score[a.bad, None] - it.score[~a.bad]) / 2 for it in (a, b))
    gaps = wins_a - wins_b
    error = np.hypot(stats.sem(gaps.mean(axis=0)), stats.sem(gaps.mean(axis=1)))
    found = compare_scores(a, PD, b, PD).auc
    assert (found.value, found.standard_error) == approx((gaps.mean(), error))
    assert (found.low, found.high) == approx(stats.norm.interval(0.95, gaps.mean(), error))


def test_the_revenue_test_agrees_with_a_paired_t_statistic():
    a = book()
    b = noisier(a)
    found, paired = compare_scores(a, PD, b, PD).net_revenue, stats.ttest_rel(money(a), money(b))
    assert (found.a, found.b) == approx((money(a).sum(), money(b).sum()))
    assert found.p_value == approx(2 * stats.norm.sf(abs(paired.statistic)))


def test_the_swap_set_explains_the_difference_in_revenue():
    a = book()
    b = noisier(a)
    found = compare_scores(a, PD, b, PD)
    only_a, only_b = found.swap_set.accepted_by_a_only, found.swap_set.accepted_by_b_only
    swapped = ~a.predicted_bad & b.predicted_bad
    assert (only_a.n, only_a.bads) == (swapped.sum(), a.bad[swapped].sum())
    assert only_a.net_revenue_a == approx(a.if_accepted[swapped].sum())
    assert found.swap_set.accepted_by_both.n + only_a.n == (~a.predicted_bad).sum()
    assert sum(part.n for _, part in found.swap_set) == len(a)
    explained = sum(part.net_revenue_a - part.net_revenue_b for part in (only_a, only_b))
    assert explained == approx(found.net_revenue.value)


def test_a_model_does_not_differ_from_its_own_points():
    a = book()
    found = compare_scores(a, PD, replace(a, score=to_score(points(), a.score)), points())
    assert (found.auc.value, found.auc.p_value, found.net_revenue.p_value) == (0, 1, 1)


def test_weighted_accounts_give_the_measured_figures_in_any_order():
    a = book(decimals=2, weighted=True)
    b, order = noisier(a), np.random.default_rng(0).permutation(len(a))
    found, figures = compare_scores(a, PD, b, PD), measure(a, PD, []).figures
    assert found == compare_scores(rows(a, order), PD, rows(b, order), PD)
    assert found == Comparison.model_validate_json(found.model_dump_json())
    assert (found.auc.a, found.net_revenue.a) == approx((figures["auc"], figures["net_revenue"]))
    flat = replace(a, score=np.full(len(a), 0.1))
    assert compare_scores(a, PD, flat, PD).auc.standard_error == approx(figures["auc_se"])


@pytest.mark.parametrize(
    ("accounts", "lacking"),
    [
        (book(0), {"auc", "net_revenue"}),
        (book(1), {"auc", "net_revenue"}),
        (replace(book(), bad=np.arange(600) == 0), {"auc"}),
        (replace(book(), if_accepted=None), {"net_revenue"}),
        (replace(book(), predicted_bad=None), {"net_revenue", "swap_set"}),
    ],
)
def test_parts_that_do_not_exist_have_a_reason(accounts, lacking):
    found = compare_scores(accounts, PD, accounts, PD)
    assert set(found.undefined) == {name for name, part in found if part is None} == lacking


def test_different_outcomes_are_refused():
    with pytest.raises(DataError, match="same accounts"):
        compare_scores(book(seed=1), PD, book(seed=2), PD)
