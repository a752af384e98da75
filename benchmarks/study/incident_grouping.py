"""Whether one or two planted causes give as many incidents."""

import itertools
from collections.abc import Iterator, Mapping
from datetime import date
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.special import expit

from benchmarks.study.applicants import concatenate_with_ids
from benchmarks.study.experiment import OUTCOMES, SHIFT_KINDS, Experiment
from benchmarks.study.tables import Row
from scorewatch.queries.reader import History

FIRST_DATE, LAST_DATE = date(2025, 1, 18), date(2025, 4, 2)
ROWS_PER_DAY = 600
# Ranges of days after FIRST_DATE, such that February's or March's cohort shows the cause.
EARLY_ONSETS, LATE_ONSETS = (14, 24), (36, 50)
# Each cause, with the (kind, subject) of the alerts that report it.
EXPECTED_ALERTS = {
    "campaign": set(itertools.product(SHIFT_KINDS, ["channel"])),
    "slow campaign": set(itertools.product(SHIFT_KINDS, ["channel"])),
    "moved population": set(itertools.product(SHIFT_KINDS, ["age", "debt"])),
    "doubled odds": {("calibration", "pd")},
    "lost ranking": {("ranking", "pd")},
    "empty column": {("data", "tenure")},
    "stuck column": set(itertools.product(SHIFT_KINDS, ["tenure"])),
    "wrong join": {("relationship", "tenure")},
    "missing delivery": {("data", "delivery")},
}
# Two causes in the same column are never paired.
PAIRED_CAUSES = [
    cause
    for cause in EXPECTED_ALERTS
    if cause not in ("slow campaign", "stuck column", "wrong join")
]
SCORED_FEATURES = ("income", "debt", "age", "tenure", "arrears")
SETTINGS = {
    "features": dict.fromkeys(SCORED_FEATURES, "numeric") | {"channel": "categorical"},
    "segments": ["channel"],
    "outcomes": OUTCOMES,
    "revenue": {"tn": 100, "fn": -900},
}


def measure_incident_grouping(single_count: int, pair_count: int) -> Iterator[Row]:
    """Run `single_count` lenders for each cause, and `pair_count` for each pair of causes."""
    single_causes = [(cause,) for cause in EXPECTED_ALERTS]
    ordered_pairs = list(itertools.permutations(PAIRED_CAUSES, 2))
    unordered_pairs = list(itertools.combinations(PAIRED_CAUSES, 2))
    groups = {
        "One cause": (single_causes, False, single_count),
        "Two, the second weeks later": (ordered_pairs, True, pair_count),
        "Two, from the same day": (unordered_pairs, False, pair_count),
    }
    for name, (cases, is_staggered, lender_count) in groups.items():
        errors = [
            ", ".join(causes)
            for causes in cases
            for history in build_experiment(causes, is_staggered).run_lenders(lender_count)
            if not has_one_incident_per_cause(history, causes)
        ]
        total = len(cases) * lender_count
        yield name, f"{total - len(errors)} of {total}", "; ".join(dict.fromkeys(errors)) or "none"


def build_experiment(causes: tuple[str, ...], is_staggered: bool) -> Experiment:
    name = (" then " if is_staggered else " and ").join(causes)
    simulate_book = partial(_simulate_book, causes, is_staggered)
    return Experiment(
        name, simulate_book, FIRST_DATE, LAST_DATE, "daily", SETTINGS, _simulate_development
    )


def has_one_incident_per_cause(history: History, causes: tuple[str, ...]) -> bool:
    """Return True if each of `causes` has its own incident, and there was no other incident."""
    incident_ids = [
        {
            alert.incident
            for alert in history.alerts()
            if (alert.finding.kind, alert.finding.subject) in EXPECTED_ALERTS[cause]
        }
        for cause in causes
    ]
    are_distinct = any(len(set(ids)) == len(causes) for ids in itertools.product(*incident_ids))
    return are_distinct and len(history.incidents()) == len(causes)


def _simulate_book(causes: tuple[str, ...], is_staggered: bool, rng: Generator) -> pa.Table:
    onsets = dict.fromkeys(causes, int(rng.integers(*EARLY_ONSETS)))
    if is_staggered:
        onsets[causes[1]] = int(rng.integers(*LATE_ONSETS))
    days = np.repeat(np.arange((LAST_DATE - FIRST_DATE).days + 1), ROWS_PER_DAY)
    return concatenate_with_ids(_simulate_applicants(rng, days, onsets))


def _simulate_development(rng: Generator, row_count: int) -> pa.Table:
    return _simulate_applicants(rng, np.zeros(row_count, int), {}).drop_columns("day")


def _simulate_applicants(rng: Generator, days: NDArray, onsets: Mapping[str, int]) -> pa.Table:
    """Return a row for each of `days`. They and `onsets`, by cause, count from FIRST_DATE."""

    def draw_normal() -> NDArray[np.float64]:
        return rng.standard_normal(len(days))

    days_since = {cause: days - onsets.get(cause, 10_000) for cause in EXPECTED_ALERTS}
    is_active = {cause: elapsed >= 0 for cause, elapsed in days_since.items()}
    campaign = is_active["campaign"] + np.clip(days_since["slow campaign"] / 30, 0, 1)
    is_broker = rng.random(len(days)) < 0.15 + 0.45 * campaign
    channel_codes = np.where(is_broker, 2, rng.integers(0, 2, len(days))).astype(np.int32)
    columns = {name: draw_normal() for name in SCORED_FEATURES}
    columns["income"] += 1.5 * is_broker
    columns["debt"] += 0.6 * is_active["moved population"]
    columns["age"] += 0.45 * is_active["moved population"]
    log_odds = 0.5 * sum(columns.values()) - 3.5
    noise_substitution = draw_normal() - columns["arrears"] + draw_normal() - columns["tenure"]
    log_odds += 0.5 * is_active["lost ranking"] * noise_substitution
    log_odds += np.log(2) * is_active["doubled odds"]
    # These faults last three days, and the score is computed from the faulty values.
    is_empty, is_stuck = (
        is_active[cause] & (days_since[cause] < 3) for cause in ("empty column", "stuck column")
    )
    columns["tenure"] = np.where(is_empty, 0, np.where(is_stuck, 2, columns["tenure"]))
    columns["pd"] = expit(0.5 * sum(columns.values()) - 3.5)
    columns["tenure"][is_empty] = np.nan
    is_shuffled = is_active["wrong join"]
    columns["tenure"][is_shuffled] = rng.permutation(columns["tenure"][is_shuffled])
    columns["channel"] = pa.DictionaryArray.from_arrays(channel_codes, ["web", "branch", "broker"])
    columns["bad"] = (rng.random(len(days)) < expit(log_odds)).astype(np.int8)
    columns["day"] = np.datetime64(FIRST_DATE) + days
    return pa.table(columns).filter(days_since["missing delivery"] != 0)
