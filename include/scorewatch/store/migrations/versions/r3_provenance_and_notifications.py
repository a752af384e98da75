"""Add row provenance, model-level outcomes and the notification state of incidents."""

from scorewatch.store.migrations.r3_fairness import move_reference_alerts
from scorewatch.store.migrations.r3_notifications import add_notification_state
from scorewatch.store.migrations.r3_outcomes import migrate_outcomes

revision = "3"
down_revision = "2"


def upgrade() -> None:
    move_reference_alerts()
    add_notification_state()
    migrate_outcomes()
