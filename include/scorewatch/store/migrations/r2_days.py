"""Bring the days of revision 1 to the format of revision 2, and note how far their jobs had got."""

import email.policy
import json
import struct
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from scorewatch.common.hashing import compute_digest
from scorewatch.store.migrations.r1_records import records

Json = dict[str, Any]

# The counts of a day end with six decision cells.
_CELLS = struct.Struct("<6q")
# As in counts/flaws.py: a rarer level may be an id or a name, which revision 1 stored.
_NAMED_FROM_ROWS, _NAMED_FROM_SHARE = 10, 0.01


def convert(connection: sa.Connection) -> None:
    columns = records.c
    every_segment = sa.select(columns.segment).where(columns.kind == "counts").distinct()
    segments = connection.scalars(every_segment).all()
    days = sa.select(columns.id, columns.version_id, columns.ends_on, columns.as_of, columns.body)
    rare: set[str] = set()
    for row in connection.execute(days.where(columns.kind == "day")).all():
        if row.body and (day := json.loads(row.body))["rows"]:
            rare |= _remove_rare_levels(day)
            day |= _from_counts(_counts(connection, row, segments))
            body = json.dumps(day, ensure_ascii=False, separators=(",", ":")).encode()
            connection.execute(records.update().where(columns.id == row.id).values(body=body))
    if rare:
        _unname_in_alerts(connection, rare)
        _forget_emails(connection, rare)
    connection.execute(
        sa.text(
            "INSERT INTO scorewatch_job_progress (version_id, job, night, last_record, settings) "
            "SELECT id, 'stability', as_of, CAST(value AS BIGINT), '' FROM scorewatch_versions "
            "JOIN scorewatch_marks ON version_id = id AND name = 'stability' "
            "UNION ALL SELECT id, 'count', as_of, 0, '' FROM scorewatch_versions "
            "WHERE counted_to IS NOT NULL"
        )
    )


def _counts(connection: sa.Connection, day: Any, segments: Sequence[str]) -> dict[str, bytes]:
    """By segment, as they stood on the night of this record."""
    columns = records.c
    query = sa.select(columns.segment, columns.body).where(
        columns.version_id == day.version_id,
        columns.kind == "counts",
        # These two narrow nothing, but let the index be used.
        columns.segment.in_(segments),
        columns.grain == "day",
        columns.ends_on == day.ends_on,
        columns.as_of <= day.as_of,
    )
    latest = {row.segment: row.body for row in connection.execute(query.order_by(columns.id))}
    return {segment: body for segment, body in sorted(latest.items()) if body}


def _from_counts(counts: dict[str, bytes]) -> Json:
    return {
        "decisions": {name: _CELLS.unpack(body[-_CELLS.size :]) for name, body in counts.items()},
        "content": compute_digest(list(counts.items())),
        "histograms": compute_digest(counts.get("all", b"")[: -_CELLS.size]),
    }


def _remove_rare_levels(day: Json) -> set[str]:
    """Returns them, quoted as a diagnosis quotes them."""
    least = max(_NAMED_FROM_ROWS, _NAMED_FROM_SHARE * day["rows"])
    by_column = day["flaws"]["new_levels"]
    day["flaws"]["new_levels"] = {
        column: common
        for column, levels in by_column.items()
        if (common := {level: rows for level, rows in levels.items() if rows >= least})
    }
    return {
        repr(level) for levels in by_column.values() for level in levels if levels[level] < least
    }


def _names_any(text: str, rare: set[str]) -> bool:
    return "Development never had" in text and any(level in text for level in rare)


def _unname_in_alerts(connection: sa.Connection, rare: set[str]) -> None:
    for name in ("scorewatch_alerts", "scorewatch_alert_events"):
        table = sa.table(name, sa.column("id"), sa.column("body", sa.Text))
        naming = table.select().where(table.c.body.contains("Development never had"))
        for row in connection.execute(naming).all():
            alert = json.loads(row.body)
            alert["diagnosis"] = [
                "Some rows have levels that development never had."
                if _names_any(sentence, rare)
                else sentence
                for sentence in alert["diagnosis"]
            ]
            update = table.update().where(table.c.id == row.id)
            connection.execute(update.values(body=json.dumps(alert)))


def _forget_emails(connection: sa.Connection, rare: set[str]) -> None:
    """Only the id of an email is needed once it has been sent."""
    message = sa.column("message", sa.LargeBinary)
    outbox = sa.table("scorewatch_outbox", sa.column("id"), sa.column("sent_at"), message)
    sent = sa.select(outbox.c.id).where(outbox.c.sent_at.is_not(None))
    for letter in connection.scalars(sent).all():
        is_this = outbox.c.id == letter
        content = connection.execute(sa.select(outbox.c.message).where(is_this)).scalar_one()
        plain = email.message_from_bytes(content, policy=email.policy.default).get_body(["plain"])
        if plain and _names_any(" ".join(plain.get_content().split()), rare):
            connection.execute(outbox.update().where(is_this).values(message=b""))
