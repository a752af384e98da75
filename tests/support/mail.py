"""A real SMTP server on loopback."""

import email
import email.policy
from contextlib import contextmanager

from aiosmtpd.controller import Controller

from tests.support.needs import free_port


class Mailbox:
    def __init__(self, port):
        self.port = port
        self.url = f"smtp+plain://127.0.0.1:{port}"
        self.messages = []
        self.recipients = []
        # How many more messages to turn away, and whom.
        self.refusals = 0
        self.unknown = set()
        # By SMTP command, a reply to give instead of the normal one.
        self.replies = {}

    @property
    def subjects(self):
        return [message["Subject"] for message in self.messages]

    def text(self, place=-1):
        """A message's plain part, unwrapped."""
        return " ".join(self.messages[place].get_body(("plain",)).get_content().split())

    async def handle_RCPT(self, server, session, envelope, address, options):
        if "RCPT" in self.replies:
            return self.replies["RCPT"]
        if address in self.unknown:
            return "550 no such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_QUIT(self, server, session, envelope):
        return self.replies.get("QUIT", "221 Bye")

    async def handle_DATA(self, server, session, envelope):
        if "DATA" in self.replies:
            return self.replies["DATA"]
        if self.refusals:
            self.refusals -= 1
            return "451 try again later"
        self.messages.append(
            email.message_from_bytes(envelope.content, policy=email.policy.default)
        )
        self.recipients.append(envelope.rcpt_tos)
        return "250 OK"


@contextmanager
def mail_server(port=None, **options):
    mailbox = Mailbox(port or free_port())
    controller = Controller(mailbox, hostname="127.0.0.1", port=mailbox.port, **options)
    controller.start()
    try:
        yield mailbox
    finally:
        controller.stop()
