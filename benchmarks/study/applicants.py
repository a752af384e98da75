"""Simulated applicants: 50 independent features, a score made of eight of them, and an outcome."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
import pyarrow as pa
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.special import expit, logit

from scorewatch.common.periods import add_months, list_days_between

FIRST_DATE, LAST_DATE = date(2025, 1, 1), date(2025, 12, 31)
MONTHLY_ACCOUNT_COUNT = 15_000
SCORED_FEATURES = [f"scored_{index}" for index in range(8)]
UNSCORED_FEATURES = [f"normal_{index}" for index in range(20)]
MISSING_SHARES = {f"amount_{i}": share for i, share in enumerate((0, 0, 0.01, 0.05, 0.2, 0.6))}
MEAN_COUNTS = {f"count_{i}": mean for i, mean in enumerate((0.1, 0.3, 1, 2, 6))}
FLAG_SHARES = {f"flag_{i}": share for i, share in enumerate((0.002, 0.01, 0.05, 0.2, 0.5))}
LEVEL_COUNTS = {"channel": 3} | {f"level_{count}": count for count in (2, 5, 8, 12, 40)}
FEATURES = dict.fromkeys(
    [*SCORED_FEATURES, *UNSCORED_FEATURES, *MISSING_SHARES, *MEAN_COUNTS, *FLAG_SHARES], "numeric"
) | dict.fromkeys(LEVEL_COUNTS, "categorical")
# The log-odds have a standard deviation of 1, which gives 5% bads and a Gini of about 0.5.
INTERCEPT = -3.37
COEFFICIENT = len(SCORED_FEATURES) ** -0.5


@dataclass(frozen=True)
class Scenario:
    """How the applicants differ from those of development."""

    # The means of `shifted_features` rise by `shift` standard deviations.
    shifted_features: tuple[str, ...] = ()
    shift: float = 0
    odds_multiplier: float = 1
    probability_multiplier: float = 1
    # The number of scored features whose effect on the outcome is replaced by unobserved noise.
    uninformative_count: int = 0


UNCHANGED = Scenario()


def simulate_applicants(rng: Generator, row_count: int, scenario: Scenario = UNCHANGED) -> pa.Table:
    def draw_normal() -> NDArray[np.float32]:
        return rng.standard_normal(row_count, np.float32)

    def draw_uniform() -> NDArray[np.float32]:
        return rng.random(row_count, np.float32)

    columns = {
        name: draw_normal() + scenario.shift * (name in scenario.shifted_features)
        for name in SCORED_FEATURES + UNSCORED_FEATURES
    }
    risk_factors = [
        draw_normal() if index < scenario.uninformative_count else columns[name]
        for index, name in enumerate(SCORED_FEATURES)
    ]
    log_odds = INTERCEPT + np.log(scenario.odds_multiplier) + COEFFICIENT * sum(risk_factors)
    probabilities = scenario.probability_multiplier * expit(log_odds)
    columns["pd"] = expit(INTERCEPT + COEFFICIENT * sum(columns[name] for name in SCORED_FEATURES))
    columns["bad"] = (draw_uniform() < probabilities).astype(np.int8)
    for name, missing_share in MISSING_SHARES.items():
        columns[name] = pa.array(np.exp(8 + draw_normal()), mask=draw_uniform() < missing_share)
    for name, mean in MEAN_COUNTS.items():
        columns[name] = rng.poisson(mean, row_count).astype(np.int32)
    for name, share in FLAG_SHARES.items():
        columns[name] = (draw_uniform() < share).astype(np.int8)
    for name, level_count in LEVEL_COUNTS.items():
        codes = (level_count * draw_uniform() ** 2).astype(np.int32)
        levels = [f"L{code}" for code in range(level_count)]
        columns[name] = pa.DictionaryArray.from_arrays(codes, levels)
    return pa.table(columns)


def simulate_deliveries(
    rng: Generator, row_counts: Mapping[date, int], scenario: Scenario = UNCHANGED
) -> pa.Table:
    """Return `row_counts[day]` applicants for each day, with the column `day`."""
    days = np.repeat(np.array(list(row_counts), "datetime64[D]"), list(row_counts.values()))
    return simulate_applicants(rng, len(days), scenario).append_column("day", pa.array(days))


def simulate_days(
    rng: Generator, first: date, last: date, mean_row_count: int, scenario: Scenario = UNCHANGED
) -> pa.Table:
    """Return daily deliveries whose Poisson volumes have a mean that varies by 15%."""
    days = list_days_between(first, last)
    row_counts = rng.poisson(mean_row_count * rng.lognormal(0, 0.15, len(days)))
    return simulate_deliveries(rng, dict(zip(days, row_counts.tolist(), strict=True)), scenario)


def simulate_months(rng: Generator, account_count: int, scenarios: Sequence[Scenario]) -> pa.Table:
    """Return a monthly delivery for each of `scenarios`, from FIRST_DATE, with ids."""
    return concatenate_with_ids(
        *(
            simulate_deliveries(rng, {add_months(FIRST_DATE, index): account_count}, scenario)
            for index, scenario in enumerate(scenarios)
        )
    )


def concatenate_with_ids(*tables: pa.Table) -> pa.Table:
    table = pa.concat_tables(tables)
    return table.append_column("id", pa.array(np.arange(len(table))))


def concatenate_deliveries(deliveries: Mapping[date, pa.Table]) -> pa.Table:
    """Return the rows of `deliveries` as one table, with the columns `day` and `id`."""
    return concatenate_with_ids(
        *(rows.append_column("day", pa.repeat(day, len(rows))) for day, rows in deliveries.items())
    )


def redraw_outcomes(rng: Generator, rows: pa.Table, odds_multipliers: NDArray) -> pa.Table:
    """Draw `bad` again, with each row's predicted odds times its entry in `odds_multipliers`."""
    probabilities = expit(logit(rows["pd"].to_numpy()) + np.log(odds_multipliers))
    is_bad = rng.random(len(rows)) < probabilities
    return rows.drop_columns("bad").append_column("bad", pa.array(is_bad.astype(np.int8)))
