"""A model of shares with at most 20 pools has its gAUC by pool."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import somersd

import scorewatch
from tests.support.lender import OUTCOMES

POOLS = np.array([0.11, 0.13, 0.16, 0.19])


def simulate_workouts(pools, seed, row_count=600):
    random = np.random.default_rng(seed)
    estimates = random.choice(pools, row_count)
    # Rounding puts some realised values exactly on a pool's estimate.
    realised = (estimates + random.normal(0, 0.1, row_count)).round(2)
    ids = seed * row_count + np.arange(row_count)
    return pd.DataFrame({"id": ids, "estimate": estimates, "lgd": realised})


def compute_expected_gauc(rows, edges, *, right):
    estimated, realised = (np.digitize(rows[name], edges, right) for name in ("estimate", "lgd"))
    return (somersd(estimated, realised).statistic + 1) / 2


@pytest.mark.parametrize("pool_count", [4, 20, 21])
def test_gauc_uses_pools_up_to_twenty_and_fixed_segments_beyond(pool_count):
    pools = (0.11 + 0.02 * np.arange(pool_count)).round(2)
    rows, is_pooled = simulate_workouts(pools, 1), pool_count <= 20
    edges = pools if is_pooled else np.append(0.05, np.arange(1, 11) / 10)
    gauc = scorewatch.performance(rows, "estimate", "lgd", kind="value").gauc
    assert gauc == pytest.approx(compute_expected_gauc(rows, edges, right=is_pooled))


def test_cohort_keeps_the_pools_of_development(lender):
    score = {"column": "estimate", "kind": "value", "cutoff": None}
    scores = {"cadence": "monthly", "until": "2026-01-31"}
    lender.describe(score=score, features={}, scores=scores, outcomes=OUTCOMES | {"label": "lgd"})
    lender.develop(simulate_workouts(POOLS, 1))
    rows = lender.deliver("2026-01-15", simulate_workouts(POOLS[1:], 2))
    lender.write("outcomes/all.csv", rows[["id", "lgd"]])
    lender.run("2026-02-28", "2026-01-01")
    gauc = lender.figures("2026-01", "estimate").value.gauc
    assert gauc == pytest.approx(compute_expected_gauc(rows, POOLS, right=True))
    table = lender.export("confusion").query("period == '2026-01'")
    assert table.query("actual == 'up to 11%'").accounts.sum() == (rows.lgd <= 0.11).sum()
