"""Cohorts, from the ledger and the outcomes, through the command line."""

import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from tests.support.lender import OUTCOMES, REVENUE, applicants

SCORED, MONTH, MATURE = "2026-01-15", "2026-01", "2026-02-28"
MONTHLY = {"cadence": "monthly", "until": "2026-01-31"}


@pytest.fixture
def lender(lender):
    return lender.describe(outcomes=OUTCOMES, scores=MONTHLY)


def measured(lender, labels, scores, status=0, **score):
    lender.describe(score={"cutoff": 0.5, **score})
    rows = applicants(len(labels), 1).assign(pd=scores, bad=pd.array(labels, "Int64"))
    lender.deliver(SCORED, rows)
    lender.run(MATURE, "2026-01-01", status)
    return lender.figures(MONTH)


def test_one_class_leaves_some_figures_undefined_and_gives_the_rest(lender):
    figures = measured(lender, [0, 0, 0], [0.1, 0.2, 0.7])
    lacking = figures.loc[["auc", "ks", "recall"]]
    assert set(lacking.status) == {"undefined"}
    assert lacking.value.isna().all()
    assert lacking.reason.notna().all()
    assert figures.value[["tn", "fp"]].tolist() == [2, 1]


@pytest.mark.parametrize("labels", [[1, 1, 0, 0], [0, 1, 0, 1]])
def test_tied_scores_rank_nobody(lender, labels):
    assert measured(lender, labels, [0.5] * 4).value[["auc", "ks"]].tolist() == [0.5, 0]
    gains = lender.export("gains").query("period == @MONTH").set_index("depth")
    assert gains.loc[0.5, ["gain", "lift", "perfect", "random"]].tolist() == [0.5, 1, 1, 0.5]
    assert len(gains) == 100


@pytest.mark.parametrize("points", [False, True])
def test_points_and_probabilities_rank_alike(lender, points):
    scores, keys = [0.2, 0.3, 0.6, 0.9], {}
    if points:
        scores, keys = [700, 650, 600, 500], {"kind": "points", "higher": "safer", "cutoff": 650}
        lender.develop(applicants(2000, 0).assign(pd=lambda rows: 750 - 300 * rows.pd))
    figures = measured(lender, [0, 1, 0, 1], scores, **keys).value
    assert figures[["auc", "ks", "tp", "fp", "fn", "tn"]].tolist() == [0.75, 0.5, 1, 1, 1, 1]


def test_an_unknown_outcome_is_never_good(lender):
    figures = measured(lender, [0, 1, None], [0.1, 0.8, 0.9])
    assert figures.loc["auc", ["value", "n", "status"]].tolist() == [1, 2, "inconclusive"]
    assert figures.value.coverage == 2 / 3
    assert "coverage" in set(lender.alerts("data").subject)


def test_outcomes_for_unknown_ids_are_ignored_and_ids_match_across_types(lender):
    lender.deliver(SCORED, applicants(3, 1).assign(id=[1, 2, 3]).drop(columns="bad"))
    lender.write("outcomes/a.csv", pd.DataFrame({"id": ["003", "001", "X9"], "bad": [1, 0, 1]}))
    lender.run(MATURE, "2026-01-01")
    counts = lender.figures(MONTH).value
    assert counts[["accounts_good", "accounts_bad", "accounts_unknown"]].tolist() == [1, 1, 1]


def test_a_cohort_is_pending_until_the_day_it_matures(lender, each_store):
    lender.describe(outcomes={"lag": "2 days"}, revenue=REVENUE)
    rows = lender.deliver(SCORED, n=3000)
    lender.run("2026-03-01", "2026-01-01")
    early = lender.figures(MONTH)
    assert early.loc["auc", ["status", "reason"]].tolist() == ["pending", "matures on 2026-03-02"]
    assert early.status.psi == "green"
    assert early.value.estimated_bad_rate == pytest.approx(rows.pd.mean())
    assert early.reason.estimated_auc.startswith("estimated")
    lender.run("2026-03-02")
    figures = lender.figures(MONTH).value
    accepted = rows[rows.pd < 0.3]
    assert figures.auc == pytest.approx(roc_auc_score(rows.bad, rows.pd))
    assert figures.net_revenue == pytest.approx(
        (accepted.amount * np.where(accepted.bad, -0.4, 0.1)).sum()
    )
    assert "estimated_auc" not in figures
    assert lender.figures("2026-Q1").status.auc == "pending"


def test_the_lag_is_counted_from_the_end_of_the_window(lender):
    lender.describe(outcomes={"lag": "45 days"}).deliver(SCORED, n=50)
    lender.run("2026-01-31", "2026-01-01")
    assert lender.figures(MONTH).reason.auc == "matures on 2026-04-14"


def test_no_outcomes_are_needed_until_a_cohort_matures(lender):
    lender.deliver(SCORED, applicants(500, 1).drop(columns="bad"))
    lender.run("2026-02-27", "2026-01-01")
    assert lender.alerts().empty
    assert "outcomes are missing" in lender.run(MATURE, status=1).err
    assert lender.figures(MONTH).status.auc == "pending"
    assert lender.alerts().subject.tolist() == ["outcomes"]


