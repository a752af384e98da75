"""On a master with two workers, every export equals the local engine's."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import numpy as np
import pandas as pd
import pytest
from pyspark.sql import SparkSession

from scorewatch.ledger.files import Ledger
from scorewatch.ledger.spark_engine import SparkEngine
from scorewatch.pipeline.schedule import has_arrived
from tests.fairness.people import BOOKED, SEX, people
from tests.spark.engines import assert_engines_agree, assert_equal, exports
from tests.support import rated_book
from tests.support.classes import ClassLender
from tests.support.lender import REVENUE, applicants
from tests.support.workouts import defaults, deliver_months, loss_model

pytestmark = pytest.mark.usefixtures("standalone")
ENDS = pd.date_range("2026-01-31", periods=3, freq="ME")


def write_in_groups(lender, name, frame):
    frame.to_parquet(lender.folder / name, index=False, row_group_size=400)


def test_a_scorecard_whose_accounts_come_again_and_whose_outcomes_are_corrected(lender):
    lender.describe(
        score={"capacity": 40},
        segments=["channel"],
        fairness=SEX,
        scores={"cadence": "monthly", "booked": BOOKED},
        outcomes={"path": "outcomes/*.parquet", "label": "bad", "date": "on", "window": "1 day"},
        revenue={"realised": "cash"},
    )
    lender.develop(people(6000, 0).assign(cash=1.0))
    book = people(3000, 1, odds=2).assign(
        id=lambda rows: "A" + rows.id.astype(str), on="2026-04-01"
    )
    book["cash"] = book.amount * np.where(book.bad, -0.41, 0.13)
    for month, end in enumerate(ENDS):
        rows = book[month * 500 :][:2000].drop(columns=["bad", "cash", "on"])
        write_in_groups(lender, f"scores/{end:%F}.parquet", pd.concat([rows, rows[:1]]))

    def nights(lender):
        write_in_groups(lender, "outcomes/all.parquet", book[50:])
        lender.run("2026-04-01", "2026-01-01")
        corrected = book.assign(bad=book.bad.mask(book.index.isin(range(60, 90)), 1))
        write_in_groups(lender, "outcomes/all.parquet", corrected)
        lender.run("2026-04-02")

    found = assert_engines_agree(lender, nights)
    figures = found["measurements"].query("period == '2026-Q1' and segment == 'all'").metric
    assert {"auc_se", "book_revenue", "precision_at_capacity"} <= set(figures)


def test_a_rating_that_is_followed_through_monthly_statuses(lender):
    random = np.random.default_rng(1)
    score = {"column": "grade", "kind": "grade", "grades": rated_book.GRADES, "cutoff": None}
    statuses = {"path": "scores/*.parquet", "layout": "statuses", "label": "bad", "date": "day"}
    lender.describe(
        score=score | {"exposure": "balance"},
        features={"balance": "numeric"},
        segments=["channel"],
        scores={"cadence": "monthly"},
        outcomes=statuses | {"window": "2 months"},
    )
    lender.develop(rated_book.development(random))
    for day, rows in rated_book.rated_book(random, 2500, 3).groupby("day"):
        write_in_groups(lender, f"scores/{day:%F}.parquet", rows)
    found = assert_engines_agree(lender, lambda each: each.run("2022-03-31", "2022-01-01"))
    assert all(len(found[table]) for table in ("migrations", "vintages", "calibration"))


def test_a_model_of_values(lender):
    deliver_months(loss_model(lender, segments=["product"]), defaults(3000, 1, worse=0.2))
    found = assert_engines_agree(lender, lambda each: each.run("2026-02-02", "2026-01-01"))
    assert "gauc" in set(found["measurements"].metric)


def test_a_model_of_classes_also_once_its_accounts_are_pruned(tmp_path):
    lender = ClassLender(tmp_path).describe(retention="1 day")
    lender.deliver(ENDS[0], odds=(1, 1, 2))
    found = assert_engines_agree(lender, lambda each: each.run("2026-02-03", "2026-01-01"))
    assert found["confusion"].query("period == '2026-01'").accounts.sum() == 4000


def test_killed_workers_change_no_figure_and_leave_no_account_behind(
    lender, standalone, monkeypatch
):
    outcomes = {"path": "outcomes/*.parquet", "label": "bad", "window": "1 day"}
    lender.describe(scores={"cadence": "monthly"}, outcomes=outcomes, revenue=REVENUE)
    write_in_groups(lender, "outcomes/all.parquet", rows := applicants(12_000, 1))
    write_in_groups(lender, "scores/2026-01-31.parquet", rows.drop(columns="bad"))
    ledger_rows = []

    def nights(lender):
        lender.run("2026-02-01", "2026-01-31")
        ledger = Ledger(lender.model)
        ledger_rows.append(len(ledger.read(name for name in ledger.listing() if name[0] == "2")))

    def kill_while_counting():
        while not any((lender.folder / "spark").glob("ledger/loans/v1/2026-*")):
            time.sleep(0.01)
            if len(ledger_rows) > 1:
                pytest.fail("the night ended before a worker was killed")
        standalone.replace_a_worker()

    def kill_after_following(space, queries, keep=SparkEngine.keep):
        followed = keep(space, queries)
        standalone.replace_a_worker()
        return followed

    expected = exports(lender, "local", nights)
    monkeypatch.setattr(SparkEngine, "keep", kill_after_following)
    with ThreadPoolExecutor(1) as pool:
        killing = pool.submit(kill_while_counting)
        try:
            assert_equal(exports(lender, "spark", nights), expected)
        finally:
            ledger_rows.append(None)
        killing.result()
    assert ledger_rows[:2] == [12_000, 12_000]


def test_waiting_for_rows_in_the_catalogue_leaves_the_cluster_free(lender):
    lender.write("all.parquet", applicants(10, 1).assign(day=date(2026, 1, 30)))
    sql = f"SELECT * FROM parquet.`{lender.folder}/all.parquet` WHERE day = :date"
    model = lender.describe(engine="spark", scores={"path": None, "sql": sql}).model
    assert [has_arrived(model, date(2026, 1, day)) for day in (30, 31)] == [True, False]
    assert SparkSession.getActiveSession() is None


def test_an_executors_complaint_about_a_file_reaches_the_user(lender):
    lender.describe(engine="spark")
    (lender.folder / "scores/2026-01-31.parquet").write_bytes(b"PAR1 and then nothing")
    assert "2026-01-31.parquet is cut off or damaged" in lender.run("2026-01-31", status=1).err
