"""Create the store."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def _required(**types: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name, kind in types.items()]


def _id() -> sa.Column[int]:
    return sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True)


def _of_version(name: str, *parts: Any, **indexes: list[str]) -> None:
    link = sa.ForeignKey("scorewatch_versions.id")
    table = f"scorewatch_{name}"
    op.create_table(table, *parts, sa.Column("version_id", sa.BigInteger, link, nullable=False))
    for index, columns in indexes.items():
        op.create_index(f"{table}_{index}", table, ["version_id", *columns])


def upgrade() -> None:
    op.create_table(
        "scorewatch_versions",
        _id(),
        *_required(model=sa.Text, version=sa.Text, settings=sa.Text),
        sa.Column("as_of", sa.Date),
        sa.Column("finished_on", sa.Date),
        sa.UniqueConstraint("model", "version"),
    )
    # SQLite reads a row's columns in order, so the long body goes last.
    op.create_table(
        "scorewatch_records",
        _id(),
        *_required(version_id=sa.BigInteger, kind=sa.Text, segment=sa.Text, grain=sa.Text),
        *_required(ends_on=sa.Date, as_of=sa.Date),
        sa.Column("verdict", sa.LargeBinary),
        *_required(body=sa.LargeBinary),
        sa.ForeignKeyConstraint(["version_id"], ["scorewatch_versions.id"]),
        sa.Index(
            "scorewatch_records_key", "version_id", "kind", "segment", "grain", "ends_on", "id"
        ),
        sa.Index("scorewatch_records_age", "version_id", "kind", "id"),
    )
    _of_version(
        "marks",
        *_required(name=sa.Text, value=sa.Text),
        sa.PrimaryKeyConstraint("version_id", "name"),
    )
    _of_version(
        "runs",
        _id(),
        *_required(day=sa.Date, finished_at=sa.DateTime, failure=sa.Text),
        day=["day"],
    )
    _of_version(
        "alerts",
        _id(),
        sa.Column("resolved_on", sa.Date),
        *_required(body=sa.Text),
        version=["resolved_on"],
    )
    _of_version(
        "alert_events",
        _id(),
        *_required(name=sa.Text, day=sa.Date, as_of=sa.Date, recorded_at=sa.DateTime, body=sa.Text),
        version=[],
    )
    op.create_table(
        "scorewatch_outbox",
        _id(),
        *_required(model=sa.Text, message_id=sa.Text, awaiting=sa.Text),
        sa.Column("sent_at", sa.DateTime),
        *_required(message=sa.LargeBinary),
        sa.UniqueConstraint("message_id"),
        sa.Index("scorewatch_outbox_model", "model", "sent_at"),
    )
