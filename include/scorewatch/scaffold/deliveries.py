"""Infer how scores are delivered, from the files that already exist."""

import re
from dataclasses import dataclass
from datetime import date, datetime
from itertools import pairwise
from statistics import median

import numpy as np
import pandas as pd

from scorewatch.common.errors import DataError
from scorewatch.common.periods import from_day_number
from scorewatch.config.feeds import Selection
from scorewatch.config.source import Source
from scorewatch.scaffold.columns import find_date_column, infer_booked_selection, read_sample
from scorewatch.sources.batch import NO_DATE, Column
from scorewatch.sources.lakehouse.table_file import TableFile
from scorewatch.sources.parts import find_parts
from scorewatch.sources.scan import scan

# The days without rows that a daily feed may have: a count, or a share of a long period.
_MAX_HOLIDAYS, _MAX_HOLIDAY_SHARE = 5, 0.07
_DATE_PATTERNS = (
    (r"(19|20)\d\d-\d\d-\d\d", "%Y-%m-%d"),
    (r"(19|20)\d\d_\d\d_\d\d", "%Y_%m_%d"),
    (r"(?<!\d)(19|20)\d{6}(?!\d)", "%Y%m%d"),
)


@dataclass(frozen=True)
class Deliveries:
    path: str
    date_column: str | None
    # A sample of the newest delivery.
    rows: pd.DataFrame
    days: list[date]
    booked: Selection | None
    # Whether each month's days come together, in a file of their own.
    is_by_month: bool = False
    timezone: str = "UTC"

    @property
    def columns(self) -> list[str]:
        return list(map(str, self.rows.columns))

    @property
    def cadence(self) -> str:
        if self.is_by_month:
            return "monthly"
        gaps = [(later - earlier).days for earlier, later in pairwise(self.days)] or [1]
        if not self.days:
            return "daily"
        if median(gaps) == 1:
            is_weekdays_only = len(self.days) > 7 and all(day.weekday() < 5 for day in self.days)
            expected_days = pd.date_range(
                self.days[0], self.days[-1], freq="B" if is_weekdays_only else "D"
            )
            # A thin feed has days without rows, and each would be reported as missing.
            if len(expected_days) - len(self.days) > max(
                _MAX_HOLIDAYS, len(expected_days) * _MAX_HOLIDAY_SHARE
            ):
                return "irregular"
            return "weekdays" if is_weekdays_only else "daily"
        return "monthly" if 28 <= median(gaps) <= 31 else "irregular"


def inspect_deliveries(path: str) -> Deliveries:
    """Describe the deliveries at `path`: one file, a glob or a directory.

    A date in the files' names becomes {date} in the returned path.
    """
    source = Source(path=path)
    if not (parts := find_parts(source)):
        raise DataError(f"Nothing is at {path}.")
    frame, newest = read_sample(source, parts[-1]), parts[-1].location
    # The file names of a Delta or Iceberg table say nothing of delivery dates.
    for pattern, date_format in () if isinstance(parts[-1], TableFile) else _DATE_PATTERNS:
        # Only the file's own name or directory: a date further up belongs to the whole project.
        tail = "/".join(newest.split("/")[-2:])
        if matches := list(re.finditer(pattern, tail)):
            prefix, suffix = (
                newest.removesuffix(tail) + tail[: matches[-1].start()],
                tail[matches[-1].end() :],
            )
            suffix = "" if suffix.startswith("/") else suffix
            field = "{date}" if date_format == "%Y-%m-%d" else f"{{date:{date_format}}}"
            dated_parts = find_parts(Source(path=prefix + field + suffix))
            texts = {
                match[0]
                for part in dated_parts
                if (match := re.match(pattern, part.location[len(prefix) :]))
            }
            days = sorted(datetime.strptime(text, date_format).date() for text in texts)
            if len(days) > 1 or find_date_column(frame) is None:
                return Deliveries(
                    prefix + field + suffix, None, frame, days, infer_booked_selection(frame)
                )
    if (column := find_date_column(frame)) is None:
        raise DataError(f"{newest} has no date in its name and no column of dates.")
    # Only a named zone has a key: a fixed offset does not say when the clocks change.
    timezone = getattr(getattr(frame[column].dtype, "tz", None), "key", "UTC")
    batch_days = scan(
        source,
        parts,
        [Column(column, "date")],
        lambda batch: np.unique(batch.dates[column]),
        timezone=timezone,
    )
    day_numbers = np.unique(np.concatenate(list(batch_days)))
    days = [from_day_number(number) for number in day_numbers if number != NO_DATE]
    is_by_month = 1 < len(parts) == len({day.replace(day=1) for day in days})
    is_by_month &= not isinstance(parts[-1], TableFile)
    return Deliveries(
        path, column, frame, days, infer_booked_selection(frame), is_by_month, timezone
    )
