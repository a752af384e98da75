"""What Scorewatch writes in its home is its owner's alone."""

import os
import subprocess
import sys

import pytest

from scorewatch.airflow.local import LocalAirflow

DAY = "2026-03-02"


@pytest.fixture(autouse=True)
def open_home(home):
    before = os.umask(0o022)
    home.mkdir(mode=0o755)
    yield
    os.umask(before)


def open_to_others(home):
    return {str(path.relative_to(home)) for path in home.rglob("*") if path.stat().st_mode & 0o077}


def status_in_a_new_process(lender):
    command = [sys.executable, "-m", "scorewatch", "status", lender.file]
    assert b"loans 1" in subprocess.run(command, capture_output=True).stdout


def test_a_home_that_all_can_read_gets_private_files(lender, home):
    lender.deliver(DAY, web=0.9)
    lender.run(DAY)
    LocalAirflow(home / "airflow").prepare()
    made = {path.name for path in home.iterdir()}
    assert made >= {
        "scorewatch.db",
        "scorewatch.db-wal",
        "scorewatch.db.locks",
        "outbox",
        "airflow",
    }
    assert not open_to_others(home)
    assert home.stat().st_mode & 0o777 == 0o755


def test_files_that_were_left_open_are_closed_and_the_users_own_are_not(lender, home):
    lender.deliver(DAY, web=0.9)
    lender.run(DAY)
    (home / "notes.txt").write_text("The team's own.")
    for path in [*home.glob("scorewatch.db*"), *home.glob("outbox"), *home.glob("outbox/*")]:
        path.chmod(0o755 if path.is_dir() else 0o644)
    status_in_a_new_process(lender)
    assert open_to_others(home) == {"notes.txt"}


def test_a_store_that_was_shared_with_a_group_stays_shared(lender, home):
    lender.deliver(DAY)
    lender.run(DAY)
    (home / "scorewatch.db").chmod(0o660)
    status_in_a_new_process(lender)
    assert (home / "scorewatch.db").stat().st_mode & 0o777 == 0o660
