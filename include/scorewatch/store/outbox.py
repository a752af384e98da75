"""Outgoing messages, and their delivery status for each recipient."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import sqlalchemy as sa

from scorewatch.store.database import Database, get_utc_now
from scorewatch.store.tables import outbox, receipts

# The email recipients, or the channels of one severity.
Audience = Literal["email", "amber", "red"]
# "removed": the recipient was deleted from the model file before the message was delivered.
DeliveryStatus = Literal["waiting", "sent", "removed", "given_up"]


@dataclass(frozen=True)
class OutboxMessage:
    message_id: str
    audience: Audience
    message: bytes
    written_at: datetime
    # Keyed by email address or channel name.
    receipts: dict[str, DeliveryStatus]

    @property
    def awaiting(self) -> list[str]:
        """Return the recipients whose status is "waiting"."""
        return [name for name, status in self.receipts.items() if status == "waiting"]


def enqueue_message(database: Database, model: str, message: OutboxMessage) -> None:
    """Insert `message` into the outbox, unless its `message_id` is already there."""
    row = {key: value for key, value in vars(message).items() if key != "receipts"}
    with database.transaction() as connection:
        duplicate_query = sa.select(outbox.c.id).where(outbox.c.message_id == message.message_id)
        if connection.scalar(duplicate_query) is None:
            connection.execute(outbox.insert(), row | {"model": model})
            save_receipts(database, message, message.awaiting, "waiting")


def count_outbox_messages(database: Database, model: str) -> int:
    """Return the number of the model's messages in the outbox, sent or unsent."""
    with database.reading() as connection:
        query = sa.select(sa.func.count()).where(outbox.c.model == model)
        return connection.execute(query).scalar_one()


def load_unsent_messages(database: Database, model: str) -> list[OutboxMessage]:
    """Return the model's unsent messages with their receipts, oldest first."""
    columns, is_unsent = outbox.c, (outbox.c.model == model) & outbox.c.sent_at.is_(None)
    message_query = sa.select(
        columns.message_id, columns.audience, columns.message, columns.written_at
    ).order_by(columns.id)
    receipt_query = sa.select(receipts).join(outbox).order_by(receipts.c.recipient)
    with database.reading() as connection:
        rows = connection.execute(message_query.where(is_unsent)).mappings()
        messages_by_id = {row["message_id"]: OutboxMessage(**row, receipts={}) for row in rows}
        for row in connection.execute(receipt_query.where(columns.message_id.in_(messages_by_id))):
            messages_by_id[row.message_id].receipts[row.recipient] = row.receipt
    return list(messages_by_id.values())


def count_unsent_by_model(database: Database) -> dict[str, int]:
    """Return the number of unsent messages by model name."""
    columns = outbox.c
    query = (
        sa.select(columns.model, sa.func.count())
        .where(columns.sent_at.is_(None))
        .group_by(columns.model)
    )
    with database.reading() as connection:
        return {row[0]: row[1] for row in connection.execute(query)}


def save_receipts(
    database: Database, message: OutboxMessage, recipients: Iterable[str], receipt: DeliveryStatus
) -> None:
    """Store `receipt` as the status of each recipient, and update `message.receipts` in place."""
    common_values = {
        "message_id": message.message_id,
        "receipt": receipt,
        "recorded_at": get_utc_now(),
    }
    matches_message = receipts.c.message_id == message.message_id
    with database.transaction() as connection:
        for recipient in recipients:
            connection.execute(
                receipts.delete().where(matches_message, receipts.c.recipient == recipient)
            )
            connection.execute(receipts.insert(), common_values | {"recipient": recipient})
            message.receipts[recipient] = receipt


def mark_sent(database: Database, message: OutboxMessage) -> None:
    with database.transaction() as connection:
        statement = outbox.update().where(outbox.c.message_id == message.message_id)
        connection.execute(statement.values(sent_at=get_utc_now()))
