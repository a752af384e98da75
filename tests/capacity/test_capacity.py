"""Precision and recall among each day's riskiest cases, the queue, and their alerts."""

import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import scorewatch
from scorewatch.metrics.capacity import TopRiskCases
from scorewatch.reports.pages.records import one_alert
from tests.reports.test_pages import assert_usable, cards_of, every_page, visit
from tests.support.lender import OUTCOMES, applicants, exported
from tests.support.lender import scorewatch as command

AT_CAPACITY = ["precision_at_capacity", "recall_at_capacity"]
ONE_FILE = {"path": "scores/all.parquet", "date": "day"}


def cases(n, seed, **drift):
    """About 3% are bad, and 1.4% are past a cut-off of 0.15."""
    return applicants(n, seed, base=-3.9, **drift)


def by_scikit_learn(rows, places, segment=slice(None)):
    """Each case is two rows, weighted by its chances of a place and of none."""
    ranks = [rows.groupby("day").pd.rank(method=end, ascending=False) for end in ("min", "max")]
    chance = ((places - ranks[0] + 1) / (ranks[1] - ranks[0] + 1)).clip(0, 1)
    known = rows.assign(chance=chance).loc[segment].dropna(subset="bad")
    given = np.tile(known.bad, 2), np.repeat([1, 0], len(known))
    weight = np.append(known.chance, 1 - known.chance)
    scores = metrics.precision_score, metrics.recall_score
    return pytest.approx([score(*given, sample_weight=weight) for score in scores])


def awkward_days(first, last):
    """Rounded scores that tie, quiet weekends with fewer cases than places, unknown outcomes."""
    days = pd.date_range(first, last, freq="4D")
    parts = [
        cases(20 if day.weekday() > 4 else 600, day.day_of_year).assign(day=day) for day in days
    ]
    rows = pd.concat(parts, ignore_index=True)
    return rows.assign(pd=rows.pd.round(2), bad=rows.bad.where(rows.index % 19 > 0))


def deliver_whole(lender, rows):
    lender.write(ONE_FILE["path"], rows.drop(columns="bad"))
    lender.write("outcomes/all.csv", rows[["id", "bad"]].dropna().astype(int))


def test_python_agrees_with_scikit_learn_whichever_way_the_score_runs():
    rows = awkward_days("2026-01-01", "2026-01-31")
    found = scorewatch.performance(rows, "pd", "bad", capacity=30, date="day")
    assert found[AT_CAPACITY].tolist() == by_scikit_learn(rows, 30)
    points = rows.assign(pd=1000 - 100 * rows.pd)
    safer = scorewatch.performance(points, "pd", "bad", capacity=30, kind="points", higher="safer")
    assert safer[AT_CAPACITY].tolist() == by_scikit_learn(rows.assign(day=1), 30)

    known = rows.dropna()
    assert found.average_precision == pytest.approx(
        metrics.average_precision_score(known.bad, known.pd)
    )
    precision, recall, thresholds = metrics.precision_recall_curve(known.bad, known.pd)
    curve = scorewatch.precision_recall(rows, "pd", "bad")
    places = thresholds.searchsorted(curve.threshold)
    assert curve.precision.tolist() == pytest.approx(precision[places])
    assert curve.recall.tolist() == pytest.approx(recall[places])
    assert curve.recall.iloc[-1] == 1


@given(st.lists(st.integers(0, 5), max_size=20), st.integers(0, 20), st.integers(1, 25))
def test_a_day_has_the_same_last_place_however_it_is_split(risk, split, places):
    whole, first, rest = (np.array(it, float) for it in (risk, risk[:split], risk[split:]))
    parts = TopRiskCases.of(first, places) + TopRiskCases.of(rest, places)
    assert parts.get_review_boundary() == TopRiskCases.of(whole, places).get_review_boundary()


def test_cohorts_are_the_sums_of_their_days_and_reach_every_report(lender):
    rows = awkward_days("2026-01-01", "2026-03-31")
    lender.describe(
        score={"cutoff": 0.15}, segments=["channel"], outcomes=OUTCOMES | {"window": "0 days"}
    )
    lender.describe(scores=ONE_FILE | {"cadence": "irregular"}).develop(cases(10_000, 0))
    deliver_whole(lender, rows)
    lender.run("2026-03-31", "2026-01-01")
    lender.describe(score={"capacity": 30}).run("2026-03-31")

    table = lender.export("measurements").set_index(["period", "segment", "metric"]).sort_index()
    february, is_web = rows[rows.day.dt.month == 2], rows.channel == "web"
    assert table.value["2026-02", "all"][AT_CAPACITY].tolist() == by_scikit_learn(february, 30)
    assert table.value["2026-Q1", "all"][AT_CAPACITY].tolist() == by_scikit_learn(rows, 30)
    web = table.value["2026-Q1", "channel=web"][AT_CAPACITY].tolist()
    assert web == by_scikit_learn(rows, 30, is_web)
    queue = table.loc["2026-02", "all", "queue"]
    assert (queue.value, queue.n) == ((february.pd >= 0.15).sum(), 30 * february.day.nunique())
    assert {"development", "2026-Q1"} <= set(lender.export("precision_recall").period)

    pages = every_page(lender.model)
    assert_usable(pages)
    assert {"queue", "precision-recall", "recall-at-capacity"} <= {it.id for it in cards_of(*pages)}
    assert (
        lender.command("report", "--period", "2026-Q1", "-o", lender.folder / "q.xlsx").status == 0
    )
    sheet = {
        row[1:3]: row for row in openpyxl.load_workbook(lender.folder / "q.xlsx")["Capacity"].values
    }
    caught, reviewed, bads = sheet["2026-Q1", "all"][3:6]
    assert [caught / reviewed, caught / bads] == by_scikit_learn(rows, 30)


