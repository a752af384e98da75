"""False incidents and planted faults in low-volume, monthly, segmented and growing books."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.random import Generator

from benchmarks.study.applicants import (
    FEATURES,
    FIRST_DATE,
    concatenate_with_ids,
    simulate_deliveries,
)
from benchmarks.study.experiment import Experiment
from benchmarks.study.streams.faults import Fault, FaultType, apply_fault
from benchmarks.study.streams.stream import Stream
from benchmarks.study.tables import Row, format_counts, summarise_false_incidents
from scorewatch.queries.reader import History

# The faults start one after another, in this order, and last until the end.
FAULT_TYPES = {
    "normal_0": FaultType.SHIFTED,
    "normal_1": FaultType.MISSING,
    "normal_2": FaultType.FROZEN,
    "amount_0": FaultType.SCALED,
    "level_5": FaultType.RECODED,
}
MONITORED_FEATURES = [*FAULT_TYPES, "scored_0", "count_2", "flag_2", "channel"]
# The share of its rows that the last delivery keeps, in a book whose faults are in all segments.
TRUNCATED_SHARE = 0.3
MAX_DELAYS = (1, 3, 7)


@dataclass(frozen=True)
class BookType:
    title: str
    cadence: str
    initial_row_count: int
    annual_growth_factor: float = 1
    # The level of `channel` that the faults are restricted to. It makes `channel` a segment.
    faulty_channel: str | None = None

    @property
    def is_daily(self) -> bool:
        return self.cadence == "daily"

    def list_dates(self, delivery_count: int) -> list[date]:
        frequency = "D" if self.is_daily else "ME"
        return list(pd.date_range(FIRST_DATE, periods=delivery_count, freq=frequency).date)


BOOK_TYPES = {
    "low-volume": [BookType("30 rows a day", "daily", 30)],
    "monthly": [BookType("2,000 rows a month", "monthly", 2_000)],
    # L2 holds 18% of the rows.
    "segment": [BookType("600 rows a day, faults in one segment", "daily", 600, 1, "L2")],
    "growth": [
        BookType("100 rows a day, growing fivefold a year", "daily", 100, 5),
        BookType("1,000 rows a month, growing fivefold a year", "monthly", 1_000, 5),
    ],
}


class FaultOutcome(NamedTuple):
    name: str
    # The number of faulty deliveries until the first alert; infinite for a miss.
    delay: float
    action: str | None
    has_own_incident: bool


def measure_book_type(part: str, sound_count: int, faulty_count: int) -> Iterator[Row]:
    """Yield the rows of each book type of `part`. The counts are of lenders."""
    for book_type in BOOK_TYPES[part]:
        delivery_count, duration = (365, "a year") if book_type.is_daily else (24, "two years")
        experiment = _build_experiment(book_type, book_type.list_dates(delivery_count), [])
        histories = experiment.run_lenders(sound_count)
        yield summarise_false_incidents(f"{book_type.title}: sound", histories, duration)
        yield from _measure_faults(book_type, faulty_count)


def _measure_faults(book_type: BookType, lender_count: int) -> Iterator[Row]:
    sound_count, interval = (90, 10) if book_type.is_daily else (12, 1)
    dates = book_type.list_dates(sound_count + interval * len(FAULT_TYPES) + max(MAX_DELAYS))
    faults = [
        Fault(column, fault_type, dates[sound_count + interval * index])
        for index, (column, fault_type) in enumerate(FAULT_TYPES.items())
    ]
    onsets = {fault.column: (str(fault.type), fault.start_date) for fault in faults}
    if not book_type.faulty_channel:
        onsets["volume"] = ("truncated", dates[-1])
    outcomes: dict[str, list[FaultOutcome]] = {subject: [] for subject in onsets}
    for history in _build_experiment(book_type, dates, faults).run_lenders(lender_count):
        for subject, (name, onset) in onsets.items():
            faulty_dates = [day for day in dates if day >= onset]
            outcomes[subject].append(_find_outcome(history, name, subject, faulty_dates))
    for subject_outcomes in outcomes.values():
        counts = (
            sum(outcome.delay <= delay for outcome in subject_outcomes) for delay in MAX_DELAYS
        )
        own_count = sum(outcome.has_own_incident for outcome in subject_outcomes)
        yield (
            f"{book_type.title}: {subject_outcomes[0].name}",
            f"Within {'/'.join(map(str, MAX_DELAYS))} deliveries: {'/'.join(map(str, counts))} "
            f"of {lender_count}; in its own incident: {own_count}",
            format_counts(outcome.action or "missed" for outcome in subject_outcomes),
        )


def _find_outcome(history: History, name: str, subject: str, dates: list[date]) -> FaultOutcome:
    """Return the outcome of the first alert on `subject` since `dates`, the faulty deliveries."""
    events = [
        event
        for event in history.events()
        if event.alert.finding.subject == subject
        and event.on >= dates[0]
        and event.name in ("opened", "reopened", "worsened")
    ]
    if not events:
        return FaultOutcome(name, np.inf, None, False)
    event = min(events, key=lambda event: (event.on, event.alert.finding.action != "fix_data"))
    has_own_incident = any(
        incident.lead.finding.subject == subject for incident in history.incidents()
    )
    delay = sum(day <= event.on for day in dates)
    return FaultOutcome(name, delay, event.alert.finding.action, has_own_incident)


def _build_experiment(book_type: BookType, dates: list[date], faults: list[Fault]) -> Experiment:
    settings = {
        "features": {name: FEATURES[name] for name in MONITORED_FEATURES},
        "segments": ["channel"] if book_type.faulty_channel else [],
    }
    name = f"{book_type.title}, {len(faults)} faults"
    simulate_book = partial(_simulate_book, book_type, dates, faults)
    return Experiment(name, simulate_book, dates[0], dates[-1], book_type.cadence, settings)


def _simulate_book(
    book_type: BookType, dates: list[date], faults: list[Fault], rng: Generator
) -> pa.Table:
    years = np.array([(day - dates[0]).days / 365 for day in dates])
    means = book_type.initial_row_count * book_type.annual_growth_factor**years
    means *= rng.lognormal(0, 0.15 if book_type.is_daily else 0.05, len(dates))
    if faults and not book_type.faulty_channel:
        means[-1] *= TRUNCATED_SHARE
    table = simulate_deliveries(rng, dict(zip(dates, rng.poisson(means).tolist(), strict=True)))
    rows = table.select(["day", "pd", "bad", *MONITORED_FEATURES]).to_pandas()
    rows = rows.astype({"level_5": "string"}).rename(columns={"day": "date"})
    for fault in faults:
        is_faulty = rows["date"] >= fault.start_date
        stream = Stream("", rows.assign(sample=np.where(is_faulty, "live", "development")))
        if book_type.faulty_channel:
            is_faulty &= rows["channel"] == book_type.faulty_channel
        rows = pd.concat(
            [rows[~is_faulty], apply_fault(stream, fault, rows[is_faulty])]
        ).sort_index()
    rows = rows.rename(columns={"date": "day"})
    return concatenate_with_ids(pa.Table.from_pandas(rows, preserve_index=False))
