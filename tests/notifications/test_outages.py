"""`scorewatch run` reports a failed store or a broken model file, and later the recovery."""

import pytest

from tests.support.lender import scorewatch
from tests.support.needs import free_port

DAY, CHAT = "2026-03-02", "/chat"


@pytest.fixture
def lender(lender, web, pagerduty, monkeypatch):
    monkeypatch.setenv("CHAT", f"json://{web.address}{CHAT}")
    channels = [{"url_env": "CHAT"}, {"url_env": "PAGERDUTY", "severity": "red"}]
    lender.describe(alerts={"channels": channels}).deliver(DAY)
    return lender


def assert_outage_is_reported_then_resolved(lender, mailbox, web, pagerduty, subject, repair):
    assert mailbox.subjects == [subject]
    assert (len(pagerduty.pages), len(pagerduty.open_keys)) == (1, 1)
    repair()
    for _ in range(2):
        lender.run(DAY)
    assert [event["event_action"] for event in pagerduty.events] == ["trigger", "resolve"]
    assert not pagerduty.open_keys
    assert [post["type"] for post in web.posts(CHAT)] == ["failure", "success"]
    assert len(mailbox.messages) == 1


@pytest.mark.parametrize("failure", ["unreachable", "corrupt", "during the run"])
def test_failed_store_is_reported_and_resolved(lender, mailbox, web, pagerduty, tmp_path, failure):
    def fail_to_store(*_):
        raise OSError(28, "No space left on device")

    outage = pytest.MonkeyPatch()
    if failure == "unreachable":
        outage.setenv("SCOREWATCH_DATABASE_URL", f"postgresql://127.0.0.1:{free_port()}/store")
    elif failure == "corrupt":
        (tmp_path / "store.db").write_text("not a database" * 100)
        outage.setenv("SCOREWATCH_DATABASE_URL", f"sqlite:///{tmp_path}/store.db")
    else:
        outage.setattr("scorewatch.store.versions.Version.add_run", fail_to_store)
    try:
        assert "Emailed risk@example.com" in lender.run(DAY, status=1).err
        subject = f"loans red: the run for {DAY} failed"
        assert_outage_is_reported_then_resolved(
            lender, mailbox, web, pagerduty, subject, outage.undo
        )
    finally:
        outage.undo()


@pytest.mark.parametrize(
    ("old", "new", "reported_name", "is_directory"),
    [
        ("score:", "score: [", "loans", False),
        ("score:", "score: [", "loans", True),
        ("name: loans", "name: lo ans", "lo", False),
        ("income: numeric", "income: categorical", "loans", False),
    ],
    ids=["invalid YAML", "in a directory", "broken name", "frozen key"],
)
def test_broken_model_file_is_reported_and_resolved(
    lender, mailbox, web, pagerduty, old, new, reported_name, is_directory
):
    assert lender.command("freeze").status == 0
    lender.file.write_text(lender.file.read_text().replace(old, new, 1))
    result = scorewatch("run", lender.folder if is_directory else lender.file, "--date", DAY)
    assert (result.status, "Emailed risk@example.com" in result.err) == (2, True)
    subject = f"{reported_name} red: fix the model file"
    assert_outage_is_reported_then_resolved(
        lender, mailbox, web, pagerduty, subject, lender.describe
    )


def test_page_stays_open_while_a_broken_copy_of_a_running_model_remains(lender, pagerduty):
    (copy := lender.folder / "copy.yaml").write_text(lender.file.read_text() + "score: [")
    assert scorewatch("run", lender.folder, "--date", DAY).status == 2
    assert len(pagerduty.open_keys) == 1
    copy.unlink()
    lender.run(DAY)
    assert not pagerduty.open_keys


def test_wrong_call_and_quiet_run_notify_nobody(lender, mailbox, web):
    lender.run(DAY)
    lender.run("2999-01-01", status=2)
    assert scorewatch("run", lender.folder / "absent" / "loans.yaml", "--date", DAY).status == 2
    assert not mailbox.messages and not web.accepted
