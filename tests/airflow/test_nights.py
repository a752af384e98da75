"""Whole DAG runs in this process, with Airflow's own task runner and a real mail server."""

import itertools
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest.mock import Mock

import pandas as pd
import pytest
from airflow import settings
from airflow.sdk.exceptions import AirflowTaskTimeout
from airflow.utils.db import initdb

from scorewatch.airflow.factory import build_dags
from scorewatch.pipeline import fanout, stability
from scorewatch.reports import email
from tests.support.lender import OUTCOMES, REVENUE, Lender

DAY = "2026-03-01"
STEPS = ("count", "stability", "performance", "validate")
_MOMENTS = (datetime(2026, 4, 2, tzinfo=UTC) + timedelta(minutes=it) for it in itertools.count())


@pytest.fixture(scope="module")
def metadata():
    initdb()


@pytest.fixture
def run_dag(metadata, lender, monkeypatch):
    dags = str(Path(__file__).parents[2] / "dags")
    monkeypatch.setattr(settings, "DAGS_FOLDER", dags)
    monkeypatch.setenv("AIRFLOW__CORE__DAGS_FOLDER", dags)
    monkeypatch.setenv("AIRFLOW__CORE__LOAD_EXAMPLES", "False")
    monkeypatch.setenv("AIRFLOW__API__BASE_URL", "https://airflow.example.com/risk/")
    monkeypatch.setenv("SCOREWATCH_MODELS", str(lender.folder))

    def run_dag(dag_id="scorewatch_loans", **params):
        """The run's state, and each task's state and number of tries."""
        dag = build_dags()[dag_id]
        for task in dag.tasks:
            task.retry_delay, task.retry_exponential_backoff = timedelta(0), 0
        run = dag.test(logical_date=next(_MOMENTS), run_conf=params)
        tasks = {it.task_id: (it.state, it.try_number) for it in run.get_task_instances()}
        return run.state, tasks

    return run_dag


def failed(tasks):
    return {name for name, (state, _) in tasks.items() if state == "failed"}


def test_a_night_through_the_dag_stores_the_same_figures_as_run(
    run_dag, lender, mailbox, monkeypatch, tmp_path
):
    lender.describe(outcomes=OUTCOMES, revenue=REVENUE, segments=["channel"])
    lender.deliver_days("2026-01-25", DAY, n=400, shift=0.8, odds=2)
    tables = ("measurements", "bins", "gains", "alerts")

    state, _ = run_dag(**{"date": DAY, "from": "2026-01-25"})
    through_dag = [lender.export(table) for table in tables]
    monkeypatch.setenv("SCOREWATCH_HOME", str(tmp_path / "other"))
    lender.run(DAY, first="2026-01-25")

    assert state == "success"
    assert {"stability", "calibration"} <= set(through_dag[-1].kind)
    for table, found in zip(tables, through_dag, strict=True):
        pd.testing.assert_frame_equal(found, lender.export(table), check_exact=True)
    assert mailbox.subjects == [mailbox.subjects[0]] * 2


def test_a_missing_feed_fails_the_run_but_outcomes_are_measured_and_word_is_sent(
    run_dag, lender, mailbox
):
    lender.describe(outcomes=OUTCOMES).deliver("2026-01-31", n=3000)
    state, tasks = run_dag(**{"date": DAY, "from": "2026-01-31"})
    assert (state, failed(tasks)) == ("failed", {"count"})
    assert tasks["count_share"][1] == tasks["add_up"][1] == 0
    assert lender.figures("2026-01").value["auc"] > 0.6
    assert len(mailbox.messages) == 1
    assert "missing" in mailbox.text()


def test_a_crash_sends_word_and_quotes_no_account(run_dag, lender, mailbox, monkeypatch, capfd):
    def crash(night):
        raise KeyError("account " + "4711-0815")

    lender.deliver(DAY)
    monkeypatch.setattr(stability, "measure_stability", crash)
    state, tasks = run_dag(date=DAY)
    assert (state, failed(tasks)) == ("failed", {"stability"})
    assert "Unexpected KeyError" in mailbox.text()
    assert "account 4711" not in mailbox.text() + "".join(capfd.readouterr())


def test_a_task_that_runs_out_of_time_is_retried_and_then_reported(
    run_dag, lender, mailbox, monkeypatch
):
    def run_out_of_time(night):
        raise AirflowTaskTimeout

    lender.deliver(DAY)
    monkeypatch.setattr(fanout, "count_or_share", run_out_of_time)
    state, tasks = run_dag(date=DAY)
    assert (state, tasks["count"]) == ("failed", ("failed", 2))
    assert "The task count did not finish" in mailbox.text()


@pytest.mark.parametrize(
    ("crashing", "expected"), [("count_share", "success"), ("add_up", "failed")]
)
def test_failed_shares_are_made_up_for_and_a_failure_to_add_them_up_sends_word(
    run_dag, lender, mailbox, monkeypatch, capfd, crashing, expected
):
    def crash(*arguments):
        raise KeyError("account " + "4711-0815")

    lender.describe(schedule={"task_megabytes": 1, "max_tasks": 2}).deliver(DAY)
    monkeypatch.setattr(fanout, crashing, crash)
    state, tasks = run_dag(date=DAY)
    assert (state, failed(tasks)) == (expected, {crashing})
    assert "account 4711" not in "".join(capfd.readouterr())
    if expected == "failed":
        assert "Unexpected KeyError" in mailbox.text()
    else:
        assert (lender.figures(DAY).n["psi"], mailbox.messages) == (1000, [])