@pytest.mark.parametrize(
    ("drift", "flooded", "causes"),
    [
        ({"n": 30_000}, 0, []),
        ({"n": 30_000, "odds": 0.85}, 0, []),
        ({"n": 30_000}, 500, ["Reviews catch fewer bads"]),
    ],
)
def test_only_a_top_that_fills_with_goods_is_held_against_the_model(lender, drift, flooded, causes):
    lender.describe(score={"cutoff": None, "capacity": 15}, scores={"cadence": "monthly"})
    lender.describe(outcomes=OUTCOMES | {"window": "0 days"}).develop(cases(30_000, 0))
    lender.describe(limits={"calibration": {"amber": [0.5, 2], "red": [0.4, 3]}})
    rows = cases(seed=1, **drift)
    rows.loc[rows.query("bad == 0").index[:flooded], "pd"] = 0.25
    lender.deliver("2026-01-31", rows)
    lender.run("2026-01-31")
    assert lender.export("incidents").cause.tolist() == causes
    for alert in lender.alerts().itertuples():
        drawn = one_alert(visit(lender.model), alert.id).card("top-recall").chart.datasets
        lines = {row["series"]: row["y"] for row in drawn["lines"]}
        assert lines["Actual"] < lines["Red limit"] < lines["Amber limit"] < lines["Development"]
    # The month came at once, so it has the places of all its days.
    found = lender.figures("2026-01").value[AT_CAPACITY].tolist()
    assert found == by_scikit_learn(rows.assign(day=1), 15 * 31)


@pytest.mark.parametrize(("busy_days", "severities"), [(1, []), (6, ["amber"])])
def test_a_queue_alerts_when_it_stays_over_the_capacity_and_needs_no_outcomes(
    lender, busy_days, severities
):
    lender.describe(score={"cutoff": 0.15, "capacity": 50}, scores=ONE_FILE)
    lender.develop(cases(20_000, 0))
    days = pd.date_range("2026-01-01", periods=6)
    sizes = [5_500 if place < busy_days else 3_000 for place in range(6)]
    parts = [cases(n, day.day).assign(day=day) for day, n in zip(days, sizes, strict=True)]
    lender.write(ONE_FILE["path"], pd.concat(parts))
    lender.run("2026-01-06", "2026-01-01")
    alerts = lender.alerts()
    assert alerts.severity.tolist() == severities
    if severities:
        assert "had no place" in alerts.diagnosis[0]
        assert "queue" in [card.id for card in cards_of(every_page(lender.model)[-1])]
        lender.describe(score={"capacity": None}).run("2026-01-06")
        assert lender.alerts().state.tolist() == ["resolved"]


def test_the_example_fraud_model_runs(tmp_path):
    shutil.copytree(Path(__file__).parents[2] / "include/models", tmp_path / "models")
    model, data = tmp_path / "models/card_fraud.yaml.example", tmp_path / "data/card_fraud"
    for part in ("scores", "reports"):
        (data / part).mkdir(parents=True)
    names = {
        "id": "transaction_id",
        "pd": "fraud_score",
        "bad": "is_fraud",
        "channel": "entry_mode",
    }
    rows = cases(3_000, 1).rename(columns=names).assign(merchant_category="food", sampling_weight=1)
    rows["cardholder_age"] = 18 + rows.index % 60
    rows.to_parquet(data / "development.parquet")
    rows.to_parquet(data / "scores/2026-01-31.parquet")
    frauds = rows.query("is_fraud == 1")[["transaction_id"]]
    frauds.assign(finding="confirmed", reported_on="2026-01-31").to_csv(data / "reports/a.csv")
    assert "capacity: 100 cases a day" in command("check", model).out
    assert command("run", model, "--date", "2026-01-31").status == 0
    assert {"queue", "adverse_impact_ratio"} <= set(exported(model, "measurements").metric)


@pytest.mark.parametrize("is_set_late", [False, True])
def test_counted_days_keep_their_capacity_when_it_changes(lender, is_set_late):
    scores = ONE_FILE | {"cadence": "irregular", "max_gap": "60 days"}
    lender.describe(outcomes=OUTCOMES, scores=scores, score={"cutoff": 0.15})
    lender.describe(score={"capacity": None if is_set_late else 50}).develop(cases(5000, 0))
    january = awkward_days("2026-01-01", "2026-01-31")
    deliver_whole(lender, january)
    lender.run("2026-02-27", "2026-01-01")
    lender.describe(score={"capacity": 50}).run("2026-02-28")
    deliver_whole(lender, pd.concat([january, awkward_days("2026-03-02", "2026-03-02")]))
    lender.describe(score={"capacity": 12}).run("2026-03-02")
    metrics_in_january = lender.figures("2026-01")
    assert metrics_in_january.value[AT_CAPACITY].tolist() == by_scikit_learn(january, 50)
    assert metrics_in_january.n.queue == 50 * january.day.nunique()
    assert lender.figures("2026-03-02").n.queue == 12
