from datetime import date

import pytest

from scorewatch.common.errors import ServiceError, UsageError
from scorewatch.notifications.transport import default_transport
from scorewatch.pipeline.emergency import report_broken_file

BOTH = ["a@example.com", "b@example.com"]


def report(file):
    return report_broken_file(file, "It is wrong.", date(2026, 3, 1), default_transport())


@pytest.mark.parametrize(
    "alerts",
    [
        "alerts:\n  to: [a@example.com, 'b@example.com']\n  from: robot@example.com",
        "alerts:\n  from: robot@example.com\n  to:\n  - a@example.com\n  - b@example.com",
        'alerts: {to: [a@example.com, "b@example.com"',
        "alerts:\r\n\tto: a@example.com; b@example.com\r\n",
        "alerts:\n  to: [a@example.com, b@example.com]  # not left@example.com\n",
    ],
)
def test_a_broken_file_is_reported_to_its_recipients_and_nobody_else(tmp_path, mailbox, alerts):
    file = tmp_path / "x.yaml"
    file.write_text(f"name: 'cards'\nscore: [\nscores:\n  to: owner@example.com\n{alerts}")
    report(file)
    assert mailbox.recipients == [BOTH]
    assert mailbox.subjects == ["cards red: fix the model file"]


def test_a_broken_file_is_reported_to_its_channels_though_mail_fails(
    tmp_path, mailbox, web, monkeypatch
):
    monkeypatch.setenv("PAGER", f"json://{web.address}/page")
    mailbox.refusals = 1
    alerts = "alerts:\n  to: [a@example.com]\n  channels: [{url_env: PAGER, severity: red}"
    (file := tmp_path / "x.yaml").write_text(f"name: cards\n{alerts}")
    assert "mail server refused" in report(file)
    assert [post["title"] for post in web.posts("/page")] == ["cards red: fix the model file"]


def test_an_emptied_file_is_reported_to_the_recipients_of_its_last_run(lender, mailbox):
    assert lender.command("freeze").status == 0
    lender.file.write_text("")
    report(lender.file)
    assert mailbox.recipients == [["risk@example.com"]]


def test_it_is_said_when_nobody_can_be_told(tmp_path, mailbox):
    (file := tmp_path / "x.yaml").write_bytes(b"\xff\x00")
    with pytest.raises(UsageError, match="Nobody was told"):
        report(file)


def test_word_that_reaches_nobody_is_an_error(lender, mailbox):
    mailbox.unknown = {"risk@example.com"}
    with pytest.raises(ServiceError, match="refused"):
        report(lender.file)