def test_corrected_outcomes_restate_a_cohort_beside_what_was_reported(lender, each_store):
    rows = lender.deliver(SCORED)
    lender.run(MATURE, "2026-01-01")
    lender.run("2026-03-01")
    assert lender.figures(MONTH).as_of.auc == MATURE
    lender.write(f"outcomes/{SCORED}.csv", rows.assign(bad=rows.bad.mask(rows.index < 9, 1)))
    lender.run("2026-03-02")
    assert lender.figures(MONTH).value.bads == rows.bad[9:].sum() + 9
    assert lender.figures(MONTH).as_of.bads == "2026-03-02"
    assert lender.figures(MONTH, options=["--as-of", "2026-03-01"]).value.bads == rows.bad.sum()


def test_undated_rows_that_disagree_are_an_error_but_a_repeat_is_not(lender):
    rows = lender.deliver(SCORED)
    lender.write("outcomes/again.csv", rows)
    lender.run(MATURE, "2026-01-01")
    lender.write("outcomes/other.csv", rows[:2].assign(bad=1 - rows.bad))
    assert "2 accounts" in lender.run(MATURE, status=1).err
    assert lender.figures(MONTH).value.accounts_unknown == 2


def test_an_unlisted_label_is_a_data_alert(lender):
    measured(lender, [0, 1, 7, 0], [0.1, 0.8, 0.9, 0.2])
    assert "1 outcome rows" in lender.alerts().set_index("subject").summary["outcomes.bad"]


def test_each_account_counts_once_a_month_with_its_first_score_and_its_days_cutoff(lender):
    lender.describe(scores={"cadence": "irregular", "max_gap": "90 days", "until": "2026-03-31"})
    book = applicants(4, 1).assign(bad=[0, 0, 1, 1])
    lender.deliver("2026-01-05", book[:3].assign(pd=[0.1, 0.4, 0.4]))
    lender.run("2026-01-05", "2026-01-01")
    lender.describe(score={"cutoff": 0.6})
    lender.deliver("2026-01-20", book.assign(pd=[0.9, 0.9, 0.1, 0.5]))
    lender.deliver("2026-02-20", book.assign(pd=0.7))
    lender.run("2026-04-30", "2026-01-01")
    for period, cells in ((MONTH, [1, 1, 1, 1]), ("2026-Q1", [1, 3, 3, 1])):
        assert lender.figures(period).value[["tn", "fp", "tp", "fn"]].tolist() == cells
    assert lender.figures("2026-02").value[["fp", "tp"]].tolist() == [2, 2]


def test_of_an_accounts_rows_on_one_day_the_lowest_booked_score_counts(lender):
    lender.describe(scores={"booked": {"column": "decision", "values": ["yes"]}})
    rows = applicants(3, 1).assign(id=7, bad=0, pd=[0.01, 0.2, 0.1], decision=["no", "yes", "yes"])
    lender.deliver(SCORED, rows)
    lender.run(MATURE, "2026-01-01")
    assert lender.figures(MONTH).value[["accounts_booked", "expected_bads"]].tolist() == [1, 0.1]


def test_declined_applicants_are_left_out_of_cohort_and_baseline_alike(lender):
    lender.describe(scores={"booked": {"column": "decision", "values": ["approved"]}})
    rows = applicants(4000, 1).assign(decision=lambda it: np.where(it.pd < 0.3, "Approved", "no"))
    lender.deliver(SCORED, rows)
    lender.run(MATURE, "2026-01-01")
    figures, development = lender.figures(MONTH), applicants(20_000, 0).query("pd < 0.3")
    assert figures.value.accounts_booked == (rows.pd < 0.3).sum() < figures.value.accounts_scored
    assert set(figures.status[["recall", "precision", "f1"]]) == {"undefined"}
    baseline = lender.figures("development").value.auc
    assert baseline == pytest.approx(roc_auc_score(development.bad, development.pd))


def test_a_holdout_is_the_baseline(lender):
    lender.describe(development={"holdout": {"column": "channel", "values": ["web"]}})
    lender.deliver(SCORED)
    lender.run(SCORED)
    assert lender.figures("development").n.auc == (applicants(20_000, 0).channel == "web").sum()


def test_a_cohort_that_lacks_days_names_them_and_is_never_green(lender):
    lender.describe(scores={"cadence": "daily"}).deliver_days("2026-01-01", "2026-01-29")
    lender.run(MATURE, "2026-01-01", status=1)
    verdicts = lender.figures(MONTH).loc[["gini", "ks", "bad_rate"]]
    assert set(verdicts.status) == {"inconclusive"}
    assert set(verdicts.reason) == {"it lacks 2026-01-30 to 2026-01-31"}


