"""Cohorts with too many accounts to hold one by one."""

from functools import reduce
from operator import add

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from scorewatch.model_types.regression import grid, pairs
from tests.support.workouts import defaults, loss_model, run_months
from tests.values.test_value_figures import expected_figures

RANKS = ("spearman", "gauc")


@pytest.mark.parametrize(("most_pairs", "tolerance"), [(60_000, 1e-10), (25_000, 0.002)])
def test_only_rank_figures_are_rounded_and_only_past_the_limit(
    lender, monkeypatch, most_pairs, tolerance
):
    monkeypatch.setattr(pairs, "MOST_PAIRS", most_pairs)
    monkeypatch.setattr(grid, "MOST_CELLS", 20_000)
    months = [
        defaults(20_000, it, worse=0.15).assign(id=range(it, 60_000 + it, 3)) for it in (1, 2, 3)
    ]
    for month in months:
        # Ties at both ends, and a few open accounts.
        month["lgd"] = month.lgd.clip(0, 1).where(month.index % 50 > 0)
    run_months(loss_model(lender, score={"exposure": "owed"}), *months)
    closed = pd.concat(months).dropna()
    expected = expected_figures(closed.estimate, closed.lgd)
    expected["bias_se"] = (closed.lgd - closed.estimate).sem()
    expected["weighted_actual"] = np.average(closed.lgd, weights=closed.owed)
    expected["open_share"] = 0.02
    found = lender.figures("2026-Q1", "estimate").value
    for name, value in expected.items():
        assert found[name] == approx(value, abs=tolerance if name in RANKS else 1e-10), name
    assert (found["spearman"] == approx(expected["spearman"], abs=1e-10)) == (most_pairs == 60_000)
    assert set(lender.alerts("calibration").action) == {"recalibrate"}


def test_any_split_ends_in_the_same_few_cells(monkeypatch):
    monkeypatch.setattr(pairs, "MOST_PAIRS", 2_000)
    monkeypatch.setattr(grid, "MOST_CELLS", 500)
    book = defaults(6_000, 1)
    whole = pairs.Pairs(book.owed.to_numpy(), (book.owed * book.lgd).to_numpy())

    def cells(parts: int) -> pairs.Pairs:
        split = (pairs.Workouts([whole[it::parts]], [whole[:0]]) for it in range(parts))
        return reduce(add, split).closed

    few, many = cells(2), cells(7)
    assert len(few) <= 500 and few.accounts == 6_000
    assert few.weight.tolist() == many.weight.tolist()
    assert few.realised == approx(many.realised)
