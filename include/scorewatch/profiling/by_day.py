"""Read a delivery's rows with their business days."""

from collections.abc import Callable, Iterator
from datetime import date

import numpy as np
from numpy.typing import NDArray

from scorewatch.common.errors import DataError
from scorewatch.common.periods import from_day_number, to_day_number
from scorewatch.config.model import Model
from scorewatch.profiling import rows
from scorewatch.profiling.deliveries import Delivery, get_source_rows
from scorewatch.profiling.kernel import SINGLE_GROUP, Grouping
from scorewatch.sources.batch import NO_DATE, Batch, Column
from scorewatch.sources.scan import scan

DayNumbers = NDArray[np.int32]


def scan_days[T](
    model: Model,
    delivery: Delivery,
    columns: list[Column],
    process_batch: Callable[[Batch, DayNumbers | None, int], T],
    shard: tuple[int, int] = (0, 1),
) -> Iterator[T]:
    """Yield `process_batch(batch, day_numbers, undated_count)` for the rows of `delivery.days`.

    `day_numbers` has one entry for each row, and is None unless `delivery.is_dated`.
    `undated_count` is the number of rows dropped for having no date. `shard` is (index, count).
    """
    source, requested_days = model.scores, np.array([to_day_number(day) for day in delivery.days])

    def process_dated_batch(batch: Batch) -> T:
        if not delivery.is_dated:
            return process_batch(batch, None, 0)
        if source.date not in batch.dates:
            raise DataError(f"{delivery.place} has no column {source.date!r} (scores.date)")
        days = batch.dates[source.date]
        undated_count = int(np.count_nonzero(days == NO_DATE))
        batch = filter_rows(batch, np.isin(days, requested_days))
        return process_batch(batch, batch.dates[source.date], undated_count)

    return scan(
        source,
        delivery.parts,
        [*columns, Column(source.date, "date")] if source.date else columns,
        process_dated_batch,
        timezone=model.timezone,
        days=get_source_rows(model, delivery).days,
        share=shard,
    )


def filter_rows(batch: Batch, mask: NDArray[np.bool_]) -> Batch:
    """Return the rows where `mask` is True, with their origins."""
    if mask.all():
        return batch
    indices = np.flatnonzero(mask)
    stops = np.searchsorted(indices, np.cumsum([origin.row_count for origin in batch.origins]))
    row_counts = np.diff(stops, prepend=0).tolist()
    filtered = rows.take_rows(batch, indices)
    filtered.origins = [
        origin._replace(row_count=row_count)
        for origin, row_count in zip(batch.origins, row_counts, strict=True)
    ]
    return filtered


def group_by_day(day_numbers: DayNumbers) -> tuple[list[date], Grouping]:
    """Return the sorted distinct dates of `day_numbers`, and the grouping of rows by date."""
    first_day = int(day_numbers.min())
    if first_day == day_numbers.max():
        return [from_day_number(first_day)], SINGLE_GROUP
    offsets = np.subtract(day_numbers, first_day, dtype=np.intp)
    is_present = np.bincount(offsets) > 0
    days = [from_day_number(first_day + offset) for offset in np.flatnonzero(is_present)]
    return days, Grouping((np.cumsum(is_present) - 1).take(offsets), len(days))
