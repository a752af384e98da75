"""A source's query with its database, ready to run."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, datetime, time
from typing import Any
from zoneinfo import ZoneInfo

from scorewatch.common.errors import ScorewatchError
from scorewatch.config.source import Source
from scorewatch.sources.batch import Part
from scorewatch.sources.databases.connecting import Warehouse, resolve_warehouse
from scorewatch.sources.databases.errors import translate_connection_error, translate_query_error
from scorewatch.sources.databases.statement import build_query_text


@dataclass(frozen=True, repr=False)
class Query:
    warehouse: Warehouse
    text: str
    timezone: str
    location: str
    # Sets the session's time zone to `timezone`. None if the vendor's sessions have none.
    time_zone_statement: str | None

    @classmethod
    def from_source(
        cls, source: Source, part: Part, days: tuple[date, date] | None, timezone: str
    ) -> Query:
        """Build the query for `part`, with its date parameters set for `days`."""
        warehouse = resolve_warehouse(source)
        text = build_query_text(source, part, days, warehouse.vendor)
        statement = warehouse.vendor.set_time_zone
        if statement:
            zone = ZoneInfo(timezone)
            last_day = days[1] if days else part.day or datetime.now(zone).date()
            offset = f"{datetime.combine(last_day, time(12), zone):%:z}"
            statement = statement.format(zone=timezone, offset=offset)
        return cls(warehouse, text, timezone, part.location, statement)

    def connect(self) -> Any:
        """Return the driver's connection. The caller closes it, and never commits."""
        try:
            return self.warehouse.connect()
        except ScorewatchError, MemoryError:
            raise
        except Exception as error:
            raise translate_connection_error(error, self.warehouse.vendor, self.location) from None

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        """Translate any exception, since drivers' errors have no common base class."""
        try:
            yield
        except ScorewatchError, MemoryError:
            raise
        except Exception as error:
            raise translate_query_error(
                error, self.warehouse.vendor, self.location, self.text
            ) from None
