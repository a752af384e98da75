"""One site, started from the Compose file: first on one machine, then with the Celery profile."""

import re
import shutil
import threading
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from io import BytesIO
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

import boto3
import pandas as pd
import psutil
import psycopg
import pytest
import yaml
from psycopg.sql import SQL, Literal

from tests.deploy.relay import relay_to
from tests.deploy.stack import Stack
from tests.support.airflow import (
    assert_process_is_preloaded,
    assert_workers_are_preloaded,
    eventually,
)
from tests.support.lender import OUTCOMES, REVENUE, Lender, applicants
from tests.support.mail import mail_server
from tests.support.needs import lacking
from tests.support.postgres import postgres_server
from tests.support.s3 import s3_server

# Where it is about noon, so that no night begins while the tests run.
ZONE = f"Etc/GMT{datetime.now(UTC).hour - 12:+d}"
DAY = datetime.now(ZoneInfo(ZONE)).date() - timedelta(days=1)
# A cohort that has matured.
FIRST = (DAY - timedelta(days=70)).replace(day=1) - timedelta(days=1)
SERVICES = ("api-server", "dag-processor", "triggerer", "scheduler")
WORKERS = ("worker-1", "worker-2")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with postgres_server() as postgres, mail_server() as mailbox:
        stack = Stack(tmp_path_factory.mktemp("site"), {5432: postgres.port, 1025: mailbox.port})
        stack.configure(AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL=5)
        try:
            stack.complete("prepare")
            # What PostgreSQL's image does with this variable.
            file = stack.services["postgres"]["environment"]["POSTGRES_PASSWORD_FILE"]
            password = Literal(stack.secret(file.removeprefix("/opt/airflow/")))
            with psycopg.connect(postgres.new_database().replace("+psycopg", "")) as server:
                server.execute(SQL("CREATE USER postgres SUPERUSER PASSWORD {}").format(password))
            stack.complete("init")
            yield SimpleNamespace(stack=stack, mailbox=mailbox, postgres=postgres)
        finally:
            stack.kill(*stack.processes)


def start(stack, *services):
    for service in services:
        if service == "scheduler":
            stack.wait_until_healthy("api-server")
        stack.start(service)


def new_lender(stack, name, rows):
    """Its first scheduled night counts two days, one of them shifted, and measures the other."""
    lender = Lender(stack.project / "include/data" / name, name)
    lender.describe(timezone=ZONE, outcomes=OUTCOMES, revenue=REVENUE, segments=["channel"])
    lender.describe(scores={"path": "scores/*.parquet", "date": "day", "from": FIRST})
    lender.describe(scores={"cadence": "irregular", "max_gap": "200 days"})
    days = [applicants(rows, 1).assign(day=FIRST), applicants(rows, 2, shift=1).assign(day=DAY)]
    accounts = pd.concat(days).sample(frac=1, random_state=0)
    lender.write("outcomes/all.csv", accounts[accounts.day == FIRST][["id", "bad"]])
    for part in range(4):
        lender.write(f"scores/{part}.parquet", accounts[part::4].drop(columns="bad"))
    return lender


def install(stack, lender, data, **keys):
    keys = lender.keys | keys
    for source in ("development", "scores", "outcomes"):
        keys[source] = keys[source] | {"path": f"{data}/{keys['name']}/{keys[source]['path']}"}
    (draft := stack.project / "draft").write_text(yaml.safe_dump(keys, sort_keys=False))
    draft.rename(stack.project / "include/models" / lender.file.name)


def night(stack, airflow, name):
    """Each task's state and tries, by its id and share, once the scheduled run has succeeded."""

    def ended():
        return [it for it in airflow.runs(f"scorewatch_{name}", "scheduled") if it["end_date"]]

    (run,) = stack.wait(ended, f"the night of {name}")
    found = airflow.get(f"dags/{run['dag_id']}/dagRuns/{run['dag_run_id']}/taskInstances")
    tasks = {
        (it["task_id"], it["map_index"]): (it["state"], it["try_number"])
        for it in found["task_instances"]
    }
    assert run["state"] == "success", tasks
    assert "The business date is" in airflow.log(run, "count")
    return tasks


