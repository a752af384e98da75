"""Replace the bookmarks by typed progress, and convert and compress the stored bodies."""

import sqlalchemy as sa
from alembic import op

from scorewatch.store.migrations import r2_alerts, r2_cohorts, r2_days, r2_outbox, r2_room

revision = "2"
down_revision = "1"

_MARKED_DAYS = {"started": "started_on", "counted": "counted_to", "closed": "closed_on"}


def upgrade() -> None:
    op.add_column("scorewatch_records", sa.Column("inputs", sa.Text))
    op.add_column("scorewatch_versions", sa.Column("glance", sa.Text))
    op.create_table(
        "scorewatch_job_progress",
        sa.Column("version_id", sa.BigInteger, sa.ForeignKey("scorewatch_versions.id")),
        sa.Column("job", sa.Text),
        sa.Column("night", sa.Date),
        sa.Column("last_record", sa.BigInteger, nullable=False),
        sa.Column("settings", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("version_id", "job"),
    )
    # SQLite keeps a date as its text, and would cast that to a number.
    is_sqlite = op.get_bind().dialect.name == "sqlite"
    value = "value" if is_sqlite else "CAST(value AS DATE)"
    for mark, column in _MARKED_DAYS.items():
        op.add_column("scorewatch_versions", sa.Column(column, sa.Date))
        op.execute(
            f"UPDATE scorewatch_versions SET {column} = (SELECT {value} FROM scorewatch_marks "
            f"WHERE version_id = scorewatch_versions.id AND name = '{mark}')"
        )
    r2_alerts.convert(op.get_bind())
    r2_days.convert(op.get_bind())
    r2_cohorts.convert(op.get_bind())
    r2_outbox.convert(op.get_bind())
    # Last, since the others read bodies that are not compressed.
    r2_room.convert(op.get_bind())
    op.drop_table("scorewatch_marks")
