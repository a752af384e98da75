import numpy as np
import pytest
from pytest import approx

from scorewatch.config.columns import Score
from scorewatch.metrics.scale import predict_bad, to_probability
from tests.metrics.books import PD, points, to_score


@pytest.mark.parametrize(("higher", "odds"), [("safer", [25, 50, 100]), ("riskier", [100, 50, 25])])
def test_odds_double_towards_safety(higher, odds):
    p = to_probability(points(higher), [580, 600, 620])
    assert (1 - p) / p == approx(odds)
    assert to_score(points(higher), p) == approx([580, 600, 620])


def test_unscaled_points_have_no_probability():
    score = Score(column="points", kind="points", higher="safer")
    assert to_probability(score, [600]) is None
    assert to_score(score, [0.1]) is None


@pytest.mark.parametrize("cutoff", [-3.3, 0, 600.1])
def test_a_score_at_the_cutoff_is_on_the_high_side(cutoff):
    values = [cutoff - 0.001, cutoff, cutoff + 0.001]
    assert predict_bad(points("riskier"), values, cutoff).tolist() == [False, True, True]
    assert predict_bad(points("safer"), values, cutoff).tolist() == [True, False, False]


def test_float32_copies_are_decided_alike_at_each_accounts_own_cutoff():
    cutoffs = np.arange(1, 1000) / 1000
    assert predict_bad(PD, cutoffs.astype(np.float32), cutoffs).all()
    assert not predict_bad(points(), cutoffs.astype(np.float32), cutoffs).any()
