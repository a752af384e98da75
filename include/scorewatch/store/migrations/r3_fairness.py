"""Move each alert that the default reference group loses onto that group.

Revision 2 kept it on the group that led, as `reference_impact_ratio`. Left there, it would
resolve, and the same gap would open a new incident without its acknowledgement.
"""

import json
from typing import Any

import sqlalchemy as sa
from alembic import op

_OLD_METRIC, _NEW_METRIC = "reference_impact_ratio", "best_group_ratio"
_alerts = sa.table("scorewatch_alerts", sa.column("id"), sa.column("body", sa.Text))


def move_reference_alerts() -> None:
    connection = op.get_bind()
    query = sa.select(_alerts).where(_alerts.c.body.contains(_OLD_METRIC))
    for alert_id, body in connection.execute(query).all():
        converted = json.dumps(json.loads(body, object_hook=_convert_finding))
        connection.execute(_alerts.update().where(_alerts.c.id == alert_id).values(body=converted))


def _convert_finding(fields: dict[str, Any]) -> dict[str, Any]:
    """Convert any finding in an alert, including that of its closure."""
    if fields.get("metric") != _OLD_METRIC:
        return fields
    # Revision 2 stored the reference's name only in `cause`.
    reference = fields["cause"].removeprefix("Adverse impact on ").removesuffix(", the reference")
    cause = f"Adverse impact by {fields['subject']}"
    return fields | {"metric": _NEW_METRIC, "segment": reference, "cause": cause}
