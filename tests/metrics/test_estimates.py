import numpy as np
import pytest
from pytest import approx
from scipy import stats

from scorewatch.config.columns import Score
from scorewatch.metrics import estimates
from scorewatch.metrics.estimates import CellAmounts, ForecastInputs
from scorewatch.metrics.metric_values import Undefined
from tests.metrics.books import PD, book, points, to_score


def estimate(score, *accounts):
    return estimates.estimate_performance(score, ForecastInputs.of(score, *accounts))


@pytest.mark.parametrize("decimals", [None, 1])
def test_estimates_are_the_means_of_simulated_outcomes(decimals):
    random, accounts = np.random.default_rng(4), book(400, decimals=decimals)
    p, declined, exposure = accounts.score, accounts.predicted_bad, random.uniform(1, 9, 400)
    cells = CellAmounts(tn=0.1 * exposure, fn=-0.7 * exposure, fp=-0.02, tp=0.01)
    bad = random.random((3000, 400)) < p
    bads = bad.sum(axis=1)
    auc = (bad @ stats.rankdata(p) - bads * (bads + 1) / 2) / (bads * (400 - bads))
    money = np.where(declined, np.where(bad, 0.01, -0.02), np.where(bad, cells.fn, cells.tn))
    found = estimate(PD, p, declined, cells)
    simulated = {"auc": auc, "bad_rate": bads / 400, "net_revenue": money.sum(axis=1)}
    for name, draws in simulated.items():
        assert getattr(found, name) == approx(draws.mean(), abs=3 * stats.sem(draws)), name


def test_order_and_scale_change_nothing():
    p = book().score
    assert estimate(PD, p[::-1]) == estimate(PD, p)
    assert estimate(points(), to_score(points(), p)).auc == approx(estimate(PD, p).auc)


def test_what_cannot_be_estimated_is_left_out():
    assert estimate(PD, [0.1]).auc is None
    assert estimate(PD, [0, 0]).auc is None
    assert (
        estimate(PD, [0.1], np.array([False]), CellAmounts(tn=np.array([np.nan]))).net_revenue
        is None
    )
    assert isinstance(estimate(PD, []), Undefined)
    assert isinstance(estimate(Score(column="s", kind="points", higher="safer"), [600]), Undefined)
