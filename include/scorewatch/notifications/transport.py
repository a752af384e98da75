"""Where email goes."""

import smtplib
import ssl
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from email.parser import BytesHeaderParser
from email.utils import parseaddr
from pathlib import Path
from typing import Literal, Protocol
from urllib.parse import parse_qsl, unquote, urlsplit

from scorewatch.common import environment
from scorewatch.common.errors import ServiceError, UsageError
from scorewatch.common.permissions import ensure_private_directory, ensure_private_file
from scorewatch.notifications.oauth import OAuth

Security = Literal["starttls", "tls", "plain"]
_SCHEMES: dict[str, tuple[Security, int]] = {
    "smtp": ("starttls", 587),
    "smtps": ("tls", 465),
    "smtp+plain": ("plain", 25),
}
# The SMTP reply with which a server ends any session, whatever the message.
_SERVICE_CLOSING = 421
_LOGIN_REJECTED = "it did not accept the user name with its password or token"


class Transport(Protocol):
    # The address to send from where the model file names none.
    @property
    def sender(self) -> str | None: ...

    def send(self, message: bytes, recipients: Sequence[str]) -> tuple[list[str], str]:
        """The recipients who were refused, and a sentence on what happened."""


@dataclass(frozen=True)
class SmtpServer:
    host: str
    port: int
    security: Security
    user: str | None = field(default=None, repr=False)
    password: str | None = field(default=None, repr=False)
    sender: str | None = None
    oauth: OAuth | None = None
    # A PEM file of CA certificates to trust instead of the system's.
    ca_file: str | None = None

    @classmethod
    def from_url(cls, url: str) -> SmtpServer:
        try:
            parts = urlsplit(url)
            security, port = _SCHEMES[parts.scheme]
            user, password = (text and unquote(text) for text in (parts.username, parts.password))
            if parts.hostname and parts.path in ("", "/"):
                sender = user if user and "@" in user else None
                options = dict(parse_qsl(parts.query))
                oauth = OAuth.of(options, "SCOREWATCH_SMTP_URL")
                port, ca_file = parts.port or port, options.get("ca_file")
                return cls(parts.hostname, port, security, user, password, sender, oauth, ca_file)
        except KeyError, ValueError:
            pass
        raise UsageError(
            "SCOREWATCH_SMTP_URL must be like smtp://user:password@host:587, with smtp, smtps or "
            "smtp+plain, and with special characters in the password percent-encoded."
        )

    def send(self, message: bytes, recipients: Sequence[str]) -> tuple[list[str], str]:
        if not recipients:
            return [], "Nobody was emailed: 'alerts.to' is empty."
        sender = parseaddr(BytesHeaderParser().parsebytes(message)["From"])[1]
        try:
            with _quitting(self._connect()) as server:
                if self.security == "starttls":
                    server.starttls(context=self._create_ssl_context())
                self._sign_in(server, self.user or sender)
                refusals = server.sendmail(sender, list(recipients), message)
        except smtplib.SMTPRecipientsRefused as error:
            if closing := [it for it in error.recipients.values() if it[0] == _SERVICE_CLOSING]:
                raise self._build_error(_format_reply(*closing[0])) from None
            refusals = error.recipients
        except (smtplib.SMTPSenderRefused, smtplib.SMTPDataError) as error:
            if error.smtp_code == _SERVICE_CLOSING:
                raise self._build_error(_describe_error(error)) from None
            # The reply concerns this message, such as its size, so the next may be accepted.
            return list(recipients), f"The mail server refused an email: {_describe_error(error)}."
        except (OSError, UnicodeError) as error:
            raise self._build_error(_describe_error(error)) from None
        if refusals:
            replies = (
                f"{address} ({_format_reply(*reply)})" for address, reply in refusals.items()
            )
            return list(refusals), f"The mail server refused {', '.join(replies)}."
        return [], f"Emailed {', '.join(recipients)}."

    def _build_error(self, cause: str) -> ServiceError:
        return ServiceError(f"The mail server {self.host}:{self.port} failed: {cause}.")

    def _sign_in(self, server: smtplib.SMTP, user: str) -> None:
        if self.oauth:
            proof = f"user={user}\x01auth=Bearer {self.oauth.token()}\x01\x01"
            server.ehlo()
            # A challenge is the server's refusal, which it wants an empty answer to.
            server.auth("XOAUTH2", lambda challenge=None: "" if challenge else proof)
        elif self.user and self.password:
            server.login(self.user, self.password)

    def _connect(self) -> smtplib.SMTP:
        if self.security == "tls":
            context = self._create_ssl_context()
            return smtplib.SMTP_SSL(self.host, self.port, timeout=30, context=context)
        return smtplib.SMTP(self.host, self.port, timeout=30)

    def _create_ssl_context(self) -> ssl.SSLContext:
        """Return a context that verifies the certificate chain and the host name."""
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
        except OSError as error:
            raise ServiceError(f"ca_file: cannot load {self.ca_file!r}: {error.strerror}") from None
        # Strict mode rejects a trusted CA that lacks keyUsage, as many private CAs do.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        return context


@contextmanager
def _quitting(server: smtplib.SMTP) -> Iterator[smtplib.SMTP]:
    """End the session, ignoring the reply to QUIT: the reply to DATA alone decides a delivery."""
    try:
        yield server
    finally:
        with suppress(OSError):
            server.quit()
        server.close()


def _describe_error(error: Exception) -> str:
    # The reply to a login, like an encoding error, can echo the credentials.
    if isinstance(error, smtplib.SMTPAuthenticationError):
        return f"{_LOGIN_REJECTED} (SMTP {error.smtp_code})"
    if isinstance(error, UnicodeError):
        return _LOGIN_REJECTED
    if isinstance(error, smtplib.SMTPResponseException):
        return _format_reply(error.smtp_code, error.smtp_error)
    return str(error).removesuffix(".")


def _format_reply(code: int, reply: bytes | str) -> str:
    text = reply.decode(errors="replace") if isinstance(reply, bytes) else reply
    return " ".join(["SMTP", str(code), *text.split()]).removesuffix(".")


@dataclass(frozen=True)
class Folder:
    path: Path
    sender: str | None = None

    def send(self, message: bytes, recipients: Sequence[str]) -> tuple[list[str], str]:
        name = BytesHeaderParser().parsebytes(message)["Message-ID"].strip("<> \r\n\t")
        file = self.path / f"{name.partition('@')[0]}.eml"
        try:
            ensure_private_directory(self.path)
            ensure_private_file(file).write_bytes(message)
        except OSError as error:
            raise ServiceError(f"Cannot write {file}: {error.strerror}") from None
        return [], f"No mail server is set (SCOREWATCH_SMTP_URL), so the email is in {file}"


def default_transport() -> Transport:
    url = environment.get_smtp_url()
    return SmtpServer.from_url(url) if url else Folder(environment.get_outbox_directory())
