"""Whether the subgroup in which a model is miscalibrated is named first."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.random import Generator

from benchmarks.study.applicants import (
    FIRST_DATE,
    MONTHLY_ACCOUNT_COUNT,
    UNCHANGED,
    redraw_outcomes,
    simulate_months,
)
from benchmarks.study.experiment import OUTCOMES, Experiment
from benchmarks.study.tables import Row
from scorewatch.common.periods import add_months
from scorewatch.schemas.bin_names import format_departure_name

NORMAL_TOP_DECILE = 1.2816
SETTINGS = {"outcomes": OUTCOMES, "segments": ["channel", "level_5"]}
# The subgroup's column, the whole book's odds multiplier, and the prefix of the expected name.
CASES = {
    "a segment": ("level_5", 1, "level_5 'L4'"),
    "a scored feature's top bin, in a book at 1.5 times the odds": (
        "scored_0",
        1.5,
        "scored_0 over",
    ),
    "nowhere, in a book at twice the odds": (None, 2, None),
}


def measure_subgroups(lender_count: int) -> Iterator[Row]:
    last_date = add_months(FIRST_DATE, 1)
    for name, (column, odds_multiplier, expected_prefix) in CASES.items():
        simulate_book = partial(_simulate_book, column=column, odds_multiplier=odds_multiplier)
        experiment = Experiment(name, simulate_book, FIRST_DATE, last_date, "monthly", SETTINGS)
        named_first_count = other_column_count = 0
        for history in experiment.run_lenders(lender_count):
            departures = history.cohorts(grains=["month"])[0].cohort.departures
            if expected_prefix and departures:
                first_name = format_departure_name(history.snapshot, departures[0])
                named_first_count += first_name.startswith(expected_prefix)
            other_column_count += any(departure.column != column for departure in departures)
        named_first_cell = f"{named_first_count} of {lender_count}" if expected_prefix else ""
        yield name, named_first_cell, f"{other_column_count} of {lender_count}"


def _simulate_book(rng: Generator, column: str | None, odds_multiplier: float) -> pa.Table:
    """Return a month with doubled odds in a tenth of the rows: a level or decile of `column`."""
    rows = simulate_months(rng, MONTHLY_ACCOUNT_COUNT, [UNCHANGED])
    is_doubled = np.zeros(len(rows), bool)
    if column == "level_5":
        is_doubled = rows[column].cast(pa.string()).to_numpy() == "L4"
    elif column:
        is_doubled = rows[column].to_numpy() > NORMAL_TOP_DECILE
    return redraw_outcomes(rng, rows, np.where(is_doubled, 2, 1) * odds_multiplier)
