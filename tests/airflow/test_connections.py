import pytest
from airflow.sdk import Connection

from scorewatch.airflow.mailing import build_smtp_server, find_transport
from scorewatch.airflow.names import LOCAL_VARIABLE
from scorewatch.common.errors import ServiceError, UsageError
from scorewatch.notifications.transport import Folder


def server(uri):
    return build_smtp_server(Connection.from_uri(uri, conn_id="smtp_default"))


@pytest.mark.parametrize(
    ("uri", "security", "port"),
    [
        ("smtp://mail", "tls", 465),
        ("smtp://mail:465", "tls", 465),
        ("smtp://mail:587", "starttls", 587),
        ("smtp://mail:25", "starttls", 25),
        ("smtp://mail?disable_ssl=true", "starttls", 25),
        ("smtp://mail:2465?disable_tls=true", "tls", 2465),
        ("smtp://mail:587?disable_ssl=true&disable_tls=false", "starttls", 587),
        ("smtp://mail?disable_ssl=true&disable_tls=true", "plain", 25),
    ],
)
def test_mail_is_encrypted_unless_both_kinds_of_tls_are_turned_off(uri, security, port):
    assert (server(uri).security, server(uri).port) == (security, port)


def test_a_server_without_starttls_gets_no_message(mailbox):
    with pytest.raises(ServiceError, match="STARTTLS"):
        server(f"smtp://127.0.0.1:{mailbox.port}").send(b"From: a@b.c\n\nhi", ["c@example.com"])
    assert not mailbox.messages


def test_the_login_and_the_sender_come_from_the_connection():
    found = server("smtp://robot:p%40ss@mail?from_email=Risk+%3Crisk%40example.com%3E")
    assert (found.user, found.password, found.sender) == ("robot", "p@ss", "risk@example.com")


def test_ca_file_comes_from_connection_extras():
    assert server("smtp://mail?ca_file=%2Fetc%2Fca.pem").ca_file == "/etc/ca.pem"
    assert server("smtp://mail").ca_file is None


def test_oauth_takes_the_extras_of_the_smtp_provider():
    oauth = server("smtp://me@mail?auth_type=oauth2&client_id=a&client_secret=b&tenant_id=c").oauth
    assert oauth.token_url == "https://login.microsoftonline.com/c/oauth2/v2.0/token"
    assert oauth.form["scope"] == "https://outlook.office.com/.default"
    with pytest.raises(UsageError, match="OAuth needs client_id"):
        server("smtp://mail?auth_type=oauth2")


def test_the_variable_comes_first_then_the_connection_then_a_local_folder(monkeypatch, home):
    with pytest.raises(UsageError, match="no mail server"):
        find_transport()
    monkeypatch.setenv(LOCAL_VARIABLE, "1")
    assert find_transport() == Folder(home / "outbox")
    monkeypatch.setenv("AIRFLOW_CONN_SMTP_DEFAULT", "smtp://from-connection")
    assert find_transport().host == "from-connection"
    monkeypatch.setenv("SCOREWATCH_SMTP_URL", "smtp://from-variable")
    assert find_transport().host == "from-variable"
