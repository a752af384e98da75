"""Read a segment's counts as a series of deliveries, after those of a dated development sample."""

from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scorewatch.common.periods import Period, to_day_number
from scorewatch.config.feeds import Scores
from scorewatch.metrics.noise import Floats, get_detector_parameters
from scorewatch.queries.period_views import DayRevisions, View
from scorewatch.queries.reader import History
from scorewatch.schemas.development_deliveries import DevelopmentDeliveries, get_month_starts

# The calendar days that one delivery is taken to span.
_DELIVERY_DAYS = {"daily": 1, "weekdays": 7 / 5, "monthly": 31, "irregular": 31}


def get_lookback(scores: Scores) -> timedelta:
    """Return the time that one evaluation of the detectors reads."""
    length = get_detector_parameters(scores).series_length
    return timedelta(days=round(length * _DELIVERY_DAYS[scores.cadence]))


def prepend_development(
    history: History,
    development_days: NDArray[np.int64],
    development: NDArray[Any],
    live: NDArray[Any],
    last_day: date,
) -> tuple[Floats, int]:
    """Return one series of at most `series_length` rows, and how many are development's.

    Empty rows stand for the time between the sample and monitoring, so that an old sample teaches
    the noise without becoming the reference.
    """
    scores = history.model.scores
    parameters = get_detector_parameters(scores)
    started_on = history.version.started_on or last_day
    series = live
    if development.size and started_on >= last_day - get_lookback(scores):
        gap_days = to_day_number(started_on) - development_days[-1]
        gap_length = np.clip(gap_days // _DELIVERY_DAYS[scores.cadence] - 1, 0, None)
        gap = np.zeros((int(min(gap_length, parameters.reference_length)), live.shape[1]), int)
        series = np.concatenate([development, gap, live])
    series = series[-parameters.series_length :]
    return series.astype(float), max(len(series) - len(live), 0)


def read_development_deliveries(history: History, segment: str) -> DevelopmentDeliveries:
    records = history.records.latest("development deliveries", segments=[segment])
    body = records[0].body if records else None
    return DevelopmentDeliveries.decode(body, history.snapshot.width)


@dataclass(frozen=True)
class CountSeries:
    """The deliveries with rows up to some day, in order."""

    # Flat counts, with a row for each delivery.
    counts: Floats
    # The number of leading rows that are development's.
    development_length: int
    # The first day of each of the other deliveries, as days since 1970.
    day_numbers: NDArray[np.int64]

    def split(self, day: date) -> tuple[Floats, Floats]:
        """Return the counts before the delivery that begins on `day`, and those from it on."""
        index = self.development_length + self.day_numbers.searchsorted(to_day_number(day))
        return self.counts[:index], self.counts[index:]


class CountSeriesReader:
    """Reads one segment once, for series that end from `first_day` to `last_day`."""

    def __init__(self, history: History, segment: str, first_day: date, last_day: date) -> None:
        self._history, self._segment, scores = history, segment, history.model.scores
        self._lookback = get_lookback(scores)
        self._revisions = DayRevisions(
            history.version, "counts", segment, first_day - self._lookback, last_day
        )
        self._counts = self._revisions.decode_counts(history.snapshot.width)
        self._deliveries = self._revisions.day_numbers
        if scores.is_monthly:
            self._deliveries = get_month_starts(self._deliveries)

    @cached_property
    def _development(self) -> DevelopmentDeliveries:
        return read_development_deliveries(self._history, self._segment)

    def get_series(self, last_day: date, run_date: date) -> CountSeries:
        """Return the series that ends by `last_day`, as the run of `run_date` saw it."""
        first_day = last_day - self._lookback
        (is_current,) = self._revisions.select(
            [View(run_date, Period(last_day, first_day, "trailing"))]
        )
        indexes = np.flatnonzero(is_current & (self._deliveries >= to_day_number(first_day)))
        day_numbers, starts = np.unique(self._deliveries[indexes], return_index=True)
        live = self._counts[indexes]
        if len(starts) < len(indexes):
            live = np.add.reduceat(live, starts)
        counts, development_length = prepend_development(
            self._history, self._development.day_numbers, self._development.counts, live, last_day
        )
        live_length = len(counts) - development_length
        return CountSeries(counts, development_length, day_numbers[len(live) - live_length :])


def read_count_series(history: History, segment: str, last_day: date) -> CountSeries:
    """Return the series that ends by `last_day`, as of `history`."""
    reader = CountSeriesReader(history, segment, last_day, last_day)
    return reader.get_series(last_day, history.as_of or date.max)