def exports(lender):
    """As text, so to the last digit. Alerts are numbered across all the models of a store."""
    tables = [lender.command("export", it).out for it in ("measurements", "bins", "gains")]
    assert all(table.count("\n") > 10 for table in tables)
    return tables, lender.alerts().drop(columns=["id", "incident"]).to_csv()


def assert_the_figures_are_one_machines(site, lender):
    password, port = site.stack.secret("secrets/store-password"), site.postgres.port
    with pytest.MonkeyPatch.context() as patch:
        url = f"postgresql+psycopg://store:{password}@127.0.0.1:{port}/store"
        patch.setenv("SCOREWATCH_DATABASE_URL", url)
        found = exports(lender)
    with mail_server() as mailbox, pytest.MonkeyPatch.context() as patch:
        patch.setenv("SCOREWATCH_SMTP_URL", mailbox.url)
        lender.run(DAY)
    assert lender.figures(f"{FIRST:%Y-%m}").value["auc"] > 0.6
    assert found == exports(lender)
    (subject,) = mailbox.subjects
    assert lender.model.name in subject
    assert site.mailbox.subjects.count(subject) == 1


def assert_nothing_is_exposed(stack):
    for member in (it for name in stack.processes for it in stack.family(name)):
        with suppress(psutil.NoSuchProcess):
            listening = [it for it in member.net_connections() if it.status == psutil.CONN_LISTEN]
            assert {it.laddr.ip for it in listening} <= {"127.0.0.1"}
    files = [*stack.volume("admin").iterdir(), *stack.volume("secrets").iterdir()]
    secrets = {it.name: it.read_text().strip() for it in files}
    for log in [*stack.folder.glob("*.log"), *stack.volume("logs").rglob("*.log")]:
        text = log.read_text()
        assert not [name for name, secret in secrets.items() if secret in text], log


def test_one_machine_does_a_night_a_page_and_an_email(site):
    stack = site.stack
    lender = new_lender(stack, "loans", 3000)
    install(stack, lender, "../data")
    start(stack, *SERVICES)
    airflow = stack.sign_in()

    tasks = night(stack, airflow, "loans")
    assert tasks["count_share", -1] == tasks["add_up", -1] == ("skipped", 0)
    assert_the_figures_are_one_machines(site, lender)
    assert_workers_are_preloaded(stack.family("scheduler"), "LocalExecutor")
    with stack.client() as browser:
        link = re.search(rf"{browser.base_url}\S*", site.mailbox.text())[0]
        assert browser.get("/scorewatch/models/loans").status_code == 401
        stack.sign_in_with_the_form(browser)
        assert browser.get(link).status_code == 200
        assert "income" in browser.get("/scorewatch/models/loans").raise_for_status().text
    for service in SERVICES:
        stack.wait_until_healthy(service)
    assert_nothing_is_exposed(stack)


