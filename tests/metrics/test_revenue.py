import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from scorewatch.config.columns import Score
from scorewatch.metrics.accounts import Accounts
from scorewatch.metrics.scale import predict_bad, to_risk
from scorewatch.metrics.sums import total
from tests.metrics.books import EDGES, PD, book, books, measure, points, quick, small


def net_at(accounts, score, cutoff):
    declined = predict_bad(score, accounts.score, cutoff)
    return math.fsum(np.where(declined, accounts.if_declined, accounts.if_accepted))


@settings(quick, max_examples=300)
@given(
    st.lists(st.tuples(st.integers(0, 12), st.integers(-3, 3)), min_size=1, max_size=12),
    st.sampled_from([1, 4e-5]),  # the second step is inside the tolerance of a cut-off
    st.sampled_from(["safer", "riskier"]),
    st.integers(-2, 14),
    st.booleans(),
)
def test_the_best_cutoff_is_the_loosest_best_of_all(table, step, higher, today, has_declined):
    steps, money = np.array(table, float).T
    values, score = 600 + steps * step, points(higher, cutoff=600 + today * step)
    flagged = predict_bad(score, values, score.cutoff)
    accounts = Accounts(values, money < 0, flagged, None, money, np.zeros(len(money)))
    figures = measure(accounts, score, [], has_declined=has_declined).figures
    cutoffs = [*values, 700, *[score.cutoff] * has_declined]
    if has_declined:
        cutoffs = [it for it in cutoffs if to_risk(score, it) <= to_risk(score, score.cutoff)]
    best = max(cutoffs, key=lambda it: (net_at(accounts, score, it), to_risk(score, it)))
    assert figures["best_net_revenue"] == net_at(accounts, score, best)
    ours, theirs = (predict_bad(score, values, it) for it in (figures["best_cutoff"], best))
    assert ours.tolist() == theirs.tolist()


@quick
@given(books(), st.booleans())
def test_the_curve_gives_the_revenue_of_its_cutoffs(accounts, has_declined):
    result = measure(accounts, PD, EDGES, has_declined=has_declined)
    curve, figures = {it.cutoff: it.net_revenue for it in result.cutoffs}, result.figures
    assert curve == approx({cutoff: net_at(accounts, PD, cutoff) for cutoff in curve})
    assert curve[PD.cutoff] == figures["net_revenue"]
    assert curve[figures["best_cutoff"]] == figures["best_net_revenue"] == max(curve.values())
    assert figures["best_cutoff_gain"] == figures["best_net_revenue"] - figures["net_revenue"]
    assert (max(curve) == PD.cutoff) == has_declined
    approved = [1 - predict_bad(PD, accounts.score, cutoff).mean() for cutoff in curve]
    assert [it.approval_rate for it in result.cutoffs] == approx(approved, abs=1e-6)


def test_a_tie_that_rounding_would_break_goes_to_the_loosest():
    scores = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6]
    result = small([0, 1, 0, 0, 0, 1], scores, good=0.7, bad=-2.1)
    assert result.figures["best_cutoff"] == 0.6


def test_a_booked_book_that_pays_keeps_todays_cutoff():
    figures = small([0, 0], [0.05, 0.1], good=1, bad=-5, has_declined=True).figures
    assert (figures["best_cutoff"], figures["best_cutoff_gain"]) == (0.2, 0)


def test_no_cutoff_above_1_is_proposed_for_a_probability():
    assert small([0, 0], [0.5, 1], good=1, bad=-5).figures["best_cutoff"] == 1


def test_accounts_keep_their_own_decisions_when_the_cutoff_moves():
    accounts, moved = book(), Score(column="pd", cutoff=0.4)
    figures = measure(accounts, moved, EDGES).figures
    assert figures["net_revenue"] == approx(net_at(accounts, PD, 0.2))
    gain = figures["best_net_revenue"] - net_at(accounts, PD, 0.4)
    assert figures["best_cutoff_gain"] == approx(gain)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"predicted_bad": None}, "no cut-off"),
        ({"if_accepted": None}, "no 'revenue'"),
        ({"if_accepted": np.array([1, np.nan, 2])}, "missing for 1"),
    ],
)
def test_revenue_says_what_it_lacks(change, reason):
    result = measure(replace(book(3), **change), PD, EDGES)
    assert reason in result.undefined["net_revenue"]
    assert result.cutoffs == []


@pytest.mark.parametrize("n", [0, 1, 63, 64, 100_000])
def test_totals_are_as_accurate_as_exact_sums_in_any_order(n):
    random = np.random.default_rng(n)
    values = random.lognormal(0, 4, n) * random.choice([-1, 1, 1], n)
    assert total(values) == total(np.sort(values)) == approx(math.fsum(values), rel=1e-15)
