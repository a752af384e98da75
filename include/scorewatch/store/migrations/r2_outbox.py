"""Give each waiting email a receipt for each recipient, in place of its list of addresses."""

from datetime import UTC, datetime
from email.parser import BytesHeaderParser
from email.utils import getaddresses

import sqlalchemy as sa
from alembic import op

_OUTBOX = "scorewatch_outbox"


def convert(connection: sa.Connection) -> None:
    op.add_column(_OUTBOX, sa.Column("audience", sa.Text, nullable=False, server_default="email"))
    op.add_column(_OUTBOX, sa.Column("written_at", sa.DateTime))
    receipts = op.create_table(
        "scorewatch_receipts",
        sa.Column("message_id", sa.Text, sa.ForeignKey(f"{_OUTBOX}.message_id")),
        sa.Column("recipient", sa.Text),
        sa.Column("receipt", sa.Text, nullable=False),
        sa.Column("recorded_at", sa.DateTime, nullable=False),
        sa.PrimaryKeyConstraint("message_id", "recipient"),
    )
    outbox = sa.Table(_OUTBOX, sa.MetaData(), autoload_with=connection)
    now = datetime.now(UTC).replace(tzinfo=None)
    for letter in connection.execute(outbox.select().where(outbox.c.sent_at.is_(None))).all():
        headers = BytesHeaderParser().parsebytes(letter.message)
        # Whoever it was addressed to and no longer awaits it has had it.
        states = {address: "sent" for _, address in getaddresses(headers.get_all("To", []))}
        states |= dict.fromkeys(letter.awaiting.split(","), "waiting")
        shared = {"message_id": letter.message_id, "recorded_at": now}
        for address in filter(None, states):
            row = shared | {"recipient": address, "receipt": states[address]}
            connection.execute(receipts.insert(), row)
    connection.execute(outbox.update().where(outbox.c.sent_at.is_(None)).values(written_at=now))
    op.drop_column(_OUTBOX, "awaiting")
