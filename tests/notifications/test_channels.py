"""Channels and the heartbeat, against a real HTTP server."""

import json
import logging
import re
import sqlite3
from contextlib import closing

import pytest
import responses

from scorewatch.common.errors import TransientError
from scorewatch.config.alerts import Channel
from scorewatch.notifications.channels import build_requests, load_services
from scorewatch.notifications.notice import Notice
from tests.support.lender import applicants
from tests.support.needs import free_port
from tests.support.stored import uncompressed_records

DAY, NEXT_DAY = "2026-03-02", "2026-03-03"
CHAT, PAGER = "/chat/T0PSECRET", "/pager/T0PSECRET"


@pytest.fixture
def lender(lender, web, monkeypatch):
    monkeypatch.setenv("CHAT", f"json://{web.address}{CHAT}")
    monkeypatch.setenv("PAGER", f"json://{web.address}{PAGER}")
    channels = [{"url_env": "CHAT"}, {"url_env": "PAGER", "severity": "red"}]
    # The score's change is red, and is the only alert.
    lender.describe(features={}, score={"cutoff": None})
    lender.describe(alerts={"channels": channels}).deliver(DAY, shift=1)
    return lender


def tones(web, path):
    return [post["type"] for post in web.posts(path)]


def test_each_is_told_once_with_the_subject_and_a_link(lender, web, mailbox, monkeypatch):
    monkeypatch.setenv("SCOREWATCH_AIRFLOW_URL", "https://airflow.example.com")
    for _ in range(2):
        lender.run(DAY)
    (post,) = web.posts(CHAT)
    assert web.posts(PAGER) == [post]
    assert ([post["title"]], post["type"]) == (mailbox.subjects, "failure")
    assert "pd changed suddenly" in post["message"]
    assert "https://airflow.example.com/" in post["message"]


def test_a_red_channel_hears_only_of_red_and_of_its_end(lender, web):
    def night(amber, red):
        lender.describe(limits={"stability": {"amber": amber, "red": red}})
        lender.deliver(day := next(days), shift=1)
        lender.run(day)

    days = iter(["2026-03-02", "2026-03-03", "2026-03-04", "2026-03-05", "2026-03-06"])
    night(0.1, 5)
    assert (tones(web, CHAT), tones(web, PAGER)) == (["warning"], [])
    for bands in [(0.1, 0.25), (0.1, 5), (0.1, 5), (4, 5)]:
        night(*bands)
    assert tones(web, CHAT) == ["warning", "failure", "success"]
    assert tones(web, PAGER) == ["failure", "success"]


def test_closing_an_incident_ends_its_page_and_sends_no_email(lender, web, mailbox, each_store):
    lender.run(DAY)
    assert lender.command("close", 1, "--note", "The campaign stays").status == 0
    assert tones(web, PAGER) == tones(web, CHAT) == ["failure", "success"]
    assert web.posts(PAGER)[1]["title"].endswith(", closed")
    assert "The campaign stays" in web.posts(PAGER)[1]["message"]
    lender.deliver(NEXT_DAY, shift=1)
    lender.run(NEXT_DAY)
    assert (len(web.posts(PAGER)), len(mailbox.messages)) == (2, 1)


def test_a_close_that_a_channel_refuses_stands_and_is_told_the_next_night(lender, web):
    lender.run(DAY)
    web.statuses[PAGER] = 500
    closed = lender.command("close", 1, "--note", "The campaign stays")
    assert (closed.status, "The next run retries" in closed.err) == (0, True)
    web.statuses.clear()
    lender.deliver(NEXT_DAY, shift=1)
    lender.run(NEXT_DAY)
    assert tones(web, PAGER) == tones(web, CHAT) == ["failure", "success"]


def test_the_end_of_a_blip_ends_its_page_and_sends_no_email(lender, web, mailbox):
    lender.deliver(DAY, applicants(1000, 1).assign(id=7))
    lender.run(DAY)
    lender.deliver(DAY, applicants(1000, 1))
    lender.run(DAY)
    assert (tones(web, PAGER), len(mailbox.messages)) == (["failure", "success"], 1)


def test_a_red_channel_does_not_hear_that_an_amber_incident_has_ended(lender, web):
    lender.describe(limits={"stability": {"amber": 0.1, "red": 5}}).run(DAY)
    lender.describe(limits={"stability": {"amber": 4, "red": 5}}).run(DAY)
    assert (tones(web, CHAT), tones(web, PAGER)) == (["warning", "success"], [])


