"""Send messages through the store's outbox, so that each reaches each recipient at least once."""

import hashlib
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate

from scorewatch.common.errors import ScorewatchError, ServiceError, UsageError
from scorewatch.config.alerts import Alerts
from scorewatch.notifications.channels import NoticeRefusedError, build_requests, load_services
from scorewatch.notifications.notice import Notice
from scorewatch.notifications.transport import Transport
from scorewatch.store.database import Database, get_utc_now
from scorewatch.store.outbox import (
    Audience,
    OutboxMessage,
    enqueue_message,
    load_unsent_messages,
    mark_sent,
    save_receipts,
)

DEFAULT_SENDER = "scorewatch@localhost"
# How long a rejected message is retried. An outage of the mail server has no such limit.
RETRY_PERIOD = timedelta(days=30)


def build_message_id(name: str, idempotency_key: str) -> str:
    return f"<{name}.{hashlib.sha256(idempotency_key.encode()).hexdigest()[:12]}@scorewatch>"


def serialise_email(
    email: EmailMessage, message_id: str, recipients: Sequence[str], sender: str | None
) -> bytes:
    """Add the address, date and id headers to `email`, and return it as 7-bit SMTP data."""
    email["From"] = f"Scorewatch <{sender or DEFAULT_SENDER}>"
    email["To"] = ", ".join(recipients) or "undisclosed-recipients:;"
    email["Date"] = formatdate()
    email["Message-ID"] = message_id
    email["Auto-Submitted"] = "auto-generated"
    return email.as_bytes(policy=SMTP.clone(cte_type="7bit", max_line_length=998))


@dataclass
class _DispatchState:
    """The results so far of one call of `send_pending`."""

    notes: list[str] = field(default_factory=list)
    errors: list[ScorewatchError] = field(default_factory=list)
    # A server that has failed is not called again, so its later messages keep their order.
    has_mail_failed: bool = False
    failed_services: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class Dispatcher:
    """The outbox of one model. It adds each `name` and `idempotency_key` only once."""

    database: Database
    model_name: str
    alerts: Alerts
    transport: Transport

    def add_email(self, email: EmailMessage, name: str, idempotency_key: str) -> None:
        message_id = build_message_id(name, idempotency_key)
        content = serialise_email(email, message_id, self.alerts.to, self._get_sender())
        self._add_message(message_id, "email", content)

    def add_notice(
        self, notice: Notice, audience: Audience, name: str, idempotency_key: str
    ) -> None:
        message_id = build_message_id(f"{name}.{audience}", idempotency_key)
        self._add_message(message_id, audience, notice.model_dump_json().encode())

    def send_pending(self, *, with_email: bool = True) -> list[str]:
        """Try every pending message, and return a sentence on each. Raise if any is left."""
        state = _DispatchState()
        for message in load_unsent_messages(self.database, self.model_name):
            self._update_recipients(message)
            if message.audience != "email":
                self._send_notice(message, state)
            elif with_email:
                self._send_email(message, state)
        if state.errors:
            is_usage_error = all(isinstance(error, UsageError) for error in state.errors)
            lines = dict.fromkeys([*map(str, state.errors), *state.notes])
            raise (UsageError if is_usage_error else ServiceError)("\n".join(lines))
        return state.notes

    def _add_message(self, message_id: str, audience: Audience, content: bytes) -> None:
        names = self._get_recipients(audience)
        message = OutboxMessage(
            message_id, audience, content, get_utc_now(), dict.fromkeys(names, "waiting")
        )
        enqueue_message(self.database, self.model_name, message)

    def _get_sender(self) -> str | None:
        return self.alerts.sender or self.transport.sender

    def _get_recipients(self, audience: Audience) -> Sequence[str]:
        if audience == "email":
            return self.alerts.to
        return [channel.name for channel in self.alerts.channels if channel.severity == audience]

    def _update_recipients(self, message: OutboxMessage) -> None:
        """Replace pending recipients that left the model file with any that were added to it."""
        configured = self._get_recipients(message.audience)
        removed = [name for name in message.awaiting if name not in configured]
        if removed or not message.receipts:
            added = [
                name for name in configured if message.receipts.get(name, "removed") == "removed"
            ]
            with self.database.transaction():
                save_receipts(self.database, message, removed, "removed")
                save_receipts(self.database, message, added, "waiting")

    def _send_email(self, message: OutboxMessage, state: _DispatchState) -> None:
        recipients = [address for address in self.alerts.to if address in message.awaiting]
        # An email without any recipient still goes to the transport, which saves or reports it.
        if recipients or not message.receipts:
            if state.has_mail_failed:
                return
            try:
                content = self._replace_sender(message.message)
                refused, note = self.transport.send(content, recipients)
            except ScorewatchError as error:
                state.has_mail_failed = True
                state.errors.append(type(error)(f"{error} The email is kept for the next run."))
                return
            save_receipts(self.database, message, set(recipients) - set(refused), "sent")
            if refused:
                state.errors.append(self._record_failure(message, refused, ServiceError(note)))
            else:
                state.notes.append(note)
        if not message.awaiting:
            mark_sent(self.database, message)

    def _replace_sender(self, content: bytes) -> bytes:
        """Use the current sender, which may have changed since the email was stored."""
        if (sender := self._get_sender()) is None:
            return content
        return re.sub(rb"(?m)(?<=^From: Scorewatch <)[^>]*", sender.encode(), content, count=1)

    def _send_notice(self, message: OutboxMessage, state: _DispatchState) -> None:
        notice = Notice.model_validate_json(message.message)
        for channel in self.alerts.channels:
            if channel.name not in message.awaiting or channel.name in state.failed_services:
                continue
            try:
                services = load_services(channel)
            except ScorewatchError as error:
                state.failed_services.add(channel.name)
                state.errors.append(self._record_failure(message, [channel.name], error))
                continue
            receipt_names: list[str] = []
            for name, service in services.items():
                requests = build_requests(name, service, notice)
                receipt_names += requests
                if name not in state.failed_services:
                    self._send_requests(message, channel.name, name, requests, state)
            if all(message.receipts.get(name) == "sent" for name in receipt_names):
                save_receipts(self.database, message, [channel.name], "sent")
        if not message.awaiting:
            mark_sent(self.database, message)

    def _send_requests(
        self,
        message: OutboxMessage,
        channel_name: str,
        service_name: str,
        requests: Mapping[str, Callable[[], str]],
        state: _DispatchState,
    ) -> None:
        """Send the `requests` that have no receipt, in order, until one fails."""
        for receipt_name, send in requests.items():
            if message.receipts.get(receipt_name) == "sent":
                continue
            try:
                state.notes.append(send())
            except ServiceError as error:
                if not isinstance(error, NoticeRefusedError):
                    state.failed_services.add(service_name)
                state.errors.append(self._record_failure(message, [channel_name], error))
                return
            save_receipts(self.database, message, [receipt_name], "sent")

    def _record_failure(
        self, message: OutboxMessage, recipients: list[str], error: ScorewatchError
    ) -> ScorewatchError:
        """Give up on `recipients` after `RETRY_PERIOD`. Return `error`, with the next step."""
        if get_utc_now() - message.written_at <= RETRY_PERIOD:
            return type(error)(f"{error} The next run retries.")
        save_receipts(self.database, message, recipients, "given_up")
        return type(error)(f"{error} After {RETRY_PERIOD.days} days, it is given up.")
