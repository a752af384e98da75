"""Move each version's outcome deliveries from its records into an outcome set of the model.

No ledger file moves: its name gains the directory of the version that wrote it. The next night
merges the sets of versions that define outcomes alike.
"""

import json
import re
import zlib
from datetime import date
from typing import Any
from urllib.parse import quote

import sqlalchemy as sa
from alembic import op

from scorewatch.common.periods import to_day_number

_EARLIER_ROWS = re.compile(r"( \(earlier rows, \w{12}\))+$")
_KINDS = ("outcomes", "outcome source", "arrival")

_versions = sa.table("scorewatch_versions", *map(sa.column, ("id", "model", "version")))
_records = sa.table(
    "scorewatch_records",
    *map(sa.column, ("id", "version_id", "kind", "segment", "grain", "inputs")),
    *(sa.column(name, sa.Date) for name in ("ends_on", "as_of")),
    sa.column("body", sa.LargeBinary),
)


def migrate_outcomes() -> None:
    """Create the outcome tables, and fill them from the records of every version."""
    sets = op.create_table(
        "scorewatch_outcome_sets",
        sa.Column("model", sa.Text, primary_key=True),
        sa.Column("definition", sa.Text, primary_key=True),
        sa.Column("body", sa.Text, nullable=False),
    )
    deliveries = op.create_table(
        "scorewatch_outcome_deliveries",
        sa.Column("model", sa.Text, primary_key=True),
        sa.Column("definition", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("last_day", sa.Date, nullable=False),
        sa.Column("inputs", sa.Text),
        sa.Column("dispute", sa.Text),
        sa.Column("body", sa.LargeBinary, nullable=False),
    )
    for column in ("last_day", "dispute"):
        op.create_index(
            f"scorewatch_outcome_deliveries_{column}",
            deliveries.name,
            ["model", "definition", column],
        )
    connection = op.get_bind()
    for version in connection.execute(_versions.select()).all():
        _migrate_version(connection, version, sets, deliveries)
    connection.execute(_records.delete().where(_records.c.kind.in_(_KINDS[:2])))
    connection.execute(sa.text("DELETE FROM scorewatch_job_progress WHERE job = 'outcomes'"))


def _migrate_version(
    connection: sa.Connection, version: sa.Row[Any], sets: sa.Table, deliveries: sa.Table
) -> None:
    records, sources, arrivals = (_load_latest(connection, version.id, kind) for kind in _KINDS)
    if not sources:
        return
    key = {"model": version.model, "definition": f"version {version.id}"}
    directory = f"v{quote(version.version, safe='')}"
    bodies = {
        record.segment: _convert_delivery(record, directory) for record in records if record.body
    }
    # Rows that revision 2 kept from a rewritten file may be a removal that it could not settle.
    # Reading that file again compares them with it.
    for name, body in bodies.items():
        latest = bodies.get(body["location"])
        if name != body["location"] and latest and latest["inputs"]:
            latest["inputs"] = "outdated"
    for name, body in bodies.items():
        last_day = date.fromisoformat(max(body["rows_by_day"], default=str(date.min)))
        row = {"name": name, "last_day": last_day, "inputs": body["inputs"], "body": _encode(body)}
        connection.execute(deliveries.insert(), key | row)
    replaced = [name for record in arrivals for name in _decode(record)["replaced_files"]]
    state = _decode(sources[0]) | {
        "revision": max((body["archived_in"] or 0 for body in bodies.values()), default=0),
        "replaced_files": [f"{directory}/{name}" for name in replaced],
    }
    connection.execute(sets.insert(), key | {"body": json.dumps(state)})
    arrival = {"kind": "arrival", "body": _encode({"definition": key["definition"]})}
    columns = {name: value for name, value in sources[0]._asdict().items() if name != "id"}
    connection.execute(_records.insert(), columns | arrival)


def _load_latest(connection: sa.Connection, version_id: int, kind: str) -> list[sa.Row[Any]]:
    columns = _records.c
    ids = sa.select(sa.func.max(columns.id)).filter_by(version_id=version_id, kind=kind)
    ids = ids.group_by(columns.segment, columns.grain, columns.ends_on).correlate(None)
    query = _records.select().where(columns.id.in_(ids)).order_by(columns.id)
    return list(connection.execute(query))


def _convert_delivery(record: sa.Row[Any], directory: str) -> dict[str, Any]:
    body = _decode(record)
    for part in body["ledger"]:
        part["files"] = {f"{directory}/{name}": size for name, size in part["files"].items()}
    archived_on = body.pop("archived_on")
    return body | {
        "location": _EARLIER_ROWS.sub("", record.segment),
        "inputs": record.inputs,
        "archived_in": archived_on and to_day_number(date.fromisoformat(archived_on)),
    }


def _decode(record: sa.Row[Any]) -> dict[str, Any]:
    return json.loads(zlib.decompress(record.body))


def _encode(body: dict[str, Any]) -> bytes:
    return zlib.compress(json.dumps(body).encode())
