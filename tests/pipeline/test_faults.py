"""After any fault, a rerun gives the figures and the emails of an undisturbed run."""

import email
import io
import itertools
import multiprocessing
import os
import signal

import pandas as pd
import pytest

from scorewatch.pipeline import stability
from tests.support.harm import run_in_child
from tests.support.lender import OUTCOMES, Lender, scorewatch
from tests.support.needs import free_port
from tests.support.s3 import new_bucket

RUN = ["--from", "2026-01-01", "--date", "2026-02-28"]
processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(
    ["scorewatch.pipeline.validate", "scorewatch.reports.email", "tests.support.harm"]
)


def left_behind(lender, home):
    """Every figure and alert, and each email's subject."""
    tables = {it: lender.command("export", it).out for it in ("measurements", "bins")}
    # PostgreSQL does not hand out again the ids that a killed transaction took.
    events = lender.export("alert_events")
    tables["alert_events"] = events.assign(id=events.id.rank(method="dense")).to_csv()
    messages = (email.message_from_bytes(it.read_bytes()) for it in (home / "outbox").iterdir())
    return tables, [it["Subject"] for it in messages]


@pytest.fixture(scope="module")
def lender(tmp_path_factory):
    lender = Lender(tmp_path_factory.mktemp("faults"))
    lender.describe(outcomes=OUTCOMES, scores={"cadence": "monthly"})
    lender.deliver_days("2026-01-01", "2026-02-01", "MS", n=4000, odds=2.5, web=0.9)
    return lender


@pytest.fixture(scope="module")
def undisturbed(lender):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SCOREWATCH_HOME", str(lender.folder / "home"))
        assert lender.command("run", *RUN).status == 0
        tables, emails = left_behind(lender, lender.folder / "home")
    assert len(emails) == 1
    return tables, emails


def rerun(lender, home):
    result = lender.command("run", *RUN)
    assert result.status == 0, result.err
    return left_behind(lender, home)


def start(lender, said, **harm):
    process = processes.Process(
        target=run_in_child, args=(lender.file, RUN, dict(os.environ), said), kwargs=harm
    )
    process.start()
    return process


def test_a_kill_before_any_commit_loses_nothing(
    lender, undisturbed, each_store, request, tmp_path, monkeypatch
):
    for commit in itertools.count(1, 1 if each_store == "sqlite" else 5):
        monkeypatch.setenv("SCOREWATCH_HOME", str(home := tmp_path / str(commit)))
        if each_store == "postgresql":
            url = request.getfixturevalue("postgres").new_database()
            monkeypatch.setenv("SCOREWATCH_DATABASE_URL", url)
        process = start(lender, tmp_path / "said", die_at_commit=commit)
        process.join()
        if process.exitcode == 0:
            break
        assert process.exitcode == -signal.SIGKILL
        assert rerun(lender, home) == undisturbed, commit
    assert commit > 10


def test_two_runs_at_once_are_one(lender, undisturbed, each_store, home, tmp_path):
    both = [start(lender, tmp_path / name) for name in "ab"]
    for process in both:
        process.join()
    assert [process.exitcode for process in both] == [0, 0]
    assert left_behind(lender, home) == undisturbed


@pytest.mark.parametrize("room", [10_000, 150_000, 300_000])
def test_a_full_disk_is_named(lender, undisturbed, home, tmp_path, room):
    process = start(lender, tmp_path / "said", largest_file=room)
    process.join()
    said = (tmp_path / "said").read_text()
    assert process.exitcode == 1
    assert "The store" in said or "the ledger" in said
    assert "Unexpected" not in said
    assert rerun(lender, home)[0]["measurements"] == undisturbed[0]["measurements"]


def test_a_database_that_goes_away_is_named(lender, undisturbed, postgres, home, monkeypatch):
    monkeypatch.setenv("SCOREWATCH_DATABASE_URL", postgres.new_database())
    with monkeypatch.context() as patch:
        touched = stability._touched
        patch.setattr(stability, "_touched", lambda *given: (postgres.stop(), touched(*given))[1])
        try:
            result = lender.command("run", *RUN)
        finally:
            postgres.start()
    assert (result.status, result.err.startswith("The store")) == (1, True)
    tables, subjects = rerun(lender, home)
    assert tables == undisturbed[0]
    assert sorted(subjects) == [*undisturbed[1], "loans red: the run for 2026-02-28 failed"]


def test_a_password_never_reaches_the_message(lender, monkeypatch):
    monkeypatch.setenv(
        "SCOREWATCH_DATABASE_URL", f"postgresql://me:hunter2@127.0.0.1:{free_port()}/x"
    )
    result = lender.command("run", *RUN)
    assert (result.status, "hunter2" in result.err, "The store" in result.err) == (1, False, True)


def test_a_ledger_bucket_that_goes_away_is_reported(lender, undisturbed, s3, home, monkeypatch):
    monkeypatch.setenv("SCOREWATCH_LEDGER_URL", f"{new_bucket(s3)}/ledger")
    assert lender.command("freeze").status == 0
    with monkeypatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL_S3", f"http://127.0.0.1:{free_port()}")
        result = lender.command("run", *RUN)
    assert (result.status, "cannot reach the ledger" in result.err) == (1, True)
    assert lender.alerts().subject.tolist() == ["run"]
    # What is made after a failed night is stamped with that night, not with an earlier one.
    found, expected = (
        pd.read_csv(io.StringIO(tables["measurements"])).drop(columns="as_of")
        for tables, _ in (rerun(lender, home), undisturbed)
    )
    pd.testing.assert_frame_equal(found, expected)
    assert lender.alerts("data").state.tolist() == ["resolved"]


def test_a_crash_sends_word_without_its_message_and_the_other_steps_go_on(
    lender, mailbox, monkeypatch
):
    monkeypatch.setattr(stability, "encode_stability_records", lambda *_: int("account 4417"))
    result = lender.command("run", *RUN)
    assert (result.status, "Unexpected ValueError" in mailbox.text()) == (1, True)
    assert "4417" not in result.err + mailbox.text()
    assert lender.figures("2026-01").status.bad_rate == "red"
    assert scorewatch("status", lender.file).status == 1
