"""Whether the first alert on a monthly book names the expected action."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import pyarrow as pa
from numpy.random import Generator

from benchmarks.study.applicants import (
    FIRST_DATE,
    MONTHLY_ACCOUNT_COUNT,
    SCORED_FEATURES,
    UNCHANGED,
    Scenario,
    simulate_months,
)
from benchmarks.study.experiment import OUTCOMES, Experiment
from benchmarks.study.feed_faults import FAULT_DATE, FEED_FAULTS, FeedFault
from benchmarks.study.tables import NO_ALERT, PSI_LIMITS, Row, format_share
from scorewatch.common.periods import add_months

# Each scenario, with its expected action.
SCENARIOS = {
    "sound model": (UNCHANGED, NO_ALERT),
    "moved population": (Scenario(tuple(SCORED_FEATURES[:3]), 0.65), "review_calibration"),
    "doubled odds": (Scenario(odds_multiplier=2), "recalibrate"),
    "lost ranking": (Scenario(uninformative_count=3), "redevelop"),
}
SETTINGS = {"outcomes": OUTCOMES, "segments": ["channel"], "revenue": {"tn": 100, "fn": -600}}


class LenderResult(NamedTuple):
    action: str
    # Of any column, in the latest month with rows.
    max_psi: float


def measure_actions(sound_count: int, scenario_count: int, fault_count: int) -> Iterator[Row]:
    """Yield a row for each scenario, and one for all feed faults. The counts are of lenders."""
    for name, (scenario, expected_action) in SCENARIOS.items():
        lender_count = sound_count if scenario == UNCHANGED else scenario_count
        yield _build_row(name, expected_action, [*_run_lenders(name, scenario, None, lender_count)])
    results = [
        result
        for name, fault in FEED_FAULTS.items()
        for result in _run_lenders(name, UNCHANGED, fault, fault_count)
    ]
    yield _build_row("broken feed", "fix_data", results)


def _run_lenders(
    name: str, scenario: Scenario, apply_fault: FeedFault | None, lender_count: int
) -> Iterator[LenderResult]:
    def simulate_book(rng: Generator) -> pa.Table:
        book = simulate_months(rng, MONTHLY_ACCOUNT_COUNT, [UNCHANGED, scenario, scenario])
        return apply_fault(book) if apply_fault else book

    last_date = add_months(FAULT_DATE, 1)
    experiment = Experiment(name, simulate_book, FIRST_DATE, last_date, "monthly", SETTINGS)
    for history in experiment.run_lenders(lender_count):
        alerts = history.unresolved_alerts()
        months = [result for result in history.stability("month").values() if result["n"].any()]
        yield LenderResult(
            alerts[0].finding.action if alerts else NO_ALERT, months[-1]["psi"].max()
        )


def _build_row(name: str, expected_action: str, results: list[LenderResult]) -> Row:
    action_counts = Counter(result.action for result in results)
    share = format_share(action_counts.pop(expected_action, 0), len(results))
    errors = "".join(f"; {action} {count}" for action, count in sorted(action_counts.items()))
    alarm_cells = (
        f"alarm in {sum(result.max_psi >= limit for result in results) / len(results):.0%}"
        for limit in PSI_LIMITS
    )
    return f"{name}: {expected_action}", share + errors, *alarm_cells
