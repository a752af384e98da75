"""Store check results with the records that were evaluated."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import date
from itertools import groupby
from typing import Any, NamedTuple

import sqlalchemy as sa

from scorewatch.store.records import UPDATE_BY_ID, Record, RecordKey, RecordKind
from scorewatch.store.tables import records
from scorewatch.store.versions import Version

Row = dict[str, Any]


class PendingEvaluation(NamedTuple):
    """A record that needs a check result, and the run date as of which to evaluate it."""

    night: date
    record: Record


def group_by_run_date(pending: list[PendingEvaluation]) -> Iterator[tuple[date, list[Record]]]:
    """Yield (run date, records) for each consecutive group of `pending` with one run date."""
    for run_date, group in groupby(pending, lambda item: item.night):
        yield run_date, [item.record for item in group]


def save_check_results(
    version: Version, kind: RecordKind, check_results: Iterable[tuple[PendingEvaluation, bytes]]
) -> None:
    """Store each record's first check result in place, and a changed one as a new record.

    `check_results` must be sorted by run date.
    """
    results_by_id: dict[int, bytes] = {}
    initial_results: list[Row] = []
    revisions: dict[RecordKey, list[Row]] = defaultdict(list)
    for (run_date, record), check_result in check_results:
        previous_result = results_by_id.get(record.id, record.verdict)
        results_by_id[record.id] = check_result
        if previous_result is None:
            initial_results.append({"record": record.id, "verdict": check_result})
        elif previous_result != check_result:
            revisions[record.period, record.segment].append(
                {
                    "as_of": run_date,
                    "verdict": check_result,
                    "body": record.body,
                    "inputs": record.inputs,
                }
            )
    with version.database.transaction() as connection:
        if initial_results:
            connection.execute(UPDATE_BY_ID, initial_results)
        for (period, segment), rows in revisions.items():
            key = {"version_id": version.id, "kind": kind, "segment": segment}
            _insert_in_order(
                connection, key | {"grain": period.grain, "ends_on": period.last}, rows
            )


def _insert_in_order(connection: sa.Connection, key: Row, rows: list[Row]) -> None:
    """Insert `rows`, and reinsert the key's later records so that ids increase with `as_of`.

    A backfill may already have stored records with a later `as_of`.
    """
    is_later = records.c.as_of > rows[0]["as_of"]
    query = sa.select(*(records.c[name] for name in rows[0])).filter_by(**key).where(is_later)
    later_rows = [dict(row) for row in connection.execute(query.order_by(records.c.id)).mappings()]
    connection.execute(records.delete().filter_by(**key).where(is_later))
    sorted_rows = sorted([*later_rows, *rows], key=lambda row: row["as_of"])
    connection.execute(records.insert(), [key | row for row in sorted_rows])
