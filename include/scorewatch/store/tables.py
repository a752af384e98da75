"""The schema. Any change to it, or to a stored body's format, needs a migration."""

import zlib

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Date,
    DateTime,
    Dialect,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
    false,
)

REVISION = "3"
REVISION_TABLE = "scorewatch_revision"

metadata = MetaData()


class Compressed(TypeDecorator[bytes]):
    """A zlib-compressed binary column.

    Empty bytes are stored uncompressed, so that SQL can identify a withdrawn record.
    """

    impl = LargeBinary
    cache_ok = True

    def process_bind_param(self, value: bytes | None, dialect: Dialect) -> bytes | None:
        return value and zlib.compress(value, zlib.Z_BEST_SPEED)

    def process_result_value(self, value: bytes | None, dialect: Dialect) -> bytes | None:
        return value and zlib.decompress(value)


def _build_id_column() -> Column[int]:
    return Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True)


def _build_version_id_column(*, primary_key: bool = False) -> Column[int]:
    foreign_key = ForeignKey("scorewatch_versions.id")
    return Column("version_id", BigInteger, foreign_key, nullable=False, primary_key=primary_key)


versions = Table(
    "scorewatch_versions",
    metadata,
    _build_id_column(),
    Column("model", Text, nullable=False),
    Column("version", Text, nullable=False),
    Column("settings", Text, nullable=False),
    # The latest run date started, and the latest completed.
    Column("as_of", Date),
    Column("finished_on", Date),
    # The first and last dates for which the scores' source was searched.
    Column("started_on", Date),
    Column("counted_to", Date),
    # The date on which a superseded version's metrics became final.
    Column("closed_on", Date),
    # The status summary. Null from the start of a run until its metrics are validated.
    Column("glance", Text),
    UniqueConstraint("model", "version"),
)

# Every result. Rows are appended when a body changes; an empty body withdraws the key.
records = Table(
    "scorewatch_records",
    metadata,
    _build_id_column(),
    _build_version_id_column(),
    Column("kind", Text, nullable=False),
    Column("segment", Text, nullable=False),
    Column("grain", Text, nullable=False),
    Column("ends_on", Date, nullable=False),
    Column("as_of", Date, nullable=False),
    Column("verdict", Compressed),
    Column("body", Compressed, nullable=False),
    # A digest of the inputs that the body was computed from.
    Column("inputs", Text),
    Index("scorewatch_records_key", "version_id", "kind", "segment", "grain", "ends_on", "id"),
    Index("scorewatch_records_age", "version_id", "kind", "id"),
)

# A model's outcomes, once for each definition of an outcome that its versions have.
outcome_sets = Table(
    "scorewatch_outcome_sets",
    metadata,
    Column("model", Text, primary_key=True),
    Column("definition", Text, primary_key=True),
    Column("body", Text, nullable=False),
)

outcome_deliveries = Table(
    "scorewatch_outcome_deliveries",
    metadata,
    Column("model", Text, primary_key=True),
    Column("definition", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    # Copied from the body, so that a run can skip old deliveries without loading them.
    Column("last_day", Date, nullable=False),
    Column("inputs", Text),
    Column("dispute", Text),
    Column("body", Compressed, nullable=False),
    Index("scorewatch_outcome_deliveries_last_day", "model", "definition", "last_day"),
    Index("scorewatch_outcome_deliveries_dispute", "model", "definition", "dispute"),
)

job_progress = Table(
    "scorewatch_job_progress",
    metadata,
    _build_version_id_column(primary_key=True),
    Column("job", Text, primary_key=True),
    Column("night", Date),
    Column("last_record", BigInteger, nullable=False),
    Column("settings", Text, nullable=False),
)

runs = Table(
    "scorewatch_runs",
    metadata,
    _build_id_column(),
    _build_version_id_column(),
    Column("day", Date, nullable=False),
    Column("finished_at", DateTime, nullable=False),
    Column("failure", Text, nullable=False),
    Index("scorewatch_runs_day", "version_id", "day"),
)

alerts = Table(
    "scorewatch_alerts",
    metadata,
    _build_id_column(),
    _build_version_id_column(),
    Column("resolved_on", Date),
    Column("incident", BigInteger, nullable=False, server_default="0"),
    # True if the last notification reported its incident as open, so a resolution is still owed.
    Column("is_notified_open", Boolean, nullable=False, server_default=false()),
    Column("body", Text, nullable=False),
    Index("scorewatch_alerts_version", "version_id", "resolved_on"),
)

alert_events = Table(
    "scorewatch_alert_events",
    metadata,
    _build_id_column(),
    _build_version_id_column(),
    Column("name", Text, nullable=False),
    Column("day", Date, nullable=False),
    Column("alert_id", BigInteger, nullable=False, server_default="0"),
    Column("recorded_at", DateTime, nullable=False),
    Column("body", Text, nullable=False),
    Index("scorewatch_alert_events_version", "version_id"),
)

outbox = Table(
    "scorewatch_outbox",
    metadata,
    _build_id_column(),
    Column("model", Text, nullable=False),
    Column("message_id", Text, nullable=False, unique=True),
    Column("audience", Text, nullable=False, server_default="email"),
    Column("written_at", DateTime),
    # Set when no recipient has the status "waiting" any more.
    Column("sent_at", DateTime),
    Column("message", LargeBinary, nullable=False),
    Index("scorewatch_outbox_model", "model", "sent_at"),
)

receipts = Table(
    "scorewatch_receipts",
    metadata,
    Column("message_id", Text, ForeignKey(outbox.c.message_id), primary_key=True),
    Column("recipient", Text, primary_key=True),
    Column("receipt", Text, nullable=False),
    Column("recorded_at", DateTime, nullable=False),
)
