"""The faults that the study plants in a stream's features."""

import zlib
from dataclasses import dataclass
from datetime import date
from enum import StrEnum

import numpy as np
import pandas as pd

from benchmarks.study.streams.histograms import compute_hellinger_distance, compute_shares
from benchmarks.study.streams.stream import Stream

MAX_DELIVERIES = 3
MIN_DISTANCE = 0.2
MISSING_SHARE = 0.3


class FaultType(StrEnum):
    FROZEN = "frozen"
    MISSING = "missing"
    SCALED = "times_100"
    RECODED = "recoded"
    SHIFTED = "shifted"

    @property
    def is_feed_fault(self) -> bool:
        """A shift of one standard deviation could be a change in the population."""
        return self is not FaultType.SHIFTED


NUMERIC_FAULTS = (FaultType.FROZEN, FaultType.MISSING, FaultType.SCALED, FaultType.SHIFTED)
CATEGORICAL_FAULTS = (FaultType.FROZEN, FaultType.MISSING, FaultType.RECODED)


@dataclass(frozen=True)
class Fault:
    column: str
    type: FaultType
    start_date: date


def select_start_dates(stream: Stream, date_count: int) -> list[date]:
    """Return `date_count` evenly spaced dates that each leave MAX_DELIVERIES deliveries to run."""
    dates = list(stream.deliveries)
    indices = np.linspace(0, len(dates) - MAX_DELIVERIES, date_count + 2)[1:-1]
    return [dates[round(index)] for index in indices]


def list_faults(stream: Stream, start_dates: list[date]) -> list[Fault]:
    """Return every fault that applies to each feature's type, on each of `start_dates`."""
    categorical_features = stream.categorical_features
    return [
        Fault(column, fault_type, start_date)
        for start_date in start_dates
        for column in stream.features
        for fault_type in (CATEGORICAL_FAULTS if column in categorical_features else NUMERIC_FAULTS)
    ]


def apply_fault(stream: Stream, fault: Fault, rows: pd.DataFrame) -> pd.DataFrame:
    """Return a copy of `rows` with `fault` in its column. The score is unchanged."""
    values = rows[fault.column]
    match fault.type:
        case FaultType.FROZEN:
            earlier_values = stream.rows.loc[stream.rows["date"] < fault.start_date, fault.column]
            values = pd.Series(earlier_values.dropna().iloc[-1], rows.index, values.dtype)
        case FaultType.MISSING:
            seed = zlib.crc32(f"{fault.column} {rows['date'].iloc[0]}".encode())
            ranks = np.random.default_rng(seed).permutation(len(rows))
            values = values.convert_dtypes().mask(ranks < round(MISSING_SHARE * len(rows)))
        case FaultType.SCALED:
            values = values * 100
        case FaultType.RECODED:
            levels = sorted(stream.rows[fault.column].dropna().unique())
            codes = {level: f"code_{index}" for index, level in enumerate(levels)}
            values = values.map(codes).astype("string")
        case FaultType.SHIFTED:
            values = values + stream.development[fault.column].std()
    return rows.assign(**{fault.column: values})


def measure_fault_distance(stream: Stream, fault: Fault) -> float:
    """Return the Hellinger distance by which `fault` moves its column's histogram of live rows."""
    development = stream.development[fault.column]
    original, faulty = (
        compute_shares(rows[fault.column], development, has_range_bins=True)
        for rows in (stream.live, apply_fault(stream, fault, stream.live))
    )
    return compute_hellinger_distance(original, faulty)
