"""Two scores at equal approval rates, against sorting by hand and against chance."""

import numpy as np
import pytest

from scorewatch.config.columns import Score
from scorewatch.metrics.accounts import Accounts
from scorewatch.metrics.equal_approval import at_equal_approval

PD, POINTS = Score(column="pd"), Score(column="points", kind="points", higher="safer")


def book(seed, noise=(0.5, 0.5), n=2000):
    random = np.random.default_rng(seed)
    truth = random.normal(-2, 1, n)
    bad = random.random(n) < 1 / (1 + np.exp(-truth))
    first, second = (truth + random.normal(0, size, n) for size in noise)
    money = np.where(bad, -0.5, 0.1) * random.integers(1, 20, n) * 500
    pd_ = 1 / (1 + np.exp(-first))
    a = Accounts(pd_, bad, pd_ >= 0.3, if_accepted=money, if_declined=np.full(n, -1.0))
    return a, Accounts(600 - 20 * second, bad)


def test_each_model_accepts_as_many_of_its_safest_as_the_first_cut_off_does():
    a, b = book(0, (0.1, 1.5))
    found = at_equal_approval(a, PD, b, POINTS)
    assert [each.is_own for each in found] == [True, *[False] * 5]
    assert found[0].net_revenue.a == pytest.approx(a.amounts().sum())
    for each in found:
        number = round(each.rate * len(a))
        for side, risk in (("a", a.score), ("b", -b.score)):
            accepted = np.argsort(risk)[:number]
            assert getattr(each.bads, side) == pytest.approx(a.bad[accepted].sum())
            earned = a.if_accepted[accepted].sum() - (len(a) - number)
            assert getattr(each.net_revenue, side) == pytest.approx(earned)
        assert each.bads.value < 0 and each.bads.p_value < 0.01


def test_the_same_ranking_on_another_scale_is_no_different():
    a, _ = book(1)
    grades = Accounts(a.score.round(1), a.bad, if_accepted=a.if_accepted)
    for each in at_equal_approval(grades, PD, Accounts(-7 * grades.score, a.bad), POINTS):
        assert (each.bads.value, each.net_revenue.value, each.bads.p_value) == (0, 0, 1)


def test_equally_good_scores_differ_by_chance_one_time_in_twenty():
    found = [at_equal_approval(a, PD, b, POINTS)[2] for a, b in map(book, range(300))]
    for figure in ("bads", "net_revenue"):
        assert 0.02 < np.mean([getattr(each, figure).p_value < 0.05 for each in found]) < 0.08
