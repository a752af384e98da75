"""Read periods' counts as each night of a backfill saw them."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scorewatch.common.periods import Period, to_day_number
from scorewatch.queries.reader import History
from scorewatch.store.records import Record, RecordKind, Records
from scorewatch.store.versions import Version


class View(NamedTuple):
    """A period as one night saw it."""

    night: date
    period: Period


class DayRevisions:
    """Every stored revision of one segment's daily records from `first_day` to `last_day`."""

    def __init__(
        self, version: Version, kind: RecordKind, segment: str, first_day: date, last_day: date
    ) -> None:
        self.records: list[Record] = Records(version).every(
            kind, segment, ["day"], first_day, last_day, withdrawn=True
        )
        self.day_numbers = np.array([to_day_number(each.period.last) for each in self.records], int)
        self._stored_on = np.array([to_day_number(each.as_of) for each in self.records], int)
        is_replaced = self.day_numbers == np.append(self.day_numbers[1:], to_day_number(date.min))
        self._replaced_on = np.where(is_replaced, np.roll(self._stored_on, -1), np.inf)
        self._has_body = np.array([bool(record.body) for record in self.records], bool)

    @classmethod
    def for_views(
        cls, version: Version, kind: RecordKind, segment: str, views: list[View]
    ) -> DayRevisions:
        periods = [view.period for view in views]
        return cls(version, kind, segment, min(each.first for each in periods), max(periods).last)

    def select(self, views: list[View]) -> NDArray[np.bool_]:
        """Return, by view and record, whether the record was current in that view's period."""
        nights, first_days, last_days = np.array(
            [[*map(to_day_number, (night, period.first, period.last))] for night, period in views]
        ).T[..., None]
        is_current = (self._stored_on <= nights) & (nights < self._replaced_on) & self._has_body
        return is_current & (first_days <= self.day_numbers) & (self.day_numbers <= last_days)

    def decode_counts(self, width: int) -> NDArray[np.int64]:
        """Return the flat counts of each record. A withdrawn record's are zeros."""
        bodies = b"".join(record.body or bytes(8 * width) for record in self.records)
        return np.frombuffer(bodies, "<i8").reshape(-1, width)


def group_by_quarter(views: Iterable[View]) -> Iterable[list[View]]:
    quarters = defaultdict(list)
    for view in views:
        quarters[Period.quarter(view.period.last)].append(view)
    return quarters.values()


def read_view_counts(history: History, segment: str, views: list[View]) -> NDArray[np.int64]:
    """Return flat counts for each view. Every day between them is read, so keep them close."""
    revisions = DayRevisions.for_views(history.version, "counts", segment, views)
    # Floats multiply far faster than integers, and are exact up to 9e15.
    daily = revisions.decode_counts(history.snapshot.width).astype(float)
    return (revisions.select(views) @ daily).astype(np.int64)