def test_the_email_is_given_the_address_of_airflow_for_its_links(
    run_dag, lender, mailbox, monkeypatch
):
    monkeypatch.setattr(email, "alert_email", write := Mock(wraps=email.alert_email))
    lender.deliver(DAY, shift=1)
    run_dag(date=DAY)
    assert write.call_args.args[-1] == "https://airflow.example.com/risk"


def test_a_refused_email_fails_notify_and_is_sent_on_retry(run_dag, lender, mailbox):
    lender.deliver(DAY, shift=1)
    mailbox.refusals = 1
    state, tasks = run_dag(date=DAY)
    assert (state, tasks["notify"], len(mailbox.messages)) == ("success", ("success", 2), 1)


def test_with_no_mail_server_only_a_night_with_news_fails(run_dag, lender, home):
    lender.deliver(DAY)
    assert run_dag(date=DAY)[0] == "success"
    lender.deliver("2026-03-02", shift=1)
    state, tasks = run_dag(date="2026-03-02")
    assert (state, failed(tasks)) == ("failed", {"notify"})
    assert not (home / "outbox").exists()
    assert "Emails waiting to be sent: 1" in lender.command("status").out


def test_word_goes_out_once_when_the_store_is_down(run_dag, lender, mailbox, monkeypatch):
    (store := lender.folder / "store.db").write_text("not a database")
    monkeypatch.setenv("SCOREWATCH_DATABASE_URL", f"sqlite:///{store}")
    lender.deliver(DAY)
    state, tasks = run_dag(date=DAY)
    assert (state, failed(tasks)) == ("failed", {*STEPS, "notify"})
    assert mailbox.subjects == [f"loans red: the run for {DAY} failed"]
    assert "The store" in mailbox.text()


def test_a_feed_that_stopped_long_ago_is_reported_without_a_wait(run_dag, lender, mailbox):
    yesterday = lender.model.today() - timedelta(days=1)
    began = yesterday - timedelta(days=10)
    lender.describe(scores={"from": began}, schedule={"wait_minutes": 0.05}).deliver(began)
    _, tasks = run_dag(date=str(yesterday))
    assert failed(tasks) == {"count"} and "missing" in mailbox.text()


def test_an_edited_frozen_key_is_told_as_a_fault_of_the_file_and_not_the_data(
    run_dag, lender, mailbox
):
    lender.deliver(DAY)
    lender.run(DAY)
    lender.describe(segments=["channel"])
    status = lender.command("status")
    assert (status.status, "broken" in status.out, "changes segments" in status.out) == (1, 1, 1)
    assert run_dag(date=DAY)[0] == "failed"
    assert mailbox.subjects == ["loans red: fix the model file"] and lender.alerts().empty


def test_dates_in_the_wrong_order_fail_the_run_and_raise_no_alert(run_dag, mailbox, home):
    assert run_dag(**{"date": DAY, "from": "2026-03-05"})[0] == "failed"
    assert not mailbox.messages
    assert not home.exists()


def test_the_committee_gets_each_quarters_pack_once(run_dag, lender, mailbox, monkeypatch):
    def sent(**params):
        return run_dag("scorewatch-committee", **params)[1]["send_pack"][0]

    Lender(lender.folder, "cards").describe(alerts={"to": ["cards@example.com"]})
    lender.deliver("2026-03-31")
    lender.run("2026-03-31")
    # No address is known to be entitled to both models' results.
    assert sent() == "skipped"
    lender.describe(alerts={"to": ["risk@example.com", "cards@example.com"]})
    assert [sent(), sent()] == ["success", "success"]
    monkeypatch.setenv("SCOREWATCH_COMMITTEE_TO", "chair@example.com, audit@example.com")
    assert [sent(period="2025-Q4"), sent(period="2026-03")] == ["skipped", "success"]
    quarter, month = mailbox.messages
    assert (quarter["To"], month["To"]) == (
        "cards@example.com",
        "chair@example.com, audit@example.com",
    )
    assert quarter["Subject"] == "Model committee pack for 2026-Q1: 1 no data, 1 green"
    assert [it.get_filename() for it in quarter.iter_attachments()] == [
        "committee_2026-Q1.html",
        "committee_2026-Q1.xlsx",
    ]


def test_the_monthly_dag_emails_the_pack_once_monitoring_has_begun(run_dag, lender, mailbox):
    assert run_dag("scorewatch-pack_loans")[1]["send_pack"][0] == "skipped"
    lender.deliver("2026-03-31")
    lender.run("2026-03-31")
    assert run_dag("scorewatch-pack_loans")[0] == "success"
    (message,) = mailbox.messages
    assert "2026-03" in message["Subject"]
    assert ".html" in {Path(it.get_filename()).suffix for it in message.iter_attachments()}
