"""Ask a database whether a query has a row for some days, without fetching its result."""

from contextlib import nullcontext
from dataclasses import dataclass
from datetime import date

import pyarrow as pa

from scorewatch import cluster
from scorewatch.common.errors import DataError
from scorewatch.common.periods import DAY, to_day_number
from scorewatch.config.source import Source
from scorewatch.sources.batch import Batch, Column, Part
from scorewatch.sources.databases.connecting import resolve_warehouse
from scorewatch.sources.databases.statement import build_query_text, quote_identifier
from scorewatch.sources.databases.vendors import BIGQUERY, SPARK, Vendor
from scorewatch.sources.non_data_rows import normalize_name
from scorewatch.sources.scan import header, scan


def has_any_row(source: Source, part: Part, days: tuple[date, date] | None, timezone: str) -> bool:
    """Return True if the query has a row that `source.date` puts in `days`.

    With `days=None`, any row counts.
    """
    vendor = SPARK if source.is_in_catalogue else resolve_warehouse(source).vendor
    probe = _Probe(
        source, part, days, timezone, vendor, build_query_text(source, part, days, vendor)
    )
    with cluster.use_temporary_session() if source.is_in_catalogue else nullcontext():
        try:
            return probe.has_matching_row(probe.build_narrow_query())
        except DataError:
            # Not every query can be a subquery: SQL Server rejects WITH and ORDER BY in one, and
            # MySQL repeated column names. Any other error recurs here.
            return probe.has_matching_row(probe.query)


@dataclass(frozen=True)
class _Probe:
    source: Source
    part: Part
    days: tuple[date, date] | None
    timezone: str
    vendor: Vendor
    # The source's query, with its date parameters substituted.
    query: str

    def build_narrow_query(self) -> str:
        """Return the cheapest query that has a matching row exactly if `query` has one."""
        from_clause, select_one = f"FROM (\n{self.query}\n) probed", self.vendor.select_one.format
        if not self.days:
            return select_one(f"1 AS present {from_clause}")
        names = header(self._replace_query(f"SELECT * {from_clause} WHERE 1 = 0"), self.part)
        name = next(
            (
                name
                for name in names
                if normalize_name(name) == normalize_name(self.source.date or "")
            ),
            None,
        )
        if name is None:
            return select_one(f"* {from_clause}")
        column = quote_identifier(name, self.vendor)
        sample_query = select_one(f"{column} {from_clause} WHERE {column} IS NOT NULL")
        samples = scan(
            self._replace_query(sample_query),
            [self.part],
            [Column(name, "raw")],
            lambda batch: batch.raw[name],
        )
        date_type = next((values.type for values in samples if len(values)), None)
        if date_type is None:
            return sample_query
        if not pa.types.is_temporal(date_type):
            return f"SELECT DISTINCT {column} {from_clause}"
        start, end = self.days[0], self.days[1] + DAY
        # The database compares a zoned time with a date in the session's zone, if it has one.
        is_exact = self.vendor.set_time_zone or not getattr(date_type, "tz", None)
        if not is_exact:
            start, end = start - DAY, end + DAY
        # BigQuery compares a TIMESTAMP with text, but not with a DATE.
        literal = ("'{}'" if self.vendor is BIGQUERY else self.vendor.date).format
        selection = (
            f"{column} {from_clause} "
            f"WHERE {column} >= {literal(start)} AND {column} < {literal(end)}"
        )
        return select_one(selection) if is_exact else f"SELECT DISTINCT {selection}"

    def has_matching_row(self, query: str) -> bool:
        """Run `query`, and stop fetching at the first batch with a matching row."""
        date_column = self.source.date or ""

        def has_match(batch: Batch) -> bool:
            if not self.days:
                return batch.rows > 0
            if date_column not in batch.dates:
                raise DataError(f"{self.part.location} has no column {date_column!r} (scores.date)")
            day_numbers, (first, last) = batch.dates[date_column], map(to_day_number, self.days)
            return bool(((day_numbers >= first) & (day_numbers <= last)).any())

        columns = [Column(date_column, "date")] if self.days else []
        source = self._replace_query(query)
        return any(
            scan(source, [self.part], columns, has_match, timezone=self.timezone, days=self.days)
        )

    def _replace_query(self, query: str) -> Source:
        return self.source.model_copy(update={"sql": query})
