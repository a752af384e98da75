import email.policy
import os
import re
import signal
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest

from scorewatch.common.errors import UsageError
from scorewatch.demo import play
from scorewatch.demo.home import DemoHome
from scorewatch.demo.story import Story
from tests.support.airflow import eventually, scorewatch_up
from tests.support.lender import exported, scorewatch
from tests.support.mail import mail_server


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """The demo, made by someone who has a store, a ledger and a mail server of their own."""
    home, real = tmp_path_factory.mktemp("home"), tmp_path_factory.mktemp("real")
    with mail_server() as mailbox:
        variables = {
            "SCOREWATCH_HOME": str(home),
            "SCOREWATCH_DATABASE_URL": f"sqlite:///{real}/store.db",
            "SCOREWATCH_LEDGER_URL": str(real),
            "SCOREWATCH_MODELS": str(real),
            "SCOREWATCH_SMTP_URL": mailbox.url,
            "AIRFLOW_HOME": str(real),
        }
        command = [sys.executable, "-m", "scorewatch", "demo"]
        output = subprocess.check_output(command, env=os.environ | variables, text=True)
    return SimpleNamespace(home=home, real=real, mailbox=mailbox, output=output)


@pytest.fixture
def demo(made, home, monkeypatch):
    monkeypatch.setenv("SCOREWATCH_HOME", str(made.home / "demo"))
    return DemoHome.find()


def test_the_demo_touches_nothing_real(made):
    assert not list(made.real.iterdir())
    assert not made.mailbox.messages
    assert {path.name for path in made.home.iterdir()} <= {"demo", "demo.lock"}


def test_it_ends_by_naming_the_emails_and_the_packs(made):
    named = [Path(line.strip()) for line in made.output.splitlines() if line.strip()[:1] == "/"]
    assert [path.suffix for path in named] == [".eml"] * (len(named) - 2) + [".html"] * 2
    assert len(named) > 3
    assert all(path.stat().st_size for path in named)


def test_the_alerts_tell_the_story(demo):
    story, alerts = demo.story, exported(demo.folder / "models/demo_loans.yaml", "alerts")
    whole = alerts[alerts.segment == "all"].set_index(["kind", "subject"])
    assert alerts.opened_on.min() > str(story.downturn)
    assert whole.state["stability", "annual_income"] == "open"
    assert whole.action["calibration", "pd"] == "recalibrate"
    assert whole.state["data", "annual_income"] == "resolved"


def test_its_incidents_are_the_two_causes_and_the_broken_day(demo):
    incidents = exported(demo.folder / "models/demo_loans.yaml", "incidents")
    assert incidents[["cause", "state"]].values.tolist() == [
        ["More bads than predicted", "open"],
        ["Sudden change in channel", "open"],
        ["Fault in the feed of annual_income", "resolved"],
    ]
    assert incidents.began_on[0] == str(demo.story.downturn)
    campaign_delay = date.fromisoformat(incidents.began_on[1]) - demo.story.campaign
    assert timedelta(0) <= campaign_delay <= timedelta(days=14)


@pytest.mark.parametrize(
    ("model", "told", "table"),
    [
        ("cards", [["More downgrades than usual", "investigate"]], "migrations"),
        ("losses", [["Realised values above the estimates", "recalibrate"]], "recalibration"),
        ("fraud", [], "gains"),
    ],
)
def test_each_other_kind_of_model_tells_its_own_story(demo, model, told, table):
    file = demo.folder / f"models/demo_{model}.yaml"
    assert exported(file, "incidents")[["cause", "action"]].values.tolist() == told
    assert len(exported(file, table))


@pytest.mark.parametrize(
    ("last_day", "month"), [("2027-01-01", "2026-12"), ("2027-01-31", "2027-01")]
)
def test_its_packs_are_of_the_last_whole_month(last_day, month):
    assert str(Story(date.fromisoformat(last_day)).last_whole_month) == month


def test_the_challenger_is_healthy_and_can_be_compared(demo):
    in_use, challenger = (demo.folder / f"models/demo_{n}.yaml" for n in ("loans", "scorecard"))
    assert "demo_scorecard 1: green" in scorewatch("status", challenger).out
    assert len(exported(challenger, "characteristics"))
    assert scorewatch("compare", in_use, challenger).status == 0


def test_up_shows_the_demo_until_a_model_file_comes(made, lender):
    with scorewatch_up(made.home) as up:
        runs = up.sign_in().runs("scorewatch_demo_loans", "manual")
        assert [run["state"] for run in runs] == ["success"] * 5
        again = subprocess.run(
            [sys.executable, "-m", "scorewatch", "demo"],
            env=os.environ | {"SCOREWATCH_HOME": str(made.home)},
            capture_output=True,
        )
        assert b"Stop it first" in again.stderr
        for file in made.home.glob("demo/outbox/*.eml"):
            message = email.message_from_bytes(file.read_bytes(), policy=email.policy.default)
            for kind in ("plain", "html"):
                ports = re.findall(r"127.0.0.1:(\d+)", message.get_body((kind,)).get_content())
                assert set(ports) == {str(up.port)}

        (models := made.home / "models").mkdir()
        (models / "loans.yaml").write_text(lender.model.model_dump_json(exclude_defaults=True))
        eventually(lambda: up.output.count("Sign in at") == 2, "the second Airflow")
        # With the sign-in of the first.
        eventually(lambda: up.get("dags/scorewatch_loans"), "the model's DAG")
        assert up.stop(signal.SIGINT) == []


def test_the_bank_goes_on_delivering_so_that_the_demo_is_never_stale(demo, monkeypatch):
    later = demo.story.last_day + timedelta(days=2)
    monkeypatch.setattr(play, "yesterday", lambda: later)
    play.catch_up(demo)
    status = scorewatch("status", demo.folder / "models/demo_scorecard.yaml").out
    assert "demo_scorecard 1: green" in status
    assert f"Last night finished: {later}" in status


def test_a_new_demo_replaces_an_old_one(home):
    demo, story = DemoHome(home.parent / "demo"), Story(datetime.now(UTC).date())
    demo.start_afresh(story)
    (demo.folder / "scorewatch.db").touch()
    demo.start_afresh(story)
    assert not (demo.folder / "scorewatch.db").exists()


@pytest.mark.parametrize(("is_demo", "file"), [(False, "notes.txt"), (True, "ledger/mortgages")])
def test_a_folder_with_work_of_the_user_is_not_replaced(home, is_demo, file):
    demo, story = DemoHome(home.parent / "demo"), Story(datetime.now(UTC).date())
    if is_demo:
        demo.start_afresh(story)
    (demo.folder / file).mkdir(parents=True)
    with pytest.raises(UsageError, match="did not write"):
        demo.start_afresh(story)
    assert (demo.folder / file).exists()
