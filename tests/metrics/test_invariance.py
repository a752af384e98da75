"""What every metric must be indifferent to. A new metric needs a row in METRICS."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from scorewatch.metrics.scale import to_probability
from tests.metrics.books import EDGES, PD, book, books, measure, points, quick, rows, to_score

# A total grows with the weights, an estimate does not, and evidence also knows the number of rows.
METRICS = {
    **dict.fromkeys(["goods", "bads", "tp", "fp", "fn", "tn", "expected_bads"], "total"),
    **dict.fromkeys(["net_revenue", "best_net_revenue", "best_cutoff_gain"], "total"),
    **dict.fromkeys(["accuracy", "recall", "specificity", "precision", "f1"], "estimate"),
    **dict.fromkeys(["auc", "gini", "ks", "bad_rate", "expected_bad_rate", "brier"], "estimate"),
    **dict.fromkeys(["intercept_shift", "calibration_intercept", "calibration_slope"], "estimate"),
    **dict.fromkeys(["net_revenue_per_account", "mean_absolute_amount", "best_cutoff"], "estimate"),
    **dict.fromkeys(["book_revenue", "override_revenue"], "total"),
    **dict.fromkeys(["book_revenue_per_account", "book_mean_absolute_amount"], "estimate"),
    **dict.fromkeys(["auc_se", "ks_se", "net_revenue_se", "book_revenue_se"], "evidence"),
    **dict.fromkeys(["jeffreys_p", "hosmer_lemeshow_p", "spiegelhalter_z"], "evidence"),
}
BOOK = book(decimals=2)
COPIES = np.random.default_rng(0).integers(0, 4, len(BOOK))


@cache
def measured(form):
    if form in ("safer", "riskier"):
        card = points(form, cutoff=float(to_score(points(form), 0.195)))
        accounts = replace(BOOK, score=to_score(card, BOOK.score))
        return measure(accounts, card, np.sort(to_score(card, EDGES)))
    accounts = {
        "plain": BOOK,
        "equal weights": replace(BOOK, weight=np.full(len(BOOK), 7.3)),
        "whole weights": replace(BOOK, weight=COPIES.astype(float)),
        "repeated": rows(BOOK, np.repeat(np.arange(len(BOOK)), COPIES)),
    }
    return measure(accounts[form], PD, EDGES)


def test_the_table_lists_every_metric():
    assert set(measured("plain").figures) == set(METRICS)


@pytest.mark.parametrize("name", METRICS)
def test_equal_weights_only_scale_the_totals(name):
    factor = 7.3 if METRICS[name] == "total" else 1
    assert measured("equal weights").figures[name] == approx(
        measured("plain").figures[name] * factor
    )


@pytest.mark.parametrize("name", [name for name, kind in METRICS.items() if kind != "evidence"])
def test_whole_weights_act_as_repeated_rows(name):
    assert measured("whole weights").figures[name] == approx(measured("repeated").figures[name])


@pytest.mark.parametrize("higher", ["safer", "riskier"])
@pytest.mark.parametrize("name", sorted(METRICS.keys() - {"best_cutoff"}))
def test_points_give_the_figures_of_their_probability(name, higher):
    assert measured(higher).figures[name] == approx(measured("plain").figures[name])


@pytest.mark.parametrize("higher", ["safer", "riskier"])
def test_points_give_the_curves_and_groups_of_their_probability(higher):
    plain, scaled = measured("plain"), measured(higher)
    assert (scaled.gains, scaled.ks_curve) == (plain.gains, plain.ks_curve)
    assert [(it.n, it.bads) for it in scaled.halves] == [(it.n, it.bads) for it in plain.halves]
    bands = scaled.bands[::-1] if higher == "safer" else scaled.bands
    assert [it.expected for it in bands] == approx([it.expected for it in plain.bands])
    # Safer points name the last score accepted, and a probability the first one declined.
    best = to_probability(points(higher), scaled.figures["best_cutoff"]) + 0.01 * (
        higher == "safer"
    )
    assert best == approx(plain.figures["best_cutoff"])


@quick
@given(books(weighted=st.booleans()), st.integers(0, 99))
def test_the_order_of_rows_changes_no_bit(accounts, seed):
    shuffled = rows(accounts, np.random.default_rng(seed).permutation(len(accounts)))
    assert measure(shuffled, PD, EDGES) == measure(accounts, PD, EDGES)


@pytest.mark.parametrize("decimals", [None, 5])
def test_the_order_of_many_rows_changes_no_bit(decimals):
    accounts = book(100_000, decimals=decimals, weighted=True)
    assert measure(rows(accounts, slice(None, None, -1)), PD, EDGES) == measure(accounts, PD, EDGES)


def test_errors_and_tests_hold_their_level_when_goods_are_undersampled():
    results = []
    for seed in range(300):
        whole = book(6000, seed)
        kept = whole.where(whole.bad | (np.random.default_rng([1, seed]).random(6000) < 0.1))
        results.append(measure(replace(kept, weight=np.where(kept.bad, 0.1, 1)), PD, EDGES).figures)
    found = {name: np.array([each[name] for each in results]) for name in METRICS}
    errors = {"auc": "auc_se", "ks": "ks_se", "net_revenue_per_account": "net_revenue_se"}
    for name, error in errors.items():
        assert found[error].mean() == approx(found[name].std(), rel=0.15), name
    assert found["spiegelhalter_z"].std() == approx(1, abs=0.15)
    for name in ("jeffreys_p", "hosmer_lemeshow_p"):
        assert (found[name] < 0.1).mean() == approx(0.1, abs=0.05), name
