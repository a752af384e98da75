"""XOAUTH2, against a real mail server and a token service."""

import base64
from urllib.parse import parse_qsl, urlencode

import pytest
from aiosmtpd.smtp import AuthResult

from tests.support.mail import Mailbox, mail_server

DAY = "2026-03-02"


async def check_token(self, server, arguments):
    if base64.b64decode(arguments[1]) == b"user=me@example.com\x01auth=Bearer g00d\x01\x01":
        return AuthResult(success=True)
    await server.challenge_auth('{"status": "401"}')
    return AuthResult(success=False, handled=False)


@pytest.mark.filterwarnings("ignore")
def test_a_token_is_fetched_and_used_and_no_refusal_shows_a_secret(lender, web, monkeypatch):
    monkeypatch.setattr(Mailbox, "auth_XOAUTH2", check_token, raising=False)
    lender.deliver(DAY, web=0.9)
    client = {"client_id": "monitor", "client_secret": "hunter2+", "scope": "mail"}
    options = urlencode(client | {"token_url": f"http://{web.address}/token"})
    with mail_server(auth_required=True, auth_require_tls=False) as mailbox:
        url = f"smtp+plain://me%40example.com@127.0.0.1:{mailbox.port}?{options}"
        monkeypatch.setenv("SCOREWATCH_SMTP_URL", url)
        web.statuses["/token"], web.answer = 401, '{"error": "invalid_client", "for": "hunter2+"}'
        said = lender.run(DAY, status=1).err
        assert "gave no token (HTTP 401, invalid_client)" in said
        web.statuses, web.answer = {}, '{"access_token": "st4le"}'
        said += lender.run(DAY, status=1).err
        assert "did not accept" in said
        web.answer = '{"access_token": "g00d"}'
        said += lender.run(DAY).err
    assert len(mailbox.messages) == 1
    assert dict(parse_qsl(web.accepted[-1][1])) == client | {"grant_type": "client_credentials"}
    assert not any(secret in said for secret in ("hunter2", "st4le", "g00d"))


def test_a_client_secret_is_sent_only_over_tls(lender, monkeypatch):
    options = "client_id=a&client_secret=b&token_url=http://login.invalid/token"
    monkeypatch.setenv("SCOREWATCH_SMTP_URL", f"smtp://me@127.0.0.1?{options}")
    assert "must start with https" in lender.command("check").err
