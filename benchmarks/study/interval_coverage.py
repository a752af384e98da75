"""The coverage of the 90% intervals of quarters and years, where accounts are rescored."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date

import numpy as np
import pyarrow as pa
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.special import expit, logit

from benchmarks.study.experiment import use_temporary_home, write_table
from benchmarks.study.tables import Row
from scorewatch.common import environment
from scorewatch.common.periods import add_months
from scorewatch.config.model import Model
from scorewatch.metrics.accounts import Accounts
from scorewatch.metrics.evidence import compute_jeffreys_interval
from scorewatch.metrics.performance import measure_summary
from scorewatch.metrics.summary import summarise_accounts
from scorewatch.pipeline.run import run_step
from scorewatch.queries.judged_cohorts import JudgedCohort
from scorewatch.queries.reader import histories

ACCOUNT_COUNT, WINDOW_MONTHS, Z_90 = 3_000, 6, 1.6448536269514722
FIRST_MONTH_END, CUTOFF, REVENUE = date(2024, 1, 31), 0.2, {"tn": 100, "fn": -600}
STANDARD_ERRORS = {"auc": "auc_se", "ks": "ks_se", "book_revenue_per_account": "book_revenue_se"}
SETTINGS = {
    "name": "rescored",
    "version": "1",
    "id": "id",
    "score": {"column": "pd", "cutoff": CUTOFF},
    "development": {"path": "development.parquet"},
    "scores": {
        "path": "scores.parquet",
        "date": "day",
        "cadence": "monthly",
        "until": "2024-12-31",
    },
    "outcomes": {"path": "outcomes.parquet", "layout": "statuses", "label": "bad", "date": "day"}
    | {"window": f"{WINDOW_MONTHS} months"},
    "revenue": REVENUE,
}


def _simulate_accounts(
    rng: Generator, account_count: int
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Return each account's probability of default within the window, and its month of default."""
    hazard = expit(rng.normal(logit(0.012), 0.9, account_count))
    return 1 - (1 - hazard) ** WINDOW_MONTHS, rng.geometric(hazard)


def _compute_true_metrics(model: Model, months: range) -> dict[str, float]:
    """Return the metrics of a million accounts, whose sampling error is negligible."""
    probabilities, default_months = _simulate_accounts(np.random.default_rng(0), 1_000_000)
    scores = np.concatenate([probabilities[default_months > month] for month in months])
    is_bad = np.concatenate(
        [default_months[default_months > month] <= month + WINDOW_MONTHS for month in months]
    )
    revenue = np.where(is_bad, REVENUE["fn"], REVENUE["tn"])
    summary = summarise_accounts(
        Accounts(scores, is_bad, scores >= CUTOFF, None, revenue), model.score
    )
    return measure_summary(summary, model.score, []).figures


def _measure_cohorts(lender_index: int) -> list[JudgedCohort]:
    rng = np.random.default_rng([lender_index, 1])
    probabilities, default_months = _simulate_accounts(rng, ACCOUNT_COUNT)
    months = [
        pa.table(
            {
                "id": range(ACCOUNT_COUNT),
                "pd": probabilities,
                "bad": default_months <= month,
                "day": pa.repeat(add_months(FIRST_MONTH_END, month), ACCOUNT_COUNT),
            }
        )
        for month in range(12 + WINDOW_MONTHS)
    ]
    write_table("development", months[0].select(["pd"]))
    write_table("scores", pa.concat_tables(months[:12]))
    write_table("outcomes", pa.concat_tables(months))
    model = Model.model_validate(SETTINGS, context={"folder": environment.get_home_directory()})
    last_date = add_months(FIRST_MONTH_END, 11 + WINDOW_MONTHS)
    for step in ("count", "performance"):
        if message := run_step(step, model, last_date, FIRST_MONTH_END.replace(day=1)).message:
            raise RuntimeError(f"Step '{step}' failed for lender {lender_index}: {message}")
    return histories(model.name)[0].cohorts(grains=["quarter", "year"])


def measure_interval_coverage(lender_count: int) -> Iterator[Row]:
    model = Model.model_validate(SETTINGS)
    periods = {f"2024-Q{index + 1}": range(3 * index, 3 * index + 3) for index in range(4)}
    periods["2024-01/2024-12"] = range(12)
    true_metrics = {
        period: _compute_true_metrics(model, months) for period, months in periods.items()
    }
    coverage_by_grain: dict[str, list[list[bool]]] = defaultdict(list)
    for lender_index in range(lender_count):
        with use_temporary_home():
            cohorts = _measure_cohorts(lender_index)
        for cohort in cohorts:
            metrics, expected = cohort.figures, true_metrics[str(cohort.period)]
            performance = cohort.cohort.performance
            assert performance
            effect = performance.design_effects.bads
            low, high = compute_jeffreys_interval(performance.n / effect, metrics["bads"] / effect)
            coverage_by_grain[cohort.period.grain].append(
                [low <= metrics["expected_bad_rate"] <= high]
                + [
                    abs(metrics[name] - expected[name]) <= Z_90 * metrics[standard_error]
                    for name, standard_error in STANDARD_ERRORS.items()
                ]
            )
    for grain, rows in coverage_by_grain.items():
        yield f"{len(rows):,} {grain}s", *(f"{share:.1%}" for share in np.mean(rows, axis=0))