@pytest.fixture(scope="module")
def cluster(site):
    shutil.which("redis-server") or lacking("Redis")
    stack = site.stack
    stack.kill(*stack.processes)
    with s3_server() as variables:
        port = stack.ports[7070] = urlsplit(variables["AWS_ENDPOINT_URL"]).port
        s3 = boto3.client(
            "s3",
            variables["AWS_REGION"],
            endpoint_url=variables["AWS_ENDPOINT_URL"],
            aws_access_key_id=variables["AWS_ACCESS_KEY_ID"],
            aws_secret_access_key=variables["AWS_SECRET_ACCESS_KEY"],
        )
        stack.configure(
            COMPOSE_PROFILES="celery",
            # So that each worker gets a share.
            AIRFLOW__CELERY__WORKER_CONCURRENCY=1,
            # Airflow would take five minutes to miss a dead worker.
            AIRFLOW__SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT=20,
            AIRFLOW__SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT_DETECTION_INTERVAL=2,
            AIRFLOW__WORKERS__MIN_HEARTBEAT_INTERVAL=1,
        )
        # Every start runs these again, on what the last one left.
        stack.complete("prepare")
        stack.complete("init")
        for mount in map(Path, (it["target"] for it in stack.services["s3"]["volumes"])):
            if mount.parent.name == "buckets":
                s3.create_bucket(Bucket=mount.name)
        with relay_to(port) as one, relay_to(port) as other:
            relays = dict(zip(WORKERS, (one, other), strict=True))
            stack.start("redis")
            stack.wait_until_healthy("redis")
            for name, relay in relays.items():
                stack.start("worker", name, {7070: relay.port})
            start(stack, "api-server", "dag-processor", "scheduler")
            yield SimpleNamespace(s3=s3, relays=relays, airflow=stack.sign_in())


def large_lender(site, cluster, name):
    lender = new_lender(site.stack, name, 20_000)
    for file in (it for it in lender.folder.rglob("*") if it.is_file()):
        cluster.s3.upload_file(file, "data", str(file.relative_to(lender.folder.parent)))
    install(site.stack, lender, "s3://data", schedule={"task_megabytes": 0.1, "max_tasks": 2})
    return lender


def ledger_rows(cluster, name):
    """By what the files' names start with."""
    rows = Counter()
    for file in cluster.s3.list_objects_v2(Bucket="ledger", Prefix=f"{name}/")["Contents"]:
        if body := cluster.s3.get_object(Bucket="ledger", Key=file["Key"])["Body"].read():
            rows[Path(file["Key"]).name.partition(".")[0]] += len(pd.read_parquet(BytesIO(body)))
    return rows


def writes_a_tally(sent):
    return re.match(rb"(PUT|POST) \S*/share\.", sent)


def test_two_workers_that_share_no_data_folder_give_one_machines_figures(site, cluster):
    def wait_for_the_other(name, sent):
        """So that a quick worker cannot take both shares."""
        if writes_a_tally(sent):
            writers.add(name)
            eventually(lambda: writers == set(WORKERS), "both workers to count")

    writers = set()
    for name, relay in cluster.relays.items():
        relay.holds = partial(wait_for_the_other, name)
    lender = large_lender(site, cluster, "cards")

    tasks = night(site.stack, cluster.airflow, "cards")
    assert {tasks[it][0] for it in [("count_share", 0), ("count_share", 1)]} == {"success"}
    assert writers == set(WORKERS)
    # Celery forks its pool from the service's main process.
    assert_process_is_preloaded(site.stack.family(WORKERS[0])[0])
    for worker in (site.stack.folder / "containers" / name for name in WORKERS):
        assert not (worker / "ledger").exists() and not (worker / "include/data").exists()
    assert_the_figures_are_one_machines(site, lender)
    assert_nothing_is_exposed(site.stack)


def test_the_figures_are_the_same_when_a_worker_is_killed_in_the_middle_of_a_share(site, cluster):
    only_one = threading.Lock()
    for relay in cluster.relays.values():
        relay.holds = lambda sent: writes_a_tally(sent) and only_one.acquire(blocking=False)
    lender = large_lender(site, cluster, "mortgages")

    # It has put its accounts in the ledger, and has yet to say that it has.
    (victim,) = site.stack.wait(
        lambda: [name for name, it in cluster.relays.items() if it.is_holding], "a share"
    )
    site.stack.kill(victim)

    tasks = night(site.stack, cluster.airflow, "mortgages")
    assert ("success", 2) in [tasks["count_share", share] for share in range(2)]
    assert_the_figures_are_one_machines(site, lender)
    left = ledger_rows(cluster, "mortgages")
    assert left == dict.fromkeys([str(FIRST), str(DAY), "development", "outcomes"], 20_000)
