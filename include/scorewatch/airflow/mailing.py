"""Read the mail server and the UI's URL from Airflow's configuration."""

import os
from collections.abc import Sequence
from email.utils import parseaddr

from airflow.sdk import Connection, conf

from scorewatch.airflow.names import LOCAL_VARIABLE
from scorewatch.common import environment
from scorewatch.common.errors import ScorewatchError, UsageError
from scorewatch.connections import find_connection, parse_connection_extras
from scorewatch.notifications.oauth import OAuth
from scorewatch.notifications.transport import Security, SmtpServer, Transport, default_transport


def get_airflow_base_url() -> str | None:
    base_url = conf.get("api", "base_url", fallback=None) or ""
    return environment.get_airflow_url() or (base_url.rstrip("/") if "://" in base_url else None)


class LazyMailTransport:
    """A transport that resolves the server lazily, so a run with no email to send needs none."""

    @property
    def sender(self) -> str | None:
        try:
            return find_transport().sender
        except ScorewatchError:
            return None

    def send(self, message: bytes, recipients: Sequence[str]) -> tuple[list[str], str]:
        return find_transport().send(message, recipients)


def find_transport() -> Transport:
    if not environment.get_smtp_url():
        if connection := find_connection("smtp_default"):
            return build_smtp_server(connection)
        if not os.environ.get(LOCAL_VARIABLE):
            raise UsageError(
                "There is an email to send, but no mail server. "
                "Set SCOREWATCH_SMTP_URL, or add the connection smtp_default."
            )
    return default_transport()


def build_smtp_server(connection: Connection) -> SmtpServer:
    """Build a server from the SMTP provider's fields in `connection`.

    The session is unencrypted only if both `disable_ssl` and `disable_tls` are set.
    """
    extra = parse_connection_extras(connection)
    if not connection.host:
        raise UsageError("The connection smtp_default has no host.")
    # In a URI every value is text, and "false" must not count as true.
    no_tls, no_starttls = (
        str(extra.get(key)).lower() in ("true", "1") for key in ("disable_ssl", "disable_tls")
    )
    security: Security
    if no_tls:
        security = "plain" if no_starttls else "starttls"
    else:
        security = "tls" if no_starttls or connection.port in (None, 465) else "starttls"
    login = connection.login or None
    return SmtpServer(
        connection.host,
        connection.port or (25 if no_tls else 465),
        security,
        login,
        connection.password,
        parseaddr(extra.get("from_email") or "")[1] or (login if login and "@" in login else None),
        OAuth.of(extra, "The connection smtp_default"),
        extra.get("ca_file") or None,
    )
