"""Bring the cohorts and outcome feeds of revision 1 to the format of revision 2."""

import calendar
import json
from typing import Any

import sqlalchemy as sa

from scorewatch.store.migrations.r1_records import records

Json = dict[str, Any]

# A month with fewer outcome rows may have lost them to a correction.
_ARCHIVED_ROWS = 10


def convert(connection: sa.Connection) -> None:
    last_feeds = {}
    ids = sa.select(records.c.id).where(records.c.kind.in_(["cohort", "feed"]))
    for number in connection.scalars(ids.order_by(records.c.id)).all():
        row = connection.execute(records.select().where(records.c.id == number)).one()
        if not row.body:
            continue
        old = json.loads(row.body)
        if row.kind == "feed":
            last_feeds[row.version_id] = row, old
            new = old | {"flaws": {name: old[name] for name in ("unlisted_labels", "unreadable")}}
        else:
            new = _cohort(old, str(row.ends_on)[:7])
        update = records.update().where(records.c.id == number)
        connection.execute(update.values(body=json.dumps(new, separators=(",", ":")).encode()))
    for row, feed in last_feeds.values():
        # So that a cohort whose outcomes have been archived since is not measured without them.
        rows = dict.fromkeys(feed["withdrawn_months"], _ARCHIVED_ROWS) | feed["rows_by_month"]
        agenda = {"rows_before_ledger": {_days(month)[1]: count for month, count in rows.items()}}
        values = {
            name: value for name, value in row._asdict().items() if name not in ("id", "verdict")
        }
        values |= {"kind": "agenda", "body": json.dumps(agenda).encode()}
        connection.execute(records.insert().values(values))
    for job in ("outcomes", "baseline", "cohorts"):
        connection.execute(
            sa.text(
                "INSERT INTO scorewatch_job_progress (version_id, job, night, last_record, "
                "settings) SELECT id, :job, as_of, 0, '' FROM scorewatch_versions"
            ),
            {"job": job},
        )


def _cohort(old: Json, month: str) -> Json:
    skipped = old.pop("missing_months")
    doubts = [{"check": "silence", "month": month, "days": _days(each)} for each in skipped]
    return old | {"doubts": doubts, "is_outdated": old["performance"] is not None}


def _days(month: str) -> tuple[str, str]:
    length = calendar.monthrange(*map(int, month.split("-")))[1]
    return f"{month}-01", f"{month}-{length}"
