"""Versioned results, which can be read as of any earlier run date."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache, lru_cache
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa
from pydantic import BaseModel

from scorewatch.common.periods import Grain, Period
from scorewatch.store.tables import records
from scorewatch.store.versions import Version

RecordKind = Literal[
    "snapshot",
    "development deliveries",
    "settings",
    "day",
    "counts",
    "backlog",
    "delivery issues",
    "stability",
    "month end",
    "cohort",
    "arrival",
    "agenda",
    "counts by outcome",
    "feed",
    "estimate",
    "vintage",
    "early warning",
    "proposal",
    "fairness",
    "validation",
]
RecordKey = tuple[Period, str]
WITHDRAWN = b""
# The `as_of` of records that are visible on every run date, such as the snapshot.
ALWAYS_VISIBLE_DATE = date(1900, 1, 1)
_MAX_PARAMETERS = 1_000

_get_period = lru_cache(maxsize=20_000)(Period.ending)


class Record(NamedTuple):
    id: int
    period: Period
    segment: str
    as_of: date
    # The serialised check result. None until this body has been evaluated.
    verdict: bytes | None
    body: bytes
    inputs: str | None


class RecordEntry(NamedTuple):
    """A result to be stored."""

    kind: RecordKind
    period: Period
    segment: str
    # None withdraws the key.
    body: BaseModel | bytes | None
    # The run date to store as `as_of`. Defaults to the version's latest run date.
    night: date | None = None
    # A digest of the inputs that the body was computed from.
    inputs: str | None = None
    verdict: bytes | None = None

    @property
    def encoded(self) -> bytes:
        """Return `body` as bytes: JSON for a Pydantic model, and `WITHDRAWN` for None."""
        if isinstance(self.body, BaseModel):
            return self.body.model_dump_json().encode()
        return self.body or WITHDRAWN


# Each parameter row has the record's id under "record", and the columns to set.
UPDATE_BY_ID = records.update().where(records.c.id == sa.bindparam("record"))
_SELECT_RECORDS = sa.select(
    *records.c["id", "grain", "ends_on", "segment", "as_of", "verdict", "body", "inputs"]
)


@cache
def _build_latest_query(
    by_segment: bool, by_grain: bool, by_run_date: bool
) -> sa.Select[*tuple[Any, ...]]:
    """Build the query for the latest record of each key, with the selected filters.

    Cached, because building it takes longer than running it, and a backfill runs thousands.
    """
    columns, parameter = records.c, sa.bindparam
    latest_ids = sa.select(sa.func.max(columns.id)).where(
        columns.version_id == parameter("version"),
        columns.kind == parameter("kind"),
        columns.ends_on.between(parameter("first"), parameter("last")),
        columns.segment.in_(parameter("segments", expanding=True)) if by_segment else sa.true(),
        columns.grain.in_(parameter("grains", expanding=True)) if by_grain else sa.true(),
        columns.as_of <= parameter("night") if by_run_date else sa.true(),
    )
    return _SELECT_RECORDS.where(
        columns.id.in_(
            latest_ids.group_by(columns.segment, columns.grain, columns.ends_on).correlate(None)
        )
    )


@dataclass(frozen=True)
class Records:
    version: Version
    # Reads exclude records whose `as_of` is later, except in `load_after_id` and `nights`.
    as_of: date | None = None

    def latest(
        self,
        kind: RecordKind,
        *,
        segments: Collection[str] | None = None,
        grains: Collection[Grain] | None = None,
        first: date | None = None,
        last: date | None = None,
        stored_since: date | None = None,
        withdrawn: bool = False,
    ) -> list[Record]:
        """Return the current record of each key, sorted by period.

        `first` and `last` are inclusive bounds on the period's end date, and `stored_since` on the
        record's `as_of`. Withdrawn keys are included only if `withdrawn` is True.
        """
        query = _build_latest_query(
            segments is not None, grains is not None, self.as_of is not None
        )
        if stored_since:
            query = query.where(records.c.as_of >= stored_since)
        latest_records = self._read(
            query, self._build_parameters(kind, segments, grains, first, last)
        )
        return [record for record in latest_records if record.body or withdrawn]

    def inputs(self, kind: RecordKind, first: date | None = None) -> dict[RecordKey, str | None]:
        """Return the `inputs` digest of each key's current record, without loading any body."""
        columns = records.c
        query = _build_latest_query(False, False, self.as_of is not None).where(
            columns.body != WITHDRAWN
        )
        query = query.with_only_columns(
            columns.grain, columns.ends_on, columns.segment, columns.inputs
        )
        with self.version.database.reading() as connection:
            rows = connection.execute(query, self._build_parameters(kind, first=first)).all()
        return {
            (_get_period(grain, ends_on), segment): inputs
            for grain, ends_on, segment, inputs in rows
        }

    def load_after_id(self, kind: RecordKind, record_id: int) -> list[Record]:
        """Return the records with ids above `record_id`, even superseded or withdrawn ones."""
        columns = records.c
        return self._read(
            _SELECT_RECORDS.where(
                columns.version_id == self.version.id, columns.kind == kind, columns.id > record_id
            )
        )

    def _build_parameters(
        self,
        kind: RecordKind,
        segments: Collection[str] | None = None,
        grains: Collection[Grain] | None = None,
        first: date | None = None,
        last: date | None = None,
    ) -> dict[str, Any]:
        return {
            "version": self.version.id,
            "kind": kind,
            "segments": list(segments or ()),
            "grains": list(grains or ()),
            "first": first or date.min,
            "last": last or date.max,
            "night": self.as_of,
        }

    def every(
        self,
        kind: RecordKind,
        segment: str,
        grains: Collection[Grain],
        first: date = date.min,
        last: date = date.max,
        *,
        withdrawn: bool = False,
    ) -> list[Record]:
        """Return current and superseded records, sorted by period and then by insertion order."""
        columns = records.c
        query = _SELECT_RECORDS.where(
            columns.version_id == self.version.id,
            columns.kind == kind,
            columns.segment == segment,
            columns.grain.in_(grains),
            columns.ends_on.between(first, last),
            columns.as_of <= (self.as_of or date.max),
        )
        return [record for record in self._read(query) if record.body or withdrawn]

    def _read(
        self, query: sa.Select[*tuple[Any, ...]], parameters: dict[str, Any] | None = None
    ) -> list[Record]:
        """Execute `query` and return its records, sorted by period and then by id."""
        with self.version.database.reading() as connection:
            rows = connection.execute(query, parameters).all()
        loaded_records = [Record(row[0], _get_period(row[1], row[2]), *row[3:]) for row in rows]
        return sorted(
            loaded_records, key=lambda record: (record.period.last, record.period.first, record.id)
        )

    def nights(self, first: date) -> list[date]:
        """Return the distinct run dates, from `first` on, for which any record is stored."""
        columns = records.c
        query = sa.select(columns.as_of).distinct().where(columns.version_id == self.version.id)
        with self.version.database.reading() as connection:
            return list(
                connection.scalars(
                    query.where(columns.as_of >= first, columns.as_of > ALWAYS_VISIBLE_DATE)
                )
            )

    def last_day(self, kind: RecordKind, segment: str, grain: Grain) -> date | None:
        """Return the end date of the latest period, even a withdrawn one, or None."""
        columns = records.c
        query = sa.select(sa.func.max(columns.ends_on)).where(
            columns.version_id == self.version.id,
            columns.kind == kind,
            columns.segment == segment,
            columns.grain == grain,
        )
        if self.as_of:
            # The `ends_on` bound avoids scanning the index entries of a backfill's later run dates.
            query = query.where(
                columns.as_of <= self.as_of, columns.ends_on <= Period.quarter(self.as_of).last
            )
        with self.version.database.reading() as connection:
            return connection.scalar(query)

    def store(self, entries: Sequence[RecordEntry]) -> None:
        """Append each entry whose body, or given verdict, differs from its key's latest record.

        Any other entry only updates that record's `inputs`.
        """
        with self.version.database.transaction():
            for kind in dict.fromkeys(entry.kind for entry in entries):
                self._store_kind(kind, [entry for entry in entries if entry.kind == kind])

    def _store_kind(self, kind: RecordKind, entries: list[RecordEntry]) -> None:
        periods = [entry.period for entry in entries]
        segments = {entry.segment for entry in entries}
        stored_records = self.latest(
            kind,
            segments=segments if len(segments) <= _MAX_PARAMETERS else None,
            grains={period.grain for period in periods},
            first=min(periods).last,
            last=max(periods).last,
            withdrawn=True,
        )
        rows_by_key: dict[RecordKey, dict[str, Any]] = {
            (record.period, record.segment): record._asdict() for record in stored_records
        }
        new_rows, inputs_by_id = [], {}
        for entry in entries:
            key, body = (entry.period, entry.segment), entry.encoded
            previous = rows_by_key.get(key) or {
                "body": WITHDRAWN,
                "as_of": ALWAYS_VISIBLE_DATE,
                "inputs": None,
            }
            if body != previous["body"] or (entry.verdict and entry.verdict != previous["verdict"]):
                rows_by_key[key] = {
                    "version_id": self.version.id,
                    "kind": kind,
                    "segment": entry.segment,
                    "grain": entry.period.grain,
                    "ends_on": entry.period.last,
                    "as_of": max(
                        entry.night or self.version.as_of or ALWAYS_VISIBLE_DATE, previous["as_of"]
                    ),
                    "verdict": entry.verdict if body else WITHDRAWN,
                    "body": body,
                    "inputs": entry.inputs,
                }
                new_rows.append(rows_by_key[key])
            elif body and entry.inputs != previous["inputs"]:
                previous["inputs"] = entry.inputs
                if "id" in previous:
                    inputs_by_id[previous["id"]] = entry.inputs
        with self.version.database.transaction() as connection:
            if inputs_by_id:
                rows = [
                    {"record": record_id, "inputs": inputs}
                    for record_id, inputs in inputs_by_id.items()
                ]
                connection.execute(UPDATE_BY_ID, rows)
            if new_rows:
                connection.execute(records.insert(), new_rows)
