"""Email through the outbox to a real SMTP server."""

import datetime
import email

import pytest
from aiosmtpd.smtp import AuthResult

from scorewatch.notifications import dispatcher
from scorewatch.store.database import get_utc_now
from tests.support.mail import mail_server
from tests.support.needs import free_port

DAY = "2026-03-02"


@pytest.fixture
def lender(lender):
    lender.deliver(DAY, web=0.9)
    return lender


def test_a_refused_message_shows_and_the_retry_sends_it_once(lender, mailbox, each_store):
    mailbox.refusals = 1
    assert "try again later" in lender.run(DAY, status=1).err
    assert "waiting to be sent: 1" in lender.command("status").out
    for _ in range(2):
        lender.run(DAY)
        assert len(mailbox.messages) == 1


def test_only_those_who_were_refused_get_the_retry(lender, mailbox):
    lender.describe(alerts={"to": ["a@example.com", "b@example.com"]})
    mailbox.unknown = {"b@example.com"}
    assert "refused b@example.com" in lender.run(DAY, status=1).err
    mailbox.unknown = set()
    lender.run(DAY)
    assert mailbox.recipients == [["a@example.com"], ["b@example.com"]]
    assert len({message["Message-ID"] for message in mailbox.messages}) == 1


@pytest.mark.parametrize("instead", [[], ["c@example.com"]])
def test_mending_a_bounced_address_sends_nobody_a_second_copy(lender, mailbox, instead):
    lender.describe(alerts={"to": ["a@example.com", "b@example.com"]})
    mailbox.unknown = {"b@example.com"}
    lender.run(DAY, status=1)
    lender.describe(alerts={"to": ["a@example.com", *instead]}).run(DAY)
    assert mailbox.recipients == [["a@example.com"], *([instead] if instead else [])]
    assert "waiting" not in lender.command("status").out


def test_a_server_that_is_down_for_months_loses_no_email(lender, monkeypatch):
    port = free_port()
    monkeypatch.setenv("SCOREWATCH_SMTP_URL", f"smtp+plain://127.0.0.1:{port}")
    assert f"127.0.0.1:{port} failed" in lender.run(DAY, status=1).err
    monkeypatch.setattr(
        dispatcher, "get_utc_now", lambda: get_utc_now() + datetime.timedelta(days=90)
    )
    lender.run(DAY, status=1)
    with mail_server(port) as mailbox:
        lender.run(DAY)
    assert len(mailbox.messages) == 1


def test_without_a_server_the_email_is_a_file_and_the_run_says_so(lender, home):
    said = lender.run(DAY).err
    (file,) = (home / "outbox").iterdir()
    assert str(file) in said
    assert email.message_from_bytes(file.read_bytes())["To"] == "risk@example.com"


def test_smtp_never_falls_back_to_plain_text(lender, mailbox, monkeypatch):
    monkeypatch.setenv("SCOREWATCH_SMTP_URL", f"smtp://me:hunter2@127.0.0.1:{mailbox.port}")
    said = lender.run(DAY, status=1).err
    assert "STARTTLS" in said
    assert "hunter2" not in said
    assert not mailbox.messages


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("scheme", ["smtp", "smtps"])
def test_tls_needs_a_trusted_certificate_and_the_right_password(lender, monkeypatch, tls, scheme):
    def authenticate(server, session, envelope, mechanism, login):
        return AuthResult(success=login.password == b"p@ss/1", handled=False)

    security = {"tls_context": tls[0]} if scheme == "smtp" else {"ssl_context": tls[0]}
    with mail_server(authenticator=authenticate, auth_require_tls=False, **security) as mailbox:

        def run(password, status):
            url = f"{scheme}://me:{password}@127.0.0.1:{mailbox.port}"
            monkeypatch.setenv("SCOREWATCH_SMTP_URL", url)
            return lender.run(DAY, status=status).err

        assert "certificate" in run("p%40ss%2F1", 1)
        monkeypatch.setenv("SSL_CERT_FILE", str(tls[1]))
        assert "did not accept" in run("wrong", 1)
        run("p%40ss%2F1", 0)
    assert len(mailbox.messages) == 1


def test_a_malformed_url_is_refused_without_echoing_it(lender, monkeypatch):
    monkeypatch.setenv("SCOREWATCH_SMTP_URL", "mail://me:hunter2@127.0.0.1")
    said = lender.run(DAY, status=2).err
    assert "SCOREWATCH_SMTP_URL" in said
    assert "hunter2" not in said


def test_a_message_that_is_turned_away_holds_up_no_later_one(lender, mailbox):
    mailbox.refusals = 2
    lender.run(DAY, status=1)
    lender.run("2026-03-03", status=1)
    assert "is missing" in mailbox.text()


def test_a_waiting_message_goes_from_the_corrected_sender(lender, mailbox):
    mailbox.refusals = 1
    lender.run(DAY, status=1)
    lender.describe(alerts={"from": "monitor@example.com"}).run(DAY)
    assert mailbox.messages[0]["From"] == "Scorewatch <monitor@example.com>"


def test_a_message_that_is_refused_for_a_month_is_given_up(lender, mailbox, monkeypatch):
    mailbox.refusals = 9
    lender.run(DAY, status=1)
    monkeypatch.setattr(
        dispatcher, "get_utc_now", lambda: get_utc_now() + datetime.timedelta(days=31)
    )
    assert "given up" in lender.run(DAY, status=1).err
    lender.run(DAY)


def test_status_fails_while_an_alert_cannot_be_sent(lender, mailbox):
    lender.deliver(today := lender.model.today(), web=0.9)
    mailbox.refusals = 1
    for status in (1, 0):
        lender.run(today, status=status)
        assert lender.command("status").status == status


@pytest.mark.parametrize(
    "broken",
    ["reports.email.alert_email", "checks.stability.change_diagnosis.ChangeExplainer.evidence"],
)
def test_a_fault_in_explaining_an_alert_does_not_keep_it_from_being_sent(
    lender, mailbox, monkeypatch, broken
):
    monkeypatch.setattr(f"scorewatch.{broken}", lambda *_: int("account 4417"))
    lender.run(DAY)
    assert mailbox.subjects[0].startswith("[amber] loans")
    assert "channel changed suddenly" in mailbox.text()
    assert "Unexpected ValueError" in mailbox.text()
    assert "4417" not in mailbox.text()


@pytest.mark.parametrize("quit_reply", ["221 Bye", "421 Service closing", "500 Error"])
def test_accepted_message_is_sent_once_whatever_the_reply_to_quit(lender, mailbox, quit_reply):
    mailbox.replies["QUIT"] = quit_reply
    for _ in range(2):
        lender.run(DAY)
    assert len(mailbox.messages) == 1


@pytest.mark.parametrize(
    ("command", "reply", "expected"),
    [
        ("DATA", "552 Too large", "refused an email: SMTP 552 Too large."),
        ("RCPT", "550 No such user", "refused risk@example.com (SMTP 550 No such user)."),
        ("DATA", "421 Shutting down", "failed: SMTP 421 Shutting down."),
        ("RCPT", "421 Shutting down", "failed: SMTP 421 Shutting down."),
    ],
)
def test_error_gives_the_smtp_code_and_the_message_is_retried(
    lender, mailbox, command, reply, expected
):
    mailbox.replies = {command: reply, "QUIT": "421 Service closing"}
    assert expected in lender.run(DAY, status=1).err
    mailbox.replies.clear()
    lender.run(DAY)
    assert len(mailbox.messages) == 1
