"""A dated stream of scored rows, and its shuffled control."""

from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

SCORE_COLUMN = "pd"
RESERVED_COLUMNS = ("id", "date", "sample", SCORE_COLUMN, "bad")
# The model file's `calendar`, by stream name. Any other stream runs without one.
CALENDARS = {
    "flights": "US",
    "stops": "US-MN",
    "hotels": "PT",
    "crimes": "US-TX",
    "houses": "US-WA",
}


@dataclass(frozen=True)
class Stream:
    """Rows with RESERVED_COLUMNS and features. `sample` is 'development' or 'live'."""

    name: str
    rows: pd.DataFrame

    @property
    def features(self) -> list[str]:
        return [column for column in self.rows.columns if column not in RESERVED_COLUMNS]

    @property
    def categorical_features(self) -> list[str]:
        numeric_columns = self.rows.select_dtypes("number").columns
        return [feature for feature in self.features if feature not in numeric_columns]

    @property
    def cadence(self) -> str:
        return "daily" if any(day.weekday() > 4 for day in self.deliveries) else "weekdays"

    @property
    def day_count(self) -> int:
        """The length of the live period in calendar days."""
        return (max(self.deliveries) - min(self.deliveries)).days + 1

    @cached_property
    def development(self) -> pd.DataFrame:
        return self.rows[self.rows["sample"] == "development"].drop(columns="sample")

    @cached_property
    def live(self) -> pd.DataFrame:
        """The live rows, without their outcomes."""
        return self.rows[self.rows["sample"] == "live"].drop(columns=["sample", "bad"])

    @cached_property
    def deliveries(self) -> dict[date, pd.DataFrame]:
        """The live rows by date, in ascending order."""
        return {rows["date"].iloc[0]: rows for _, rows in self.live.groupby("date")}

    def shuffle_rows(self, seed: int) -> Self:
        """Return the control: each date keeps its row count, and gets rows drawn from all dates."""
        order = np.random.default_rng(seed).permutation(len(self.rows))
        schedule = {column: self.rows[column].to_numpy() for column in ("date", "sample")}
        return replace(self, rows=self.rows.iloc[order].assign(**schedule))


def load_stream(path: Path) -> Stream:
    """Read a stream from a Parquet file, whose stem is its name."""
    rows = pd.read_parquet(path)
    if missing_columns := [column for column in RESERVED_COLUMNS if column not in rows]:
        raise ValueError(f"path: '{path}' lacks the columns {missing_columns}")
    return Stream(path.stem, rows.assign(date=pd.to_datetime(rows["date"]).dt.date))