def test_information_value_is_the_psi_between_goods_and_bads(lender):
    lender.describe(features={"income": {"type": "numeric", "edges": [-1, 0, 1]}})
    rows = lender.deliver(SCORED, n=4000)
    lender.run(MATURE, "2026-01-01")
    shares = pd.crosstab(pd.cut(rows.income, [-9, -1, 0, 1, 9]), rows.bad, normalize="columns")
    expected = ((shares[0] - shares[1]) * np.log(shares[0] / shares[1])).sum()
    assert lender.figures(MONTH, "income").value.iv == pytest.approx(expected)
    assert lender.figures("development", "income").value.iv == pytest.approx(expected, rel=0.3)


def test_performance_outlives_the_deliveries_and_the_development_sample(lender):
    rows = lender.deliver(SCORED)
    lender.run("2026-01-31", "2026-01-01")
    shutil.rmtree(lender.folder / "scores")
    (lender.folder / "development.parquet").unlink()
    lender.describe(score={"cutoff": 0.2}).run(MATURE)
    assert lender.figures(MONTH).value.auc == pytest.approx(roc_auc_score(rows.bad, rows.pd))
    assert lender.figures(MONTH, "income").status.iv == "undefined"
    assert lender.alerts("data").empty


@pytest.mark.parametrize("harm", [lambda file: file.unlink(), lambda file: file.write_text("x")])
def test_a_lost_ledger_is_rebuilt_from_its_sources(lender, home, harm):
    lender.deliver(SCORED)
    lender.run("2026-01-31", "2026-01-01")
    for file in (home / "ledger").rglob("*.parquet"):
        harm(file)
    lender.describe(score={"cutoff": 0.2}).run("2026-06-30")
    assert lender.figures(MONTH).n.auc == 1000
    assert lender.alerts("data").empty


def test_a_ledger_that_cannot_be_rebuilt_is_reported_and_restates_nothing(lender, home):
    lender.deliver_days("2026-01-10", "2026-01-11")
    lender.run(MATURE, "2026-01-01")
    shutil.rmtree(lender.folder / "scores")
    next((home / "ledger").rglob("2026-01-10*")).unlink()
    lender.run("2026-03-01")
    assert "2026-01-10 is lost" in lender.alerts("data").summary.item()
    assert lender.figures(MONTH).n.auc == 2000


def test_outcomes_and_revenue_can_be_added_to_a_running_version(lender):
    lender.describe(outcomes=None, id=None)
    rows = lender.write("outcomes/a.csv", applicants(1000, 1))
    lender.write(f"scores/{SCORED}.parquet", rows)
    lender.run("2026-01-31", "2026-01-01")
    lender.describe(outcomes=OUTCOMES, id="id", revenue=REVENUE).run("2026-06-30")
    for period in (MONTH, "development"):
        assert lender.figures(period).value.net_revenue > 0


def test_a_missing_amount_makes_revenue_undefined_and_says_so(lender):
    rows = applicants(1000, 1)
    lender.describe(revenue=REVENUE).deliver(SCORED, rows.assign(amount=rows.amount[1:]))
    lender.run(MATURE, "2026-01-01")
    assert lender.figures(MONTH).status.net_revenue == "undefined"
    assert lender.alerts().subject.tolist() == ["amounts"]


def test_twelve_months_are_pooled_and_a_backfill_equals_the_nights(lender, monkeypatch, tmp_path):
    lender.describe(scores={"until": None}, segments=["channel"])
    lender.deliver_days("2025-01-01", "2026-03-01", "MS", n=300)
    lender.run("2026-03-31", "2025-01-01")
    at_once = lender.export("measurements").drop(columns="as_of")
    assert lender.figures("2025-03/2026-02").n.auc == 3600
    monkeypatch.setenv("SCOREWATCH_HOME", str(tmp_path / "nightly"))
    for night in ("2025-01-31", "2025-06-10", "2026-02-28", "2026-03-31"):
        lender.run(night)
    pd.testing.assert_frame_equal(lender.export("measurements").drop(columns="as_of"), at_once)


def test_archiving_settled_outcomes_restates_nothing(lender):
    lender.deliver_days("2026-01-10", "2026-01-11")
    lender.run(MATURE, "2026-01-01")
    (lender.folder / "outcomes/2026-01-10.csv").unlink()
    lender.run("2026-03-01")
    assert lender.figures(MONTH).n.auc == 2000
    assert lender.alerts("data").empty


@pytest.mark.parametrize(("odds", "status"), [(1, "green"), (2, "red")])
def test_points_without_a_scaling_are_held_against_developments_bad_rates(lender, odds, status):
    lender.describe(score={"kind": "points", "higher": "riskier"})
    lender.deliver(SCORED, n=10_000, odds=odds, shift=-0.3)
    lender.run(MATURE, "2026-01-01")
    figures = lender.figures(MONTH).status
    assert (figures.bad_rate, figures.expected_bad_rate) == (status, "undefined")
    assert len(lender.alerts("calibration")) == odds - 1
