"""Simulated lenders whose model sorts accounts into three classes, of 70%, 20% and 10%."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.random import Generator
from scipy.special import softmax

from benchmarks.population import with_column
from benchmarks.study.applicants import FIRST_DATE, concatenate_deliveries
from benchmarks.study.experiment import OUTCOMES, Experiment
from benchmarks.study.tables import NO_ALERT, Row, summarise_false_incidents
from scorewatch.common.periods import DAY, add_months, list_days_between

CLASSES = ("low", "medium", "high")
PROBABILITY_COLUMNS = {name: f"p_{name}" for name in CLASSES}
FEATURES = [f"x{index}" for index in range(6)]
# Shape (feature, class). The middle class lies between the others, as ordered classes do.
COEFFICIENTS = np.array([[0.5, 0, -0.5]] * 4 + [[0, 0.4, 0], [0, 0, 0]])
INTERCEPTS = np.array([1.4, 0, -1.5])
SETTINGS = {
    "score": {"kind": "classes", "columns": PROBABILITY_COLUMNS},
    "features": dict.fromkeys(FEATURES, "numeric") | {"channel": "categorical"},
    "segments": ["channel"],
    "outcomes": OUTCOMES,
    "revenue": {"cells": {"low": {"low": 100, "medium": 40}, "high": {"low": -400, "medium": -90}}},
}
MONTHLY_ACCOUNT_COUNT = 10_000


@dataclass(frozen=True)
class Scenario:
    # Of the first three features, in standard deviations.
    shift: float = 0
    odds_multipliers: tuple[float, float, float] = (1, 1, 1)
    # The number of features whose effect on the outcome is replaced by unobserved noise.
    uninformative_count: int = 0
    apply_fault: Callable[[pa.Table], pa.Table] | None = None


UNCHANGED = Scenario()


def simulate_accounts(rng: Generator, row_count: int, scenario: Scenario = UNCHANGED) -> pa.Table:
    """Return accounts whose actual class is in `bad`, the study's name for any outcome."""
    features = rng.standard_normal((row_count, len(FEATURES)))
    features[:, :3] -= scenario.shift
    risk_factors, noise_count = features.copy(), scenario.uninformative_count
    risk_factors[:, :noise_count] = rng.standard_normal((row_count, noise_count))
    log_odds = INTERCEPTS + np.log(scenario.odds_multipliers) + risk_factors @ COEFFICIENTS
    thresholds = softmax(log_odds, axis=1).cumsum(axis=1)[:, :-1]
    class_indices = (rng.random((row_count, 1)) > thresholds).sum(axis=1)
    probabilities = softmax(INTERCEPTS + features @ COEFFICIENTS, axis=1).round(4)
    columns = dict(zip(FEATURES, features.T, strict=True))
    columns |= dict(zip(PROBABILITY_COLUMNS.values(), probabilities.T, strict=True))
    channel_indices = (3 * rng.random(row_count) ** 2).astype(int)
    columns["channel"] = pa.array(["web", "branch", "broker"]).take(channel_indices)
    table = pa.table(columns | {"bad": pa.array(CLASSES).take(class_indices)})
    return scenario.apply_fault(table) if scenario.apply_fault else table


def _simulate_book(rng: Generator, row_count: int, scenarios: dict[date, Scenario]) -> pa.Table:
    return concatenate_deliveries(
        {day: simulate_accounts(rng, row_count, scenario) for day, scenario in scenarios.items()}
    )


def _scale_columns(factor: float, names: list[str], rows: pa.Table) -> pa.Table:
    for name in names:
        rows = with_column(rows, name, pc.multiply(rows[name], factor))
    return rows


def _swap_columns(first: str, second: str, rows: pa.Table) -> pa.Table:
    return with_column(with_column(rows, first, rows[second]), second, rows[first])


def _relabel_rarest_class(label: str | None, share: float, rows: pa.Table) -> pa.Table:
    is_affected = pc.and_(pc.equal(rows["bad"], "high"), np.arange(len(rows)) < share * len(rows))
    labels = pc.if_else(is_affected, pa.scalar(label, pa.string()), rows["bad"])
    return with_column(rows, "bad", labels)