@pytest.mark.parametrize("status", [500, 302])
def test_a_failing_channel_holds_up_nobody_and_shows_no_secret(
    lender, web, mailbox, home, caplog, status
):
    caplog.set_level(logging.DEBUG)
    web.statuses[CHAT] = status
    said = lender.run(DAY, status=1).err
    assert f"The channel CHAT refused a message (HTTP {status})" in said
    assert (len(web.posts(PAGER)), len(mailbox.messages)) == (1, 1)
    assert lender.command("status").status == 1
    web.statuses.clear()
    said += lender.run(DAY).err + lender.command("check").out
    assert [len(web.posts(CHAT)), len(web.posts(PAGER)), len(mailbox.messages)] == [1, 1, 1]
    with closing(sqlite3.connect(home / "scorewatch.db")) as store:
        assert "T0PSECRET" not in said + caplog.text + "".join(store.iterdump())
    assert b"T0PSECRET" not in uncompressed_records(home)


def test_a_mail_server_that_is_down_holds_up_no_channel(lender, web, monkeypatch, each_store):
    monkeypatch.setenv("SCOREWATCH_SMTP_URL", f"smtp+plain://127.0.0.1:{free_port()}")
    for _ in range(2):
        lender.run(DAY, status=1)
    assert len(web.posts(CHAT)) == 1


def test_waiting_messages_arrive_in_their_order(lender, web):
    for night in (DAY, NEXT_DAY):
        web.busy_once.add(CHAT)
        lender.run(night, status=1)
    lender.run(NEXT_DAY, status=1)
    assert [post["message"][-11:-1] for post in web.posts(CHAT)] == [DAY, NEXT_DAY]


def test_each_url_of_a_connection_gets_one_copy(lender, web, home, monkeypatch):
    config = [{"path": f"json://{web.address}{path}"} for path in (CHAT, PAGER)]
    connection = {"conn_type": "apprise", "extra": {"config": json.dumps(config)}}
    monkeypatch.setenv("AIRFLOW_CONN_RISK", json.dumps(connection))
    lender.describe(alerts={"to": [], "channels": [{"connection": "risk"}]})
    web.statuses[PAGER] = 404
    assert "risk #2 refused" in lender.run(DAY, status=1).err
    web.statuses.clear()
    lender.run(DAY)
    assert [len(web.posts(CHAT)), len(web.posts(PAGER))] == [1, 1]
    assert not (home / "outbox").exists()


@pytest.mark.parametrize("form", ["{}", '{{"conn_type": "generic", "password": "{}"}}'])
def test_a_connection_may_be_the_url_or_hold_it_as_its_password(lender, web, monkeypatch, form):
    monkeypatch.setenv("AIRFLOW_CONN_RISK", form.format(f"json://{web.address}{CHAT}"))
    lender.describe(alerts={"channels": [{"connection": "risk"}]}).run(DAY)
    assert len(web.posts(CHAT)) == 1


@pytest.mark.parametrize(("url", "cause"), [("", "Set the"), ("nosuch://T0PSECRET", "no URL")])
def test_a_wrong_url_is_named_and_its_message_kept(lender, web, monkeypatch, url, cause):
    with monkeypatch.context() as wrongly:
        wrongly.setenv("CHAT", url)
        for result in (lender.command("check"), lender.run(DAY, status=2)):
            assert cause in result.err and "CHAT" in result.err
            assert "T0PSECRET" not in result.err
    lender.run(DAY)
    assert [len(web.posts(CHAT)), len(web.posts(PAGER))] == [1, 1]


def test_a_url_in_the_model_file_is_refused_without_echoing_it(lender):
    said = lender.describe(alerts={"channels": [{"url_env": "slack://T0PSECRET"}]}).command("check")
    assert "not the URL itself" in said.err
    assert "T0PSECRET" not in said.err


def test_a_name_in_the_data_calls_nobody(lender, web):
    lender.develop(applicants(5000, 0).rename(columns={"channel": "@everyone"}))
    lender.describe(features={"@everyone": "categorical"})
    lender.deliver(DAY, applicants(1000, 1, web=0.9).rename(columns={"channel": "@everyone"}))
    lender.run(DAY)
    (post,) = web.posts(CHAT)
    assert "everyone" in post["message"]
    assert "@everyone" not in post["title"] + post["message"]


