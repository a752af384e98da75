"""Make the records of revision 1 take less room, as revision 2 keeps them."""

import zlib
from collections import defaultdict
from collections.abc import Iterator
from datetime import date
from itertools import groupby
from typing import Any

import numpy as np
import sqlalchemy as sa

from scorewatch.common.periods import Period
from scorewatch.schemas.snapshot import ALL, Snapshot
from scorewatch.schemas.stability import NO_RESULT, SEGMENTS, compute_counts_checksum
from scorewatch.store.migrations.r1_records import records

_BATCH_ROWS = 500

_c = records.c

# By period, and then by the night on which it changed: a segment's checksum, and its grades.
Graded = dict[Period, dict[date, tuple[bytes, bytes | None]]]


def convert(connection: sa.Connection) -> None:
    snapshots = sa.select(_c.version_id, _c.body).where(_c.kind == "snapshot").order_by(_c.id)
    latest = {row.version_id: row.body for row in connection.execute(snapshots)}
    for version, body in latest.items():
        _gather_segments(connection, version, Snapshot.model_validate_json(body))
    _compress(connection)


def _gather_segments(connection: sa.Connection, version: int, snapshot: Snapshot) -> None:
    """Replace the segments' stability records by one for each period and night."""
    graded = [_graded(connection, version, segment) for segment in snapshot.segments[1:]]
    key = {"version_id": version, "kind": "stability"}
    connection.execute(records.delete().filter_by(**key).where(_c.segment != ALL))
    for period in sorted({period for own in graded for period in own}):
        key |= {"segment": SEGMENTS, "grain": period.grain, "ends_on": period.last}
        rows = _nights([own.get(period, {}) for own in graded], len(snapshot.columns))
        connection.execute(records.insert(), [key | row for row in rows])


def _graded(connection: sa.Connection, version: int, segment: str) -> Graded:
    def stored(kind: str) -> list[Any]:
        query = records.select().filter_by(version_id=version, kind=kind, segment=segment)
        return list(connection.execute(query.order_by(_c.as_of, _c.id)))

    unseen, days = stored("counts")[::-1], {}
    graded: Graded = defaultdict(dict)
    for night, rows in groupby(stored("stability"), lambda row: row.as_of):
        while unseen and unseen[-1].as_of <= night:
            day = unseen.pop()
            days[day.ends_on] = day.body
        for row in rows:
            period = Period.ending(row.grain, row.ends_on)
            held = [np.frombuffer(days[day], "<i8") for day in period.days() if days.get(day)]
            checksum = compute_counts_checksum(np.sum(held, axis=0)) if row.body else NO_RESULT
            graded[period][night] = checksum, row.verdict
    return graded


def _nights(
    changes: list[dict[date, tuple[bytes, bytes | None]]], columns: int
) -> Iterator[dict[str, Any]]:
    """One period's records, from each segment's changes to it."""
    standing: list[tuple[bytes, bytes | None]] = [(NO_RESULT, b"")] * len(changes)
    for night in sorted({night for own in changes for night in own}):
        standing = [own.get(night, before) for own, before in zip(changes, standing, strict=True)]
        checksums, grades = zip(*standing, strict=True)
        if set(checksums) == {NO_RESULT}:
            yield {"as_of": night, "body": b"", "verdict": b""}
        else:
            verdict = None if None in grades else b"".join(own or bytes(columns) for own in grades)
            yield {"as_of": night, "body": b"".join(checksums), "verdict": verdict}


def _compress(connection: sa.Connection) -> None:
    update = records.update().where(_c.id == sa.bindparam("record"))
    batch, last = sa.select(_c.id, _c.body, _c.verdict).order_by(_c.id).limit(_BATCH_ROWS), 0
    while rows := connection.execute(batch.where(_c.id > last)).all():
        compressed = [
            {
                "record": record,
                "body": body and zlib.compress(body),
                "verdict": verdict and zlib.compress(verdict),
            }
            for record, body, verdict in rows
        ]
        connection.execute(update, compressed)
        last = rows[-1].id