# Each scenario, with its expected action.
SCENARIOS = {
    "nothing": (UNCHANGED, NO_ALERT),
    "a moved population": (Scenario(shift=0.65), "review_calibration"),
    "doubled odds of the rarest class": (Scenario(odds_multipliers=(1, 1, 2)), "recalibrate"),
    "halved odds of the middle class": (Scenario(odds_multipliers=(1, 0.5, 1)), "recalibrate"),
    "lost ranking": (Scenario(uninformative_count=2), "redevelop"),
}
FAULTS = {
    "one column halved": partial(_scale_columns, 0.5, ["p_high"]),
    "percent": partial(_scale_columns, 100.0, ["p_low", "p_medium", "p_high"]),
    "the outer columns swapped": partial(_swap_columns, "p_low", "p_high"),
    "the smaller columns swapped": partial(_swap_columns, "p_medium", "p_high"),
    "a class renamed in the outcomes": partial(_relabel_rarest_class, "severe", 1),
    "half of a class without outcomes": partial(_relabel_rarest_class, None, 0.5),
}


def _measure_false_incidents(row_count: int, cadence: str, lender_count: int) -> Row:
    last_date = add_months(FIRST_DATE, 24) - DAY
    days = [
        day
        for day in list_days_between(FIRST_DATE, last_date)
        if cadence == "daily" or day.day == 1
    ]
    scores = {"path": "scores.parquet", "date": "day", "cadence": cadence, "until": last_date}
    experiment = Experiment(
        f"classes {row_count}",
        partial(_simulate_book, row_count=row_count, scenarios=dict.fromkeys(days, UNCHANGED)),
        FIRST_DATE,
        last_date + DAY,
        cadence,
        SETTINGS | {"scores": scores},
        simulate_accounts,
    )
    name = f"Sound, {row_count:,} a {'day' if cadence == 'daily' else 'month'}"
    return summarise_false_incidents(name, experiment.run_lenders(lender_count))


def _measure_action(name: str, scenario: Scenario, expected_action: str, lender_count: int) -> Row:
    """Count the lenders whose most urgent incident has `expected_action`."""
    scenarios = {
        add_months(FIRST_DATE, index): scenario if index else UNCHANGED for index in range(3)
    }
    experiment = Experiment(
        f"classes {name}",
        partial(_simulate_book, row_count=MONTHLY_ACCOUNT_COUNT, scenarios=scenarios),
        FIRST_DATE,
        add_months(FIRST_DATE, 3),
        "monthly",
        SETTINGS,
        simulate_accounts,
        may_fail=expected_action == "fix_data",
    )
    action_counts, multiple_incident_count = Counter[str](), 0
    for history in experiment.run_lenders(lender_count):
        incidents = sorted(history.open_incidents(), key=lambda incident: incident.urgency)
        action_counts[incidents[0].action if incidents else NO_ALERT] += 1
        multiple_incident_count += len(incidents) > 1
    share = f"{action_counts.pop(expected_action, 0)} of {lender_count}"
    notes = [f"{action} {count}" for action, count in action_counts.items()]
    if multiple_incident_count:
        notes.append(f"a second incident {multiple_incident_count}")
    return f"{name.capitalize()}: {expected_action}", share, "; ".join(notes)


def measure_classes(sound_count: int, scenario_count: int, fault_count: int) -> Iterator[Row]:
    yield _measure_false_incidents(1_000, "monthly", sound_count)
    yield _measure_false_incidents(MONTHLY_ACCOUNT_COUNT, "monthly", sound_count)
    yield _measure_false_incidents(200, "daily", math.ceil(sound_count / 4))
    for name, (scenario, expected_action) in SCENARIOS.items():
        yield _measure_action(name, scenario, expected_action, scenario_count)
    for name, apply_fault in FAULTS.items():
        yield _measure_action(name, Scenario(apply_fault=apply_fault), "fix_data", fault_count)
