"""Which faults of a source are waited out or tried again, and which end the wait at once."""

import os
import subprocess
import sys

import psycopg
import pytest
import sqlalchemy as sa

from scorewatch.airflow.trigger import DeliveryTrigger
from scorewatch.sources.databases import postgres as copying
from tests.support.lender import applicants
from tests.support.needs import free_port

DAY = "2026-03-02"


@pytest.fixture
def url(postgres, lender, monkeypatch):
    monkeypatch.setenv("DWH", url := postgres.new_database())
    engine = sa.create_engine(url, poolclass=sa.NullPool)
    applicants(500, 1).assign(day=DAY).to_sql("s", engine, index=False)
    query = "select * from s where day::date = :date"
    lender.describe(scores={"path": None, "sql": query, "url_env": "DWH"})
    return sa.make_url(url)


def point_at(monkeypatch, url):
    monkeypatch.setenv("DWH", url.render_as_string(hide_password=False))


@pytest.mark.parametrize(
    ("address", "query", "ends"),
    [
        ({"password": "wrong"}, None, True),
        ({"database": "absent"}, None, True),
        ({"query": {"sslmod": "require"}}, None, True),
        ({}, "select typo from s where day::date = :date", True),
        ({}, "delete from s where day::date = :date", True),
        ({"port": free_port()}, None, False),
        ({}, "select * from being_rebuilt where day = :date", False),
        ({}, "select * from s where day::date > :date", False),
    ],
    ids=[*("password", "database", "option", "column", "delete"), *("down", "table", "no rows")],
)
def test_only_a_fault_that_may_pass_is_waited_for(url, lender, monkeypatch, address, query, ends):
    point_at(monkeypatch, url.set(**address))
    lender.describe(scores={"sql": query} if query else {})
    assert DeliveryTrigger(lender.model.model_dump_json(), DAY, 0).can_start() == ends


def test_a_backfill_tries_a_wrong_password_once(url, postgres, lender, monkeypatch):
    def refusals():
        return (postgres.folder / "log").read_text().count("password authentication failed")

    point_at(monkeypatch, url.set(password="wrong"))
    before = refusals()
    assert "authentication failed" in lender.run(DAY, first="2026-02-01", status=1).err
    assert refusals() - before == 1


def test_a_connection_that_is_lost_midway_is_read_again_whole(url, lender, monkeypatch):
    def dies_once(connection):
        monkeypatch.setattr(copying, "_iter_copy_blocks", blocks)
        yield from blocks(connection)
        raise psycopg.OperationalError("server closed the connection unexpectedly")

    blocks = copying._iter_copy_blocks
    monkeypatch.setattr(copying, "_iter_copy_blocks", dies_once)
    lender.run(DAY)
    assert lender.figures(DAY).n["psi"] == 500


def test_a_command_that_looks_up_a_connection_shows_nothing_of_airflow(url, lender, tmp_path):
    lender.describe(scores={"url_env": None, "connection": "dwh"})
    variables = {name: value for name, value in os.environ.items() if "AIRFLOW" not in name}
    variables |= {"HOME": str(tmp_path), "AIRFLOW_CONN_DWH": os.environ["DWH"] + "?sslmode=allow"}
    command = [sys.executable, "-m", "scorewatch", "check", lender.file]
    done = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith("development:")
    assert not (tmp_path / "airflow").exists()