@responses.activate
@pytest.mark.parametrize(
    ("url", "markup"),
    [
        ("https://hooks.slack.com/services/T1/B2/C3", "<!channel>"),
        ("https://a.logic.azure.com/workflows/1f/triggers/manual/paths/invoke?sig=s", "[a](b)"),
        ("pagerduty://integration@key?action=map&dedup=loans", "\0"),
    ],
    ids=["Slack", "Teams", "PagerDuty"],
)
def test_the_manuals_urls_are_taken_and_text_stays_text(monkeypatch, url, markup):
    """`responses` takes the place of the network."""
    request = responses.post(re.compile(".*"), body="ok")
    monkeypatch.setenv("CHAT", url)
    (service,) = load_services(Channel(url_env="CHAT")).values()
    text = "Shift in <!channel> [a](b)"
    build_requests("CHAT", service, Notice(title=text, body=text, tone="failure"))["CHAT"]()
    sent = str(json.loads(request.calls[0].request.body))
    assert "Shift in" in sent
    assert markup not in sent


@pytest.mark.filterwarnings("ignore:Unverified HTTPS request")
def test_teams_gets_a_markdown_link(lender, web, tls, monkeypatch):
    web.socket = tls[0].wrap_socket(web.socket, server_side=True)
    monkeypatch.setenv("CHAT", f"workflows://{web.address}/1f/signature?verify=no")
    monkeypatch.setenv("SCOREWATCH_AIRFLOW_URL", "https://air-flow.example.com/a_(b)")
    lender.describe(alerts={"channels": [{"url_env": "CHAT"}]}).run(DAY)
    ((_, request_body),) = web.accepted
    text = json.loads(request_body)["attachments"][0]["content"]["body"][-1]["text"]
    assert re.findall(r"(?<!\\)\[.*\]\((.*)\)", text) == [
        "https://air-flow.example.com/a_%28b%29/scorewatch/models/loans/alerts/1"
    ]


def test_message_past_a_services_length_limit_is_split(lender, web, monkeypatch):
    monkeypatch.setattr("apprise.plugins.custom_json.NotifyJSON.body_maxlen", 100)
    lender.run(DAY)
    parts = [post["message"] for post in web.posts(CHAT)]
    assert max(map(len, parts)) <= 100
    assert parts[0].startswith("Incident 1") and parts[-1].endswith(f"{DAY}.")


def test_optional_channel_is_retried_after_a_failure(lender, web, monkeypatch):
    monkeypatch.setenv("CHAT", f"json://{web.address}{CHAT}?optional=yes")
    web.statuses[CHAT] = 500
    assert "HTTP 500" in lender.run(DAY, status=1).err
    web.statuses.clear()
    for _ in range(2):
        lender.run(DAY)
    assert len(web.posts(CHAT)) == 1


def test_failed_secrets_backend_delays_only_its_own_channel(lender, web, monkeypatch):
    def fail_lookup(name):
        raise TransientError("The secrets backend failed.")

    monkeypatch.setenv("AIRFLOW_CONN_RISK", f"json://{web.address}{PAGER}")
    lender.describe(alerts={"channels": [{"connection": "risk"}, {"url_env": "CHAT"}]})
    with monkeypatch.context() as outage:
        outage.setattr("scorewatch.notifications.channels.require_connection", fail_lookup)
        lender.run(DAY, status=1)
    assert [len(web.posts(CHAT)), len(web.posts(PAGER))] == [1, 0]
    lender.run(DAY)
    assert [len(web.posts(CHAT)), len(web.posts(PAGER))] == [1, 1]


def test_the_heartbeat_follows_each_finished_night_and_no_other(lender, web, monkeypatch):
    def beats():
        return sum(path == "/ping/loans" for path, _ in web.accepted)

    monkeypatch.setenv("SCOREWATCH_HEARTBEAT_URL", f"http://{web.address}/ping/{{model}}")
    web.statuses[CHAT] = 500
    lender.run(DAY, status=1)
    assert beats() == 0
    web.statuses.clear()
    lender.run(DAY)
    assert "missing" in lender.run(NEXT_DAY, status=1).err
    assert beats() == 2
    monkeypatch.setattr("scorewatch.pipeline.stability.measure_stability", lambda _: 1 / 0)
    lender.run(NEXT_DAY, status=1)
    assert beats() == 2


def test_a_monitor_that_is_down_fails_no_night(lender, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("SCOREWATCH_HEARTBEAT_URL", f"http://127.0.0.1:{free_port()}/T0PSECRET")
    said = lender.run(DAY).err
    assert "SCOREWATCH_HEARTBEAT_URL cannot be reached" in said
    assert "T0PSECRET" not in said + caplog.text


def test_a_heartbeat_address_without_a_scheme_is_named_as_the_fault(lender, monkeypatch):
    monkeypatch.setenv("SCOREWATCH_HEARTBEAT_URL", "127.0.0.1/T0PSECRET")
    said = lender.run(DAY).err
    assert "must start with http(s)://" in said and "T0PSECRET" not in said
