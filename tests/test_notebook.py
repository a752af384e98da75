import subprocess
import sys
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest
from sklearn.metrics import roc_auc_score

import scorewatch as sw
from scorewatch.common.errors import DataError, UsageError
from tests.support.lender import OUTCOMES, REVENUE, applicants


def test_frames_give_exactly_the_figures_of_a_run(lender):
    lender.describe(
        outcomes=OUTCOMES, revenue=REVENUE, scores={"cadence": "monthly", "until": "2026-01-31"}
    )
    rows = lender.deliver("2026-01-15", n=3000, shift=0.2)
    lender.run("2026-02-28", "2026-01-01")
    stored = sw.read_history(lender.file).query("period == '2026-01'")
    stored = stored.set_index(["subject", "metric"]).value
    stability = sw.psi(applicants(20_000, 0), rows, ["pd", "income", "channel"]).stack()
    assert stability.to_dict() == stored[stability.index].to_dict()
    figures = sw.performance(rows, "pd", "bad", cutoff=0.3, revenue=REVENUE)
    names = ["auc", "ks", "tp", "net_revenue", "brier", "best_cutoff"]
    assert figures[names].tolist() == stored.pd[names].tolist()
    gains = sw.read_history(lender.file, "gains").query("period == '2026-01'")
    assert sw.gains(rows, "pd", "bad").lift.tolist() == gains.lift.tolist()
    assert sw.read_history(lender.file, "alerts", as_of="2026-02-28").empty


def test_decimals_count_as_numbers():
    frames = [applicants(500, seed)[["income"]].round(2) for seed in (1, 2)]
    as_objects = [it.map(lambda value: Decimal(f"{value:.2f}")) for it in frames]
    as_arrow = [it.astype(pd.ArrowDtype(pa.decimal128(9, 2))) for it in as_objects]
    assert sw.psi(*frames).equals(sw.psi(*as_objects))
    assert sw.psi(*frames).equals(sw.psi(*as_arrow))


def test_points_text_labels_and_unknown_outcomes_are_understood():
    rows = applicants(500, 1)
    rows = rows.assign(points=-rows.pd * 100, status=rows.bad[10:].map({0: "paid", 1: "LOST"}))
    options = {"kind": "points", "higher": "safer", "bad": ["lost"], "good": ["paid"]}
    figures = sw.performance(rows, "points", "status", **options)
    assert (figures.n, figures.auc) == (
        490,
        pytest.approx(roc_auc_score(rows.bad[10:], rows.pd[10:])),
    )
    assert pd.isna(figures.recall)
    assert "cut-off" in figures.attrs["undefined"]["recall"]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda it: sw.performance(it, "income", "bad"), DataError, "out of range"),
        (lambda it: sw.performance(it, "pd", "channel"), DataError, "not listed"),
        (lambda it: sw.gains(it, "pd", "bad", cutof=1), UsageError, "Did you mean 'cutoff'"),
        (lambda it: sw.psi(it, it, ["incom"]), DataError, "Did you mean 'income'"),
        (lambda it: sw.psi(it, it[:0]), DataError, "no rows"),
        (lambda it: sw.psi(it, it.assign(income="low")), DataError, "no number"),
    ],
)
def test_a_wrong_call_says_why(call, error, message):
    with pytest.raises(error, match=message):
        call(applicants(50, 1))


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("from scorewatch import psi, read_history", {"airflow", "great_expectations"}),
        ("import scorewatch.cli.main", {"numpy", "pydantic", "sqlalchemy"}),
    ],
)
def test_heavy_libraries_are_not_imported(code, unwanted):
    show = f"{code}; import sys; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", show], capture_output=True, text=True, check=True
    )
    assert not unwanted & set(loaded.stdout.split())
