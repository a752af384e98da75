"""A segment that is a number is cut into bands."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from tests.support.lender import OUTCOMES, applicants

FEATURE = {"type": "numeric", "edges": [24, 61]}


def aged(n, seed):
    age = np.random.default_rng(seed).integers(18, 80, n).astype(float)
    return applicants(n, seed).assign(AGE=np.where(np.arange(n) % 50, age, np.nan))


def segments_of(lender, **keys):
    lender.describe(outcomes=OUTCOMES, **keys).develop(aged(5_000, 0))
    rows = lender.deliver("2026-01-31", aged(3_000, 1))
    lender.run("2026-01-31")
    return rows, set(lender.export("measurements").segment) - {"all"}


@pytest.mark.parametrize(
    "keys",
    [
        {"segments": ["AGE"], "features": {"AGE": FEATURE}},
        {"segments": [{"AGE": {"edges": [24, 61]}}]},
    ],
)
def test_a_numeric_segment_is_cut_at_its_edges(lender, keys):
    rows, segments = segments_of(lender.describe(scores={"cadence": "monthly"}), **keys)
    assert segments == {"AGE=(-inf, 24]", "AGE=(24, 61]", "AGE=(61, inf)", "AGE=(missing)"}
    lender.run("2026-02-28", status=1)
    young = rows[pd.cut(rows.AGE, [0, 24]).notna()]
    figures = lender.figures("2026-01", segment="AGE=(-inf, 24]")
    assert figures.n["psi"] == len(young)
    assert figures.value["auc"] == pytest.approx(roc_auc_score(young.bad, young.pd))


def test_without_edges_a_numeric_feature_splits_by_its_bins_unless_it_has_few_values(lender):
    features = {"AGE": {"type": "numeric", "bins": 4}, "amount": "numeric"}
    segments = segments_of(lender, segments=["AGE", "amount"], features=features)[1]
    assert len([name for name in segments if name.startswith("AGE=")]) == 5
    assert "amount=500" in segments


def test_a_segments_edges_are_frozen(lender):
    segments_of(lender, segments={"AGE": {"edges": [24, 61]}})
    lender.describe(segments={"AGE": {"edges": [30]}})
    assert "segments.AGE" in lender.run("2026-01-31", status=2).err
