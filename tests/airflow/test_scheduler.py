"""One real scheduler, DAG processor, triggerer and API server, with a real mail server."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime, time, timedelta
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import psutil
import pytest

from tests.support.airflow import assert_workers_are_preloaded, eventually, scorewatch_up
from tests.support.lender import Lender, applicants
from tests.support.mail import mail_server

# Where it is about noon, so that no night begins while the tests run.
ZONE = f"Etc/GMT{datetime.now(UTC).hour - 12:+d}"
TODAY = datetime.now(ZoneInfo(ZONE)).date()
RETRAINING = """
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, Asset

with DAG("retrain", schedule=Asset("scorewatch://fed/incidents"), is_paused_upon_creation=False):
    EmptyOperator(task_id="fit")
"""


def days_ago(days):
    return TODAY - timedelta(days=days)


def model(folder, name, **keys):
    lender = Lender(folder / name, name)
    lender.describe(timezone=ZONE, alerts={"to": [f"{name}@example.com"]}, **keys)
    return lender


def install(lender, models):
    """Put the file where Airflow looks, whole or not at all."""
    (draft := models / ".draft").write_text(lender.model.model_dump_json(exclude_defaults=True))
    draft.rename(models / lender.file.name)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    (models := folder / "models").mkdir()
    loans = model(folder, "loans")
    loans.deliver_days(days_ago(9), days_ago(2))
    loans.deliver(days_ago(1), shift=1)
    install(loans, models)
    install(model(folder, "unfed", schedule={"wait_minutes": 0.2}), models)
    (models / "cards.yaml").write_text("name: cards\nscore: [\nalerts:\n  to: [cards@example.com]")
    (dags := folder / "home/airflow/dags").mkdir(parents=True)
    (dags / "retraining.py").write_text(RETRAINING)
    with mail_server() as mailbox:
        smtp = f"smtp://127.0.0.1:{mailbox.port}?disable_ssl=true&disable_tls=true"
        with scorewatch_up(
            folder / "home",
            SCOREWATCH_MODELS=str(models),
            AIRFLOW_CONN_SMTP_DEFAULT=smtp,
            # The settings of some other Airflow, which must not be followed.
            AIRFLOW__DATABASE__SQL_ALCHEMY_CONN=f"sqlite:///{folder}/other.db",
        ) as up:
            up.sign_in()
            yield SimpleNamespace(up=up, mailbox=mailbox, loans=loans, folder=folder, models=models)


@pytest.fixture(autouse=True)
def same_store(site, home, monkeypatch):
    monkeypatch.setenv("SCOREWATCH_HOME", str(site.folder / "home"))


def mail_to(site, name):
    mailbox = site.mailbox
    return [
        mailbox.text(at)
        for at, to in enumerate(mailbox.recipients)
        if to == [f"{name}@example.com"]
    ]


def counted_days(lender):
    rows = lender.export("measurements")
    return set(rows.period[(rows.metric == "psi") & rows.value.notna()])


def test_a_late_delivery_is_waited_for_in_the_triggerer_through_a_connection(site):
    warehouse = site.folder / "warehouse.db"
    rows = applicants(1000, 1).assign(day=str(days_ago(1)))
    with closing(sqlite3.connect(warehouse)) as database:
        rows.head(0).to_sql("scores", database)
    site.up.post("connections", connection_id="dw", conn_type="sqlite", schema=str(warehouse))
    query = {"path": None, "sql": "select * from scores where day = :date", "connection": "dw"}
    install(late := model(site.folder, "late", scores=query), site.models)

    (run,) = eventually(lambda: site.up.runs("scorewatch_late", "scheduled"), "the new model")
    eventually(lambda: site.up.states(run)["wait"] in ("deferred", "success", "failed"), "the wait")
    assert site.up.states(run)["wait"] == "deferred"
    page = site.up.api.get("/scorewatch/models/late").text
    assert f"A run is waiting for the scores of <nobr>{days_ago(1)}," in page
    with closing(sqlite3.connect(warehouse, timeout=60)) as database:
        rows.to_sql("scores", database, if_exists="append")

    assert site.up.finished("scorewatch_late", "scheduled")[0]["state"] == "success"
    assert str(days_ago(1)) in counted_days(late)
    assert not mail_to(site, "late")


def test_a_scheduled_run_is_about_yesterday_and_a_breach_is_a_green_run_with_an_email(site):
    (run,) = site.up.finished("scorewatch_loans", "scheduled")
    assert run["state"] == "success"
    assert site.loans.figures(str(days_ago(1))).status["psi"] == "red"
    (text,) = mail_to(site, "loans")
    assert "The distribution of income changed suddenly" in " ".join(text.split())


def test_a_night_with_no_delivery_waits_until_its_deadline_then_fails_and_sends_word(site):
    (run,) = site.up.finished("scorewatch_unfed", "scheduled")
    states = site.up.states(run)
    assert run["state"] == "failed"
    assert {task for task, state in states.items() if state == "failed"} == {"wait", "count"}
    assert (states["performance"], states["notify"]) == ("success", "success")
    assert "DEFERRED" in site.up.log(run, "wait")
    (text,) = mail_to(site, "unfed")
    assert f"delivery for {days_ago(1)} is missing" in text


def test_a_broken_model_file_gets_a_dag_that_fails_and_sends_word(site):
    (run,) = site.up.finished("scorewatch-broken_cards_yaml", "scheduled")
    assert run["state"] == "failed"
    assert "cards.yaml: line" in mail_to(site, "cards")[0]
    assert site.up.get("importErrors")["import_errors"] == []


def test_a_manual_run_and_a_backfill_count_their_own_days_and_send_nothing_new(site):
    site.up.finished("scorewatch_loans", "scheduled")
    dates = {"from": str(days_ago(3)), "date": str(days_ago(2))}
    site.up.post("dags/scorewatch_loans/dagRuns", logical_date=None, conf=dates)
    first, last = (datetime.combine(days_ago(it), time(2), ZoneInfo(ZONE)) for it in (8, 7))
    span = {"from_date": first.isoformat(), "to_date": last.isoformat()}
    site.up.post("backfills", dag_id="scorewatch_loans", max_active_runs=1, **span)

    runs = site.up.finished("scorewatch_loans", "manual")
    runs += site.up.finished("scorewatch_loans", "backfill", 2)
    assert [run["state"] for run in runs] == ["success"] * 3
    for run, day in zip(runs, (2, 9, 8), strict=True):
        assert f"The business date is {days_ago(day)}." in site.up.log(run, "count")
    assert {str(days_ago(it)) for it in (9, 8, 3, 2)} <= counted_days(site.loans)
    assert len(mail_to(site, "loans")) == 1


def test_an_asset_starts_the_night_and_its_incident_starts_another_dag_once(site):
    eventually(lambda: site.up.get("dags/retrain"), "the retraining DAG")
    fed = model(site.folder, "fed", schedule={"asset": "s3://lake/scores"})
    fed.deliver(days_ago(1), shift=1)
    install(fed, site.models)
    (scores,) = eventually(lambda: site.up.get("assets?uri_pattern=lake")["assets"], "the asset")
    site.up.post("assets/events", asset_id=scores["id"])

    (run,) = site.up.finished("scorewatch_fed", "asset_triggered")
    assert run["state"] == "success"
    assert f"The business date is {days_ago(1)}." in site.up.log(run, "count")
    site.up.finished("scorewatch_fed", "scheduled")
    assert len(site.up.finished("retrain", "asset_triggered")) == 1
    (event,) = site.up.get("assets/events?source_dag_id=scorewatch_fed")["asset_events"]
    (incident,) = fed.export("incidents").itertuples()
    said = [event["extra"][key] for key in ("event", "incident", "action", "severity")]
    assert said == ["opened", incident.id, incident.action, incident.severity]


def test_executor_workers_inherit_preloaded_pipeline(site):
    site.up.finished("scorewatch_loans", "scheduled")
    assert_workers_are_preloaded(site.up.family(), "LocalExecutor")


def test_only_one_port_is_open_on_loopback_and_it_asks_for_the_password(site):
    listening = {
        tuple(socket.laddr)
        for socket in psutil.net_connections()
        if socket.status == "LISTEN" and socket.pid in {it.pid for it in site.up.family()}
    }
    assert listening == {("127.0.0.1", site.up.port)}
    guess = {"username": "admin", "password": "admin"}
    assert site.up.api.post("/auth/token", json=guess).status_code == 401
    assert not (site.folder / "other.db").exists()


def test_stopping_it_in_the_middle_of_a_task_leaves_no_process_behind(site):
    run = site.up.post("dags/scorewatch_loans/dagRuns", logical_date=None)
    eventually(lambda: site.up.states(run)["count"] in ("running", "success"), "a task")
    assert site.up.stop() == []
    assert site.up.process.returncode == 0
