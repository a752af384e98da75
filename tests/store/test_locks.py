"""Locks exclude, name their holder and die with it: on SQLite, PostgreSQL and behind PgBouncer."""

import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import sqlalchemy as sa

from scorewatch.common.errors import ServiceError
from scorewatch.store.database import get_utc_now, open_database
from scorewatch.store.versions import load_model_versions, register_version
from tests.support.pgbouncer import pgbouncer

DAY = "2026-03-02"
HOLD = """
from scorewatch.store.database import open_database
with open_database().lock("loans", "loans performance"):
    print("held", flush=True)
    input()
"""


@pytest.fixture(params=["sqlite", "postgresql", "pgbouncer"])
def store(request, monkeypatch):
    monkeypatch.setenv("SCOREWATCH_LOCK_WAIT", "0")
    if request.param == "sqlite":
        yield
        return
    postgres = request.getfixturevalue("postgres")
    with pgbouncer(postgres) as pooled:
        url = postgres.new_database()
        monkeypatch.setenv(
            "SCOREWATCH_DATABASE_URL", pooled(url) if request.param == "pgbouncer" else url
        )
        yield


@contextmanager
def another_process():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLD], **pipes) as holder:
        try:
            assert holder.stdout.readline() == b"held\n"
            yield holder
        finally:
            holder.kill()


def test_a_run_names_the_holder_and_gets_its_turn_when_that_is_killed(lender, store, monkeypatch):
    lender.deliver_days("2026-02-20", DAY, web=0.9)
    before = get_utc_now()
    with another_process() as holder:
        said = lender.run(DAY, status=1).err
        assert f"by pid {holder.pid} on {socket.gethostname()[:20]}" in said
        assert any(
            f"locked since {moment:%Y-%m-%d %H:%M}Z" in said for moment in (before, get_utc_now())
        )
        # Neither another model nor the lock that the refused run had got is held up.
        with open_database().lock("cards", "cards performance", "loans stability"):
            pass
    monkeypatch.setenv("SCOREWATCH_LOCK_WAIT", "60")
    lender.run(DAY, "2026-02-20")
    assert lender.alerts().state.tolist() == ["open"]


def test_holders_take_turns(store, monkeypatch):
    monkeypatch.setenv("SCOREWATCH_LOCK_WAIT", "60")
    database, steps = open_database(), []

    def take_a_turn(turn):
        with database.lock("loans", "loans stability"):
            steps.append(turn)
            # Often enough for the driver to prepare the statement, and the pool to move it about.
            for _ in range(20):
                load_model_versions(database, "loans")
            steps.append(turn)

    with ThreadPoolExecutor(3) as threads:
        list(threads.map(take_a_turn, range(3)))
    assert steps[::2] == steps[1::2]


def test_a_holder_whose_lock_was_cut_off_writes_nothing(lender, postgres, monkeypatch):
    monkeypatch.setenv("SCOREWATCH_DATABASE_URL", postgres.new_database())
    database = open_database()
    held = "FROM pg_stat_activity WHERE state LIKE 'idle in%' AND datname = current_database()"
    with database.lock("loans", "loans stability"):
        with database.reading() as connection:
            # It keeps no snapshot, so it holds no vacuum back.
            assert connection.execute(sa.text(f"SELECT backend_xmin {held}")).all() == [(None,)]
            connection.execute(sa.text(f"SELECT pg_terminate_backend(pid, 5000) {held}"))
        with pytest.raises(ServiceError, match="The store"):
            register_version(database, lender.model)
    assert not load_model_versions(database, "loans")


def test_a_wait_that_is_no_number_is_refused(lender, monkeypatch):
    monkeypatch.setenv("SCOREWATCH_LOCK_WAIT", "soon")
    assert "SCOREWATCH_LOCK_WAIT" in lender.run(DAY, status=2).err
